import pytest
from playwright.sync_api import expect

from tests.support.browser import agree, follow, move_on
from tests.support.org import eventually, step


def row_of(page, tool):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=tool, exact=True))


def press(row, name):
    move_on(row.page)
    row.get_by_role("button", name=name).click()


def test_an_admin_flips_a_tool_and_sees_what_still_blocks_another(page, console, join):
    governor = join(console, {"global_deny_tools": ["post"], "rules": [{"deny": "wipe", "immune": True}]})
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["deny", "deny"]
    follow(page.get_by_role("link", name="bot"))
    post, wipe = row_of(page, "post"), row_of(page, "wipe")
    for row in (post, wipe):
        press(row, "Allowed")
        agree(page)
        expect(row.get_by_role("button", pressed=True)).to_have_text("Allowed")
    expect(post.locator(".effect")).to_contain_text("Allowed Org allow")
    expect(wipe.locator(".effect")).to_contain_text("Denied Local deny The org's allow does not lift this.")
    assert [step(governor, tool, agent="bot") for tool in ("post", "wipe")] == ["ran", "deny"]
    press(post, "Not set")
    eventually(lambda: step(governor, "post", agent="bot") == "deny")
    governor.close()
    press(post, "Denied")
    expect(post.locator(".effect")).to_contain_text("Not confirmed")


@pytest.mark.slow
def test_a_setting_keeps_its_reason_and_loosens_only_after_a_yes(page, console, join):
    serial = console.rule("post", "deny", "agent", "bot", reason="Change freeze.")["serial"]
    governor = join(console)
    assert step(governor, "post", agent="bot") == "org_deny"
    page.goto("/agent?name=bot")
    row = row_of(page, "post")
    press(row, "Denied")
    press(row, "Ask")
    expect(page.get_by_role("dialog")).to_contain_text("Calls that are now denied may then run.")
    assert console.get("/api/admin/tool-policy")["serial"] == serial
    agree(page)
    eventually(lambda: step(governor, "post", agent="bot") == "firm_ask")
    press(page.locator("#told"), "Undo")
    eventually(lambda: step(governor, "post", agent="bot") == "org_deny")
    expect(row).to_contain_text("Reason: Change freeze.")


@pytest.mark.slow
def test_any_reported_name_can_be_denied(page, console, join):
    governor, names = join(console), ["Search the web", "Get weather (beta)", 'a|b, "$c"', "*"]
    assert {step(governor, name, agent="bot") for name in names} == {"ran"}
    follow(page.get_by_role("link", name="bot"))
    for name in names:
        press(row_of(page, name), "Denied")
        expect(row_of(page, name).locator(".effect")).to_contain_text("Denied Org deny")
        assert step(governor, name, agent="bot") == "org_deny"
    assert step(governor, "Search all the web", agent="bot") == "ran"


@pytest.mark.slow
def test_one_of_150_tools_is_found_on_a_phone_and_the_filter_and_focus_stay(page, console, join):
    governor = join(console)
    for number in range(150):
        step(governor, f"tool_{number}", agent="bot")
    page.set_viewport_size({"width": 360, "height": 740})
    follow(page.get_by_role("link", name="bot"))
    expect(page.locator("#count")).to_have_text("The first 25 of 150 tools")
    assert page.evaluate("document.documentElement.scrollHeight") < 8 * 740
    page.get_by_label("Search").fill("OOL_137")
    expect(page.locator("#tools").get_by_role("rowheader")).to_have_text(["tool_137"])
    for key in ("Tab", "Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Denied", pressed=True)).to_be_focused()
    eventually(lambda: step(governor, "tool_137", agent="bot") == "org_deny")
    expect(page.locator("#tools").get_by_role("rowheader")).to_have_text(["tool_137"])
    page.get_by_label("Search").fill("")
    page.get_by_role("combobox", name="Verdict").select_option("allow")
    expect(page.locator("#count")).to_have_text("The first 25 of 149 tools found among 150")
    follow(page.get_by_role("link", name="Show 124 more"))
    expect(page.locator("#tools").get_by_role("rowheader")).to_have_count(149)


@pytest.mark.slow
def test_two_processes_show_both_verdicts_and_a_stopped_ones_holds_until_a_new_bundle(page, console, join):
    loose, strict = join(console), join(console, {"global_deny_tools": ["post"]})
    assert [step(each, "post", agent="bot") for each in (loose, strict)] == ["ran", "deny"]
    follow(page.get_by_role("link", name="bot"))
    effects = row_of(page, "post").locator(".effect")
    for verdict in ("Allowed", "Denied"):
        expect(effects.filter(has_text=verdict)).to_contain_text("On laptop-7 (process ")
    loose.close()
    expect(effects).to_have_count(1)
    strict.close()
    expect(effects).to_contain_text("Stopped or silent now. Last reported on laptop-7")
    expect(effects).to_contain_text("Denied Local deny")
    console.rule("mail", "deny")
    expect(effects).to_contain_text("Not confirmed Denied under an older bundle")
