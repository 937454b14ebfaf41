"""Answers on their way from a console to an agent that shares no store with it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.console import DEVICE
from tests.support.org import eventually
from tests.support.recording import records
from tests.support.team import BIG, at_work, manager, policy, script, shop
from tipstaff import TipstaffError
from tipstaff._console import relay_desk
from tipstaff._console.access import Person
from tipstaff._console.messages import Reply
from tipstaff._console.refusal import Refusal
from tipstaff._org import reporter


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def approve(console, id, name, *groups):
    console.console.desk.answer(id, Reply(approved=True), Person(name, "reviewer", groups))


def told(console, id):
    return str(console.console.desk.find(id))


def test_two_managers_approve_and_the_console_hears_what_became_of_the_call(console, join, threads):
    tools = at_work(join(console, policy(30)))
    call = threads.submit(tools.step, "refund", BIG)
    id = console.relayed()[0]["id"]
    approve(console, id, "ann", "managers")
    for person in [("ANN", "managers"), ("cleo", "managers"), ("ian",)]:
        with pytest.raises(Refusal) as refusal:
            approve(console, id, *person)
        assert refusal.value.status == 403
    eventually(lambda: "so far by ann" in tools.governor.approvals.status(id))
    assert ("Waiting for 1 of managers" in told(console, id), tools.ran) == (True, [])
    approve(console, id, "bob", "managers")
    assert call.result() == "ran"
    eventually(lambda: told(console, id) == "Approved by ann, bob. The call ran.")
    assert console.console.desk.find(id).ticket.outcome.record == records(tools.governor)[-1]["id"]


def test_answers_from_the_agents_own_queue_count_with_the_consoles(console, join):
    tools = at_work(join(console, policy()))
    tools.call("refund", BIG)
    first = console.relayed()[0]["id"]
    tools.governor.approvals.answer(first, manager("ann", args={"amount": 1500}))
    eventually(lambda: told(console, first) == "Edited, and replaced by a new request.")
    [edited] = console.relayed()
    assert (edited["args"], "so far by ann" in told(console, edited["id"])) == ({"amount": 1500}, True)
    approve(console, edited["id"], "bob", "managers")
    assert (tools.step("refund", BIG), tools.ran) == ("ran", [("refund", {"amount": 1500})])


def test_the_agent_counts_signed_answers_itself(console, join, monkeypatch, caplog):
    tools = at_work(join(console, policy()))
    tools.call("refund", BIG)
    id, desk = console.relayed()[0]["id"], console.console.desk
    people = [("cleo", ["managers"]), ("ian", []), ("ann", ["managers"]), ("Ann", ["managers"])]
    given = [
        {"approved": True, "for_session": False, "note": None, "by": by, "groups": g} for by, g in people
    ]
    desk._requests.update(id, lambda data: {**data, "answers": given})
    assert "pending" in str(tools.call("refund", BIG))
    assert "so far by ann. Waiting for 1 of managers" in tools.governor.approvals.status(id)
    assert caplog.text.count("is ignored") == 3


@pytest.mark.slow
def test_an_answer_in_time_is_heard_however_late_the_next_report(console, join, threads, monkeypatch):
    monkeypatch.setattr(reporter, "_TICK_SECONDS", 600)
    tools = at_work(join(console, policy(3)))
    call = threads.submit(tools.step, "mail")
    eventually(tools.governor.approvals.pending)
    tools.governor._engine.policy.org._crew.reporter.nudge()
    [request] = console.relayed()
    assert request["expires"] - request["created"] <= 3
    approve(console, request["id"], "ann")
    assert call.result() == "ran"


def test_an_answer_after_the_timeout_is_refused_and_not_logged(console, join):
    tools = at_work(join(console, policy(1)))
    assert tools.step("mail") == "ask"
    [([id],)] = records(tools.governor, "requests")
    late = console.admin.post(f"/api/approvals/{id}", json={"approved": True})
    assert (late.status_code, "too late" in late.text) == (404, True)
    assert [each for each in console.records("event") if each["event"] == "approved"] == []
    with pytest.raises(TipstaffError, match="too late"):
        tools.governor.approvals.answer(id, manager("ann"))


@pytest.mark.slow
def test_a_script_that_cannot_wait_runs_once_it_is_approved(app, console, monkeypatch):
    def run():
        with script(policy(org=console.section()), f"sqlite:///{app}/state.db") as process:
            return process.communicate(timeout=60)[0]

    monkeypatch.setenv("TIPSTAFF_DEVICE_TOKEN", DEVICE)
    assert "pending" in run()
    id = console.relayed()[0]["id"]
    assert "No call is waiting." in told(console, id)
    approve(console, id, "ann")
    assert run() == "ran\n"
    assert told(console, id) == "Approved by ann. The call ran."


@pytest.mark.slow
def test_an_agent_that_was_killed_is_shown_as_silent_and_leaves_no_approval(app, console, join, monkeypatch):
    monkeypatch.setattr(relay_desk, "_SILENT_SECONDS", 1.5)
    state = f"sqlite:///{app}/state.db"
    with script(policy(60, org=console.section()), state) as agent:
        id = console.relayed()[0]["id"]
        agent.terminate()
        agent.wait()
    eventually(lambda: "gone silent" in told(console, id))
    approve(console, id, "ann")
    assert "no later call can use it" in told(console, id)
    assert "pending" in str(at_work(join(console, policy(), state)).call("mail"))
    eventually(lambda: "The call had stopped waiting, so it did not run." in told(console, id))


@pytest.mark.parametrize("by_org", [True, False])
@pytest.mark.slow
def test_a_pause_is_told_before_and_after_the_answer(console, join, threads, by_org):
    tools = at_work(join(console, policy(30)))
    call = threads.submit(tools.step, "mail")
    id = console.relayed()[0]["id"]
    if by_org:
        console.post("/api/admin/pause", agent="Default")
    else:
        tools.governor.pause("default")
    eventually(
        lambda: all(
            "The agent is paused." in each
            for each in (told(console, id), tools.governor.approvals.status(id))
        )
    )
    approve(console, id, "ann")
    assert call.result() == "paused"
    eventually(lambda: "The call did not run. This agent is paused" in told(console, id))


@pytest.mark.parametrize("edit", [None, {"amount": 1500}])
@pytest.mark.slow
def test_a_rejection_at_the_console_beats_approvals_that_no_agent_could_relay(app, console, join, edit):
    state = f"sqlite:///{app}/state.db"
    first = at_work(join(console, policy(), state))
    first.call("refund", BIG)
    id = console.relayed()[0]["id"]
    first.governor.close()
    console.post(f"/api/approvals/{id}", approved=False, note="No receipt.")
    local = shop(state=state).governor.approvals
    for answer in (manager("ann", args=edit), manager("bob")):
        local.answer(local.pending()[0].id, answer)
    again = at_work(join(console, policy(), state))
    assert ("No receipt." in str(again.call("refund", BIG)), again.ran) == (True, [])
    assert [each["by"] for each in records(again.governor)[-1]["answers"]] == ["ann", "bob", "admin"]
    eventually(lambda: told(console, id).endswith("The call did not run."))


def test_a_waiting_call_hears_the_consoles_rejection_before_it_uses_an_approval(
    console, join, threads, monkeypatch
):
    monkeypatch.setattr(reporter, "_TICK_SECONDS", 600)
    tools = at_work(join(console, policy(30)))
    call = threads.submit(tools.step, "mail")
    [request] = eventually(tools.governor.approvals.pending)
    (org := tools.governor._engine.policy.org).catch_up(time.monotonic())
    console.relayed()
    console.post(f"/api/approvals/{request.id}", approved=False)
    tools.governor.approvals.answer(request.id, manager("ann"))
    assert (call.result(), tools.ran) == ("ask", [])
    org.catch_up(time.monotonic())
    eventually(lambda: told(console, request.id) == "Rejected by admin. The call did not run.")


def test_an_answer_that_two_processes_relay_counts_once_and_warns_of_nothing(app, console, join, caplog):
    both = [at_work(join(console, policy(), f"sqlite:///{app}/state.db")) for _ in range(2)]
    both[0].call("refund", BIG)
    id = console.relayed()[0]["id"]
    for name in ("ann", "bob"):
        approve(console, id, name, "managers")
        for tools in both:
            tools.governor._engine.policy.org.catch_up(time.monotonic())
    assert (both[1].step("refund", BIG), "is ignored" in caplog.text) == ("ran", False)


def test_the_console_tells_of_an_edit_and_of_a_session_approval(console, join):
    tools = at_work(join(console, policy()))
    tools.call("mail", {"to": "ann", "copies": 300})
    id = console.relayed()[0]["id"]
    tools.governor.approvals.answer(id, manager("bob", args={"to": "ann", "copies": 30}, for_session=True))
    said = 'Approved for the session by bob. They first changed the arguments to {"copies": 30}.'
    eventually(lambda: told(console, id).startswith(said))
    assert "So do its repeats" in told(console, id)
