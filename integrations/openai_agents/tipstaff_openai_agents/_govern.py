"""`govern` and `govern_agent`, and the copy of an agent that the second makes."""

import copy
import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any

from agents import Agent, FunctionTool, Handoff, Tool, function_tool
from agents import tool as kinds
from agents.mcp import MCPServer

from tipstaff import Governor, PolicyError
from tipstaff.integration import Terms, declared, listed, ungovernable
from tipstaff_openai_agents._mcp import GovernedServer
from tipstaff_openai_agents._runs import Context, agent_run, current, watch_runs
from tipstaff_openai_agents._tools import ToolGate, body, governed

_HOSTED = (kinds.WebSearchTool, kinds.FileSearchTool, kinds.CodeInterpreterTool, kinds.ImageGenerationTool)
_INDIRECT = (kinds.ToolSearchTool, kinds.ProgrammaticToolCallingTool)  # Their calls come to function tools.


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


def govern_agent(
    original: Agent[Any],
    /,
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    context: Callable[[Context], Mapping[str, Any]] | None = None,
) -> Agent[Any]:
    """A governed copy of an agent, with its tools, its MCP servers and the agents that it hands off to."""
    watch_runs()
    return _copy(original, Terms(governor, agent=agent, session=session, context=context), {})


@dataclass
class GovernedAgent(Agent[Any]):
    terms: Terms = field(kw_only=True)

    async def get_all_tools(self, run_context: Context) -> list[Tool]:
        """The SDK calls this before each turn."""
        for item in *self.tools, *self.mcp_servers, *map(_target, self.handoffs):
            if not _is_covered(item, self.terms):
                raise PolicyError(f"{item.name!r} was added after govern_agent: govern {self.name!r} again")
        run = await agent_run(self.terms, run_context)
        await current().meet(self.terms, run)
        tools = await super().get_all_tools(run_context)
        own = {id(tool): body(tool).governance for tool in tools if isinstance(body(tool), ToolGate)}
        shown = await run.shown(own.values())
        return [tool for tool in tools if id(tool) not in own or own[id(tool)] in shown]


def _is_covered(item: Any, terms: Terms) -> bool:
    gate = body(item) or item
    if isinstance(gate, ToolGate | GovernedServer):
        return terms.after(gate.terms) is gate.terms
    if _is_under(item, terms):  # A turn that starts at a target with no `context` would get the last turn's.
        with_context = item.terms.after(terms.named(agent=None, session=None))  # Its own, or else ours.
        return with_context.after(item.terms) is item.terms
    return isinstance(item, (kinds.HostedMCPTool, *_HOSTED, *_INDIRECT))


def _copy(agent: Any, terms: Terms, copies: dict[int, Any]) -> Agent[Any]:
    """`copies` holds those made so far by the original's id, since agents may hand off in a circle."""
    if type(agent) not in (Agent, GovernedAgent):  # A subclass may add tools in mid-run, as a sandbox does.
        raise ungovernable(agent, "the OpenAI Agents SDK's own Agent")
    twin: GovernedAgent = agent.clone()
    twin.__class__ = GovernedAgent
    copies[id(agent)] = twin
    twin.terms = terms.after(getattr(agent, "terms", None))
    twin.tools = [_tool(tool, terms) for tool in agent.tools]
    twin.mcp_servers = [GovernedServer(server, terms) for server in agent.mcp_servers]  # type: ignore[misc]
    twin.handoffs = [_handoff(handoff, terms, copies) for handoff in agent.handoffs]
    return twin


def _tool(tool: Any, terms: Terms) -> Any:
    if isinstance(tool, FunctionTool):
        if tool._agent_instance is not None and not _is_under(tool._agent_instance, terms):
            raise PolicyError(f"{tool.name!r} runs an agent: give that to govern_agent before its as_tool")
        return governed(tool, terms)
    if isinstance(tool, (kinds.HostedMCPTool, *_HOSTED)):
        terms.warn(tool.name, "OpenAI runs this tool, so it is not governed, and its results mark no session")
    elif not isinstance(tool, _INDIRECT):
        raise ungovernable(tool, "a FunctionTool")
    return tool


def _handoff(handoff: Any, terms: Terms, copies: dict[int, Any]) -> Any:
    if isinstance(handoff, Handoff) and handoff.input_json_schema.get("properties"):
        terms.warn(handoff.tool_name, "the model's input to `on_handoff` is not judged; act on it in a tool")
    target = _target(handoff)
    if id(target) not in copies and _is_under(target, terms):
        if not _is_covered(target, terms):
            raise PolicyError(f"{target.name!r} needs `context=` too, since a turn can start there")
        return handoff  # It keeps its own name, and so its own skills and rules.
    twin = copies.get(id(target)) or _copy(target, terms, copies)
    if handoff is target:
        return twin

    async def invoke(ctx: Context, text: str) -> Any:
        await handoff.on_invoke_handoff(ctx, text)
        return twin

    redirected = copy.copy(handoff)
    redirected.on_invoke_handoff = invoke
    redirected._agent_ref = weakref.ref(twin)
    return redirected


def _target(handoff: Any) -> Any:
    if isinstance(handoff, Handoff) and handoff._agent_ref is None:
        raise PolicyError(f"{handoff.tool_name!r} cannot be governed: make it with handoff(agent)")
    return handoff._agent_ref() if isinstance(handoff, Handoff) else handoff  # type: ignore[misc]


def _is_under(agent: Any, terms: Terms) -> bool:
    return isinstance(agent, GovernedAgent) and agent.terms.governor is terms.governor
