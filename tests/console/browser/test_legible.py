"""Agents' text as it is drawn: whole, in order, and unlike any other value."""

import pytest
from playwright.sync_api import expect

from tests.support.org import eventually, step
from tests.support.records import call_record

HEBREW, OTHER, ARABIC = "שלום", "עולם", "مرحبا"
# Where each piece of text begins, from the left.
PLACES = """(node, pieces) => pieces.map((piece) => {
  const texts = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  while (!texts.nextNode().data.includes(piece));
  const [range, at] = [new Range(), texts.currentNode.data.indexOf(piece)];
  range.setStart(texts.currentNode, at);
  range.setEnd(texts.currentNode, at + 1);
  return range.getBoundingClientRect().left;
})"""


def show(page, console, values, **more):
    """Gives each value's box on a card."""
    args = {f"v{index}": value for index, value in enumerate(values)}
    asked = {"context": {}, "reasons": [], "tool": "refund", "agent": "bot", "session": "s", "digest": "d"}
    console.report(requests={"a" * 12: {**asked, "args": args, **more}}, waiting={"a" * 12: 600})
    page.goto("/approvals")
    expect(page.locator("pre")).to_have_count(len(values))
    return page.locator("pre").all()


def is_left_to_right(box, *pieces):
    places = box.evaluate(PLACES, pieces)
    return places == sorted(set(places))


@pytest.mark.slow
def test_right_to_left_text_reads_rightly_and_reorders_nothing_else(page, console):
    orders = [
        (HEBREW, reversed(HEBREW)),
        (ARABIC, reversed(ARABIC)),
        (f"{HEBREW} Acme {OTHER}!", ["!", OTHER, "Acme", HEBREW]),
        (f"/srv/{HEBREW}/{OTHER}/7", ["srv", HEBREW, OTHER, "7"]),
        (f"pay {HEBREW} 100 200", ["pay", HEBREW, "100", "200"]),
        ([{HEBREW: OTHER}], [HEBREW, ":", OTHER]),
        ([f'{HEBREW}"{OTHER}'], [OTHER, HEBREW]),
        ("report\u202efdp.exe", ["report", "\\u202e", "fdp", "exe"]),
        (f"{HEBREW} \u202eabc {OTHER}", [OTHER, "a", "b", "c", HEBREW]),
    ]
    boxes = show(page, console, [value for value, _ in orders], agent=ARABIC, session="42")
    for box, (value, pieces) in zip(boxes, orders, strict=True):
        assert is_left_to_right(box, *pieces), value
    assert is_left_to_right(page.locator(".asked"), "Agent", ARABIC, "session", "42")


def test_what_cannot_be_seen_is_marked_unless_it_is_spelling(page, console):
    marks = {
        "a\tb": ["\\t"],
        "a\\tb": [],
        "a\u3000b\u00a0c": ["\\u3000", "\\xa0"],
        "a\u200db\u3164c\ufe0f": ["\\u200d", "\\u3164", "\\ufe0f"],
        "\U0001f44d\ufe0f\ufe0f\U000e0041": ["\\ufe0f\\U000e0041"],
        "a" + "\u0301" * 6: ["\\u0301\\u0301"],
        "\U0001f469\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3": [],
        "می\u200cشود": [],
    }
    *boxes, nested = show(page, console, [*marks, ["a\tb", "a\\tb"]])
    assert [box.locator("mark").all_inner_texts() for box in boxes] == list(marks.values())
    expect(nested.locator("mark")).to_have_text(["\\t"])


@pytest.mark.slow
def test_rows_and_folded_cards_draw_a_value_as_an_open_card_does(page, console):
    values = [f'{HEBREW}, 100 ש"ח {OTHER} A-17.', "a\tb", "a\\tb", "two  spaces", "100", 100]
    drawn = [(box.inner_html(), box.inner_text()) for box in show(page, console, values)]
    console.post(f"/api/approvals/{'a' * 12}", approved=False)
    console.store.log.append(record := call_record(args={f"v{n}": value for n, value in enumerate(values)}))
    for path, part in [(None, "#folded"), ("/approvals", "#earlier"), ("/activity", "#log")]:
        if path:
            page.goto(path)
        expect(boxes := page.locator(f"{part} samp")).to_have_count(len(values))
        assert [(box.inner_html(), box.inner_text()) for box in boxes.all()] == drawn
        assert is_left_to_right(boxes.first, "A-17", OTHER, HEBREW)
    for text in (page.locator("#log tr:has(samp)").inner_text(), *(text for _, text in drawn)):
        assert record["id"] in [each["id"] for each in console.get("/api/activity", text=text)["records"]]


@pytest.mark.slow
def test_no_two_values_read_alike(page, console):
    values = [100, "100", '"100"', True, "true", None, "null", "", '""', " ", "a", "a ", "a\n", [], "[]"]
    values += ["a\tb", "a\\tb", 1.5, "1.5"]
    read = [box.inner_text() for box in show(page, console, values)]
    assert read[:2] == ["100", '"100"']
    assert len(set(read)) == len(values)


@pytest.mark.slow
def test_text_is_marked_in_the_log_and_a_form_sends_it_back_as_it_was(page, console, join):
    step(join(console), "search", {"for": "a\u200bb"}, agent="bot")
    [record] = eventually(lambda: console.records("call"))
    for path in (f"/record?id={record['id']}", "/activity?text=a%E2%80%8Bb"):
        page.goto(path)
        expect(page.locator("main mark").first).to_have_text("\\u200b")
    expect(page.get_by_role("searchbox").first).to_have_value("a\u200bb")
