"""`govern`: from whatever LangChain calls a tool to a governed copy of it."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from langchain_core.tools import BaseTool, BaseToolkit
from langchain_core.tools import tool as tool_from_function

from tipstaff import Governor, PolicyError
from tipstaff.integration import Terms, declared, ungovernable
from tipstaff_langchain._governed import governed_copy

Tools = BaseTool | BaseToolkit | Iterable[BaseTool | BaseToolkit | Callable[..., Any]]


def govern(
    tools: Tools,
    governor: Governor | str | os.PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> list[BaseTool]:
    """Copies of `tools` that pass Tipstaff's gates on every call. The originals are left as they are.

    A tool that the agent's skills or its plugin do not declare is left out. With `server`, rules see the
    name `mcp__server__tool`.
    """
    terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
    copies = [governed_copy(tool, terms) for tool in _flattened(tools)]
    return declared(terms, copies) if copies else []


def _flattened(given: Any) -> Iterator[BaseTool]:
    if isinstance(given, BaseTool):
        yield given
    elif isinstance(given, Mapping) and not any(
        isinstance(each, BaseTool) or callable(each) for each in given.values()
    ):
        name = given.get("name") or given.get("type") or "a dict"
        raise PolicyError(f"{name!r} cannot be governed: a tool given as a dict is run by the model provider")
    elif hasattr(given, "get_tools") and not inspect.isclass(given):
        if inspect.iscoroutinefunction(given.get_tools):
            raise TypeError(
                f"{type(given).__name__} lists its tools asynchronously; govern `await get_tools()`"
            )
        yield from _flattened(given.get_tools())
    elif inspect.isfunction(given) or inspect.ismethod(given):
        yield tool_from_function(given)
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        for item in given:
            yield from _flattened(item)
    else:
        raise ungovernable(given, "a LangChain tool, a toolkit or a function")
