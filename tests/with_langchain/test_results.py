"""Redaction and the spin guard, for each shape in which a LangChain tool answers."""

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.content import create_text_block
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import Command, Send

from tests.support.fake_secrets import GITHUB, PASSWORD, SECRET
from tests.support.langchain_agents import FINAL, GO, Events, agent, replies, statuses, tool_call
from tipstaff import Governor
from tipstaff_langchain import govern

OPEN = {"tier": "autonomous"}
LABELLED = OPEN | {"classification": {"labels": {"internal": {"paths": ["./**"], "action": "redact"}}}}
PAIR = {"response_format": "content_and_artifact"}
SHAPES = {
    "text": (lambda text, id: text, {}),
    "blocks": (lambda text, id: [create_text_block(text)], {}),
    "artifact": (lambda text, id: ([create_text_block(text)], {"raw": [text]}), PAIR),
    "message": (lambda text, id: ToolMessage(text, tool_call_id=id, artifact=[text]), {}),
    "command": (
        lambda text, id: Command(update={"messages": [ToolMessage(text, tool_call_id=id)], "memo": text}),
        {},
    ),
    "command_with_a_dict": (
        lambda text, id: Command(
            update={"messages": [{"role": "tool", "content": text, "tool_call_id": id}]}
        ),
        {},
    ),
    "list": (lambda text, id: [Command(update={"memo": text}), ToolMessage(text, tool_call_id=id)], {}),
}


class State(AgentState):
    memo: str


def answering(shape, text):
    make, options = SHAPES[shape]

    def read(path: str, runtime: ToolRuntime):
        """Read."""
        return make(text, runtime.tool_call_id)

    return StructuredTool.from_function(read, **options)


def run(invoke, shape, text, policy, times=1):
    tools, events = govern([answering(shape, text)], Governor.from_dict(policy)), Events()
    turns = [[("read", {"path": "a.txt"})]] * times
    return invoke(agent(tools, *turns, state_schema=State), GO, {"callbacks": [events]}), events.seen


@pytest.mark.parametrize("shape", SHAPES)
def test_a_secret_reaches_neither_the_state_nor_a_callback(shape, invoke):
    result, events = run(invoke, shape, f"key {GITHUB}", OPEN)
    assert replies(result) == [("success", f"key {SECRET}")]
    assert GITHUB not in repr((result, events))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_labelled_result_is_replaced_and_the_agent_carries_on(shape, invoke, app):
    result, events = run(invoke, shape, "the merger", LABELLED)
    [(_, text)] = replies(result)
    assert ("labelled" in text, result["messages"][-1].text) == (True, FINAL)
    assert "the merger" not in repr((result, events))


@pytest.mark.parametrize("shape", SHAPES)
def test_fresh_ids_do_not_hide_a_loop(shape, invoke):
    result, _ = run(invoke, shape, "the same", OPEN, times=4)
    assert statuses(result) == ["success"] * 3 + ["error"]


def returning(value, **options):
    tool = StructuredTool.from_function(lambda: value, name="give", description="Give.", **options)
    return govern([tool], Governor.from_dict(OPEN))[0].invoke(tool_call("give", {}))


def test_clean_results_are_the_tools_own_objects():
    command, artifact = (
        Command(update={"messages": [AIMessage("hi")]}, goto=[Send("next", {"a": 1})]),
        {"a": [1]},
    )
    assert returning(command) is command
    assert returning(("text", artifact), **PAIR).artifact is artifact


def test_a_handoff_keeps_its_route_and_loses_its_secrets():
    def handoff(key, password):
        message = AIMessage("", tool_calls=[tool_call("use", {"key": key})], id="m")
        update = {"messages": [message], "password": password}
        return Command(graph=Command.PARENT, goto=[Send("next", {"key": key}), "other"], update=update)

    given = handoff(GITHUB, PASSWORD)
    assert returning(given) == handoff(SECRET, SECRET)
    assert given == handoff(GITHUB, PASSWORD)


@pytest.mark.parametrize("kind", [ValueError, ToolException])
def test_an_error_is_redacted_before_callbacks_and_keeps_its_type(kind, invoke):
    def fail():
        """Fail."""
        raise kind(f"bad key {GITHUB}")

    events = Events()
    with pytest.raises(kind) as raised:
        invoke(govern([fail], Governor.from_dict(OPEN))[0], {}, {"callbacks": [events]})
    assert (str(raised.value), raised.value.__context__) == (f"bad key {SECRET}", None)
    assert events.seen == [("start", "fail"), ("error", raised.value)]
