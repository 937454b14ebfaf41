"""The governed form of a `FunctionTool`: a copy, with the gate inside the SDK's own handling of errors."""

import asyncio
import copy
import inspect
import json
from functools import partial
from typing import Any

from agents import FunctionTool
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.function_schema import function_schema
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, evaluate_needs_approval_setting

from tipstaff import PolicyError, ToolDenied
from tipstaff.integration import Governance, Terms, is_notice, judged_schema
from tipstaff_openai_agents._gate import Gate
from tipstaff_openai_agents._runs import Context


class _Interrupted(Exception):
    """The agent within a tool waits for an answer. The SDK calls the tool again once there is one."""


def governed(tool: FunctionTool, terms: Terms) -> FunctionTool:
    if tool._mcp_tool_binding is not None:
        raise PolicyError(f"{tool.name!r} cannot be governed apart from its MCP server: govern the server")
    earlier = body(tool) if isinstance(body(tool), ToolGate) else None
    if earlier:  # Take out the earlier gate, and keep what has been changed on the tool since.
        tool = _with_body(tool, body(earlier.plain))
        for hook in "needs_approval", "is_enabled":
            if getattr(tool, hook) == getattr(earlier, hook):
                setattr(tool, hook, getattr(earlier.plain, hook))
    gate = ToolGate(tool, terms, earlier)
    twin = _with_body(tool, gate)
    twin.is_enabled = gate.is_enabled
    # Only where it is needed: given a function here, the SDK also interrupts for arguments that are no JSON.
    if callable(tool.needs_approval) or gate.governance.can_suspend():
        twin.needs_approval = gate.needs_approval
    return twin


def body(tool: Any) -> Any:
    """What a tool runs, without the SDK's wrapper that writes its errors to the model and the trace."""
    invoke = getattr(tool, "on_invoke_tool", None)
    return getattr(invoke, "_invoke_tool_impl", invoke)


def _with_body(tool: FunctionTool, new: Any) -> FunctionTool:
    twin = copy.copy(tool)  # The copy gets a wrapper of its own.
    if hasattr(twin.on_invoke_tool, "_invoke_tool_impl"):
        twin.on_invoke_tool._invoke_tool_impl = new
    else:
        twin.on_invoke_tool = new
    return twin


class ToolGate(Gate):
    """No hook sees a function's validated arguments, so this validates them and calls the function itself."""

    def __init__(self, tool: FunctionTool, terms: Terms, earlier: "ToolGate | None") -> None:
        self.plain = tool
        function, model = getattr(tool, "__wrapped__", None), None
        if inspect.isroutine(function):
            self._spec = function_schema(function, use_docstring_info=False, strict_json_schema=False)
            model = self._spec.params_pydantic_model
        governance = Governance(
            terms,
            tool.qualified_name,
            own_name=tool.name,
            schema=judged_schema(tool.params_json_schema, model=model),
            description=tool.description,
            signals=(_Interrupted,),
            earlier=earlier.governance if earlier else None,
        )
        terms = terms.after(earlier.terms if earlier else None)
        super().__init__(terms, governance, tool.params_json_schema, model)

    async def __call__(self, ctx: ToolContext[Any], text: str) -> Any:
        edits: list[str] = []
        run = self._invoke if self._model is None else self._call_function
        try:
            result = await self.call(ctx, partial(run, ctx), text, edits)
        except _Interrupted:
            return None
        except ToolDenied as refusal:
            return _as_text(ctx, refusal)
        return _as_text(ctx, result, *edits) if edits or is_notice(result) else result

    async def _call_function(self, ctx: ToolContext[Any], judged: Any) -> Any:
        function = self.governance.unwrapped(self.plain.__wrapped__)
        args, kwargs = self._spec.to_call_args(judged)
        call = partial(function, *([ctx, *args] if self._spec.takes_context else args), **kwargs)
        return await (call() if inspect.iscoroutinefunction(function) else asyncio.to_thread(call))

    async def _invoke(self, ctx: ToolContext[Any], judged: Any) -> Any:
        result = await body(self.plain)(ctx, json.dumps(judged))
        scope = get_agent_tool_state_scope(ctx)
        nested = ctx.tool_call and peek_agent_tool_run_result(ctx.tool_call, scope_id=scope)
        if nested and nested.interruptions:
            raise _Interrupted
        return result

    async def needs_approval(self, ctx: Context, args: dict[str, Any], call_id: str) -> bool:
        own = await evaluate_function_tool_approval(self.plain, ctx, json.dumps(args), call_id)
        return await self.asks(ctx, args, call_id) or own.outcome != "invoke"

    async def is_enabled(self, ctx: Context, agent: Any) -> bool:
        await self.log_rejections(ctx)  # This is a tool's only hook on a resume that does not call it.
        return await evaluate_needs_approval_setting(self.plain.is_enabled, ctx, agent)


def _as_text(ctx: Context, *parts: object) -> str:
    setattr(ctx, _DEFAULT_FAILURE_HANDLED_ATTR, True)  # So it need not fit the tool's output schema.
    return "\n\n".join(map(str, parts))
