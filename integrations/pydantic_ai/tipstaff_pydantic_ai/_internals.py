"""What Pydantic AI knows and does not publish. No other module reads its private names."""

from typing import Any

from pydantic_ai import RunContext, _run_context
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.toolsets import PrefixedToolset, RenamedToolset, ToolsetTool, WrapperToolset, combined

from tipstaff import PolicyError

_NEEDED = [
    (RunContext, ["_tool_call", "_answered_by", "_output_submitter", "_enclosing_runs"]),
    (AbstractCapability, ["_handles_deferred_tool_calls"]),
    (_run_context, ["_TOOL_FUNCTION_RUN_CONTEXT"]),
    (combined, ["_CombinedToolsetTool"]),
]


def require_internals() -> None:
    if missing := [name for owner, names in _NEEDED for name in names if not hasattr(owner, name)]:
        raise PolicyError(f"this release of Pydantic AI cannot be governed: it has no {missing[0]}")


def dispatched(ctx: RunContext[Any]) -> tuple[ToolCallPart, str | None]:
    """The call before validation, with a person's edit if there is one, and who approved it."""
    return ctx._tool_call or ToolCallPart(ctx.tool_name or ""), ctx._answered_by


def ungated(call: ToolCallPart) -> ToolCallPart:
    """The model reaches the tools of a capability with lowered authority through one tool for them all."""
    if (args := call.args_as_dict()).keys() != {"tool_name", "args_json"}:
        return call
    return ToolCallPart(str(args["tool_name"]), str(args["args_json"]), call.tool_call_id)


def is_sub_agent(ctx: RunContext[Any]) -> bool:
    """Between calls: whether a tool, an output function or another run's hook has started this run."""
    return _run_context._TOOL_FUNCTION_RUN_CONTEXT.get() is not None or bool(ctx._enclosing_runs)


def can_defer(ctx: RunContext[Any], *, is_models_call: bool) -> bool:
    """Whether anyone would get a question. A handler gets a call once, and only a model's call is resumed."""
    run: Any = ctx._output_submitter
    if is_models_call and run and run.deps().output_schema.allows_deferred_tools:
        return True
    root = ctx.root_capability
    return not ctx.tool_call_approved and root is not None and root._handles_deferred_tool_calls(ctx)


def origin(tool: ToolsetTool[Any]) -> tuple[Any, Any, str]:
    """The tool as it was before toolsets were combined, the toolset that runs it, and its name there."""
    while isinstance(tool, combined._CombinedToolsetTool):
        tool = tool.source_tool
    toolset, name, leaves = tool.toolset, tool.tool_def.name, [tool.toolset]
    while isinstance(toolset, WrapperToolset):
        if isinstance(toolset, PrefixedToolset):
            name = name.removeprefix(f"{toolset.prefix}_")
        elif isinstance(toolset, RenamedToolset):
            name = toolset.name_map.get(name, name)
        toolset = toolset.wrapped
    toolset.apply(leaves.append)
    return tool, leaves[-1], getattr(tool, "original_name", None) or name


def server_name(toolset: Any) -> str | None:
    """An MCP toolset's id, unless that was made up from its URL."""
    return None if toolset._telemetry_url_derived_id else toolset.id
