from playwright.sync_api import expect

from tests.support.org import step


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
