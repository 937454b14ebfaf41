from playwright.sync_api import expect

from tests.support.org import eventually, step


def test_the_pause_switch_works_by_keyboard_and_keeps_the_focus(page, console, join):
    governor = join(console)
    step(governor, "search", agent="bot")
    page.get_by_role("link", name="bot").focus()
    page.keyboard.press("Tab")
    for checked, outcome in (("true", "paused"), ("false", "ran")):
        page.keyboard.press("Space")
        expect(page.get_by_role("switch", name="Pause bot")).to_have_attribute("aria-checked", checked)
        eventually(lambda outcome=outcome: step(governor, "search", agent="bot") == outcome)
