import pytest
from playwright.sync_api import expect

from tests.support.browser import follow
from tests.support.org import step

QUEUE = {
    "rules": [{"ask": "refund", "reason": "Money leaves."}],
    "approvals": {"via": ["queue"], "timeout": 60},
}


@pytest.mark.slow
def test_a_refused_rule_and_a_lost_console_are_both_said(page, console):
    follow(page.get_by_role("link", name="Rules"))
    page.get_by_label("Tool").fill("mcp__github__*")
    page.get_by_label("Action").select_option("allow")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("alert")).to_contain_text("An org allow names one tool")
    page.get_by_label("Action").select_option("deny")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("rowheader")).to_have_text("mcp__github__*")
    follow(page.get_by_role("link", name="Agents"))
    expect(page.get_by_role("heading", name="Agents")).to_be_visible()
    console.stop()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


@pytest.mark.slow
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
