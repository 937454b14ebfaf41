from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser, watched_page  # noqa: F401
from tests.support.console import ADMIN
from tests.support.org import eventually, step

QUEUE = {
    "rules": [{"ask": "refund", "reason": "Money leaves."}],
    "approvals": {"via": ["queue"], "timeout": 60},
}
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(browser, console):  # noqa: F811
    """Signed in as an admin."""
    with watched_page(browser, console, ADMIN) as page:
        expect(page.get_by_role("heading", name="No agent has reported yet")).to_be_visible()
        yield page


def test_an_admin_flips_a_tool_and_sees_what_still_blocks_another(page, console, join):
    governor = join(console, {"global_deny_tools": ["post"], "rules": [{"deny": "wipe", "immune": True}]})
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["deny", "deny"]
    page.get_by_role("link", name="bot").click()
    post, wipe = (
        page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=tool))
        for tool in ("post", "wipe")
    )
    for row in (post, wipe):
        row.get_by_role("button", name="Allowed").click()
        expect(row.get_by_role("button", pressed=True)).to_have_text("Allowed")
    expect(post.locator(".effect")).to_contain_text("Allowed Org allow")
    expect(wipe.locator(".effect")).to_contain_text("Denied Local deny The org's allow does not lift this.")
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["ran", "deny"]
    post.get_by_role("button", name="Not set").click()
    eventually(lambda: step(governor, "post", agent="bot") == "deny")
    governor.close()
    post.get_by_role("button", name="Allowed").click()
    expect(post.locator(".effect")).to_contain_text("Not confirmed")


def test_the_pause_switch_works_by_keyboard_and_keeps_the_focus(page, console, join):
    governor = join(console)
    step(governor, "search", agent="bot")
    page.get_by_role("link", name="bot").focus()
    page.keyboard.press("Tab")
    for checked, outcome in (("true", "paused"), ("false", "ran")):
        page.keyboard.press("Space")
        expect(page.get_by_role("switch", name="Pause bot")).to_have_attribute("aria-checked", checked)
        eventually(lambda outcome=outcome: step(governor, "search", agent="bot") == outcome)


def test_approvals_arrive_live_and_a_settled_one_keeps_its_place(page, console, join):
    governor = join(console, QUEUE)
    page.get_by_role("link", name="Approvals").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    cards = page.get_by_role("article")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(step, governor, "refund", {"order": HOSTILE})
        expect(cards).to_contain_text(["Money leaves."])
        expect(cards.locator("pre")).to_have_text(HOSTILE)
        cards.get_by_label("Note").fill("Half typed")
        second = pool.submit(step, governor, "refund", {"order": "B-2"})
        expect(cards).to_have_count(2)
        expect(cards.first.get_by_label("Note")).to_have_value("Half typed")
        place = cards.last.bounding_box()
        console.post(f"/api/approvals/{console.get('/api/approvals')[0]['id']}", approved=False)
        expect(cards.first).to_contain_text("Rejected by admin.")
        assert cards.last.bounding_box() == place
        cards.last.get_by_role("button", name="Approve once").click()
        assert (first.result(), second.result()) == ("ask", "ran")


def test_activity_is_searched_down_to_a_trace(page, console, join):
    governor = join(console, {"rules": [{"allow": "wipe"}, {"deny": "wipe"}]})
    step(governor, "search", {"query": "weather"})
    step(governor, "wipe", {"disk": "needle"})
    governor.close()
    page.get_by_role("link", name="Activity").click()
    expect(page.locator("figcaption")).to_contain_text("1 allowed 0 asked 1 denied")
    page.get_by_label("Text").fill("NEEDLE")
    page.keyboard.press("Enter")
    expect(page.locator("#log tbody tr")).to_have_count(1)
    page.get_by_role("link", name="wipe").click()
    expect(page.locator("#trace tbody tr")).to_contain_text(["deny: wipe", "allow: wipe"])


def test_a_refused_rule_and_a_lost_console_are_both_said(page, console):
    page.get_by_role("link", name="Rules").click()
    page.get_by_label("Tool").fill("mcp__github__*")
    page.get_by_label("Action").select_option("allow")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("alert")).to_contain_text("An org allow names one tool")
    page.get_by_label("Action").select_option("deny")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("rowheader")).to_have_text("mcp__github__*")
    page.get_by_role("link", name="Agents").click()
    expect(page.get_by_role("heading", name="Agents")).to_be_visible()
    console.stop()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_every_page_fits_a_phone_and_follows_the_dark_setting(page, console, join):
    governor = join(console, {**QUEUE, "approvals": {"via": ["queue"], "timeout": 0}})
    for tool in ("refund", "mcp__github__" + "long_name_" * 8):
        step(governor, tool, {"text": "w" * 300}, agent="bot")
    governor.close()
    page.set_viewport_size({"width": 360, "height": 740})
    record = f"/record?id={console.records('call')[0]['id']}"
    for path in ("/agents", "/agent?name=bot", "/rules", "/approvals", "/activity", record, "/tokens"):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 24)")
