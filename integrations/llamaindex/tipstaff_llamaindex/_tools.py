"""The governed form of each kind of tool."""

import asyncio
import copy
import functools
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from llama_index.core.tools import (
    AsyncBaseTool,
    BaseTool,
    FunctionTool,
    QueryEngineTool,
    RetrieverTool,
    ToolMetadata,
    ToolOutput,
)

from tipstaff import PolicyError
from tipstaff.integration import Arguments, Binder, in_thread, judged_schema
from tipstaff_llamaindex._notes import noting, noting_class, with_notes
from tipstaff_llamaindex._queries import Named, engine_query, query_arguments, retriever_query
from tipstaff_llamaindex._workflow import Runner

Bind = Callable[[Sequence[Any], Named], Arguments]
_FUNCTIONS = ("_fn", "_async_fn", "_real_fn")
_CALLBACKS = ("_callback", "_async_callback")


def governed(tool: BaseTool, runner: Runner, schema: Named) -> AsyncBaseTool:
    if not isinstance(tool, FunctionTool):
        return GovernedTool(tool, runner, schema)
    twin = _with_governed_functions(tool, runner, schema)
    if _has_own_calls(tool) or any(getattr(tool, name) for name in _CALLBACKS):
        return GovernedFunctionTool(_judged_once(tool, runner, schema), runner, schema, twin)
    twin.__class__ = noting_class(type(tool))
    return twin


def schema_of(tool: BaseTool, shown: Named) -> Named:
    """What rules see of the tool's arguments. LlamaIndex validates nothing, so no model is given."""
    function = getattr(tool, "real_fn", tool.call if isinstance(tool, AsyncBaseTool) else tool)
    schema = dict(judged_schema(shown, function=function, hidden=_hidden(tool)))
    if fixed := [name for name in getattr(tool, "partial_params", ()) if name not in _hidden(tool)]:
        schema["properties"] = {name: {} for name in fixed} | schema.get("properties", {})
    if getattr(tool.metadata.fn_schema, "model_config", {}).get("extra") == "allow":
        schema["additionalProperties"] = True
    return schema


class GovernedTool(AsyncBaseTool):
    """Stands in front of a tool of any class. It does not pass on attributes, which would lead round it."""

    def __init__(self, tool: BaseTool, runner: Runner, schema: Named) -> None:
        self._tool, self._runner = tool, runner
        self._bind = self._binding(self._method, schema)
        self._abind = self._binding(tool.acall, schema) if isinstance(tool, AsyncBaseTool) else self._bind

    @property
    def metadata(self) -> ToolMetadata:
        return self._tool.metadata

    @property
    def _method(self) -> Callable[..., Any]:
        return self._tool.call if isinstance(self._tool, AsyncBaseTool) else self._tool

    def _async_method(self, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        if isinstance(self._tool, AsyncBaseTool):
            return self._tool.acall(*args, **kwargs)
        return asyncio.to_thread(self._method, *args, **kwargs)

    def call(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        bound = self._bind(args, kwargs)
        notes: list[str] = []
        try:
            with noting(notes):
                return with_notes(self._runner.call(self._method, bound), notes)  # type: ignore[no-any-return]
        except Exception as error:
            return self._failure(error, kwargs)

    async def acall(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        bound = await in_thread(None, self._abind, args, kwargs, if_large=(args, kwargs))
        notes: list[str] = []
        try:
            with noting(notes):
                return with_notes(await self._runner.acall(self._async_method, bound), notes)  # type: ignore[no-any-return]
        except Exception as error:
            return self._failure(error, kwargs)

    def _binding(self, method: Callable[..., Any], schema: Named) -> Bind:
        if isinstance(self._tool, QueryEngineTool):
            return functools.partial(query_arguments, engine_query)
        if isinstance(self._tool, RetrieverTool):
            return functools.partial(query_arguments, retriever_query)
        return Binder(method, schema=schema).arguments

    def _failure(self, error: Exception, kwargs: Named) -> ToolOutput:
        """After an exception LlamaIndex's `call_tool` tries again by keyword, so the tool runs twice."""
        if isinstance(error, self._runner.waiting):
            raise error
        return ToolOutput(
            tool_name=self.metadata.get_name(),
            content=str(error),
            raw_input=dict(kwargs),
            raw_output=str(error),
            is_error=True,
            exception=error,
        )


class GovernedFunctionTool(GovernedTool, FunctionTool):
    """For a tool that does more than call its function: the gates enclose its callbacks and overrides too."""

    def __init__(self, tool: FunctionTool, runner: Runner, schema: Named, twin: FunctionTool) -> None:
        self._fn, self._async_fn, self._real_fn = twin.fn, twin.async_fn, twin.real_fn
        self.requires_context, self.ctx_param_name = tool.requires_context, tool.ctx_param_name
        self.partial_params, self._field_defaults = twin.partial_params, twin._field_defaults
        self._callback = self._async_callback = None
        super().__init__(tool, runner, schema)

    def _binding(self, method: Callable[..., Any], schema: Named) -> Bind:
        tool = cast(FunctionTool, self._tool)
        if not _has_own_calls(tool):
            method = _described(tool, tool.async_fn if method == tool.acall else tool.fn)
        bind = _binder(tool, method, schema)
        return lambda args, kwargs: bind(args, {**self._field_defaults, **self.partial_params, **kwargs})

    def _failure(self, error: Exception, kwargs: Named) -> ToolOutput:
        raise error


def _with_governed_functions(tool: FunctionTool, runner: Runner, schema: Named) -> FunctionTool:
    """Every way to run a plain `FunctionTool` ends in one of its functions."""
    if missing := [n for n in (*_FUNCTIONS, *_CALLBACKS, "_field_defaults") if n not in vars(tool)]:
        raise _unknown_layout(tool, f"it has no {missing[0]}")
    source = _undecorated(tool, runner)
    fn, async_fn = source.fn, source.async_fn
    described, adescribed = _described(source, fn), _described(source, async_fn)
    bind, abind = _binder(tool, described, schema), _binder(tool, adescribed, schema)

    @functools.wraps(described)
    def call(*args: Any, **kwargs: Any) -> Any:
        return runner.call(fn, bind(args, kwargs))

    @functools.wraps(adescribed)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        bound = await in_thread(None, abind, args, kwargs, if_large=(args, kwargs))
        return await runner.acall(async_fn, bound)

    twin = copy.copy(tool)
    is_async = source.real_fn is async_fn or inspect.iscoroutinefunction(source.real_fn)
    twin._fn, twin._async_fn, twin._real_fn = call, acall, acall if is_async else call
    twin.partial_params = dict(tool.partial_params)
    ungoverned = [id(vars(tool)[name]) for name in _FUNCTIONS]
    is_kept = not _has_own_calls(tool) and any(id(value) in ungoverned for value in vars(twin).values())
    if is_kept or {twin.fn, twin.async_fn, twin.real_fn} != {call, acall}:
        raise _unknown_layout(tool, "it keeps its function in a place that Tipstaff does not know")
    return twin


def _undecorated(tool: FunctionTool, runner: Runner) -> FunctionTool:
    """The tool without its function's `@governor.tool`, which would judge each call a second time."""
    async_fn = tool.async_fn
    is_derived = async_fn is tool.real_fn or getattr(async_fn, "__module__", "") == FunctionTool.__module__
    bare, bare_async = map(runner.governance.unwrapped, (tool.real_fn, async_fn))
    if bare is tool.real_fn and bare_async is async_fn:
        return tool
    return FunctionTool(bare, tool.metadata, None if is_derived else bare_async)


def _judged_once(tool: FunctionTool, runner: Runner, schema: Named) -> FunctionTool:
    """Only the admitted call skips the function's `@governor.tool`: an override may make others."""
    if (source := _undecorated(tool, runner)) is tool:
        return tool

    def either(bare: Callable[..., Any], decorated: Callable[..., Any]) -> Callable[..., Any]:
        described = _described(source, bare)
        bind = _binder(tool, described, schema)

        @functools.wraps(described)
        def call(*args: Any, **kwargs: Any) -> Any:
            return (bare if runner.claim_admission(bind(args, kwargs).values) else decorated)(*args, **kwargs)

        return call

    twin = copy.copy(tool)
    twin._fn, twin._async_fn = either(source.fn, tool.fn), either(source.async_fn, tool.async_fn)
    return twin


def _described(tool: FunctionTool, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that has the signature. LlamaIndex's adapters between sync and async hide it."""
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    is_adapter = kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]
    return tool.real_fn if is_adapter else function


def _hidden(tool: BaseTool) -> list[str]:
    return [name] if (name := getattr(tool, "ctx_param_name", None)) else []


def _binder(tool: FunctionTool, function: Callable[..., Any], schema: Named) -> Bind:
    parameters = inspect.signature(tool.real_fn).parameters
    generated = {
        name: value
        for name, value in tool._field_defaults.items()
        if name in parameters
        and name not in tool.partial_params
        and getattr(parameters[name].default, "default_factory", None)
    }
    return Binder(function, _hidden(tool), schema=schema, generated=generated).arguments


def _has_own_calls(tool: FunctionTool) -> bool:
    owners = [tool, *(kind for kind in type(tool).__mro__ if kind not in FunctionTool.__mro__)]
    return any(name in vars(owner) for owner in owners for name in ("call", "acall"))


def _unknown_layout(tool: FunctionTool, why: str) -> PolicyError:
    return PolicyError(f"the tool {tool.metadata.name!r} cannot be governed with this LlamaIndex: {why}")
