"""The governed form of an MCP server. The gate is in `call_tool`, since the SDK traces what that returns."""

import inspect
import json
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from agents import RunContextWrapper
from agents.mcp import MCPServer, MCPToolMetaContext
from agents.mcp.util import _mcp_invocation_tool
from agents.util._approvals import evaluate_needs_approval_setting
from mcp.types import CallToolResult, Tool

from tipstaff import PolicyError, ToolDenied
from tipstaff.integration import Roster, Terms
from tipstaff_openai_agents._gate import Gate, by_schema, shown
from tipstaff_openai_agents._runs import Context, Hiding

_caller: ContextVar[Context | None] = ContextVar("tipstaff_openai_agents_caller", default=None)


@MCPServer.register
class GovernedServer(Hiding):
    """All else, such as `connect` and the prompts, is the server's own."""

    _server: Any

    def __init__(self, server: Any, terms: Terms) -> None:
        if isinstance(server, GovernedServer):
            server, terms = server._server, terms.after(server.terms)
        elif terms.names["server"] is None and ": " not in server.name:  # The SDK's own names hold that.
            terms = terms.named(server=server.name)
        self._server, self.terms, self._roster, self._gates = server, terms, Roster(), dict[str, Gate]()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_server"), name)

    async def list_tools(self, run_context: Context | None = None, agent: Any = None) -> list[Tool]:
        tools, ctx = await self._server.list_tools(run_context, agent), run_context or RunContextWrapper(None)
        gates = list(map(self._gate, tools))
        for gate in gates:
            await gate.log_rejections(ctx)
        visible = await shown(self.terms, ctx, gates)
        return [tool for tool, gate in zip(tools, gates, strict=True) if gate in visible]

    async def tool_meta_resolver(self, call: MCPToolMetaContext) -> Any:
        """The only hook that gets a call's context just before `call_tool`, and in the same task."""
        _caller.set(call.run_context)
        meta = (resolve := getattr(self._server, "tool_meta_resolver", None)) and resolve(call)
        return await meta if inspect.isawaitable(meta) else meta

    async def call_tool(self, tool_name: str, arguments: dict[str, Any] | None, meta: Any = None) -> Any:
        if tool_name not in self._gates:
            raise PolicyError(f"{tool_name!r} cannot be governed: its server has not listed it")
        if checks := _mcp_invocation_tool.get():  # The server makes these only for a call that names it.
            _mcp_invocation_tool.set(replace(checks, server=self._server))
        call = partial(self._server.call_tool, tool_name, **({} if meta is None else {"meta": meta}))
        ctx, text = _caller.get() or RunContextWrapper(None), json.dumps(arguments or {})
        result, edits = await self._gates[tool_name].call(ctx, lambda judged: call(dict(judged)), text)
        if isinstance(result, ToolDenied):
            return _result([], [str(result)], True)
        if edits:
            return _result(result.content, edits, result.model_dump(by_alias=True)["isError"])
        return result

    def _get_needs_approval_for_tool(self, tool: Tool, agent: Any) -> Any:
        own, gate = self._server._get_needs_approval_for_tool(tool, agent), self._gate(tool)

        async def needs_approval(*call: Any) -> bool:
            return await gate.asks(*call) or await evaluate_needs_approval_setting(own, *call)

        return needs_approval if gate.governance.can_suspend() else own

    def _gate(self, tool: Tool) -> Gate:
        listed = tool.model_dump(by_alias=True)
        governance = self._roster.governance(
            self.terms,
            tool.name,
            schema=listed["inputSchema"],
            description=tool.description or "",
            annotations=listed.get("annotations") or {},
            definition=listed,
        )
        gate = self._gates[tool.name] = Gate(self.terms, governance, by_schema(listed["inputSchema"]))
        return gate


def _result(content: list[Any], texts: list[str], is_error: bool) -> CallToolResult:
    blocks = [*content, *({"type": "text", "text": text} for text in texts)]
    return CallToolResult.model_validate({"content": blocks, "isError": is_error})
