"""Brings the sub-agents behind deepagents' `task` tool under their parent's gates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from tipstaff_langchain._governed import governed_of
from tipstaff_langchain._internals import closure_of, unsupported

Middleware = AgentMiddleware[Any, Any]


class Delegation(NamedTuple):
    tool: BaseTool
    """Like the given one, with governed sub-agents behind it."""
    ungoverned: Sequence[str]
    """The sub-agents that came ready made, without gates."""


def is_task(tool: BaseTool) -> bool:
    return getattr(vars(tool).get("func"), "__module__", None) == "deepagents.middleware.subagents"


def is_remote_task(tool: BaseTool) -> bool:
    module = getattr(vars(tool).get("func"), "__module__", None)
    return module == "deepagents.middleware.async_subagents" and tool.name == "start_async_task"


def delegation(
    tool: BaseTool, governing: Callable[[Sequence[Middleware]], list[Middleware]], kind: type[Middleware]
) -> Delegation:
    """`governing` adds the gates to a sub-agent's middleware. `kind` is the middleware that holds gates."""
    from deepagents import SubAgentMiddleware

    # The tool is a closure, and nothing else leads from it to what its sub-agents were made of.
    try:
        kept = closure_of(vars(tool)["func"])
        preparing = closure_of(kept["_validate_and_prepare_state"])
        compiling = closure_of(closure_of(preparing["_select_subagent"])["_compile_spec"])
        specs, private = list(preparing["subagents_by_name"].values()), preparing["private_state_keys"]
        state_schema = compiling["state_schema"]
    except KeyError as error:
        raise unsupported(tool.name, "deepagents", f"the task tool's {error}") from None
    governed: list[Any] = [
        spec if "runnable" in spec else {**spec, "middleware": governing(spec.get("middleware", []))}
        for spec in specs
    ]
    backend: Any = None  # It is stored, and never used.
    [made] = SubAgentMiddleware(
        backend=backend, subagents=governed, private_state_keys=private, state_schema=state_schema
    ).tools
    functions = {field: vars(made)[field] for field in ("func", "coroutine")}
    return Delegation(
        tool.model_copy(update=functions),
        [spec["name"] for spec in specs if "runnable" in spec and not _is_governed(spec["runnable"], kind)],
    )


def _is_governed(graph: Any, kind: type[Middleware]) -> bool:
    while isinstance(graph, RunnableBinding):
        graph = graph.bound
    nodes: Mapping[str, Any] = getattr(graph, "nodes", {})
    steps = [getattr(node, "bound", None) for node in nodes.values()]
    if any(isinstance(getattr(getattr(step, "func", None), "__self__", None), kind) for step in steps):
        return True
    tools = [tool for step in steps for tool in getattr(step, "tools_by_name", {}).values()]
    return bool(tools) and all(map(governed_of, tools))
