"""An interrupt's answer may name a person, and the policy may say who that must be."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.types import Command

from tests.support.langchain_agents import GO, recorder, replies, statuses, thread
from tests.support.recording import records
from tests.with_langchain.interrupts import edit, pausable
from tipstaff import Answer, Governor
from tipstaff_langchain import govern

pytestmark = pytest.mark.usefixtures("app")

PAY, PAID = ("pay", {"what": "a"}), ("pay", "a", 0)
YES = {"type": "approve"}
[EDIT] = edit(what="b")["decisions"]


def desk(ran, *turns, approvers=None, **approvals):
    rule = {"ask": "pay"} | ({"approvers": approvers} if approvers else {})
    policy = {"rules": [rule], "approvals": {"via": ["framework", "queue"], "timeout": 30, **approvals}}
    governor = Governor.from_dict(policy, state="sqlite:///state.db")
    governor.session("s", context={"user": "pat"})
    return governor, pausable(govern([recorder("pay", ran)], governor, session="s"), *turns)


def answered(governor):
    return [each for each in records(governor, "approval", "approver") if each[0] != "pending"]


def question(result):
    [interrupt] = result["__interrupt__"]
    return interrupt.value["action_requests"][0]["description"].splitlines()


@pytest.mark.parametrize(
    ("answer", "logged", "runs"),
    [
        (YES | {"by": "ann"}, ("approved", "ann"), [PAID]),
        ({"decisions": [YES | {"by": "ann"}]}, ("approved", "ann"), [PAID]),
        ({"decisions": [YES], "by": "ann"}, ("approved", "ann"), [PAID]),
        ({"decisions": [YES | {"by": None}], "by": "ann"}, ("approved", "ann"), [PAID]),
        (YES | {"by": None, "for_session": None}, ("approved", "framework"), [PAID]),
        (EDIT | {"by": "ann"}, ("edited", "ann"), [("pay", "b", 0)]),
        ({"type": "reject", "by": "ann"}, ("rejected", "ann"), []),
    ],
)
def test_the_log_names_who_answered(answer, logged, runs, ran, invoke):
    governor, graph = desk(ran, [PAY])
    invoke(graph, GO, thread())
    invoke(graph, Command(resume=answer), thread())
    assert (answered(governor), ran) == ([logged], runs)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (YES | {"by": ["ann", "bob"]}, "`by` in an answer must be a name, not list"),
        ({"decisions": [YES], "for_session": "no"}, "`for_session` in an answer must be true or false"),
        ({"decisions": [YES | {"by": "ann"}], "by": "pat"}, "gives `by` twice"),
    ],
)
def test_an_unclear_answer_denies_the_call(answer, why, ran, caplog):
    _, graph = desk(ran, [PAY])
    graph.invoke(GO, thread())
    [(_, text)] = replies(graph.invoke(Command(resume=answer), thread()))
    assert (ran, "answer could not be used" in text, why in caplog.text) == ([], True, True)


def test_an_answer_for_the_session_covers_the_same_call_and_no_other(ran, invoke):
    governor, graph = desk(ran, [PAY], [PAY], [("pay", {"what": "b"})])
    invoke(graph, GO, thread())
    result = invoke(graph, Command(resume=YES | {"by": "ann", "for_session": True}), thread())
    assert (ran, bool(question(result))) == ([PAID, PAID], True)
    assert answered(governor) == [("approved", "ann"), ("remembered", "ann")]


def test_an_answer_for_the_session_does_not_cover_approvers(ran):
    _, graph = desk(ran, [PAY], [PAY], approvers={"count": 1})
    graph.invoke(GO, thread())
    result = graph.invoke(Command(resume=YES | {"by": "ann", "for_session": True}), thread())
    assert (ran, bool(question(result))) == ([PAID], True)


@pytest.mark.parametrize(
    ("policy", "first"),
    [
        ({"requester": "context.user"}, YES | {"by": " Pat "}),
        ({"requester": "context.user"}, EDIT | {"by": "pat"}),
        ({"requester": "context.user"}, YES),
        ({"approvers": {"count": 1}}, YES),
    ],
)
def test_an_approval_that_may_not_count_is_asked_again(policy, first, ran, invoke):
    governor, graph = desk(ran, [PAY], **policy)
    asked = question(invoke(graph, GO, thread()))
    again = question(invoke(graph, Command(resume=first), thread()))
    assert (ran, len(again), set(asked) < set(again)) == ([], len(asked) + 1, True)
    result = invoke(graph, Command(resume=YES | {"by": "ann"}), thread())
    assert (ran, statuses(result), answered(governor)) == ([PAID], ["success"], [("approved", "ann")])


def test_a_requester_who_keeps_approving_is_denied_in_the_end(ran):
    _, graph = desk(ran, [PAY], requester="context.user")
    result = graph.invoke(GO, thread())
    for _ in range(5):
        assert question(result)
        result = graph.invoke(Command(resume=YES | {"by": "pat"}), thread())
    assert (ran, statuses(result)) == ([], ["error"])


def test_a_group_passes_over_the_interrupt_for_the_queue(ran, invoke):
    governor, graph = desk(ran, [PAY], approvers={"group": "managers", "count": 2})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(invoke, graph, GO, thread())
        while not (running.done() or governor.approvals.pending()):
            time.sleep(0.01)
        [request] = governor.approvals.pending()
        for name in "ann", "bob":
            assert ran == []
            governor.approvals.answer(request.id, Answer(True, by=name, groups=["managers"]))
    assert (ran, statuses(running.result())) == ([PAID], ["success"])
    assert answered(governor) == [("approved", "ann, bob")]
