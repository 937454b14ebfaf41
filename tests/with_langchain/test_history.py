"""LangGraph's run context in rules, its messages as records, and budgets across an interrupt."""

import asyncio
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.types import Command, interrupt

from tests.support.langchain_agents import GO, agent, recorder, replies, statuses, thread
from tests.support.recording import Tools, records
from tests.with_langchain.interrupts import APPROVE, edit, pausable
from tipstaff import Governor
from tipstaff_langchain import GovernorMiddleware, govern

OWN = {"rules": [{"allow": "pay", "if": "args.what == context.user"}], "denial_limit": None}
EACH = [("pay", {"what": "ann"}), ("pay", {"what": "bob"})]
BUDGET = {
    "approvals": {"via": ["framework"]},
    "budgets": {"b": {"tools": "pay", "sum": "amount", "max": 100}},
}


@dataclass
class Run:
    user: str
    database: object = None


def with_context(governor, function=lambda run: {"user": run.user}):
    return {"middleware": [GovernorMiddleware(governor, context=function)], "context_schema": Run}


@pytest.mark.parametrize("wrapped", [False, True])
def test_rules_see_the_runs_context(wrapped, ran, invoke):
    governor, tools = Governor.from_dict(OWN), [recorder("pay", ran)]
    graph = agent(govern(tools, governor) if wrapped else tools, EACH, **with_context(governor))
    for user in "bob", "ann":
        invoke(graph, GO, thread(user), context=Run(user, object()))
    assert [what for _, what, _ in ran] == ["bob", "ann"]
    assert records(governor, "session", "context")[0] == ("bob", {"user": "bob"})


@pytest.mark.parametrize("config", [thread(), None], ids=["one thread", "no thread"])
async def test_runs_at_the_same_time_are_each_judged_under_their_own_context(config, ran):
    governor = Governor.from_dict({**OWN, "spin": {"exempt": "*"}})
    graph = agent([recorder("pay", ran)], EACH, **with_context(governor))
    users = ["ann", "bob"] * 8
    results = await asyncio.gather(*(graph.ainvoke(GO, config, context=Run(user)) for user in users))
    assert [statuses(each).index("success") for each in results] == [0, 1] * 8
    assert len(ran) == 16


def test_users_without_a_thread_do_not_share_a_session(ran):
    governor = Governor.from_dict({"tier": "autonomous", "budgets": {"b": {"tools": "pay", "max": 1}}})
    graph = agent([recorder("pay", ran)], EACH[:1], **with_context(governor))
    outcomes = [statuses(graph.invoke(GO, context=Run(user))) for user in ("ann", "bob", "ann")]
    assert (outcomes, len(ran)) == ([["success"], ["success"], ["error"]], 2)


@pytest.mark.parametrize("function", [lambda run: 1 / 0, lambda run: None, lambda run: {"run": object()}])
def test_a_context_that_cannot_be_had_is_an_audited_deny(function, ran, invoke):
    governor = Governor.from_dict({"tier": "autonomous"})
    result = invoke(agent([recorder("pay", ran)], EACH[:1], **with_context(governor, function)), GO, thread())
    assert "context cannot be used" in replies(result)[0][1]
    assert (ran, records(governor, "verdict", "ran")) == ([], [("deny", False)])


@pytest.mark.parametrize(("resumed_as", "runs"), [(Run("ann"), 1), (Run("bob"), 0), (None, 0)])
def test_an_approval_holds_only_for_the_context_that_asked(resumed_as, runs, ran):
    governor = Governor.from_dict({"approvals": {"via": ["framework"]}})
    graph = pausable([recorder("pay", ran)], EACH[:1], **with_context(governor))
    assert graph.invoke(GO, thread(), context=Run("ann"))["__interrupt__"]
    graph.invoke(Command(resume=APPROVE), thread(), context=resumed_as)
    assert len(ran) == runs


def message(id, **options):
    return ToolMessage(json.dumps({"id": "a"}), tool_call_id=id, **options)


@pytest.mark.parametrize(
    ("make", "options", "is_kept"),
    [
        (message, {}, True),
        (lambda id: message(id, status="error"), {}, False),
        (lambda id: Command(update={"messages": [message(id)]}), {}, True),
        (lambda id: ('{"id": "a"}', b"artifact"), {"response_format": "content_and_artifact"}, True),
        (lambda id: ("Found.", {"id": "a"}), {"response_format": "content_and_artifact"}, False),
    ],
)
def test_a_record_is_what_the_model_read(make, options, is_kept, ran, invoke):
    @tool(**options)
    def look(id: Annotated[str, InjectedToolCallId]):
        """Look."""
        return make(id)

    policy = {
        "remember": {"thing": {"from": "look", "key": "result.id"}},
        "rules": [{"allow": "look"}, {"allow": "pay", "if": "args.what in seen.thing"}],
    }
    tools = govern([look, recorder("pay", ran)], Governor.from_dict(policy))
    invoke(agent(tools, [("look", {})], [("pay", {"what": "a"})]), GO, thread())
    assert len(ran) == is_kept


def room(governor):
    amounts = range(100, -1, -10)
    return next(
        (n for n in amounts if governor.check("pay", {"amount": n}, session="t").step != "deny"), None
    )


@pytest.mark.parametrize(("answer", "paid"), [(APPROVE, 60), (edit(amount=20), 20), (edit(amount=110), 0)])
def test_an_interrupted_call_spends_once_what_it_runs_with(answer, paid, ran, invoke):
    governor = Governor.from_dict(BUDGET)
    graph = pausable(govern([recorder("pay", ran)], governor), [("pay", {"amount": 60})])
    invoke(graph, GO, thread())
    paused = graph.get_state(thread()).config
    assert room(governor) == 100
    invoke(graph, Command(resume=answer), thread())
    invoke(graph, Command(resume=answer), paused)
    assert ([amount for _, _, amount in ran], room(governor)) == ([paid] if paid else [], 100 - paid)


def test_a_tools_own_interrupt_spends_once(ran, invoke):
    @tool
    def pay(amount: int) -> None:
        """Pay."""
        ran.append((interrupt("Which card?"), interrupt("Sure?")))

    governor = Governor.from_dict({**BUDGET, "tier": "autonomous"})
    graph = pausable(govern([pay], governor), [("pay", {"amount": 60})], [("pay", {"amount": 60})])
    invoke(graph, GO, thread())
    invoke(graph, Command(resume="blue"), thread())
    result = invoke(graph, Command(resume="yes"), thread())
    assert (ran, statuses(result), room(governor)) == ([("blue", "yes")], ["success", "error"], 40)


def test_a_total_that_rose_during_an_interrupt_is_shown_again(ran):
    budget = {"b": {**BUDGET["budgets"]["b"], "over": "ask"}}
    governor = Governor.from_dict({**BUDGET, "tier": "autonomous", "budgets": budget})
    graph = pausable(govern([recorder("pay", ran)], governor), [("pay", {"amount": 150})])
    assert "; 0 of 100 spent" in str(graph.invoke(GO, thread())["__interrupt__"])
    assert Tools(governor).step("pay", {"amount": 70}, session="t") == "ran"
    assert "; 70 of 100 spent" in str(graph.invoke(Command(resume=APPROVE), thread())["__interrupt__"])
    assert ran == []
    graph.invoke(Command(resume=APPROVE), thread())
    assert ran == [("pay", "", 150)]
