"""Governs a plain Python function, of whichever of the four kinds."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing
from types import MethodType
from typing import Any

from tipstaff._arguments.binding import Binder
from tipstaff._arguments.schemas import function_schema
from tipstaff._engine import drivers
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.engine import Engine
from tipstaff._engine.life import Attempt
from tipstaff._reading.tool import DEFAULT_AGENT, Tool

_MARK = "_tipstaff_governed"


def undecorated(function: Callable[..., Any], engine: Engine, tool: Tool) -> Callable[..., Any]:
    """`function` without its `@governor.tool`, where governing it as `tool` judges it the same way."""
    if isinstance(function, MethodType):
        bare = undecorated(function.__func__, engine, tool)
        return function if bare is function.__func__ else MethodType(bare, function.__self__)
    # `functools.wraps` copies the mark to any outer wrapper, so it names the function that it is true of.
    marks = [
        (engine, tool.name, agent, plugin, id(function))
        for agent in (tool.agent, DEFAULT_AGENT)
        for plugin in (tool.plugin, None)
    ]
    return vars(function)["__wrapped__"] if getattr(function, _MARK, None) in marks else function


def govern_function(engine: Engine, function: Callable[..., Any], tool: Tool) -> Callable[..., Any]:
    function = undecorated(function, engine, tool)
    engine.current_policy().require(tool.agent, tool.plugin)
    schema = function_schema(function, engine.policy.classifier.mask)
    engine.enrol(KnownTool(tool, schema), inspect.getdoc(function) or "")
    is_method = getattr(function, "__qualname__", "").rpartition(".")[0][-1:] not in ("", ">")  # `<locals>`
    first = list(inspect.signature(function).parameters)[:1] if is_method else []
    binder = Binder(function, hidden={"self", "cls"}.intersection(first))

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Attempt, drivers.Run[Any]]:
        named, rebind, apply = binder.arguments(args, kwargs)
        attempt = Attempt(engine, tool, named, engine.session(None), rebind, schema)
        return attempt, functools.partial(apply, function)

    def call(*args: Any, **kwargs: Any) -> Any:
        return drivers.call(*prepare(args, kwargs))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await drivers.acall(*prepare(args, kwargs))

    def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from drivers.stream(*prepare(args, kwargs))

    async def astream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(drivers.astream(*prepare(args, kwargs))) as chunks:
            async for chunk in chunks:
                yield chunk

    kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
        (inspect.iscoroutinefunction, acall),
        (inspect.isasyncgenfunction, astream),
        (inspect.isgeneratorfunction, stream),
    ]
    governed = next((wrapper for is_kind, wrapper in kinds if is_kind(function)), call)
    functools.update_wrapper(governed, function)
    setattr(governed, _MARK, (engine, tool.name, tool.agent, tool.plugin, id(governed)))
    return governed
