"""Approval through a LangGraph interrupt, and each way in which a replay could misuse an answer."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path
from uuid import UUID

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

from tests.support.fake_secrets import GITHUB
from tests.support.langchain_agents import FINAL, GO, agent, recorder, replies, statuses, thread, tool_call
from tests.support.recording import records
from tests.with_langchain.interrupts import APPROVE, REJECT, edit, pausable
from tipstaff import Governor
from tipstaff._audit.log import Query
from tipstaff._review.recorded import each_once
from tipstaff_langchain import govern

ASKING = {
    "approvals": {"via": ["framework"]},
    "rules": [{"allow": "look"}, {"deny": "pay", "when": {"amount": {"gt": 100}}}],
}
A, B = ("pay", {"what": "a"}), ("pay", {"what": "b"})
RAN_A, RAN_B = ("pay", "a", 0), ("pay", "b", 0)


@pytest.fixture
def governor():
    return Governor.from_dict(ASKING)


@pytest.fixture
def tools(governor, ran):
    return govern([recorder("pay", ran), recorder("look", ran)], governor)


def waiting(result):
    """Each interrupt's id, by the argument `what` that the person is shown."""
    return {
        each.value["action_requests"][0]["args"]["what"]: each.id for each in result.get("__interrupt__", ())
    }


def test_the_question_has_the_format_of_langchains_own_middleware(tools, ran):
    review = HumanInTheLoopMiddleware({"pay": {"allowed_decisions": ["approve", "edit", "reject"]}})
    call = [("pay", {"what": "a", "amount": 5})]
    [ours] = pausable(tools, call).invoke(GO, thread())["__interrupt__"]
    [theirs] = pausable([recorder("pay", ran)], call, middleware=[review]).invoke(GO, thread())[
        "__interrupt__"
    ]
    description = ours.value["action_requests"][0].pop("description")
    del theirs.value["action_requests"][0]["description"]
    assert (ours.value, ran) == (theirs.value, [])
    assert description.startswith("pay needs approval:\n- ")


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize(
    ("answer", "expected", "told"),
    [
        (APPROVE, [RAN_A], "done"),
        ({"type": "approve"}, [RAN_A], "done"),
        (edit(what="b", amount="7"), [("pay", "b", 7)], "done"),
        (edit(what="b", amount=900), [], "does not permit"),
        (edit("look", what="b"), [], "answer could not be used"),
        (REJECT, [], "A person rejected"),
        ({"type": "reject", "message": "Use the card."}, [], "Their note: Use the card."),
        ({"decisions": [{"type": "approve"}] * 2}, [], "answer could not be used"),
        ("no", [], "answer could not be used"),
    ],
)
def test_each_answer(answer, expected, told, by_id, tools, ran, invoke):
    graph = pausable(tools, [A])
    id = waiting(invoke(graph, GO, thread()))["a"]
    result = invoke(graph, Command(resume={id: answer} if by_id else answer), thread())
    [(_, text)] = replies(result)
    assert (ran, told in text, result["messages"][-1].text) == (expected, True, FINAL)


def test_the_question_holds_no_secret(ran):
    governor = Governor.from_dict(ASKING | {"classification": {"mode": "off"}})
    graph = pausable(govern([recorder("pay", ran)], governor), [("pay", {"what": GITHUB})])
    assert GITHUB not in repr(graph.invoke(GO, thread())["__interrupt__"])
    graph.invoke(Command(resume=APPROVE), thread())
    assert ran == [("pay", GITHUB, 0)]


def test_without_a_checkpointer_there_is_nobody_to_ask(tools, ran):
    [(_, text)] = replies(agent(tools, [A]).invoke(GO))
    assert ("nobody to ask" in text, "nobody to ask" in tools[0].run({}), ran) == (True, True, [])


def test_parallel_calls_answered_one_at_a_time_each_run_and_are_recorded_once(tools, governor, ran, invoke):
    graph = pausable(tools, [("look", {}), A, B])
    ids = waiting(invoke(graph, GO, thread()))
    assert waiting(invoke(graph, Command(resume={ids["b"]: APPROVE}), thread())) == {"a": ids["a"]}
    result = invoke(graph, Command(resume={ids["a"]: REJECT}), thread())
    assert (ran, statuses(result)) == ([("look", "", 0), RAN_B], ["success", "error", "success"])
    assert sorted(records(governor, "approval"), key=str) == [
        *(("approved",), ("pending",), ("pending",), ("rejected",), (None,))
    ]
    calls = each_once(row.record for row in governor._engine.store.log.scan(Query(kind="call")))
    assert [call.get("approval") for call in calls] == [None, "approved", "rejected"]


@pytest.mark.parametrize("turns", [[[(*A, "same"), (*B, "same")]], [[(*A, "same")], [(*A, "same")]]])
def test_a_repeated_call_id_needs_its_own_approval(turns, tools, ran, invoke):
    graph = pausable(tools, *turns)
    first = waiting(invoke(graph, GO, thread()))["a"]
    [second] = waiting(invoke(graph, Command(resume={first: APPROVE}), thread())).values()
    assert list(waiting(invoke(graph, Command(resume={first: APPROVE}), thread())).values()) == [second]
    assert ran == [RAN_A]
    invoke(graph, Command(resume={second: APPROVE}), thread())
    assert len(ran) == 2


@pytest.mark.parametrize(("now", "answer"), [("allow", REJECT), ("deny", APPROVE)])
def test_a_policy_changed_during_the_pause_releases_nothing(now, answer, app, ran, invoke):
    policy = app / "tipstaff.yaml"
    policy.write_text("approvals: {via: [framework]}")
    graph = pausable(govern([recorder("pay", ran)], policy), [A])
    invoke(graph, GO, thread())
    policy.write_text(f"rules: [{{{now}: pay}}]")
    assert (statuses(invoke(graph, Command(resume=answer), thread())), ran) == (["error"], [])


def test_an_agent_paused_during_the_pause_stays_paused(tools, governor, ran):
    graph = pausable(tools, [A])
    graph.invoke(GO, thread())
    governor.pause("default")
    assert (statuses(graph.invoke(Command(resume=APPROVE), thread())), ran) == (["error"], [])


@pytest.mark.parametrize("by_id", [False, True])
def test_a_tools_own_interrupt_gets_its_own_answer(by_id, app, ran, invoke):
    @tool
    def pay(what: str) -> None:
        """Pay."""
        ran.append(interrupt("Which card?"))

    def answer(result, value):
        [question] = result["__interrupt__"]
        return invoke(graph, Command(resume={question.id: value} if by_id else value), thread())

    policy = app / "tipstaff.yaml"
    policy.write_text("approvals: {via: [framework]}")
    graph = pausable(govern([pay], policy), [A])
    result = answer(invoke(graph, GO, thread()), APPROVE)
    assert result["__interrupt__"][0].value == "Which card?"
    policy.write_text("tier: autonomous")
    assert (statuses(answer(result, "the blue one")), ran) == (["success"], ["the blue one"])


def test_going_back_to_the_checkpoint_does_not_run_the_call_again(tools, ran):
    graph = pausable(tools, [A])
    graph.invoke(GO, thread())
    paused = graph.get_state(thread()).config
    graph.invoke(Command(resume=APPROVE), thread())
    graph.invoke(Command(resume=APPROVE), paused)
    assert ran == [RAN_A]


class Order(BaseCallbackHandler):
    """Holds back each call of a shared `ToolNode` until the call `first` has ended."""

    def __init__(self, first):
        self._first, self._ended = first, threading.Event()

    def on_tool_start(self, tool, text, *, inputs, **details):
        if inputs["what"] != self._first:
            assert self._ended.wait(20)

    def on_tool_end(self, *args, **details):
        self._ended.set()

    on_tool_error = on_tool_end


def shared_node(tools, *calls):
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools)).set_entry_point("tools")
    message = AIMessage("", tool_calls=[tool_call(*call, f"call-{n}") for n, call in enumerate(calls)])
    return builder.compile(InMemorySaver()), {"messages": [message]}


def in_order(first):
    return thread() | {"callbacks": [Order(first)]}


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("order", ["aaa", "abb", "bab", "bba"])
def test_in_a_shared_node_an_answer_releases_only_its_own_call_and_only_once(order, by_id, tools, ran):
    graph, start = shared_node(tools, A, B)
    [(what, id)] = waiting(graph.invoke(start, in_order(order[0]))).items()
    result = graph.invoke(Command(resume={id: APPROVE} if by_id else APPROVE), in_order(order[1]))
    assert (what, ran, list(waiting(result))) == ("a", [RAN_A], ["b"])
    result = graph.invoke(
        Command(resume={waiting(result)["b"]: REJECT} if by_id else REJECT), in_order(order[2])
    )
    [(_, first), (_, second)] = replies(result)
    assert (ran, first, "rejected" in second) == ([RAN_A], "done", True)


@pytest.mark.parametrize("answers", [(APPROVE, REJECT), (REJECT, APPROVE)])
async def test_in_an_async_shared_node_only_the_approved_call_runs(answers, tools, ran):
    graph, given = shared_node(tools, A, B)
    approved = []
    for answer in answers:
        [what] = waiting(await graph.ainvoke(given, thread()))
        # The node ends at its first interrupt, and leaves the other call running.
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        approved += [("pay", what, 0)] * (answer is APPROVE)
        given = Command(resume=answer)
    assert (waiting(await graph.ainvoke(given, thread())), ran) == ({}, approved)


def test_in_a_shared_node_an_approval_for_someone_elses_question_releases_nothing(tools, ran):
    @tool
    def confirm(what: str) -> str:
        """Ask a question of its own."""
        return interrupt("Carry on?")

    graph, start = shared_node([*tools, confirm], ("confirm", {"what": "own"}), A)
    assert graph.invoke(start, in_order("a"))["__interrupt__"][0].value == "Carry on?"
    assert (list(waiting(graph.invoke(Command(resume=APPROVE), in_order("a")))), ran) == (["a"], [])
    assert (list(waiting(graph.invoke(None, in_order("a")))), ran) == (["a"], [])


def test_a_shared_node_runs_an_allowed_call_again_as_the_docs_warn(tools, ran):
    graph, start = shared_node(tools, ("look", {}), A)
    graph.invoke(start, thread())
    graph.invoke(Command(resume=APPROVE), thread())
    assert sorted(ran) == [("look", "", 0), ("look", "", 0), RAN_A]


def test_with_one_send_for_each_call_nothing_runs_twice(tools, ran):
    calls = [tool_call(*call, f"call-{n}") for n, call in enumerate([("look", {}), A, B])]
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    builder.set_conditional_entry_point(lambda state: [Send("tools", [call]) for call in calls])
    graph = builder.compile(InMemorySaver())
    for id in waiting(graph.invoke(GO, thread())).values():
        result = graph.invoke(Command(resume={id: APPROVE}), thread())
    assert (sorted(ran), statuses(result)) == ([("look", "", 0), RAN_A, RAN_B], ["success"] * 3)


def delegating(child, governor):
    @tool
    def delegate(what: str) -> str:
        """Hand the job to a sub-agent."""
        return child.invoke(GO)["messages"][-1].text

    return pausable(govern([delegate], governor), [("delegate", {"what": "job"})])


def test_a_sub_agents_calls_are_each_asked_and_run_once(tools, governor, ran, invoke):
    graph = delegating(agent(tools, [("look", {})], [A], [B]), governor)
    results = [invoke(graph, given, thread()) for given in (GO, *[Command(resume=APPROVE)] * 3)]
    assert [list(waiting(result)) for result in results] == [["job"], ["a"], ["b"], []]
    assert (ran, replies(results[-1])) == ([("look", "", 0), RAN_A, RAN_B], [("success", FINAL)])


def test_an_answer_that_was_used_does_not_come_back_for_the_next_question(tools, governor, ran, invoke):
    graph = delegating(agent(tools, [A], [B]), governor)
    results = [invoke(graph, given, thread()) for given in (GO, *[Command(resume=APPROVE), None] * 2)]
    assert [list(waiting(result)) for result in results] == [["job"], ["a"], ["a"], ["b"], ["b"]]
    assert ran == [RAN_A]


@pytest.mark.parametrize("id", [UUID(int=5), 7, 0])
def test_a_thread_id_need_not_be_text(id, tools, governor, ran, invoke):
    graph = delegating(agent(tools, [A], [B]), governor)
    results = [invoke(graph, given, thread(id)) for given in (GO, *[Command(resume=APPROVE)] * 2, None)]
    assert ([list(waiting(result)) for result in results], ran) == ([["job"], ["a"], ["b"], ["b"]], [RAN_A])


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("depth", [1, 2])
def test_in_functional_tasks_each_answer_releases_its_own_call(depth, durability, tools, ran):
    pay = task(lambda what: tools[0].invoke(tool_call("pay", {"what": what})).status)
    outer = task(lambda what: pay(what).result())

    @entrypoint(checkpointer=InMemorySaver())
    def flow(_):
        return {"statuses": [(pay if depth == 1 else outer)(what).result() for what in "ab"]}

    steps = (GO, Command(resume=APPROVE), None, Command(resume=REJECT))
    results = [flow.invoke(given, thread(), durability=durability) for given in steps]
    assert [list(waiting(result)) for result in results] == [["a"], ["b"], ["b"], []]
    assert (ran, results[-1]) == ([RAN_A], {"statuses": ["success", "error"]})


async def test_an_agent_in_an_async_functional_task(tools, ran):
    @task
    async def work():
        await agent(tools, [A]).ainvoke(GO)
        await tools[0].ainvoke(tool_call(*B))

    @entrypoint(checkpointer=InMemorySaver())
    async def flow(_):
        await work()
        return {}

    results = [await flow.ainvoke(given, thread()) for given in (GO, *[Command(resume=APPROVE)] * 2)]
    assert ([list(waiting(result)) for result in results], ran) == ([["a"], ["b"], []], [RAN_A, RAN_B])


@pytest.mark.parametrize("is_nested", [False, True])
def test_parallel_functional_tasks_need_ids_until_one_is_left(is_nested, tools, ran):
    pay = task(lambda what: tools[0].invoke(tool_call("pay", {"what": what})))

    @entrypoint(checkpointer=None if is_nested else InMemorySaver())
    def both(_):
        return {"messages": [each.result() for each in (pay("a"), pay("b"))]}

    builder = StateGraph(MessagesState).add_node("both", both).set_entry_point("both")
    graph = builder.compile(InMemorySaver()) if is_nested else both
    ids = waiting(graph.invoke(GO, thread()))
    with pytest.raises(RuntimeError, match="interrupt id"):
        graph.invoke(Command(resume=APPROVE), thread())
    assert (list(waiting(graph.invoke(Command(resume={ids["a"]: REJECT}), thread()))), ran) == (["b"], [])
    assert (statuses(graph.invoke(Command(resume=APPROVE), thread())), ran) == (["error", "success"], [RAN_B])


def test_a_call_whose_arguments_change_on_the_replay_is_asked_again_with_a_warning(tools, ran, caplog):
    names = iter("ab")

    @entrypoint(checkpointer=InMemorySaver())
    def flow(_):
        return tools[0].invoke(tool_call("pay", {"what": next(names)}))

    flow.invoke(GO, thread())
    assert (list(waiting(flow.invoke(Command(resume=APPROVE), thread()))), ran) == (["b"], [])
    assert "pay changed between its question and the answer" in caplog.text


class AsyncOnlySaver(InMemorySaver):
    def get_tuple(self, config):
        raise NotImplementedError

    async def aget_tuple(self, config):
        return InMemorySaver.get_tuple(self, config)


async def test_async_checkpointers(tools, ran, app):
    async with AsyncSqliteSaver.from_conn_string("graph.db") as sqlite:
        for saver in (sqlite, AsyncOnlySaver()):
            graph = agent(tools, [A], checkpointer=saver)
            await graph.ainvoke(GO, thread())
            await graph.ainvoke(Command(resume=APPROVE), thread())
    assert ran == [RAN_A, RAN_A]


def in_this_process(*steps):
    ran = []
    with SqliteSaver.from_conn_string("graph.db") as saver:
        graph = agent(govern([recorder("pay", ran)], "tipstaff.yaml"), [A], [B], checkpointer=saver)
        for given, id in steps:
            graph.invoke(given, thread(id))
    return ran


@pytest.mark.slow
def test_a_resume_in_a_new_process(app):
    (app / "tipstaff.yaml").write_text("approvals: {via: [framework]}")
    code = f"import runpy; e = runpy.run_path({__file__!r}); e['in_this_process']((e['GO'], 1), (e['GO'], 2))"
    root = str(Path(__file__).parents[2])
    subprocess.run([sys.executable, "-c", f"import sys; sys.path.append({root!r}); {code}"], check=True)
    assert in_this_process((Command(resume=APPROVE), 1)) == [RAN_A]
    (app / "tipstaff.yaml").write_text("tier: autonomous")
    assert in_this_process((Command(resume=REJECT), 2)) == [RAN_B]
