"""Governs a plain Python function, of whichever of the four kinds."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from types import MethodType
from typing import Any, get_type_hints

from tipstaff._arguments.hidden import HidingBinder, checked_names
from tipstaff._arguments.names import properties_of
from tipstaff._arguments.schemas import function_schema
from tipstaff._engine import drivers, to_model
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.engine import Engine
from tipstaff._engine.life import Attempt
from tipstaff._reading.tool import DEFAULT_AGENT, Tool

_MARK, _HIDDEN = "_tipstaff_governed", "_tipstaff_hidden"


def undecorated(function: Callable[..., Any], engine: Engine, tool: Tool) -> Callable[..., Any]:
    """`function` without its `@governor.tool`, where governing it as `tool` judges it the same way."""
    # The integration that asks has its own idea of what is hidden, and has just recorded it.
    if (hidden := _hidden_by(function)) and (
        known := engine.catalogue.governed.get((tool.agent, tool.name.casefold()))
    ):
        for name in sorted(properties_of(known.schema).keys() & hidden):
            engine.policy.warn(
                tool.name, f"{name!r} is judged and logged despite `hidden`, as the framework lists it"
            )
    return _bare(function, engine, tool)


def _hidden_by(function: Callable[..., Any]) -> Iterable[str]:
    """The `hidden` of its `@governor.tool`, also from beneath other wrappers."""
    return getattr(function, "__dict__", {}).get(_HIDDEN, ())  # type: ignore[no-any-return]


def _bare(function: Callable[..., Any], engine: Engine, tool: Tool) -> Callable[..., Any]:
    if isinstance(function, MethodType):
        bare = _bare(function.__func__, engine, tool)
        return function if bare is function.__func__ else MethodType(bare, function.__self__)
    # `functools.wraps` copies the mark to any outer wrapper, so it names the function that it is true of.
    marks = [
        (engine, tool.name, agent, plugin, id(function))
        for agent in (tool.agent, DEFAULT_AGENT)
        for plugin in (tool.plugin, None)
    ]
    return vars(function)["__wrapped__"] if getattr(function, _MARK, None) in marks else function


def govern_function(
    engine: Engine, function: Callable[..., Any], tool: Tool, hidden: Iterable[str], *, for_model: bool
) -> Callable[..., Any]:
    """With `for_model`, what the function gives also tells of a refusal and of a person's edit."""
    hidden = checked_names(hidden, function, tool.name).union(_hidden_by(function))
    function = _bare(function, engine, tool)
    engine.current_policy().require(tool.agent, tool.plugin)
    binder = HidingBinder(function, hidden, tool.name)
    schema = function_schema(function, engine.policy.classifier.mask, binder.unlisted)
    engine.enrol(KnownTool(tool, schema), inspect.getdoc(function) or "")
    caller = to_model if for_model else drivers

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Attempt, drivers.Run[Any]]:
        named, rebind, apply = binder.arguments(args, kwargs)
        attempt = Attempt(engine, tool, named, engine.session(None), rebind, schema)
        return attempt, functools.partial(apply, function)

    def call(*args: Any, **kwargs: Any) -> Any:
        return caller.call(*prepare(args, kwargs))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await caller.acall(*prepare(args, kwargs))

    def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from caller.stream(*prepare(args, kwargs))

    async def astream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(caller.astream(*prepare(args, kwargs))) as chunks:
            async for chunk in chunks:
                yield chunk

    kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
        (inspect.iscoroutinefunction, acall),
        (inspect.isasyncgenfunction, astream),
        (inspect.isgeneratorfunction, stream),
    ]
    governed = next((wrapper for is_kind, wrapper in kinds if is_kind(function)), call)
    functools.update_wrapper(governed, function)
    # AutoGen would look up an annotation that is text among this module's names.
    with suppress(Exception):
        governed.__annotations__ = get_type_hints(function, include_extras=True)
    setattr(governed, _HIDDEN, hidden)
    setattr(governed, _MARK, (engine, tool.name, tool.agent, tool.plugin, id(governed)))
    return governed
