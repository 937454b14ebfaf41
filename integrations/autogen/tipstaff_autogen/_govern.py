"""Turns whatever an AutoGen agent accepts as tools or workbenches into governed ones."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, overload

from autogen_core.tools import BaseTool, FunctionTool, Workbench

from tipstaff import PolicyError
from tipstaff.integration import Terms, declared, listed, ungovernable
from tipstaff_autogen._tool import governed
from tipstaff_autogen._workbench import GovernedWorkbench, GovernorOrPath

ToolLike = BaseTool[Any, Any] | Callable[..., Any]


@overload
def govern(
    tools: Workbench,
    governor: GovernorOrPath,
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> GovernedWorkbench: ...
@overload
def govern(
    tools: ToolLike | Iterable[ToolLike] | Iterable[Workbench],
    governor: GovernorOrPath,
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[Any]: ...
def govern(
    tools: Any,
    governor: GovernorOrPath,
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> GovernedWorkbench | list[Any]:
    """Governed tools for `tools=`, without those that the agent does not declare.

    A workbench, or a list of them, gives the same for `workbench=`.
    """
    terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
    if isinstance(tools, Workbench):
        return GovernedWorkbench(tools, governor, **terms.names)
    items = listed(tools)
    if workbenches := [item for item in items if isinstance(item, Workbench)]:
        if len(workbenches) < len(items):
            raise PolicyError(
                "an agent takes tools or workbenches, not both; put the tools in a StaticWorkbench"
            )
        return [GovernedWorkbench(workbench, governor, **terms.names) for workbench in workbenches]
    wrappers = [governed(_as_tool(item), terms) for item in items]
    return declared(terms, [(wrapper, wrapper._governance) for wrapper in wrappers])


def _as_tool(item: object) -> BaseTool[Any, Any]:
    if isinstance(item, BaseTool):
        return item
    if inspect.isclass(item) or not (
        callable(item) and (hasattr(item, "__name__") or isinstance(item, partial))
    ):
        raise ungovernable(item, "an AutoGen BaseTool or a function")
    return FunctionTool(item, description=item.__doc__ or "")
