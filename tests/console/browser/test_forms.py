"""What all pages share: one action for one intention, and plain words on what became of it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import agree, follow, move_on, sign_in
from tests.support.console import ADMIN
from tests.support.org import eventually, step


@pytest.fixture
def fleet(page, console, join):
    """The page of agents, with two of them."""
    governor = join(console)
    for agent in ("ant", "bee"):
        step(governor, "search", agent=agent)
    expect(page.get_by_role("switch")).to_have_count(2)
    return governor


@pytest.fixture
def people(page, console):
    """The page of tokens, with enough to scroll and search."""
    for number in range(24):
        console.token(f"person-{number:02}", "reviewer")
    page.goto("/tokens")


def paused(console):
    return sorted(console.get("/api/admin/tool-policy")["paused"])


def switch(page, agent):
    return page.get_by_role("switch", name=f"Pause {agent}")


def revoke(page, number):
    return page.get_by_role("button", name=f"Revoke person-{number:02}")


def centre(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def stop_time(page):
    """The second half of a double click is then in time, however slow the machine."""
    page.clock.install(time=0)
    page.reload()
    page.clock.pause_at(60)


@pytest.mark.slow
def test_a_slow_double_click_spares_the_row_that_slid_under_the_pointer(page, console):
    for tool in ("one", "two"):
        console.rule(tool, "allow")
    page.goto("/rules")
    stop_time(page)
    buttons = page.get_by_role("button", name="Remove")
    place = centre(buttons.first)
    page.mouse.click(*place)
    expect(buttons).to_have_count(1)
    page.clock.run_for(700)
    page.mouse.click(*place)
    expect(page.get_by_text("A double click counts once")).to_be_visible()
    expect(buttons).to_be_focused()
    page.clock.run_for(700)
    assert len(console.get("/api/admin/tool-policy")["rules"]) == 1
    page.mouse.click(*place)
    expect(buttons).to_have_count(0)


@pytest.mark.slow
def test_a_double_click_does_not_answer_the_question_that_it_opened(page, people):
    stop_time(page)
    place = centre(revoke(page, 0))
    page.mouse.click(*place)
    yes = page.get_by_role("dialog").get_by_role("button")
    yes.evaluate(
        "(yes, [x, y]) => Object.assign(yes.style, {position: 'fixed', left: `${x - 20}px`, top: `${y - 9}px`,"
        " animation: 'none'})",
        place,
    )
    page.mouse.click(*place)
    expect(page.locator("#repeated")).to_be_visible()
    expect(page.get_by_role("link", name="Cancel")).to_be_focused()


@pytest.mark.slow
def test_a_held_enter_key_acts_once_and_the_focus_moves_to_the_next_row(page, people):
    revoke(page, 3).focus()
    page.keyboard.down("Enter")
    cancel = page.get_by_role("link", name="Cancel")
    expect(cancel).to_be_focused()
    page.keyboard.down("Enter")
    expect(cancel).to_be_focused()
    page.keyboard.up("Enter")
    page.keyboard.press("Tab")
    page.keyboard.down("Enter")
    expect(revoke(page, 4)).to_be_focused()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    move_on(page)
    page.keyboard.down("Enter")
    page.reload()
    assert (posts, revoke(page, 3).count(), revoke(page, 4).count()) == ([], 0, 1)


@pytest.mark.slow
def test_a_second_action_is_sent_while_the_first_is_on_its_way(page, console, fleet):
    held = []
    page.route("**/pause", lambda route: held.append(route), times=1)
    switch(page, "ant").click()
    switch(page, "bee").click()
    expect(switch(page, "bee")).to_be_checked()
    expect(page.locator("#notice")).to_have_text("“Pause ant” has had no answer yet.")
    held[0].continue_()
    expect(page.locator("#notice")).to_be_hidden()
    eventually(lambda: [step(fleet, "search", agent=agent) for agent in ("ant", "bee")] == ["paused"] * 2)


@pytest.mark.slow
def test_an_action_sent_offline_stays_failed_through_refreshes_and_other_actions(page, console, fleet):
    page.context.set_offline(True)
    expect(page.get_by_role("main")).to_have_css("filter", "grayscale(1)")
    switch(page, "ant").click()
    notice = page.locator("#notice")
    expect(notice).to_contain_text("“Pause ant” failed. The console cannot be reached, as you were offline.")
    page.context.set_offline(False)
    expect(page.get_by_role("main")).to_have_css("filter", "none")
    switch(page, "bee").click()
    expect(switch(page, "bee")).to_be_checked()
    expect(notice).to_have_text(re.compile("^“Pause ant” failed[^“]*offline.$"))
    assert paused(console) == ["bee"]
    notice.get_by_role("button", name="Dismiss").click()
    expect(notice).to_be_hidden()


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["timeout", "proxy"])
def test_an_action_with_no_answer_says_that_its_result_is_unknown(page, fleet, trouble):
    if trouble == "timeout":
        page.evaluate("() => { const real = AbortSignal.timeout; AbortSignal.timeout = () => real(500); }")
        page.route("**/pause", lambda route: None)
    else:
        page.route("**/pause", lambda route: route.fulfill(status=504, body="<h1>Gateway Time-out</h1>"))
    switch(page, "ant").click()
    expect(page.locator("#notice")).to_contain_text("“Pause ant” may have failed: its result is unknown.")


@pytest.mark.slow
def test_an_action_sent_while_signed_out_says_so_until_the_person_leaves(page, console, fleet):
    held = []
    page.route("**/pause", lambda route: held.append(route))
    switch(page, "ant").click()
    eventually(lambda: page.evaluate("1") and held)
    console.console.access.sign_out(page.context.cookies()[0]["value"])
    held[0].continue_()
    notice = page.locator("#notice")
    expect(notice).to_contain_text("This page is out of date")
    expect(notice).to_contain_text("“Pause ant” failed. You are signed out.")
    assert paused(console) == []
    follow(notice.get_by_role("link", name="Sign in again").first)
    sign_in(page, ADMIN)
    expect(page).to_have_url("/agents")


@pytest.mark.slow
def test_a_change_keeps_the_filter_open_details_and_half_typed_text(page, people):
    page.get_by_label("Find a token").press_sequentially("PERSON-1")
    expect(page.get_by_role("rowheader")).to_have_count(10)
    expect(page.get_by_label("Find a token")).to_be_focused()
    page.locator("summary").first.click()
    page.get_by_label("Groups of person-10").fill("half ty")
    revoke(page, 19).click()
    agree(page)
    expect(revoke(page, 18)).to_be_focused()
    expect(page.get_by_role("textbox", name="Groups of person-10")).to_have_value("half ty")
    expect(page.get_by_role("rowheader")).to_have_count(9)
    expect(page).to_have_url("/tokens?find=PERSON-1")


@pytest.mark.slow
def test_headings_stay_in_sight_and_the_outcome_hides_no_control(page, people):
    revoke(page, 0).click()
    agree(page)
    expect(revoke(page, 0)).to_have_count(0)
    for number in range(1, 24):
        revoke(page, number).focus()
        assert centre(revoke(page, number))[1] < page.locator("#told").bounding_box()["y"]
    expect(page.get_by_role("columnheader", name="Role")).to_be_in_viewport()
    page.get_by_role("button", name="Dismiss").click()
    expect(revoke(page, 23)).to_be_focused()


@pytest.mark.slow
def test_a_group_of_settings_is_one_tab_stop_and_its_arrows_change_nothing(page, console, fleet):
    page.goto("/agent?name=ant")
    group = page.locator("tbody .segments").first
    choices = group.locator("button, a")
    choices.first.focus()
    for key, place in (("ArrowRight", 1), ("End", -1), ("ArrowRight", 0), ("ArrowLeft", -1), ("Home", 0)):
        page.keyboard.press(key)
        expect(choices.nth(place)).to_be_focused()
    page.keyboard.press("Tab")
    expect(group.locator(":focus")).to_have_count(0)
    assert console.get("/api/admin/tool-policy")["rules"] == []


@pytest.mark.slow
def test_controls_on_a_phone_are_large_enough_to_touch(page, console, fleet):
    console.token("ann", "reviewer")
    console.rule("search", "deny")
    page.set_viewport_size({"width": 360, "height": 740})
    controls = page.locator("button, select, summary, nav a, input:not([type=checkbox])").filter(visible=True)
    small = "all => all.filter(each => each.offsetHeight < 44).map(each => each.outerHTML)"
    for path in ("/agents", "/agent?name=ant", "/rules", "/activity", "/tokens"):
        page.goto(path)
        assert controls.evaluate_all(small) == [], path
