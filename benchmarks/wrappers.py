"""What each integration adds to the framework's own call of a tool that does nothing.

Each figure is the best of several rounds, in microseconds. The policy allows by a rule on an argument,
every gate is on, and the state is in memory.

Pydantic AI and OpenAI Agents call a tool only within a run. Their figures are those of a whole run, in which
a scripted model makes ten calls in one turn, divided by ten.
"""

import asyncio
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import agent_framework
import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from autogen_core import CancellationToken
from autogen_core.tools import FunctionTool as AutoGenTool
from autogen_core.tools import StaticWorkbench
from langchain_core.tools import StructuredTool
from llama_index.core.tools import FunctionTool as LlamaIndexTool
from pydantic_ai.models.function import FunctionModel

import tipstaff_agent_framework
import tipstaff_autogen
import tipstaff_langchain
import tipstaff_llamaindex
import tipstaff_openai_agents
import tipstaff_pydantic_ai
from tipstaff import Governor

POLICY = {"rules": [{"allow": "echo", "when": {"number": {"gte": 0}}}]}
ROUNDS, CALLS, CALLS_IN_A_RUN = 15, 200, 10
_numbers = itertools.count()  # No call repeats, or the spin guard would refuse it.
Call = Callable[[Any, dict[str, int]], Any]


def echo(number: int) -> str:
    return str(number)


async def async_echo(number: int) -> str:
    return str(number)


async def one_round(call: Call, tool: Any) -> float:
    started = time.perf_counter()
    for number in itertools.islice(_numbers, CALLS):
        if isinstance(result := call(tool, {"number": number}), Awaitable):
            result = await result
    seconds = time.perf_counter() - started
    if str(number) not in str(result) or "denied" in str(result):
        raise SystemExit(f"the tool did not run: {result}")
    return seconds / CALLS * 1e6


async def pydantic_ai_run(agent: Any, numbers: list[int]) -> list[str]:
    def respond(messages: list[Any], _: object) -> pydantic_ai.ModelResponse:
        calls = [pydantic_ai.ToolCallPart("echo", {"number": number}) for number in numbers]
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart("Done.")] if messages[1:] else calls)

    result = await agent.run("Go.", model=FunctionModel(respond))
    return [part.content for part in result.all_messages()[2].parts]


async def openai_agents_run(tool: Any, numbers: list[int]) -> list[str]:
    calls = [function_call("echo", json.dumps({"number": n}), call_id=f"call-{n}") for n in numbers]
    steps = [ModelStep.respond(lambda _: calls), ModelStep.respond(lambda _: [assistant_message("Done.")])]
    result = await agents.Runner.run(agents.Agent("bot", model=ScriptedModel(steps), tools=[tool]), "Go.")
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


async def round_of_runs(run: Callable[[Any, list[int]], Awaitable[list[str]]], tool: Any) -> float:
    started = time.perf_counter()
    for _ in range(runs := 3):
        numbers = list(itertools.islice(_numbers, CALLS_IN_A_RUN))
        if (results := await run(tool, numbers)) != list(map(str, numbers)):
            raise SystemExit(f"the tool did not run: {results}")
    return (time.perf_counter() - started) / (runs * CALLS_IN_A_RUN) * 1e6


async def agent_framework_invoke(tool: Any, args: dict[str, int]) -> str:
    return str((await tool.invoke(arguments=args))[0].text)


async def compare(name: str, pair: Sequence[Any], measure: Callable[[Any], Awaitable[float]]) -> None:
    rounds = [[await measure(each) for each in pair] for _ in range(ROUNDS)]
    bare, gated = map(min, zip(*rounds, strict=True))
    print(f"{name:24}{bare:8.0f}{gated:10.0f}{gated - bare:8.0f}{gated / bare:8.2f}")


async def main() -> None:
    agents.set_tracing_disabled(True)

    def governed(integration: Any, tool: Any) -> tuple[Any, Any]:
        wrapper = integration.govern(tool, Governor.from_dict(POLICY))
        return (tool[0], wrapper[0]) if isinstance(tool, list) else (tool, wrapper)

    langchain = [StructuredTool.from_function(echo, async_echo, "echo", "Echoes.")]
    llamaindex = [LlamaIndexTool.from_defaults(echo, "echo", async_fn=async_echo)]
    autogen = [AutoGenTool(async_echo, "Echoes.", "echo")]
    cases: list[tuple[str, Any, Any, Call]] = [
        ("LangChain invoke", tipstaff_langchain, langchain, lambda tool, args: tool.invoke(args)),
        ("LangChain ainvoke", tipstaff_langchain, langchain, lambda tool, args: tool.ainvoke(args)),
        ("LlamaIndex call", tipstaff_llamaindex, llamaindex, lambda tool, args: tool.call(**args)),
        ("LlamaIndex acall", tipstaff_llamaindex, llamaindex, lambda tool, args: tool.acall(**args)),
        (
            "AutoGen run_json",
            tipstaff_autogen,
            autogen,
            lambda t, args: t.run_json(args, CancellationToken()),
        ),
        (
            "AutoGen call_tool",
            tipstaff_autogen,
            StaticWorkbench(autogen),
            lambda w, a: w.call_tool("echo", a),
        ),
        (
            "Agent Framework invoke",
            tipstaff_agent_framework,
            [agent_framework.tool(async_echo, name="echo")],
            agent_framework_invoke,
        ),
    ]
    print(f"{'':24}{'bare':>8}{'governed':>10}{'added':>8}{'ratio':>8}")
    for name, integration, tool, call in cases:
        await compare(name, governed(integration, tool), partial(one_round, call))
    pair = governed(tipstaff_pydantic_ai, [pydantic_ai.Tool(async_echo, name="echo")])
    assistants = [pydantic_ai.Agent(tools=[tool]) for tool in pair]
    await compare("Pydantic AI run", assistants, partial(round_of_runs, pydantic_ai_run))
    pair = governed(tipstaff_openai_agents, [agents.function_tool(async_echo, name_override="echo")])
    await compare("OpenAI Agents run", pair, partial(round_of_runs, openai_agents_run))

    governor = Governor.from_dict(POLICY)
    core = [await one_round(lambda _, args: governor.call("echo", echo, args), None) for _ in range(ROUNDS)]
    print(f"{'Governor.call alone':42}{min(core):8.0f}")


if __name__ == "__main__":
    asyncio.run(main())
