"""Every way to run every kind of tool passes the gates exactly once."""

import asyncio
import copy
import json

import pytest
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool, Tool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel

from tests.support.langchain_agents import FINAL, GO, Events, Scripted, agent, replies, tool_call
from tests.support.recording import records
from tests.support.slow import slow_except
from tipstaff import Governor, ToolDenied
from tipstaff_langchain import govern

POLICY = {"rules": [{"allow": "note"}, {"deny": "note", "when": {"text": "no"}}]}
REFUSAL = (
    "Tipstaff denied the call to note. The policy does not permit this call "
    "because of the argument `text`. The same call will be refused again."
)


class Input(BaseModel):
    text: str


def kinds(ran):
    def note(text: str) -> str:
        """Take a note."""
        ran.append(text)
        return "noted"

    async def anote(text: str) -> str:
        return note(text)

    class Bare(BaseTool):
        name: str = "note"
        description: str = "Take a note."

        def _run(self, text: str, run_manager=None):
            """The docstring is part of the schema."""
            return note(text)

    class WithSchema(Bare):
        args_schema: type[BaseModel] = Input

        def _run(self, *args, **kwargs):
            return note(*args, **kwargs)

    class HandsOver(Bare):
        async def _arun(self, text: str):
            return await asyncio.get_running_loop().run_in_executor(None, self._run, text)

    class Extended(StructuredTool):
        def _run(self, text: str):
            return self.func(text)

        async def _arun(self, text: str):
            return self.func(text)

    return {
        "decorated": lambda: tool(note),
        "both": lambda: StructuredTool.from_function(note, anote),
        "json_schema": lambda: StructuredTool.from_function(note, args_schema=Input.model_json_schema()),
        "plain": lambda: Tool("note", note, "Take a note."),
        "plain_with_schema": lambda: Tool("note", lambda x: note(x), "Take a note.", args_schema=Input),
        "custom": lambda: Tool("note", note, "Take a note.", metadata={"type": "custom_tool"}),
        "runnable": lambda: RunnableLambda(lambda given: note(**given)).as_tool(Input, name="note"),
        "class": Bare,
        "class_with_schema": WithSchema,
        "class_that_hands_over": HandsOver,
        "extended_function_tool": lambda: Extended.from_function(note),
    }


async def collected(stream):
    return [item async for item in stream]


def through_tool_node(governed, args):
    graph = (
        StateGraph(MessagesState).add_node("tools", ToolNode([governed])).set_entry_point("tools").compile()
    )
    return graph.invoke({"messages": [AIMessage("", tool_calls=[tool_call("note", args)])]})


def executor(governed, args):
    prompt = ChatPromptTemplate([("user", "Go."), ("placeholder", "{agent_scratchpad}")])
    classic = create_tool_calling_agent(Scripted(turns=[[("note", args)]]), [governed], prompt)
    return AgentExecutor(agent=classic, tools=[governed], return_intermediate_steps=True)


WAYS = {
    "invoke": lambda t, a: t.invoke(a),
    "ainvoke": lambda t, a: t.ainvoke(a),
    "tool_call": lambda t, a: t.invoke(tool_call("note", a)),
    "run": lambda t, a: t.run(a),
    "arun": lambda t, a: t.arun(a),
    "batch": lambda t, a: t.batch([a]),
    "abatch": lambda t, a: t.abatch([a]),
    "batch_as_completed": lambda t, a: list(t.batch_as_completed([a])),
    "stream": lambda t, a: list(t.stream(a)),
    "astream": lambda t, a: collected(t.astream(a)),
    "astream_events": lambda t, a: collected(t.astream_events(a)),
    "transform": lambda t, a: list(t.transform(iter([a]))),
    "with_config": lambda t, a: t.with_config(tags=["x"]).invoke(a),
    "with_retry": lambda t, a: t.with_retry(stop_after_attempt=1).invoke(a),
    "pipeline": lambda t, a: (RunnableLambda(dict) | t).invoke(a),
    "as_tool": lambda t, a: t.as_tool(Input).invoke(a),
    "model_copy": lambda t, a: t.model_copy().invoke(a),
    "deepcopy": lambda t, a: copy.deepcopy(t).invoke(a),
    "tool_node": through_tool_node,
    "create_agent": lambda t, a: agent([t], [("note", a)]).invoke(GO),
    "agent_executor": lambda t, a: executor(t, a).invoke({}),
}


def outcome(way, governed, text):
    try:
        result = way(governed, {"text": text})
        return repr(asyncio.run(result) if asyncio.iscoroutine(result) else result)
    except ToolDenied as denied:
        return str(denied)


@pytest.mark.parametrize("kind", slow_except(kinds([]), *list(kinds([]))[:2]))
def test_each_entry_point_is_judged_once(kind, ran):
    for name, way in WAYS.items():
        governor = Governor.from_dict(POLICY)
        [governed] = govern([kinds(ran)[kind]()], governor)
        ran.clear()
        told = "noted" in outcome(way, governed, "yes"), REFUSAL in outcome(way, governed, "no")
        judged = records(governor, "verdict", "args")
        assert (name, told, ran) == (name, (True, True), ["yes"])
        assert (name, judged) == (name, [("allow", {"text": "yes"}), ("deny", {"text": "no"})])


@pytest.mark.parametrize("kind", kinds([]))
def test_the_schema_and_the_original_are_unchanged(kind, ran):
    original = kinds(ran)[kind]()
    [governed] = govern([original], Governor.from_dict({"tier": "restricted"}))
    assert json.dumps(convert_to_openai_tool(governed)) == json.dumps(convert_to_openai_tool(original))
    assert governed.args == original.args
    assert isinstance(governed, type(original))
    assert governed.model_dump().keys() == original.model_dump().keys()
    assert original.invoke({"text": "no"}) == "noted"


@pytest.mark.parametrize("kind", kinds([]))
def test_callbacks_fire_once_for_a_result_and_for_a_refusal(kind, ran, invoke):
    [governed] = govern([kinds(ran)[kind]()], Governor.from_dict(POLICY))
    events = Events()
    messages = [
        invoke(governed, tool_call("note", {"text": text}), {"callbacks": [events]}) for text in ("yes", "no")
    ]
    assert [(m.status, m.content, m.name, m.tool_call_id) for m in messages] == [
        ("success", "noted", "note", "call-1"),
        ("error", REFUSAL, "note", "call-1"),
    ]
    assert events.seen == [("start", "note"), ("end", messages[0]), ("start", "note"), ("end", messages[1])]


@pytest.mark.parametrize("kind", ["decorated", "plain", "plain_with_schema", "class", "class_with_schema"])
def test_a_bare_string_is_judged_under_its_name(kind, ran):
    [governed] = govern([kinds(ran)[kind]()], Governor.from_dict(POLICY))
    assert [governed.run("yes"), governed.run("no")] == ["noted", REFUSAL]
    assert ran == ["yes"]


async def test_func_and_coroutine_are_gated_and_raise_a_refusal(ran):
    governor = Governor.from_dict(POLICY)
    [governed] = govern([kinds(ran)["both"]()], governor)
    assert [governed.func("a"), await governed.coroutine(text="b")] == ["noted", "noted"]
    with pytest.raises(ToolDenied):
        governed.func(text="no")
    with pytest.raises(ToolDenied):
        await governed.coroutine("no")
    assert ran == ["a", "b"]
    assert records(governor, "verdict") == [("allow",), ("allow",), ("deny",), ("deny",)]


def test_a_function_put_in_afterwards_is_still_gated(ran):
    [governed] = govern([kinds([])["decorated"]()], Governor.from_dict(POLICY))
    governed.func = lambda text: ran.append(text)
    assert [governed.run("yes"), governed.run("no"), ran] == [None, REFUSAL, ["yes"]]


def test_a_program_cannot_take_a_refusal_for_data(ran, invoke):
    [governed] = govern([kinds([])["decorated"]()], Governor.from_dict(POLICY))
    with pytest.raises(ToolDenied) as denied:
        invoke(governed | RunnableLambda(ran.append), {"text": "no"})
    assert (denied.value.decision.step, ran) == ("deny", [])


def test_both_kinds_of_agent_read_the_refusal_and_carry_on(ran, invoke):
    [governed] = govern([kinds(ran)["decorated"]()], Governor.from_dict(POLICY))
    modern = invoke(agent([governed], [("note", {"text": "no"})]), GO)
    classic = invoke(executor(governed, {"text": "no"}), {})
    assert (replies(modern), modern["messages"][-1].text) == ([("error", REFUSAL)], FINAL)
    assert ([seen for _, seen in classic["intermediate_steps"]], classic["output"]) == ([REFUSAL], FINAL)
    assert ran == []


def test_a_call_that_a_tool_makes_to_itself_is_judged(ran, invoke):
    class Countdown(BaseTool):
        name: str = "countdown"
        description: str = "Count down."

        def _run(self, n: int):
            ran.append(n)
            return self.run({"n": n - 1})

    governor = Governor.from_dict({"rules": [{"allow": "countdown", "when": {"n": {"gt": 0}}}]})
    assert "Tipstaff denied" in invoke(govern([Countdown()], governor)[0], {"n": 2})
    assert (ran, records(governor, "ran")) == ([2, 1], [(True,), (True,), (False,)])
