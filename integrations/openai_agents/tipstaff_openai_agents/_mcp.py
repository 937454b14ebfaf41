"""The governed form of an MCP server. The gate is in `call_tool`, since the SDK traces what that returns."""

import json
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self

from agents import RunContextWrapper
from agents.mcp import MCPServer, MCPToolMetaContext
from agents.mcp.util import _mcp_invocation_tool
from agents.util._approvals import evaluate_needs_approval_setting
from mcp.types import CallToolResult, Tool

from tipstaff import ToolDenied
from tipstaff.integration import Roster, Terms
from tipstaff_openai_agents._gate import Gate
from tipstaff_openai_agents._runs import Context, agent_run

_caller: ContextVar[Context | None] = ContextVar("tipstaff_openai_agents_caller", default=None)


@MCPServer.register
class GovernedServer:
    """All else, such as `connect` and the prompts, is the server's own."""

    def __init__(self, server: Any, terms: Terms) -> None:
        if isinstance(server, GovernedServer):
            server, terms = server._server, terms.after(server.terms)
        elif terms.names["server"] is None and ": " not in server.name:  # The SDK's own names hold that.
            terms = terms.named(server=server.name)
        self._server: Any = server
        self.terms: Terms = terms
        self._roster = Roster()
        self._gates: dict[str, Gate] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_server"), name)

    async def __aenter__(self) -> Self:
        await self._server.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> Any:
        return await self._server.__aexit__(*exception)

    async def list_tools(self, run_context: Context | None = None, agent: Any = None) -> list[Tool]:
        tools = await self._server.list_tools(run_context, agent)
        ctx = run_context or RunContextWrapper(None)
        governances = []
        for tool in tools:
            listing = tool.model_dump(by_alias=True)
            governances.append(self._roster.governance(self.terms, tool.name, definition=listing))
            self._gates[tool.name] = Gate(self.terms, governances[-1], listing["inputSchema"])
            await self._gates[tool.name].log_rejections(ctx)
        run = await agent_run(self.terms, ctx)
        shown = await run.shown(governances)
        return [tool for tool, governance in zip(tools, governances, strict=True) if governance in shown]

    def _get_needs_approval_for_tool(self, tool: Tool, agent: Any) -> Any:
        own, gate = self._server._get_needs_approval_for_tool(tool, agent), self._gates[tool.name]

        async def needs_approval(*call: Any) -> bool:
            return await gate.asks(*call) or await evaluate_needs_approval_setting(own, *call)

        return needs_approval if gate.governance.can_suspend() else own

    def tool_meta_resolver(self, call: MCPToolMetaContext) -> Any:
        """The only hook that gets a call's context just before `call_tool`, and in the same task."""
        _caller.set(call.run_context)
        own = getattr(self._server, "tool_meta_resolver", None)
        return own(call) if own else None

    async def call_tool(self, tool_name: str, arguments: dict[str, Any] | None, **meta: Any) -> Any:
        async def call(judged: Any) -> Any:
            if checks := _mcp_invocation_tool.get():  # The server makes these only for a call that names it.
                _mcp_invocation_tool.set(replace(checks, server=self._server))
            return await self._server.call_tool(tool_name, dict(judged), **meta)

        ctx = _caller.get() or RunContextWrapper(None)
        edits: list[str] = []
        try:
            result = await self._gates[tool_name].call(ctx, call, json.dumps(arguments or {}), edits)
        except ToolDenied as refusal:
            return _result([], [str(refusal)], True)
        if edits:
            return _result(result.content, edits, result.model_dump(by_alias=True)["isError"])
        return result


def _result(content: list[Any], texts: list[str], is_error: bool) -> CallToolResult:
    blocks = [*content, *({"type": "text", "text": text} for text in texts)]
    return CallToolResult.model_validate({"content": blocks, "isError": is_error})
