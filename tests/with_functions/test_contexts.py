"""A framework's context is hidden unasked, and what a model can give never is."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Optional, TypeVar

import pytest
from agents import RunContextWrapper
from autogen_core import CancellationToken
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, tool
from langgraph.prebuilt import InjectedState, ToolRuntime
from pydantic_ai import RunContext
from typing_extensions import TypeAliasType

from tests.support.recording import records
from tests.with_functions.kinds import as_kind, each_kind, given
from tipstaff import Answer, PolicyWarning, ToolDenied

if TYPE_CHECKING:
    from agents.tool_context import ToolContext as Unresolvable

T = TypeVar("T")
Alias = TypeAliasType("Alias", RunContext[T], type_params=(T,))
Circle = TypeAliasType("Circle", "Circle")


class Subclass(RunContext[dict]):
    pass


@dataclass
class Context:
    note: str


def paying(governor, annotation):
    def pay(ctx, amount: int):
        return type(ctx).__name__

    pay.__annotations__["ctx"] = annotation
    return governor.tool(pay)


def listed(governor):
    return list(governor._engine.catalogue.described("pay", None, None).schema["properties"])


@pytest.mark.parametrize(
    "name",
    [
        "pydantic_ai:RunContext",
        "agents:RunContextWrapper",
        "agents.tool_context:ToolContext",
        "agent_framework:FunctionInvocationContext",
        "langchain.tools:ToolRuntime",
        "langgraph.runtime:Runtime",
        "langgraph.store.memory:InMemoryStore",
        "langchain_core.callbacks:AsyncCallbackManager",
        "langchain_core.callbacks:CallbackManagerForToolRun",
        "llama_index.core.workflow:Context",
        "autogen_core:CancellationToken",
    ],
)
def test_each_context_is_known_by_its_annotation_and_by_itself(name, governor):
    kind = resolve_name(name)
    context = object.__new__(kind)
    assert paying(governor, kind)(context, 1) == kind.__name__ and listed(governor) == ["amount"]
    assert paying(governor, object)(context, 2) == kind.__name__
    assert records(governor, "args") == [({"amount": 1},), ({"amount": 2},)]


@pytest.mark.parametrize(
    "annotation",
    [
        RunContext[dict],
        RunContext[dict] | None,
        Optional["RunContext"],
        Annotated[RunContext[dict] | None, "the run"],
        RunContext | ToolRuntime,
        Subclass,
        Alias[dict],
        "RunContext[DefinedLater]",
        "'Annotated[Subclass, 1] | None'",
    ],
)
def test_each_way_to_write_one(annotation, governor):
    pay = paying(governor, annotation)
    pay(SimpleNamespace(api_key="a test's stand-in"), 1)
    pay(None, 2)
    assert records(governor, "args") == [({"amount": 1},), ({"amount": 2},)]
    assert listed(governor) == ["amount"]


def test_another_annotation_need_not_resolve_nor_the_function_be_bare(governor):
    def pay(bank, ctx: RunContext, amount: Unresolvable):
        pass

    class Pay:
        def __call__(self, ctx: RunContext, amount: int):
            pass

    for function in functools.partial(pay, "bank"), Pay(), Pay().__call__:
        governor.tool(name="pay")(function)
        assert listed(governor) == ["amount"]


@pytest.mark.parametrize("annotation", [Context, "Context", RunContext | Context, "Unresolvable", Circle])
def test_a_programs_own_context_is_judged(annotation, governor):
    paying(governor, annotation)(Context("mine"), 1)
    assert records(governor, "args") == [({"ctx": {"note": "mine"}, "amount": 1},)]
    assert listed(governor) == ["ctx", "amount"]


@pytest.mark.parametrize(
    ("module", "name"),
    [("workflows", "Context"), ("agents.tools", "ToolContext"), ("fastmcp_shop", "Context")],
)
def test_so_is_one_in_a_module_with_a_like_name(module, name, governor):
    kind = type(name, (Context,), {"__module__": module})
    paying(governor, kind)(kind("mine"), 1)
    assert records(governor, "args") == [({"ctx": {"note": "mine"}, "amount": 1},)]


@pytest.mark.parametrize("value", ["all", 7, True, ["all"], {"deps": "all"}])
def test_data_is_judged_whatever_its_parameter_is_called_or_annotated(value, governing):
    governor = governing(rules=[{"allow": "*"}])

    @governor.tool
    def pay(ctx: RunContext, tool_context):
        pass

    pay(value, value)
    assert records(governor, "args") == [({"ctx": value, "tool_context": value},)]


@each_kind
async def test_a_context_is_hidden_wherever_it_arrives(kind, governing):
    governor = governing(lambda request: Answer(True, args={**request.args, "amount": 150}))
    context, ran = RunContextWrapper({"api_key": "swordfish"}), []

    def pay(amount, tool_context, typed: Unresolvable, *rest, **more):
        ran.append((amount, tool_context, typed, rest, more))

    await given(governor.tool(as_kind(kind, pay))(200, context, context, "a", context, "b", ctx=context))
    assert ran == [(150, context, context, ("a", context, "b"), {"ctx": context})]
    assert records(governor, "args") == [({"amount": 150, "rest": ["a", "b"]},)]
    assert "swordfish" not in str(records(governor))


def test_an_edit_cannot_replace_it(governing):
    governor = governing(lambda request: Answer(True, args={"amount": 150, "ctx": "other"}))
    with pytest.raises(ToolDenied):
        paying(governor, object)(RunContextWrapper(None), 200)
    assert records(governor, "ran") == [(False,)]


def test_a_form_that_openai_agents_would_let_a_model_build_is_warned_of(governor):
    with pytest.warns(PolicyWarning, match="'ctx' is not judged, yet OpenAI Agents may let the model"):
        paying(governor, RunContextWrapper[dict] | None)


def test_what_langgraph_fills_is_hidden_and_what_it_leaves_to_the_model_is_judged(governor):
    from langchain_core.messages import AIMessage
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    ran = []

    @tool
    @governor.tool
    def pay(
        amount: int,
        runtime: ToolRuntime,
        config: RunnableConfig,
        state: Annotated[dict, InjectedState],
        id: Annotated[str, InjectedToolCallId],
        user: Annotated[str, InjectedToolArg] = "ann",
        other: RunnableConfig | None = None,
    ):
        """Pay."""
        ran.append((config["configurable"]["api_key"], list(state), id))

    args = {"amount": 5, "config": {}, "state": {"forged": 1}, "id": "forged", "other": {"run_name": "x"}}
    graph = StateGraph(MessagesState).add_node("t", ToolNode([pay])).set_entry_point("t").compile()
    call = AIMessage("", tool_calls=[{"name": "pay", "args": args, "id": "c1"}])
    graph.invoke({"messages": [call]}, {"configurable": {"api_key": "swordfish"}})
    assert ran == [("swordfish", ["messages"], "c1")]
    assert records(governor, "args") == [({"amount": 5, "user": "ann", "other": {"run_name": "x"}},)]


async def test_autogen_can_read_annotations_that_are_text(governor):
    from autogen_core.tools import FunctionTool

    async def pay(amount: int, cancellation_token: CancellationToken) -> str:
        return "paid"

    governed = FunctionTool(governor.tool(pay), "Pay.")
    assert governed.schema == FunctionTool(pay, "Pay.").schema
    assert await governed.run_json({"amount": 5}, CancellationToken()) == "paid"
    assert records(governor, "args") == [({"amount": 5},)]
