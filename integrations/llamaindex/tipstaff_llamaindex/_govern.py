"""Turns whatever LlamaIndex accepts as tools into governed tools."""

import asyncio
import copy
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from llama_index.core.tools import AsyncBaseTool, BaseTool, FunctionTool
from llama_index.core.tools.tool_spec.base import BaseToolSpec

from tipstaff import Governor, PolicyError
from tipstaff.integration import Governance, Terms, declared, in_thread, listed, ungovernable
from tipstaff_llamaindex._tools import governed, schema_of
from tipstaff_llamaindex._workflow import Runner

ToolLike = BaseTool | BaseToolSpec | Callable[..., Any]
_ORIGIN = "_tipstaff_origin"


class _Found(NamedTuple):
    tool: BaseTool
    listing: Mapping[str, Any] = {}
    """What an MCP server says of it."""


def govern(
    tools: ToolLike | Iterable[ToolLike],
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[AsyncBaseTool]:
    """Governed copies of tools, functions and tool specs, without those that the agent does not declare."""
    terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
    return declared(terms, [_governed(each, terms) for item in listed(tools) for each in _find(item)])


async def agovern(
    tools: ToolLike | Iterable[ToolLike],
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[AsyncBaseTool]:
    """As `govern`, for a spec that must be awaited for its tools, such as `McpToolSpec`."""
    found = [each for item in listed(tools) for each in await _afind(item)]
    names = {"agent": agent, "session": session, "plugin": plugin, "server": server}
    terms = await in_thread(None, lambda: Terms(governor, context=None, **names))
    return await in_thread(terms, declared, terms, (_governed(each, terms) for each in found))


def _governed(found: _Found, terms: Terms) -> tuple[AsyncBaseTool, Governance]:
    if not found.tool.metadata.name:
        raise PolicyError(f"a {type(found.tool).__name__} has no name, so no rule could refer to it")
    # A tool that is governed already is made anew from its original.
    found, earlier = getattr(found.tool, _ORIGIN, (found, None))
    (tool, listing), name_on_server = found, _name_on_server(found.tool)
    schema = listing.get("inputSchema") or tool.metadata.get_parameters_dict()
    runner = Runner(
        terms,
        tool.metadata.get_name(),
        schema=schema if listing else schema_of(tool, schema),
        description=tool.metadata.description or "",
        own_name=name_on_server,
        definition=listing or None,
        annotations=listing.get("annotations") or ({} if listing or name_on_server else None),
        earlier=earlier,
    )
    vars(wrapper := governed(tool, runner, schema))[_ORIGIN] = found, runner.governance
    return wrapper, runner.governance


def _name_on_server(tool: BaseTool) -> str | None:
    """An MCP tool's function keeps it, whatever the tool has been renamed to since."""
    function = getattr(tool, "real_fn", None)
    if not (inspect.isfunction(function) and function.__module__.startswith("llama_index.tools.mcp.")):
        return None
    name: str | None = inspect.getclosurevars(inspect.unwrap(function)).nonlocals.get("tool_name")
    return name


def _find(item: object) -> list[_Found]:
    if isinstance(item, BaseTool):
        return [_Found(item)]
    if _is_mcp(item):
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run(_afind(item))
        raise PolicyError(f"in async code, an {type(item).__name__} needs `await agovern(...)`")
    if isinstance(item, BaseToolSpec):
        return list(map(_Found, item.to_tool_list()))
    if callable(item) and hasattr(item, "__name__") and not inspect.isclass(item):
        return [_Found(FunctionTool.from_defaults(item))]
    raise ungovernable(item, "a LlamaIndex tool, a tool spec or a function")


async def _afind(item: Any) -> list[_Found]:
    if not isinstance(item, BaseToolSpec):
        return _find(item)
    if not _is_mcp(item):
        return list(map(_Found, await item.to_tool_list_async()))
    # The adapter's tools drop the server's annotations, so the list is fetched here, and only once.
    spec: Any = copy.copy(item)
    listed = await spec.fetch_tools()

    async def fetched() -> Any:
        return listed

    def model_of(*args: Any, **kwargs: Any) -> Any:
        # The adapter reuses models by name, so a tool could show another's schema, or an earlier one.
        spec.properties_cache = {}
        return type(spec).create_model_from_json_schema(spec, *args, **kwargs)

    spec.fetch_tools, spec.create_model_from_json_schema = fetched, model_of
    listings = {tool.name: tool.model_dump(by_alias=True) for tool in listed}
    return [_Found(tool, listings.get(tool.metadata.name, {})) for tool in await spec.to_tool_list_async()]


def _is_mcp(item: object) -> bool:
    return any(kind.__name__ == "McpToolSpec" for kind in type(item).__mro__)
