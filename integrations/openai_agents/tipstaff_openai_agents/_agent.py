"""The governed form of an agent: a copy, whose class governs whatever it or a clone is given later."""

import copy
import weakref
from functools import partial
from types import CellType, FunctionType
from typing import Any, ClassVar

import agents
from agents import Agent, FunctionTool, FunctionToolResult, Handoff, Tool
from agents.run_internal.turn_resolution import check_for_final_output_from_tools

from tipstaff import PolicyError
from tipstaff.integration import Terms, ungovernable
from tipstaff_openai_agents._gate import Gate, shown
from tipstaff_openai_agents._mcp import GovernedServer
from tipstaff_openai_agents._runs import Context, Hiding, agent_run, current
from tipstaff_openai_agents._tools import body, gate_of, governed, with_body

Copies = dict[int, Any]
"""By the original's id, since agents may hand off in a circle."""
_HOSTED = agents.WebSearchTool, agents.FileSearchTool, agents.CodeInterpreterTool, agents.ImageGenerationTool
_INDIRECT = agents.ToolSearchTool, agents.ProgrammaticToolCallingTool  # Their calls come to function tools.


class _Governed(Agent[Any], Hiding):
    _terms: ClassVar[Terms]

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self._cover({})

    async def get_all_tools(self, run_context: Context) -> list[Tool]:
        self._cover({})
        terms, run = self._terms, current()
        governed_run = await agent_run(terms, run_context)
        if run is run.root and not run.heard and (given := terms.session(run.session).id) != run.session:
            run.session, run.has_lost_history = given, False  # Later agents, and a resume, stay in it.
        if terms not in run.heard:
            run.heard.add(terms)
            for place, text in enumerate(said := run.said(), 1):
                await governed_run.hear(text, None if place == len(said) else "earlier")
        tools = [_tool(tool, terms, {}) for tool in await super().get_all_tools(run_context)]
        visible = await shown(terms, run_context, list(filter(None, map(gate_of, tools))))
        return [tool for tool in tools if gate_of(tool) in (None, *visible)]

    def _cover(self, copies: Copies) -> None:
        for field, cover in ("tools", _tool), ("mcp_servers", _server), ("handoffs", _handoff):
            new = [cover(item, self._terms, copies) for item in getattr(self, field)]
            if list(map(id, new)) != list(map(id, getattr(self, field))):
                setattr(self, field, new)


def covered(agent: Any, terms: Terms, copies: Copies) -> Any:
    if not isinstance(agent, Agent) or hasattr(agent, "capabilities"):  # A sandbox adds a shell in mid-run.
        raise ungovernable(agent, "an Agent of the OpenAI Agents SDK without a sandbox")
    kind, earlier = type(agent), agent._terms if isinstance(agent, _Governed) else None
    twin: Any = copies.setdefault(id(agent), copy.copy(agent))
    twin.__class__ = type(
        kind.__name__, (kind,) if earlier else (_Governed, kind), {"_terms": terms.after(earlier)}
    )
    twin.tools, twin.mcp_servers, twin.handoffs = [*agent.tools], [*agent.mcp_servers], [*agent.handoffs]
    if agent.tool_use_behavior != "run_llm_again":
        twin.tool_use_behavior = partial(_final_output, agent)
    twin._cover(copies)
    return twin


def _reached(agent: Any, terms: Terms, copies: Copies) -> Any:
    """An agent that the same governor governs already keeps its own name, and so its own tools and rules."""
    if isinstance(agent, _Governed) and agent._terms.governor is terms.governor:
        return copies.get(id(agent), agent)
    return copies.get(id(agent)) or covered(agent, terms, copies)


def _tool(tool: Any, terms: Terms, copies: Copies) -> Any:
    if isinstance(tool, FunctionTool):
        if (server := tool._mcp_server_ref and tool._mcp_server_ref()) and _is_done(server, terms):
            return tool
        if (inner := tool._agent_instance) and (twin := _reached(inner, terms, copies)) is not inner:
            return governed(tool, terms, partial(_running, twin))
        return tool if _is_done(body(tool), terms) else governed(tool, terms)
    if isinstance(tool, (*_HOSTED, agents.HostedMCPTool)):
        terms.warn(
            tool.name, "OpenAI runs this tool, so it is not governed and what it reads marks no session"
        )
    elif not isinstance(tool, _INDIRECT):
        raise ungovernable(tool, "a FunctionTool")
    return tool


def _running(agent: Agent[Any], tool: FunctionTool) -> FunctionTool:
    """`as_tool` keeps its agent and all its options in a closure. This is that tool, for another agent."""
    run = body(tool)
    if "self" not in (names := getattr(getattr(run, "__code__", None), "co_freevars", ())):
        raise PolicyError(f"{tool.name!r} cannot be governed: give its agent to govern_agent before as_tool")
    cells = tuple(CellType(agent) if n == "self" else c for n, c in zip(names, run.__closure__, strict=True))
    twin = with_body(tool, FunctionType(run.__code__, run.__globals__, closure=cells))
    twin._agent_instance = agent
    return twin


def _server(server: Any, terms: Terms, copies: Copies) -> Any:
    return server if _is_done(server, terms) else GovernedServer(server, terms)


def _is_done(item: object, terms: Terms) -> bool:
    return isinstance(item, Gate | GovernedServer) and terms.after(item.terms) is item.terms


def _handoff(handoff: Any, terms: Terms, copies: Copies) -> Any:
    if not isinstance(handoff, Handoff):
        return _reached(handoff, terms, copies)
    if getattr(handoff.on_invoke_handoff, "governor", None) is terms.governor:
        return handoff
    if handoff.input_json_schema.get("properties"):
        terms.warn(
            handoff.tool_name, "the model's input to `on_handoff` is not governed; act on it in a tool"
        )
    twin = copy.copy(handoff)
    if target := handoff._agent_ref and handoff._agent_ref():  # By this a saved state finds its agent.
        copies[id(target)] = _reached(target, terms, copies)
        twin._agent_ref = weakref.ref(copies[id(target)])

    async def invoke(ctx: Context, text: str) -> Any:
        return _reached(await handoff.on_invoke_handoff(ctx, text), terms, dict(copies))

    vars(invoke)["governor"], twin.on_invoke_handoff = terms.governor, invoke
    return twin


async def _final_output(agent: Agent[Any], ctx: Context, results: list[FunctionToolResult]) -> Any:
    """A refusal does not end the run, as the tool's result would."""
    refused = current().refused
    ran = [each for each in results if getattr(each.run_item, "call_id", None) not in refused]
    return await check_for_final_output_from_tools(agent, ran, ctx)
