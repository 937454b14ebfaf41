"""What Pydantic AI knows and does not publish. A release without one of these names fails on import."""

from typing import Any

from pydantic_ai import PrefixedToolset, RenamedToolset, RunContext, ToolsetTool, WrapperToolset
from pydantic_ai._run_context import _TOOL_FUNCTION_RUN_CONTEXT
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.toolsets.combined import _CombinedToolsetTool

from tipstaff.integration import require_attributes

require_attributes(RunContext, "_tool_call", "_answered_by", "_output_submitter", "_enclosing_runs")
require_attributes(AbstractCapability, "_handles_deferred_tool_calls")


def dispatched(ctx: RunContext[Any]) -> tuple[Any, str | None]:
    """The call before validation, with a person's edit if there is one, and who approved it."""
    return ctx._tool_call, ctx._answered_by


def is_sub_agent(ctx: RunContext[Any]) -> bool:
    """Between calls: whether a tool, an output function or another run's hook has started this run."""
    return _TOOL_FUNCTION_RUN_CONTEXT.get() is not None or bool(ctx._enclosing_runs)


def can_defer(ctx: Any, is_models_call: bool) -> bool:
    """Whether anyone would get a question. Only a model's call is resumed, and a handler gets a call once."""
    if is_models_call and ctx._output_submitter.deps().output_schema.allows_deferred_tools:
        return True
    return not ctx.tool_call_approved and ctx.root_capability._handles_deferred_tool_calls(ctx)


def origin(tool: ToolsetTool[Any]) -> tuple[Any, Any, str]:
    """The tool as it was before toolsets were combined, the toolset that runs it, and its name there."""
    while isinstance(tool, _CombinedToolsetTool):
        tool = tool.source_tool
    toolset, name = tool.toolset, tool.tool_def.name
    while isinstance(toolset, WrapperToolset):
        if isinstance(toolset, PrefixedToolset):
            name = name.removeprefix(f"{toolset.prefix}_")
        elif isinstance(toolset, RenamedToolset):
            name = toolset.name_map.get(name, name)
        toolset = toolset.wrapped
    leaves = [toolset]
    toolset.apply(leaves.append)
    return tool, leaves[-1], getattr(tool, "original_name", None) or name
