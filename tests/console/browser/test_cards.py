"""What a reviewer reads on a card, in a real browser, while real agents wait."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import follow, sign_in, watched_page
from tests.support.org import eventually, runs, step
from tipstaff import Answer, Governor

TWO_MANAGERS = {"ask": "refund", "reason": "Money leaves.", "approvers": {"group": "managers", "count": 2}}


class Team:
    """A console, agents that it serves, and reviewers' browsers."""

    def __init__(self, console, app, join, chromium, stack):
        self.console, self._app, self._join, self.chromium, self._stack = console, app, join, chromium, stack
        self.is_org = console.console.org is not None
        self._pool = stack.enter_context(ThreadPoolExecutor(8))
        self.state = f"sqlite:///{app}/{'agent' if self.is_org else 'org/console'}.db"

    def policy(self, rule=None, **approvals):
        rules = [rule or {"ask": "refund", "reason": "Money leaves."}]
        return {"rules": rules, "approvals": {"via": ["queue"], "timeout": 60, **approvals}}

    def agent(self, policy):
        if self.is_org:
            governor = self._join(self.console, policy, self.state)
        else:
            governor = Governor.from_dict(policy, root=self._app, state=self.state)
            self._stack.callback(governor.close)
        self._stack.callback(
            lambda: [governor.approvals.answer(r.id, False) for r in governor.approvals.pending()]
        )
        return governor

    def refund(self, governor, amount=1200):
        """The call's future, and its request's id."""
        call = self._pool.submit(runs, governor, "refund", {"amount": amount}, agent="bot", session="s")
        return call, self.request(amount)

    def request(self, amount=1200):
        def ids():
            return [
                each["id"] for each in self.console.get("/api/approvals") if each["args"]["amount"] == amount
            ]

        return eventually(ids)[0]

    def page(self, name, *groups, path="/approvals", **options):
        token = self.console.token(name, "reviewer", groups=groups)
        page = self._stack.enter_context(watched_page(self.chromium, self.console, token, path, **options))
        if path == "/approvals":
            page.goto(path)
        return page

    def pause(self):
        if self.is_org:
            self.console.post("/api/admin/pause", agent="bot")
        else:
            self.console.store.set_paused("bot", True, "root")


@pytest.fixture(params=["acme", None], ids=["org", "local"])
def team(request, app, serve, join, browser):
    (app / "org").mkdir()
    with ExitStack() as stack:
        yield Team(serve(org=request.param), app, join, browser, stack)


only_org = pytest.mark.parametrize("team", ["acme"], indirect=True)


def card(page, id):
    return page.locator(f"#request-{id}")


def button(card, name="Approve once"):
    return card.get_by_role("button", name=name)


@contextmanager
def out_of_date(page):
    """The page hears no news, as between two refreshes."""
    refreshes = re.compile(r"\?keep=")
    page.route(refreshes, lambda route: route.abort())
    expect(page.locator("#notice")).to_be_visible()
    yield
    page.unroute(refreshes)
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.slow
def test_two_managers_approve_and_each_card_says_whose_answer_counts(team):
    governor = team.agent(team.policy(TWO_MANAGERS, requester="context.user"))
    governor.session("s", context={"user": "Rita+shop@acme.example"})
    call, id = team.refund(governor)
    rita, eve = card(team.page("rita+shop@acme.example", "managers"), id), card(team.page("eve", "sales"), id)
    for theirs, words in ((rita, "made the request"), (eve, "eve is not in the group managers")):
        expect(theirs).to_contain_text(words)
        expect(button(theirs)).to_be_disabled()
        expect(button(theirs, "Reject")).to_be_enabled()
    team.console.admin.put("/api/admin/tokens/eve/groups", json={"groups": ["Managers"]}).raise_for_status()
    expect(button(eve, "for the session")).to_have_count(0)
    button(eve).click()
    expect(eve).to_contain_text("Waiting for 1 of managers")
    expect(eve).to_contain_text("eve has approved already")
    expect(eve.locator("[data-state]")).to_contain_text("left")
    expect(button(eve, "Reject")).to_be_enabled()
    assert not call.done()
    bob = card(page := team.page("bob", "managers", path=f"/approvals/{id}"), id)
    button(bob).click()
    assert call.result() is True
    for theirs in (rita, bob):
        expect(theirs).to_contain_text("Approved by eve, bob. The call ran.")
    follow(bob.get_by_role("link", name="See the call's record"))
    expect(page.locator("#related a[href^='/record']")).to_have_text(["Approval by eve", "Approval by bob"])
    follow(page.get_by_role("link", name="Approval by eve"))
    expect(page.locator("#related")).to_contain_text("refund approved by eve, bob;")


@pytest.mark.slow
def test_the_countdown_never_shows_more_than_is_left_and_a_late_answer_is_told_so(team):
    page = team.page("ann")
    call, id = team.refund(team.agent(team.policy(timeout=5)))
    late, expires = card(page, id), team.console.get(f"/api/approvals/{id}")["expires"]
    expect(late).to_be_visible()
    with out_of_date(page):
        shown = None
        while shown != 0:
            left = expires - time.time()
            shown = int(late.locator("[data-state]").inner_text().removesuffix(" s left"))
            assert shown <= max(0, left)
            page.wait_for_timeout(150)
        assert call.result() is not True
        button(late).click()
        expect(late.get_by_role("alert")).to_contain_text("came too late")
    expect(late).to_contain_text("Expired before it was approved. The call did not run.")
    expect(late.get_by_role("alert")).to_contain_text("came too late")
    assert "approved" not in [each["event"] for each in team.console.records("event")]


@pytest.mark.slow
def test_the_loser_of_a_race_is_told_on_that_card(team):
    governor = team.agent(team.policy())
    (call, id), (_, other) = team.refund(governor), team.refund(governor, 7)
    page = team.page("ann")
    with out_of_date(page):
        team.console.post(f"/api/approvals/{id}", approved=False)
        button(card(page, id)).click()
        expect(card(page, id).get_by_role("alert")).to_contain_text("already rejected by admin")
    expect(card(page, id).locator("[data-state]")).to_have_text("Rejected")
    expect(card(page, other).get_by_role("alert")).to_have_count(0)
    assert call.result() is not True


@pytest.mark.slow
@only_org
def test_after_three_rejections_the_fourth_card_and_its_call_agree(team):
    governor = team.agent({**team.policy(), "denial_limit": 3})
    calls = [team.refund(governor, amount) for amount in range(5)]
    page = team.page("ann")
    for call, id in calls[:3]:
        button(card(page, id), "Reject").click()
        assert call.result() is not True
    (fourth, fourth_id), (fifth, fifth_id) = calls[3:]
    button(card(page, fourth_id)).click()
    expect(card(page, fourth_id).locator("[data-state]")).to_have_text("Ran")
    card(page, fifth_id).get_by_label("Note").fill("Ask finance")
    page.keyboard.press("Enter")
    assert (fourth.result(), "Ask finance" in fifth.result().reason) == (True, True)


@pytest.mark.slow
def test_a_pause_is_shown_before_and_after_the_answer(team):
    governor = team.agent(team.policy())
    call, id = team.refund(governor)
    paused = card(team.page("ann"), id)
    team.pause()
    eventually(lambda: step(governor, "search", agent="bot") == "paused")
    expect(paused).to_contain_text("The agent is paused")
    button(paused).click()
    expect(paused.locator("[data-state]")).to_have_text("Did not run")
    expect(paused).to_contain_text(re.compile("Approved by ann.*did not run.*paused", re.S))
    assert call.result().step == "paused"


@pytest.mark.slow
def test_a_card_says_so_when_its_agent_was_ended(team, app):
    policy = team.policy() | ({"org": team.console.section(device="laptop-7")} if team.is_org else {})
    (app / "tipstaff.yaml").write_text(json.dumps(policy))
    script = (
        "import sys, tipstaff; tipstaff.Governor.from_file('tipstaff.yaml', state=sys.argv[1])"
        ".call('refund', lambda amount: None, {'amount': 1200}, agent='bot', session='s')"
    )
    page = team.page("ann")
    with subprocess.Popen([sys.executable, "-c", script, team.state]) as agent:
        try:
            orphan = card(page, team.request())
            expect(orphan).to_be_visible()
        finally:
            agent.terminate()
    if team.is_org:
        expect(orphan).to_contain_text("gone silent")
        button(orphan).click()
        expect(orphan).to_contain_text(re.compile("Approved by ann.*gone silent.*no later call", re.S))
    else:
        expect(orphan).to_contain_text("Withdrawn")
        expect(button(orphan)).to_be_disabled()
    assert (
        runs(team.agent(team.policy(timeout=0)), "refund", {"amount": 1200}, agent="bot", session="s")
        is not True
    )


@pytest.mark.slow
def test_a_request_that_nobody_waits_for_says_what_approving_does(team):
    governor = team.agent(team.policy(timeout=0))
    call, id = team.refund(governor)
    assert call.result() is not True
    kept = card(team.page("ann"), id)
    expect(kept).to_contain_text("No call is waiting. Once this is approved, the next identical call")
    button(kept).click()
    expect(kept).to_contain_text("Approved by ann. No call is waiting. The next identical call")
    assert runs(governor, "refund", {"amount": 1200}, agent="bot", session="s") is True
    expect(kept).to_contain_text("The call ran.")


@pytest.mark.slow
def test_an_edit_never_changes_the_arguments_on_a_card(team):
    governor = team.agent(team.policy(TWO_MANAGERS))
    call, id = team.refund(governor)
    page = team.page("bob", "managers", path=f"/approvals/{id}")
    governor.approvals.answer(id, Answer(True, by="ann", groups=["managers"], args={"amount": 900}))
    expect(card(page, id)).to_contain_text("replaced by a new request")
    expect(card(page, id).locator("pre")).to_have_text("1200")
    follow(page.get_by_role("link", name="Open the new request"))
    expect(page.locator("pre")).to_have_text("900")
    button(page).click()
    assert call.result() is True


@pytest.mark.slow
@only_org
@pytest.mark.parametrize("width", [1280, 360])
def test_no_button_moves_under_the_pointer_and_a_new_page_puts_open_requests_first(team, width):
    governor = team.agent(team.policy())
    (_, first), (_, second) = team.refund(governor), team.refund(governor, 7)
    page = team.page("ann", viewport={"width": width, "height": 1400})
    (aimed := button(card(page, second))).hover()
    place = aimed.bounding_box()  # Each scroll is rounded to a pixel.
    team.pause()
    expect(card(page, second)).to_contain_text("The agent is paused")
    assert aimed.bounding_box() == pytest.approx(place, abs=3)
    team.console.post(f"/api/approvals/{first}", approved=False)
    team.console.post("/api/admin/resume", agent="bot")
    expect(card(page, first)).to_contain_text("The call did not run")
    expect(card(page, second)).not_to_contain_text("paused")
    assert aimed.bounding_box() == pytest.approx(place, abs=3)
    page.reload()
    expect(page.get_by_role("article")).to_have_id(f"request-{second}")
    expect(page.locator("#earlier")).to_contain_text("Rejected by admin. The call did not run.")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
@only_org
def test_without_the_script_a_person_lands_on_the_result(team):
    governor = team.agent(team.policy())
    (call, id), (_, lost) = team.refund(governor), team.refund(governor, 7)
    page = team.page("ann", java_script_enabled=False)
    team.console.post(f"/api/approvals/{lost}", approved=False)
    button(card(page, lost)).click()
    expect(card(page, lost).get_by_role("alert")).to_contain_text("already rejected by admin")
    page.goto("/approvals")
    button(card(page, id)).click()
    expect(page).to_have_url(f"/approvals/{id}")
    expect(card(page, id)).to_contain_text("Approved by ann. The call ran.")
    assert call.result() is True


@pytest.mark.slow
@only_org
def test_a_link_outlasts_signing_in_and_a_report_that_is_still_to_come(team):
    page = team.page("ann", path=f"/approvals/{(id := 'a' * 12)}")
    expect(page.get_by_role("link", name="Search the log")).to_have_attribute("href", f"/activity?text={id}")
    question = {"args": {}, "context": {}, "reasons": [], "tool": "refund", "agent": "bot", "session": "s"}
    team.console.report(requests={id: {**question, "digest": "d"}}, waiting={id: 60})
    expect(button(page)).to_be_enabled()
    team.console.admin.delete("/api/admin/tokens/ann")
    sign_in(page, team.console.token("bob", "reviewer"))
    expect(button(card(page, id))).to_be_enabled()


@pytest.mark.slow
@only_org
def test_answered_cards_fold_away_but_not_from_under_the_pointer(team):
    governor = team.agent(team.policy())
    first, aimed, third, last = (team.refund(governor, amount)[1] for amount in range(4))
    page = team.page("ann", viewport={"width": 1280, "height": 2000})
    with out_of_date(page):
        team.console.post(f"/api/approvals/{first}", approved=False)
        button(card(page, first)).click()
        expect(card(page, first).get_by_role("alert")).to_be_visible()
    button(card(page, aimed)).hover()
    place = button(card(page, aimed)).bounding_box()
    team.console.post(f"/api/approvals/{third}", approved=False)
    folded = page.locator("#folded").get_by_role("article")
    expect(folded).to_have_id(f"request-{third}")
    assert button(card(page, aimed)).bounding_box() == pytest.approx(place, abs=3)
    page.mouse.move(0, 0)
    expect(folded).to_have_count(2)
    expect(card(page, first).get_by_role("alert")).to_contain_text("already rejected by admin")
    expect(card(page, aimed)).to_be_focused()
    new = team.refund(governor, 9)[1]
    expect(card(page, new)).to_be_visible()
    order = page.get_by_role("article").evaluate_all("cards => cards.map(card => card.id)")
    assert order == [f"request-{id}" for id in (aimed, last, new, third, first)]
    assert card(page, first).bounding_box()["height"] < card(page, new).bounding_box()["height"] / 2


@pytest.mark.slow
def test_a_timeline_shows_a_call_that_waits_and_later_when_it_was_asked(team):
    governor = team.agent(team.policy({"ask": "refund", "when": {"amount": {"gt": 100}}}))
    call, id = team.refund(governor)
    page = team.page("ann", path="/activity/session?id=other")
    expect(page.locator("main")).to_contain_text("holds no call")
    page.goto("/activity/session?id=s")
    expect(page.locator("main")).not_to_contain_text("holds no call")
    asked = re.search(r"asked .*\d", page.locator("#waiting").inner_text())[0]
    follow(page.locator("#waiting").get_by_role("link", name="refund"))
    expect(card(page, id)).to_contain_text("ask: refund when amount is more than 100")
    button(card(page, id)).click()
    assert call.result(20) is True
    follow(page.get_by_role("link", name="See the call's record"))
    expect(page.locator(".heading")).to_contain_text(asked)
    follow(page.get_by_role("link", name="s", exact=True))
    expect(page.locator("#waiting")).to_have_count(0)
    expect(row := page.locator("#log tbody tr")).to_contain_text(asked)
    copied = row.evaluate("node => (getSelection().selectAllChildren(node), String(getSelection()))")
    assert len(team.console.get("/api/activity", text=copied)["records"]) == 1


@pytest.mark.slow
def test_a_card_says_when_the_tokens_cannot_give_its_approvals(team):
    _, id = team.refund(team.agent(team.policy(TWO_MANAGERS)))
    stuck = card(team.page("eve", "sales"), id)
    expect(stuck).to_contain_text("No token has the group managers")
    team.console.token("ann", "reviewer", groups=["Managers"])
    expect(stuck).to_contain_text("This needs 2 more of managers, and the group's tokens can give 1.")
    team.console.token("bob", "reviewer", groups=["managers"])
    expect(stuck).not_to_contain_text("token")


@pytest.mark.slow
@only_org
def test_an_answer_that_was_not_sent_says_so_on_its_card(team):
    call, id = team.refund(team.agent(team.policy()))
    page = team.page("ann")
    page.context.set_offline(True)
    button(card(page, id)).click()
    expect(card(page, id).get_by_role("alert")).to_contain_text("Your answer failed.")
    page.context.set_offline(False)
    expect(page.locator("#notice")).to_be_hidden()
    expect(card(page, id).get_by_role("alert")).to_contain_text("Your answer failed.")
    assert not call.done()
