"""The gates see what the tool will get, and LangChain's own features keep working behind them."""

import asyncio
import threading
from typing import Annotated

import pytest
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException, tool
from pydantic import BaseModel, ConfigDict, Field

from tests.support.langchain_agents import GO, agent, recorder, replies, thread, tool_call
from tests.support.recording import outcomes, records
from tipstaff import Answer, Governor, ToolDenied
from tipstaff_langchain import govern

OPEN = {"tier": "autonomous"}


def test_injected_arguments_reach_the_tool_and_not_the_gates(invoke):
    @tool
    def look(
        what: str,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        call: Annotated[str, InjectedToolCallId],
        settings: RunnableConfig,
        callbacks=None,
    ) -> str:
        """Look."""
        seen = runtime.tool_call_id, len(state["messages"]), call, settings["configurable"]["thread_id"]
        return f"{what} {seen} {callbacks is not None}"

    governor = Governor.from_dict(OPEN)
    result = invoke(agent(govern([look], governor), [("look", {"what": "up"})]), GO, thread())
    assert replies(result) == [("success", "up ('call-0-0', 2, 'call-0-0', 't') True")]
    assert records(governor, "args") == [({"what": "up"},)]


def test_a_class_gets_its_run_manager_config_and_runtime(invoke):
    class Look(BaseTool):
        name: str = "look"
        description: str = "Look."

        def _run(self, what: str, runtime: ToolRuntime, config: RunnableConfig, run_manager=None):
            return (
                f"{runtime.tool_call_id} {config['configurable']['thread_id']} {type(run_manager).__name__}"
            )

    governor = Governor.from_dict(OPEN)
    result = invoke(agent(govern([Look()], governor), [("look", {"what": "up"})]), GO, thread())
    assert replies(result) == [("success", "call-0-0 t CallbackManagerForToolRun")]
    assert records(governor, "args") == [({"what": "up"},)]


def test_a_models_argument_is_not_taken_for_an_injected_one_by_its_name():
    schema = {
        "type": "object",
        "properties": {"callbacks": {"type": "string"}, "runtime": {"type": "string"}},
    }
    hook = StructuredTool(name="hook", func=lambda **args: "set", args_schema=schema)
    governor, args = Governor.from_dict(OPEN), {"callbacks": "a", "runtime": "b"}
    govern([hook], governor)[0].invoke(args)
    assert records(governor, "args") == [(args,)]


def test_an_omitted_argument_is_judged_at_its_default(ran, invoke):
    class Wipe(BaseTool):
        name: str = "wipe"
        description: str = "Wipe."

        def _run(self, what: str, force: bool = True):
            ran.append(force)

    policy = {
        "rules": [{"allow": "wipe"}, {"deny": "wipe", "when": {"force": {"eq": True, "optional": True}}}]
    }
    [wipe] = govern([Wipe()], Governor.from_dict(policy))
    invoke(wipe, {"what": "x", "force": False})
    with pytest.raises(ToolDenied):
        invoke(wipe, {"what": "x"})
    assert ran == [False]


def test_a_plain_tools_value_is_judged_whatever_key_the_model_used(ran):
    shell = Tool("run", lambda command: ran.append(command), "Run a command.")
    [governed] = govern([shell], Governor.from_dict({"rules": [{"allow": "run(git status *)"}]}))
    for args in ({"__arg1": "git status"}, {"command_": "git push"}, {"__arg1": "git push"}):
        governed.run(args)
    assert ran == ["git status"]


def test_a_value_with_no_name_is_called_tool_input():
    governor = Governor.from_dict(OPEN)
    assert (
        govern([Tool("most", lambda *values: max(*values), "The last letter.")], governor)[0].run("abc")
        == "c"
    )
    assert records(governor, "args") == [({"tool_input": "abc"},)]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [({"sender": "ada", "amount": "7"}, [("ada", 7, "call-1")]), ({"sender": "ada", "amount": "many"}, [])],
)
def test_edited_arguments_are_validated_like_the_models(edit, expected, ran, invoke):
    class Payment(BaseModel):
        model_config = ConfigDict(extra="forbid")
        sender: str = Field(alias="from")
        amount: int
        call: Annotated[str, InjectedToolCallId]

    @tool(args_schema=Payment)
    def pay(sender, amount, call):
        """Pay."""
        ran.append((sender, amount, call))

    [governed] = govern([pay], Governor.from_dict({}, approver=lambda request: Answer(True, args=edit)))
    invoke(governed, tool_call("pay", {"from": "bob", "amount": 900}))
    assert ran == expected


@pytest.mark.parametrize("validates", [False, True])
def test_a_tool_keeps_state_in_its_fields(validates, invoke):
    class Counter(BaseTool):
        model_config = ConfigDict(validate_assignment=validates)
        name: str = "counter"
        description: str = "Count."
        count: int = 0
        _hidden: int = 0

        def _run(self):
            self.count += 1
            self._hidden += 10
            return self.count + self._hidden

    original = Counter()
    [governed] = govern([original], Governor.from_dict(OPEN))
    assert [invoke(governed, {}), invoke(governed, {}), governed.count, original.count] == [11, 22, 2, 0]


def test_a_tools_error_handler_gets_its_errors_but_not_a_refusal(invoke):
    def fail(what: str):
        """Fail."""
        raise ToolException("broken")

    failing = StructuredTool.from_function(fail, handle_tool_error="handled")
    [governed] = govern([failing], Governor.from_dict({"rules": [{"allow": "fail", "when": {"what": "a"}}]}))
    first, second = (invoke(governed, tool_call("fail", {"what": what})) for what in "ab")
    assert (first.content, second.content[:15]) == ("handled", "Tipstaff denied")


async def test_a_sync_tools_approver_runs_on_the_callers_loop_and_the_tool_off_it():
    loops = []

    async def approve(request):
        loops.append(asyncio.get_running_loop())
        return True

    where = StructuredTool.from_function(lambda: threading.get_ident(), name="where", description="Where.")
    [governed] = govern([where], Governor.from_dict({}, approver=approve))
    assert await governed.ainvoke({}) != threading.get_ident()
    assert loops == [asyncio.get_running_loop()]


async def test_cancellation_reaches_the_tool_and_the_log(ran):
    started = asyncio.Event()

    @tool
    async def wait() -> None:
        """Wait."""
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            ran.append("stopped")

    governor = Governor.from_dict(OPEN)
    task = asyncio.create_task(govern([wait], governor)[0].ainvoke({}))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (ran, outcomes(governor)) == (["stopped"], ["cancelled"])


def test_nobody_is_asked_about_a_sync_call_to_an_async_tool(ran):
    @tool
    async def later() -> None:
        """Later."""

    with pytest.raises(NotImplementedError):
        govern([later], Governor.from_dict({}, approver=ran.append))[0].invoke({})
    assert ran == []


def test_parallel_identical_calls_cannot_all_slip_past_the_spin_guard(ran):
    [poll] = govern([recorder("poll", ran)], Governor.from_dict(OPEN))
    poll.batch([{}] * 20, {"max_concurrency": 20}, return_exceptions=True)
    assert len(ran) == 3
