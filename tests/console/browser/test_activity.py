import csv
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import follow, watched_page
from tests.support.console import ADMIN
from tests.support.langchain_agents import GO, agent, recorder, thread
from tests.support.org import step
from tipstaff import Answer, Governor
from tipstaff_langchain import govern

LONG_NAME = "maximiliana.featherstonehaugh" * 6 + "@acme.example"


@pytest.fixture
def shop(console, join):
    """Three conversations of a real agent, which people approve, reject and leave unanswered."""
    ran, rules = [], [{"ask": "refund", "reason": "Money leaves."}, {"deny": "wipe"}]

    def talk(governor, session, *calls):
        tools = govern(
            [recorder(name, ran) for name in ("search", "refund", "wipe")], governor, agent="Shop-Bot"
        )
        agent(tools, *([call] for call in calls)).invoke(GO, thread(session))
        governor.close()

    def answered_by(*answers):
        left = iter(answers)
        policy = {"tier": "autonomous", "rules": rules, "org": console.section(device="laptop-7", timeout=20)}
        return Governor.from_dict(policy, state="memory", approver=lambda _: next(left))

    search, refund = ("search", {"what": 'чайник "Straße"'}), ("refund", {"amount": 250})
    talk(answered_by(Answer(True, by="ann")), "chat-4", search, refund, ("wipe", {}))
    talk(answered_by(Answer(False, by=LONG_NAME)), "chat-40", ("search", {"what": "chat-4 مرحبا"}), refund)
    talk(join(console, {"rules": rules, "approvals": {"via": ["queue"], "timeout": 0.05}}), "chat-41", refund)
    assert [name for name, *_ in ran] == ["search", "refund", "search"]


@pytest.fixture
def log(shop, browser, console):
    with watched_page(browser, console, ADMIN) as page:
        follow(page.get_by_role("link", name="Activity"))
        yield page


def tools(page):
    return page.locator("#log tbody th code")


@pytest.mark.slow
def test_activity_is_searched_down_to_a_trace(page, console, join):
    governor = join(console, {"rules": [{"allow": "wipe"}, {"deny": "wipe"}]})
    step(governor, "search", {"query": "weather"})
    step(governor, "wipe", {"disk": "needle"})
    governor.close()
    follow(page.get_by_role("link", name="Activity"))
    expect(page.locator("figcaption")).to_contain_text("1 allowed 0 asked 1 denied")
    page.get_by_label("Text").fill("NEEDLE")
    page.keyboard.press("Enter")
    expect(page.locator("#log tbody tr")).to_have_count(1)
    follow(page.get_by_role("link", name="wipe"))
    expect(page.locator("#trace tbody tr")).to_contain_text(["deny: wipe", "allow: wipe"])


def test_an_auditor_filters_follows_a_session_and_exports(log):
    log.get_by_label("Show").select_option("ask")
    expect(log.locator("#log tbody tr")).to_contain_text(
        ["no answer in time", "rejected by", "approved by ann"]
    )
    expect(log.locator("figcaption")).to_contain_text(
        "3 records in the last 24 hours 0 allowed 3 asked (2 of them denied) 0 denied outright"
    )
    expect(log.locator("#log tbody tr").last).to_contain_text(re.compile("an ask rule.*Money leaves", re.S))
    log.get_by_label("Approver").fill("ANN")
    expect(tools(log)).to_have_text(["refund"])
    follow(log.get_by_role("link", name="Clear the filters"))
    log.get_by_label("Agent").fill("shop-*")
    log.get_by_label("Session").fill("chat-4")
    expect(tools(log)).to_have_text(["wipe", "refund", "search"])
    with log.expect_download() as download:
        log.get_by_role("link", name="Export CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        rows = [(row["tool"], row["result"], "чайник" in row["args"]) for row in csv.DictReader(file)]
    assert rows == [
        ("search", "ran", True),
        ("refund", "approved by ann; ran", False),
        ("wipe", "did not run", False),
    ]
    follow(log.get_by_role("link", name="chat-4").first)
    expect(tools(log)).to_have_text(["search", "refund", "wipe"])
    follow(log.get_by_role("link", name="wipe"))
    follow(log.get_by_role("link", name="chat-4"))
    expect(tools(log)).to_have_text(["search", "refund", "wipe"])


@pytest.mark.slow
def test_text_that_is_copied_from_a_row_or_a_record_finds_it(log):
    def copied(part):
        return part.evaluate("node => (getSelection().selectAllChildren(node), String(getSelection()))")

    rows = log.locator("#log tbody tr:has(code)")
    expect(rows).to_have_count(6)
    wanted = [(copied(row), row.locator("th a").get_attribute("href")) for row in rows.all()]
    log.goto(first := wanted[-1][1])
    wanted += [(copied(part), first) for part in log.locator("dl").all()]
    for text, address in [*wanted, ('ЧАЙНИК "STRASSE"', first)]:
        log.goto("/activity")
        log.get_by_label("Text").focus()
        log.keyboard.insert_text(text.replace("\n", " "))
        expect(log.locator("#log tbody th a"), text).to_have_count(1)
        expect(log.locator("#log tbody th a")).to_have_attribute("href", address)


@pytest.mark.slow
@pytest.mark.parametrize("has_script", [True, False])
def test_back_restores_the_form_to_what_the_rows_show(shop, browser, console, has_script):
    with watched_page(browser, console, ADMIN, java_script_enabled=has_script) as page:
        page.goto("/activity?tool=refund")
        page.get_by_label("Tool").fill("wipe")
        page.get_by_label("Show").select_option("deny")
        page.get_by_role("button", name="Search").click()
        expect(tools(page)).to_have_text(["wipe"])
        if has_script:
            follow(page.get_by_role("link", name="wipe"))
            expect(page.locator("#trace")).to_be_visible()
        page.go_back()
        tool, show, rows = ("wipe", "deny", 1) if has_script else ("refund", "", 3)
        expect(tools(page)).to_have_text([tool] * rows)
        expect(page.get_by_label("Tool")).to_have_value(tool)
        expect(page.get_by_label("Show")).to_have_value(show)


@pytest.mark.slow
def test_each_settled_filter_is_one_step_in_the_history(log):
    session, show = log.get_by_label("Session"), log.get_by_label("Show")
    session.fill("chat-")
    expect(tools(log)).to_have_count(0)
    session.press("4")
    session.press("Enter")
    expect(tools(log)).to_have_count(3)
    session.press("0")
    show.focus()
    show.select_option("deny")
    expect(tools(log)).to_have_count(1)
    for go, name, shown, rows in [
        (log.go_back, "chat-40", "", 2),
        (log.go_forward, "chat-40", "deny", 1),
        (log.go_back, "chat-40", "", 2),
        (log.go_back, "chat-4", "", 3),
        (log.go_back, "", "", 6),
    ]:
        go()
        expect(tools(log)).to_have_count(rows)
        expect(session).to_have_value(name)
        expect(show).to_have_value(shown)
    log.go_back()
    expect(log).to_have_url("/agents")


@pytest.mark.slow
def test_a_long_name_leaves_room_to_sign_out(browser, console):
    token = console.token(LONG_NAME[-80:], "reviewer")
    with watched_page(browser, console, token, "/activity", viewport={"width": 360, "height": 800}) as page:
        expect(page.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_a_long_name_does_not_break_the_table(log):
    for width in (1280, 900, 360):
        log.set_viewport_size({"width": width, "height": 800})
        for path in ("/activity", "/activity/session?id=chat-40"):
            log.goto(path)
            row = log.locator("#log tbody tr", has_text="rejected by maximiliana")
            assert log.evaluate("document.documentElement.scrollWidth") <= width
            expect(result := row.get_by_text("did not run", exact=True)).to_be_visible()
            assert result.evaluate("node => node.scrollHeight <= node.clientHeight")
            assert row.locator("th").bounding_box()["width"] > 200
            assert row.bounding_box()["height"] < (150 if width > 360 else 400)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("label", "act", "value", "rows"), [("Tool", "fill", "refund", 3), ("Show", "select_option", "deny", 3)]
)
def test_a_filter_that_is_set_before_the_script_arrives_is_applied(log, label, act, value, rows):
    held = []
    log.route("**/console.js", lambda route: held.append(route))
    with log.expect_request("**/console.js"):
        log.goto("/activity", wait_until="commit")
    getattr(log.get_by_label(label), act)(value)
    expect(tools(log)).to_have_count(6)
    held.pop().continue_()
    expect(tools(log)).to_have_count(rows)
