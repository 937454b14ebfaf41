"""Turns whatever LlamaIndex accepts as tools into governed tools."""

import asyncio
import copy
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from llama_index.core.tools import AsyncBaseTool, BaseTool, FunctionTool
from llama_index.core.tools.tool_spec.base import BaseToolSpec
from pydantic import BaseModel

from tipstaff import Governor, PolicyError
from tipstaff.integration import ToolGate, as_governor, check_names, check_servers, require_unique
from tipstaff_llamaindex._results import essence
from tipstaff_llamaindex._tools import governed, judged_schema
from tipstaff_llamaindex._workflow import Steps

ToolLike = BaseTool | BaseToolSpec | Callable[..., Any]
Names = Mapping[str, str | None]
_ORIGIN = "_tipstaff_origin"


class _Found(NamedTuple):
    tool: BaseTool
    listing: Mapping[str, Any] = {}
    """What an MCP server says of it."""

    @property
    def schema(self) -> dict[str, Any]:
        return self.listing.get("inputSchema") or self.tool.metadata.get_parameters_dict()


class _Origin(NamedTuple):
    found: _Found
    governor: Governor
    names: Names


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
    found = [each for item in _items(tools) for each in _find(item)]
    return _govern(found, governor, {"agent": agent, "session": session, "plugin": plugin, "server": server})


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
    found = [each for item in _items(tools) for each in await _afind(item)]
    names = {"agent": agent, "session": session, "plugin": plugin, "server": server}
    return await asyncio.to_thread(_govern, found, governor, names)


def _govern(
    found: list[_Found], policy: Governor | str | os.PathLike[str], names: Names
) -> list[AsyncBaseTool]:
    governor, steps = as_governor(policy), Steps()
    origins = [_origin(each, governor, names) for each in found]
    if not origins:
        check_names(governor, **names)
    require_unique(origin.found.tool.metadata.get_name() for origin in origins)
    gates = [_gate(origin, steps) for origin in origins]
    check_servers(gates)
    wrapped = (_wrap(origin, gate, steps) for origin, gate in zip(origins, gates, strict=True))
    return [tool for tool in wrapped if tool is not None]


def _origin(found: _Found, governor: Governor, names: Names) -> _Origin:
    """Names that only fill in each other's gaps are judged as one. Otherwise the earlier gate stays."""
    if not found.tool.metadata.name:
        raise PolicyError(f"a {type(found.tool).__name__} has no name, so no rule could refer to it")
    earlier: _Origin | None = getattr(found.tool, _ORIGIN, None)
    if earlier is None:
        return _Origin(found, governor, names)
    if earlier.governor is governor:
        names = {key: earlier.names[key] if name is None else name for key, name in names.items()}
        if all(name in (None, names[key]) for key, name in earlier.names.items()):
            return earlier._replace(names=names)
    steps = Steps(is_inner=True)
    inner = _wrap(earlier, _gate(earlier, steps), steps) or found.tool
    return _Origin(earlier.found._replace(tool=inner), governor, names)


def _gate(origin: _Origin, steps: Steps) -> ToolGate:
    (tool, listing), schema = origin.found, origin.found.schema
    name_on_server = _name_on_server(tool)
    return ToolGate(
        origin.governor,
        tool.metadata.get_name(),
        agent=origin.names["agent"],
        session=origin.names["session"],
        plugin=origin.names["plugin"],
        server=origin.names["server"],
        schema=schema if listing else judged_schema(tool, schema),
        description=tool.metadata.description or "",
        annotations=listing.get("annotations") or ({} if listing or name_on_server else None),
        signals=(steps.waiting,),
        essence=essence,
        own_name=name_on_server,
    )


def _name_on_server(tool: BaseTool) -> str | None:
    """An MCP tool's function keeps it, whatever the tool has been renamed to since."""
    function = getattr(tool, "real_fn", None)
    if not (inspect.isfunction(function) and function.__module__.startswith("llama_index.tools.mcp.")):
        return None
    name: str | None = inspect.getclosurevars(inspect.unwrap(function)).nonlocals.get("tool_name")
    return name


def _wrap(origin: _Origin, gate: ToolGate, steps: Steps) -> AsyncBaseTool | None:
    if not gate.is_declared():
        return None
    wrapper = governed(origin.found.tool, gate, origin.found.schema, steps)
    vars(wrapper).update({_ORIGIN: origin, "_tipstaff_server": origin.names["server"]})
    return wrapper


def _items(tools: Any) -> Iterable[Any]:
    is_collection = isinstance(tools, Iterable) and not isinstance(tools, str | Mapping | BaseModel)
    return tools if is_collection else [tools]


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
    name = getattr(item, "name", None) or getattr(item, "__name__", type(item).__name__)
    raise PolicyError(
        f"{name!r} cannot be governed: it is of the type {type(item).__module__}.{type(item).__name__}, "
        "not a LlamaIndex tool, a tool spec or a function"
    )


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

    spec.fetch_tools = fetched
    listings = {tool.name: tool.model_dump(by_alias=True) for tool in listed}
    return [_Found(tool, listings.get(tool.metadata.name, {})) for tool in await spec.to_tool_list_async()]


def _is_mcp(item: object) -> bool:
    return any(kind.__name__ == "McpToolSpec" for kind in type(item).__mro__)
