"""`govern`."""

import os
from types import FunctionType, MethodType
from typing import Any

from agents import FunctionTool, function_tool
from agents.mcp import MCPServer

from tipstaff import Governor
from tipstaff.integration import Terms, declared, listed, ungovernable
from tipstaff_openai_agents._mcp import GovernedServer
from tipstaff_openai_agents._runs import watch_runs
from tipstaff_openai_agents._tools import body, governed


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
    terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
    made, servers = [], []
    for item in listed(tools):
        if isinstance(item, MCPServer):
            servers.append(GovernedServer(item, terms))
        elif isinstance(item, FunctionTool):
            made.append(governed(item, terms))
        elif isinstance(item, FunctionType | MethodType):
            made.append(governed(function_tool(item), terms))
        else:
            raise ungovernable(item, "a function, or a FunctionTool or MCPServer of the OpenAI Agents SDK")
    return [*declared(terms, [(tool, body(tool).governance) for tool in made]), *servers]
