"""What each integration adds to the framework's own call of a tool that does nothing.

Each figure is the best of several rounds, in microseconds. The policy allows by a rule on an argument,
every gate is on, and the state is in memory.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import FunctionTool as AutoGenTool
from autogen_core.tools import StaticWorkbench
from langchain_core.tools import StructuredTool
from llama_index.core.tools import FunctionTool as LlamaIndexTool

import tipstaff_autogen
import tipstaff_langchain
import tipstaff_llamaindex
from tipstaff import Governor

POLICY = {"rules": [{"allow": "echo", "when": {"number": {"gte": 0}}}]}
ROUNDS, CALLS = 15, 200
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


async def main() -> None:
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
    ]
    print(f"{'':20}{'bare':>8}{'governed':>10}{'added':>8}")
    for name, integration, tool, call in cases:
        pair = governed(integration, tool)
        rounds = [[await one_round(call, each) for each in pair] for _ in range(ROUNDS)]
        bare, gated = map(min, zip(*rounds, strict=True))
        print(f"{name:20}{bare:8.0f}{gated:10.0f}{gated - bare:8.0f}")

    governor = Governor.from_dict(POLICY)
    core = [await one_round(lambda _, args: governor.call("echo", echo, args), None) for _ in range(ROUNDS)]
    print(f"{'Governor.call alone':38}{min(core):8.0f}")


if __name__ == "__main__":
    asyncio.run(main())
