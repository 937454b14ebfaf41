"""Governs a plain Python function, of whichever of the four kinds."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from tipstaff._engine import drivers
from tipstaff._engine.attempt import Attempt
from tipstaff._engine.binding import Binder
from tipstaff._engine.catalogue import enrol, function_schema
from tipstaff._engine.engine import Engine, Tool

_MARK = "_tipstaff_governed"


def without_gate(function: Callable[..., Any], engine: Engine, tool: Tool) -> Callable[..., Any]:
    # `functools.wraps` copies the mark to any outer wrapper, so it names the function that it is true of.
    is_gated = getattr(function, _MARK, None) == (engine, tool.name, tool.agent, tool.plugin, id(function))
    return vars(function)["__wrapped__"] if is_gated else function  # type: ignore[no-any-return]


def govern_function(engine: Engine, function: Callable[..., Any], tool: Tool) -> Callable[..., Any]:
    if without_gate(function, engine, tool) is not function:
        return function
    engine.setup().policy.require_agent(tool.agent)
    enrol(engine, tool, function_schema(function), inspect.getdoc(function) or "")
    first = list(inspect.signature(function).parameters)[:1]
    binder = Binder(function, hidden={"self", "cls"}.intersection(first))

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Attempt, drivers.Run[Any]]:
        named, hidden = binder.bind(args, kwargs)

        def run(judged: Mapping[str, Any]) -> Any:
            values, keywords = binder.unbind(judged, hidden)
            return function(*values, **keywords)

        def rebind(edited: dict[str, Any]) -> dict[str, Any]:
            return binder.bind(*binder.unbind(edited, hidden))[0]

        return Attempt(engine, tool, named, engine.session(None), rebind), run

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
