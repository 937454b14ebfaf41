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
from tipstaff.integration import Arguments, Governance, Terms, is_notice, judged_schema
from tipstaff_openai_agents._gate import Gate, by_schema
from tipstaff_openai_agents._runs import Context


class _Interrupted(Exception):
    """The agent within a tool waits for an answer. The SDK calls the tool again once there is one."""


class ToolGate(Gate):
    def __init__(self, tool: FunctionTool, terms: Terms, earlier: "ToolGate | None") -> None:
        self.plain, schema = tool, tool.params_json_schema
        read, self._function = by_schema(schema), getattr(tool, "__wrapped__", None)
        if self._function is not None:  # No hook sees validated arguments, so the gate validates and calls.
            if not (inspect.isroutine(self._function) or inspect.isclass(self._function)):
                self._function = self._function.__call__
            self._spec = function_schema(
                self._function, name_override=tool.name, use_docstring_info=False, strict_json_schema=False
            )
            schema = dict(judged_schema(schema, model=(model := self._spec.params_pydantic_model)))
            read = lambda text: Arguments.of_model(model.model_validate_json(text))  # noqa: E731
        governance = Governance(
            terms,
            tool.qualified_name,
            own_name=tool.name,
            schema=schema,
            description=tool.description,
            signals=(_Interrupted,),
            earlier=earlier.governance if earlier else None,
        )
        super().__init__(terms.after(earlier.terms if earlier else None), governance, read)

    async def __call__(self, ctx: ToolContext[Any], text: str) -> Any:
        try:
            result, edits = await self.call(ctx, partial(self._run, ctx), text)
        except _Interrupted:
            return None
        if edits or isinstance(result, ToolDenied) or is_notice(result):
            setattr(ctx, _DEFAULT_FAILURE_HANDLED_ATTR, True)  # Text need not fit the tool's output schema.
            return "\n\n".join([str(result), *edits])
        return result

    async def _run(self, ctx: ToolContext[Any], judged: Any) -> Any:
        if self._function is None:
            result, scope = await body(self.plain)(ctx, json.dumps(judged)), get_agent_tool_state_scope(ctx)
            nested = ctx.tool_call and peek_agent_tool_run_result(ctx.tool_call, scope_id=scope)
            if nested and nested.interruptions:
                raise _Interrupted
            return result
        args, kwargs = self._spec.to_call_args(judged)
        function = self.governance.unwrapped(self._function)
        bound = partial(function, *[ctx] * self._spec.takes_context, *args, **kwargs)
        result = await (bound() if inspect.iscoroutinefunction(function) else asyncio.to_thread(bound))
        return adapter.validate_python(result) if (adapter := self.plain._output_type_adapter) else result

    async def needs_approval(self, ctx: Context, args: dict[str, Any], call_id: str) -> bool:
        own = await evaluate_function_tool_approval(self.plain, ctx, json.dumps(args), call_id)
        return await self.asks(ctx, args, call_id) or own.outcome != "invoke"

    async def is_enabled(self, ctx: Context, agent: Any) -> bool:
        await self.log_rejections(ctx, self.plain.name)
        return await evaluate_needs_approval_setting(self.plain.is_enabled, ctx, agent)


def governed(tool: FunctionTool, terms: Terms, replace_body: Any = None) -> FunctionTool:
    if tool._mcp_tool_binding is not None:
        raise PolicyError(f"{tool.name!r} cannot be governed apart from its MCP server: govern the server")
    plain = tool
    if earlier := gate_of(tool):  # Take out the earlier gate, and keep what was changed on the tool since.
        plain = with_body(tool, body(earlier.plain))
        for hook in "needs_approval", "is_enabled":
            if getattr(tool, hook) == getattr(earlier, hook):
                setattr(plain, hook, getattr(earlier.plain, hook))
    gate = ToolGate(replace_body(plain) if replace_body else plain, terms, earlier)
    twin = with_body(gate.plain, gate)
    twin.is_enabled = gate.is_enabled
    # Where this is a function, the SDK also interrupts the run for arguments that are no JSON.
    if callable(plain.needs_approval) or gate.governance.can_suspend():
        twin.needs_approval = gate.needs_approval
    return twin


def gate_of(tool: object) -> ToolGate | None:
    return gate if isinstance(tool, FunctionTool) and isinstance(gate := body(tool), ToolGate) else None


def body(tool: FunctionTool) -> Any:
    """What a tool runs, without the SDK's wrapper that writes its errors to the model and the trace."""
    return getattr(tool.on_invoke_tool, "_invoke_tool_impl", tool.on_invoke_tool)


def with_body(tool: FunctionTool, new: Any) -> FunctionTool:
    twin: Any = copy.copy(tool)  # The copy gets a wrapper of its own.
    if hasattr(twin.on_invoke_tool, "_invoke_tool_impl"):
        twin.on_invoke_tool._invoke_tool_impl = new
    else:
        twin.on_invoke_tool = new
    return twin  # type: ignore[no-any-return]
