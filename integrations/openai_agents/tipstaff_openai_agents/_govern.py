"""`govern` and `govern_agent`."""

import os
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any, TypeVar

from agents import Agent, FunctionTool, function_tool
from agents.mcp import MCPServer

from tipstaff import Governor
from tipstaff.integration import Terms, declared, listed, ungovernable
from tipstaff_openai_agents._agent import covered
from tipstaff_openai_agents._mcp import GovernedServer
from tipstaff_openai_agents._runs import Context, watch_runs
from tipstaff_openai_agents._tools import body, governed

A = TypeVar("A", bound=Agent[Any])


def govern(
    tools: Any,
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[Any]:
    """Governed copies of functions and `FunctionTool`s for `tools=`, or of MCP servers for `mcp_servers=`."""
    watch_runs()
    terms, made, servers = Terms(governor, agent=agent, session=session, plugin=plugin, server=server), [], []
    for item in listed(tools):
        if isinstance(item, MCPServer):
            servers.append(GovernedServer(item, terms))
        elif isinstance(item, FunctionTool | FunctionType | MethodType):
            made.append(governed(item if isinstance(item, FunctionTool) else function_tool(item), terms))
        else:
            raise ungovernable(item, "a function, or a FunctionTool or MCPServer of the OpenAI Agents SDK")
    return [*declared(terms, [(tool, body(tool).governance) for tool in made]), *servers]


def govern_agent(
    original: A,
    /,
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    context: Callable[[Context], Mapping[str, Any]] | None = None,
) -> A:
    """A governed copy of an agent, with its tools, its MCP servers and every agent that it can reach."""
    watch_runs()
    return covered(original, Terms(governor, agent=agent, session=session, context=context), {})  # type: ignore[no-any-return]
