"""Turns what an agent takes as `tools=` into governed tools."""

import inspect
import os
from typing import Any

from agent_framework import FunctionTool, tool
from agent_framework._mcp import MCPTool

from tipstaff import Governor, PolicyError
from tipstaff.integration import Roster, Terms, declared, listed, require_attributes, ungovernable
from tipstaff_agent_framework._internals import facts, listing, server_of
from tipstaff_agent_framework._tool import GovernedTool


def govern(
    tools: Any,
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[Any]:
    """Governed tools and MCP servers for `tools=`, without the tools that the agent does not declare."""
    terms, items = Terms(governor, agent=agent, session=session, plugin=plugin, server=server), listed(tools)
    local = [GovernedTool(_as_tool(item), terms, Roster()) for item in items if not isinstance(item, MCPTool)]
    servers = [GovernedServer(item, terms) for item in items if isinstance(item, MCPTool)]  # type: ignore[abstract]
    return [*declared(terms, [(each, each.governance) for each in local]), *servers]


def _as_tool(item: Any) -> FunctionTool:
    if not (isinstance(item, FunctionTool) or inspect.isroutine(item)):
        raise ungovernable(item, "an Agent Framework FunctionTool, an MCP tool or a function")
    if isinstance(item, FunctionTool) and server_of(item):
        raise PolicyError(f"{item.name!r} cannot be governed alone: give govern its MCP server's object")
    return item if isinstance(item, FunctionTool) else tool(item)


class GovernedServer(MCPTool):
    """Stands for a server and shares its connection. Only the functions that it gives an agent differ."""

    def __init__(self, server: Any, terms: Terms) -> None:
        require_attributes(server, "_prepare_for_run")
        if server.use_progressive_disclosure:
            raise PolicyError(f"{server.name!r} adds its tools in mid-run, so it needs GovernorMiddleware")
        is_named = terms.names["server"] or isinstance(server, GovernedServer)
        self._server, self._terms = server, terms if is_named else terms.named(server=server.name)
        self._roster, self._governed = Roster(), list[FunctionTool]()

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        if name in own or name in vars(GovernedServer) or name.startswith("__"):
            return object.__getattribute__(self, name)
        return getattr(own["_server"], name)

    @property
    def functions(self) -> list[FunctionTool]:
        return self._governed

    async def _prepare_for_run(self, kwargs: Any) -> None:
        await self._server._prepare_for_run(kwargs)
        if self._server.is_connected:
            said, offered = await listing(self._server), self._server.functions
            tools = [GovernedTool(each, self._terms, self._roster, **facts(each, said)) for each in offered]
            self._governed = declared(self._terms, [(each, each.governance) for each in tools])
