"""A value that shared parts make vast is refused before a framework prints or copies it."""

from typing import Any

import pytest

from tests.contract.driver import FINAL, FRAMEWORKS, load
from tests.support.recording import records
from tests.support.shared_parts import doubled
from tipstaff import Governor, ToolDenied


async def by_autogen(tool, args):
    from autogen_core import CancellationToken

    return await tool.run_json(args, CancellationToken())


# A model's JSON shares nothing, so only a program can pass such arguments. The others take only JSON.
DIRECT_CALLS = {
    "langchain": lambda tool, args: tool.ainvoke(args),
    "llamaindex": lambda tool, args: tool.acall(**args),
    "autogen": by_autogen,
    "agent_framework": lambda tool, args: tool.invoke(arguments=args),
}


def saving(framework, ran):
    def save(data: Any) -> str:
        """Save the data."""
        ran.append(1)
        return "Saved."

    driver, governor = load(framework), Governor.from_dict({"tier": "autonomous"})
    return driver.govern([driver.tool(save)], governor)[0], governor


@pytest.mark.parametrize("framework", [name for name in FRAMEWORKS if name in DIRECT_CALLS])
async def test_as_an_argument_it_is_denied_and_logged(framework):
    tool, governor = saving(framework, ran := [])
    try:
        reply = str(await DIRECT_CALLS[framework](tool, {"data": doubled()}))
    except ToolDenied as denied:
        reply = str(denied)
    assert ("16 MB" in reply, ran) == (True, [])
    assert [(each["verdict"], each["source"]) for each in records(governor)] == [("deny", "limit")]


@pytest.mark.parametrize("framework", [name for name in FRAMEWORKS if name == "langchain"])
def test_a_tool_call_gets_the_refusal_as_a_message(framework):
    tool, _ = saving(framework, ran := [])
    reply = tool.invoke({"type": "tool_call", "id": "1", "name": "save", "args": {"data": doubled()}})
    assert ("16 MB" in reply.content, reply.status, ran) == (True, "error", [])


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_as_a_result_it_is_withheld(framework):
    def fetch() -> Any:
        """Fetch the data."""
        return doubled()

    driver = load(framework)
    tools = driver.govern([driver.tool(fetch)], Governor.from_dict({"tier": "autonomous"}))
    seen = await driver.run(tools, [[("fetch", {})]])
    assert ("16 MB" in seen.replies[0], seen.final) == (True, FINAL)
