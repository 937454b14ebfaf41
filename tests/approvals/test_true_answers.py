"""What a person is told of their answer is what happens to the call."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.org import eventually
from tests.support.recording import records
from tests.support.team import BIG, RULES, at_work, manager, policy, script, shop
from tipstaff import Answer, Governor, TipstaffError, ToolDenied, hookimpl
from tipstaff._approvals import lookout
from tipstaff._notify import slack

YES = Answer(True, by="ann")


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.mark.parametrize("waits", [False, True])
def test_three_rejections_take_back_neither_an_approval_nor_a_note(threads, waits):
    tools = shop(timeout=30 * waits)
    approvals, calls = (
        tools.governor.approvals,
        [threads.submit(tools.call, "mail", {"n": n}) for n in range(5)],
    )
    eventually(lambda: len(approvals.pending()) == 5)
    ids, told = {request.args["n"]: request.id for request in approvals.pending()}, []
    for n, answer in enumerate([False, False, False, YES, Answer(False, note="Ask tomorrow.")]):
        if not waits:
            calls[n].result()
        approvals.answer(ids[n], answer)
        told.append(calls[n].result() if waits else tools.call("mail", {"n": n}))
    assert (tools.ran, "Ask tomorrow." in str(told[4])) == ([("mail", {"n": 3})], True)
    assert tools.step("mail", {"n": 9}) == "rate_limit"


def test_a_late_answer_is_told_so():
    tools = shop(timeout=0.05)
    assert "no answer came in time" in str(tools.call("mail"))
    [([id],)] = records(tools.governor, "requests")
    with pytest.raises(TipstaffError, match="has expired, so this answer came too late"):
        tools.governor.approvals.answer(id, YES)
    assert tools.governor.approvals.status(id) == "Expired before it was approved. The call did not run."


def test_the_request_of_an_agent_that_was_killed_is_withdrawn(app):
    approvals = (tools := shop(state=(state := f"sqlite:///{app}/state.db"))).governor.approvals
    with script(policy(60), state) as agent:
        [request] = eventually(approvals.pending)
        agent.terminate()
        agent.wait()
    assert approvals.pending() == []
    with pytest.raises(TipstaffError, match="withdrawn"):
        approvals.answer(request.id, YES)
    assert ("pending" in str(tools.call("mail")), approvals.pending()[0].id != request.id) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("timeout", [0, 0.3])
def test_an_approval_for_an_agent_that_died_unnoticed_runs_no_later_call(durable_url, monkeypatch, timeout):
    monkeypatch.setattr(lookout, "_has_ended", lambda pid: False)
    approvals = (tools := shop(timeout, state=durable_url)).governor.approvals
    with script(policy(60), durable_url) as agent:
        [request] = eventually(approvals.pending)
        agent.terminate()
        agent.wait()
    approvals.answer(request.id, YES)
    assert tools.step("mail") == "ask"
    store = tools.governor._engine.store
    for key, text in list(store.entries("approval-waiter")):  # As when its ten seconds are up.
        if text.startswith(f"{agent.pid} "):
            store.swap("approval-waiter", key, text, None)
    assert "The call had stopped waiting, so it did not run." in approvals.status(request.id)
    assert (tools.step("mail"), tools.ran) == ("ask", [])
    tools.governor.close()


def test_a_pause_is_told_before_and_after_the_answer(threads):
    tools = shop(timeout=30)
    approvals, call = tools.governor.approvals, threads.submit(tools.step, "mail")
    [request] = eventually(approvals.pending)
    assert "paused" not in approvals.status(request.id)
    tools.governor.pause("default")
    assert "The agent is paused." in approvals.status(request.id)
    approvals.answer(request.id, YES)
    assert call.result() == "paused"
    assert approvals.status(request.id).startswith(
        "Approved by ann. The call did not run. This agent is paused"
    )


def test_a_request_that_no_call_waits_for_says_what_approving_does():
    tools = shop()
    tools.call("mail")
    approvals = tools.governor.approvals
    [request] = approvals.pending()
    assert "No call is waiting. Once this is approved, the next identical call" in approvals.status(
        request.id
    )
    approvals.answer(request.id, YES)
    assert "runs without asking, if it comes within" in approvals.status(request.id)


def test_each_of_two_identical_calls_needs_its_own_approval(threads):
    tools = shop(timeout=30)
    approvals, queue = tools.governor.approvals, tools.governor._engine.queue
    calls = [threads.submit(tools.call, "mail") for _ in range(2)]
    eventually(lambda: [len(ticket.waiters) for ticket in queue.waiting()] == [2])
    for answer in (YES, Answer(False)):
        approvals.answer(eventually(approvals.pending)[0].id, answer)
    assert ([call.result() for call in calls].count("done"), len(tools.ran)) == (1, 1)


async def test_many_tasks_share_one_watcher_and_each_gets_its_own_answer(durable_url):
    governor, ran = shop(timeout=60, state=durable_url, denial_limit=None).governor, []
    before = set(threading.enumerate())
    calls = asyncio.gather(
        *(governor.acall("mail", lambda n: ran.append(n), {"n": n}, session="s") for n in range(20)),
        return_exceptions=True,
    )
    async with asyncio.timeout(30):
        while len(requests := await governor.approvals.apending()) < 20:
            await asyncio.sleep(0.02)
    assert [each.name for each in set(threading.enumerate()) - before].count("tipstaff-lookout") == 1
    for request in requests:
        await governor.approvals.aanswer(request.id, Answer(request.args["n"] % 2 == 0, by="ann"))
    assert [isinstance(each, ToolDenied) for each in await calls] == [False, True] * 10
    assert sorted(ran) == list(range(0, 20, 2))
    assert "by ann. The call" in await governor.approvals.astatus(requests[0].id)
    governor.close()


def test_changing_a_listed_request_changes_nothing_that_others_see():
    tools = shop()
    tools.call("mail", {"to": ["ann"]})
    tools.governor.approvals.pending()[0].args["to"].clear()
    assert tools.governor.approvals.pending()[0].args == {"to": ["ann"]}


def test_an_approval_that_led_to_another_request_names_it(threads):
    tools = shop(timeout=30, rules=[*RULES, {"ask": "refund"}])
    approvals, call = tools.governor.approvals, threads.submit(tools.step, "refund", {"amount": 5})
    [first] = eventually(approvals.pending)
    approvals.answer(first.id, Answer(True, by="dan", args=BIG))
    [second] = eventually(approvals.pending)
    for name in ("ann", "bob"):
        approvals.answer(second.id, manager(name))
    assert (call.result(), tools.ran) == ("ran", [("refund", BIG)])
    assert approvals.status(first.id).endswith(f"another approval, in request {second.id}. The call ran.")


@pytest.mark.parametrize(
    ("tool", "answers", "named"),
    [
        ("mail", [manager("bob", args={"amount": 1500})], "bob"),
        ("refund", [manager("ann"), manager("bob", args={"amount": 1500}), manager("dee")], "bob, dee"),
    ],
)
def test_a_notification_gives_the_edit_and_only_those_who_approved_it(tool, answers, named):
    @hookimpl
    def tipstaff_approval(event):
        events.append(event)

    events = []
    tools = at_work(Governor.from_dict(policy(), providers=[tipstaff_approval]))
    tools.call(tool, BIG)
    for answer in answers:
        tools.governor.approvals.answer(tools.governor.approvals.pending()[0].id, answer)
    [event] = eventually(lambda: [each for each in events if each["type"] == "approval.resolved"])
    assert (event["data"]["args"], event["data"]["edited"]) == ({"amount": 1500}, True)
    line, edit = (block["text"]["text"] for block in slack.message([event])["blocks"])
    assert (line.startswith(f"Approved by {named}: "), edit) == (True, "As edited:\n• amount = 1500")


def test_the_end_of_a_session_takes_back_an_edit_that_no_call_has_used():
    tools = shop()
    tools.call("mail", {"copies": 300})
    approvals = tools.governor.approvals
    [request] = approvals.pending()
    approvals.answer(request.id, Answer(True, by="ann", args={"copies": 30}))
    tools.governor.session("s").end()
    assert approvals.status(request.id) == "Rejected by program."
    assert ("pending" in str(at_work(tools.governor).call("mail", {"copies": 300})), tools.ran) == (True, [])


def test_the_end_of_a_session_does_not_reject_a_request_that_has_expired(monkeypatch):
    tools = shop(approvals={"expires": 60})
    tools.call("mail", {"copies": 300})
    approvals, now = tools.governor.approvals, time.time
    [request] = approvals.pending()
    monkeypatch.setattr(time, "time", lambda: now() + 90)
    tools.governor.session("s").end()
    assert approvals.status(request.id) == "Expired before it was approved."
    assert ("pending" in str(at_work(tools.governor).call("mail", {"copies": 300})), tools.ran) == (True, [])
