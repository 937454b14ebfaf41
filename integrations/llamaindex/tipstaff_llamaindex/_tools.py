"""The governed form of each kind of tool."""

import asyncio
import copy
import functools
import inspect
from collections.abc import Awaitable, Callable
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
from tipstaff.integration import ToolGate
from tipstaff_llamaindex._arguments import (
    Bind,
    ByQuery,
    BySignature,
    Named,
    engine_query,
    retriever_query,
    takes_anything,
)
from tipstaff_llamaindex._workflow import Steps, claim_admission

_FUNCTIONS = ("_fn", "_async_fn", "_real_fn")
_CALLBACKS = ("_callback", "_async_callback")


def governed(tool: BaseTool, gate: ToolGate, schema: Named, steps: Steps) -> AsyncBaseTool:
    if not isinstance(tool, FunctionTool):
        return GovernedTool(tool, gate, schema, steps)
    twin = _with_gated_functions(tool, gate, schema, steps)
    if _has_own_calls(tool) or any(getattr(tool, name) for name in _CALLBACKS):
        return GovernedFunctionTool(_judged_once(tool, gate, schema), gate, schema, steps, twin)
    return twin


def judged_schema(tool: BaseTool, schema: Named) -> Named:
    """`schema`, with what the gates see beyond it, so that a rule on that is not reported as dead."""
    method = tool.call if isinstance(tool, AsyncBaseTool) else tool
    parameters = inspect.signature(getattr(tool, "real_fn", method)).parameters
    properties = schema.get("properties", {})
    if isinstance(tool, FunctionTool):
        filled = [
            *tool.partial_params,
            *(n for n, each in parameters.items() if each.default is not each.empty),
        ]
        if added := [name for name in filled if name not in (*properties, *_hidden(tool))]:
            schema = {**schema, "properties": {**properties, **{name: {} for name in added}}}
    more = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    # An adapter's `**kwargs`, such as an MCP tool's, stands for the names in its schema.
    is_open = more and properties.keys() <= parameters.keys()
    is_open |= getattr(tool.metadata.fn_schema, "model_config", {}).get("extra") == "allow"
    return {**schema, "additionalProperties": True} if is_open else schema


class GovernedTool(AsyncBaseTool):
    """Stands in front of a tool of any class. It does not pass on attributes, which would lead round it."""

    def __init__(self, tool: BaseTool, gate: ToolGate, schema: Named, steps: Steps) -> None:
        self._tool, self._gate, self._steps = tool, gate, steps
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
        try:
            return self._steps.call(self._gate, bound, self._method)  # type: ignore[no-any-return]
        except Exception as error:
            return self._failure(error, kwargs)

    async def acall(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        bound = self._abind(args, kwargs)
        try:
            return await self._steps.acall(self._gate, bound, self._async_method)  # type: ignore[no-any-return]
        except Exception as error:
            return self._failure(error, kwargs)

    def _binding(self, method: Callable[..., Any], schema: Named) -> Bind:
        if isinstance(self._tool, QueryEngineTool):
            return ByQuery(engine_query)
        if isinstance(self._tool, RetrieverTool):
            return ByQuery(retriever_query)
        return BySignature(method, schema)

    def _failure(self, error: Exception, kwargs: Named) -> ToolOutput:
        """After an exception LlamaIndex's `call_tool` tries again by keyword, so the tool runs twice."""
        if isinstance(error, self._steps.waiting):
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

    def __init__(
        self, tool: FunctionTool, gate: ToolGate, schema: Named, steps: Steps, twin: FunctionTool
    ) -> None:
        self._fn, self._async_fn, self._real_fn = twin.fn, twin.async_fn, twin.real_fn
        self.requires_context, self.ctx_param_name = tool.requires_context, tool.ctx_param_name
        self.partial_params, self._field_defaults = twin.partial_params, twin._field_defaults
        self._callback = self._async_callback = None
        super().__init__(tool, gate, schema, steps)

    def _binding(self, method: Callable[..., Any], schema: Named) -> Bind:
        tool = cast(FunctionTool, self._tool)
        if not _has_own_calls(tool):
            method = _described(tool, tool.async_fn if method == tool.acall else tool.fn)
        bind = BySignature(method, schema, _hidden(tool), _made(tool))
        return lambda args, kwargs: bind(args, {**self._field_defaults, **self.partial_params, **kwargs})

    def _failure(self, error: Exception, kwargs: Named) -> ToolOutput:
        raise error


def _with_gated_functions(tool: FunctionTool, gate: ToolGate, schema: Named, steps: Steps) -> FunctionTool:
    """Every way to run a plain `FunctionTool` ends in one of its functions."""
    if missing := [n for n in (*_FUNCTIONS, *_CALLBACKS, "_field_defaults") if n not in vars(tool)]:
        raise _unknown_layout(tool, f"it has no {missing[0]}")
    source = _without_own_gate(tool, gate)
    fn, async_fn = source.fn, source.async_fn
    described, adescribed = _described(source, fn), _described(source, async_fn)
    bind, abind = (BySignature(each, schema, _hidden(tool), _made(tool)) for each in (described, adescribed))

    @functools.wraps(described)
    def call(*args: Any, **kwargs: Any) -> Any:
        return steps.call(gate, bind(args, kwargs), fn)

    @functools.wraps(adescribed)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await steps.acall(gate, abind(args, kwargs), async_fn)

    twin = copy.copy(tool)
    is_async = source.real_fn is async_fn or inspect.iscoroutinefunction(source.real_fn)
    twin._fn, twin._async_fn, twin._real_fn = call, acall, acall if is_async else call
    twin.partial_params = dict(tool.partial_params)
    ungated = [id(vars(tool)[name]) for name in _FUNCTIONS]
    is_kept = not _has_own_calls(tool) and any(id(value) in ungated for value in vars(twin).values())
    if is_kept or {twin.fn, twin.async_fn, twin.real_fn} != {call, acall}:
        raise _unknown_layout(tool, "it keeps its function in a place that Tipstaff does not know")
    return twin


def _without_own_gate(tool: FunctionTool, gate: ToolGate) -> FunctionTool:
    """A function under `@governor.tool` would be judged a second time."""
    async_fn = tool.async_fn
    is_derived = async_fn is tool.real_fn or getattr(async_fn, "__module__", "") == FunctionTool.__module__
    bare, bare_async = gate.unwrapped(tool.real_fn), gate.unwrapped(async_fn)
    if bare is tool.real_fn and bare_async is async_fn:
        return tool
    return FunctionTool(bare, tool.metadata, None if is_derived else bare_async)


def _judged_once(tool: FunctionTool, gate: ToolGate, schema: Named) -> FunctionTool:
    """Only the admitted call skips the function's `@governor.tool`: an override may make others."""
    if (source := _without_own_gate(tool, gate)) is tool:
        return tool

    def either(bare: Callable[..., Any], decorated: Callable[..., Any]) -> Callable[..., Any]:
        described = _described(source, bare)
        bind = BySignature(described, schema, _hidden(tool))

        @functools.wraps(described)
        def call(*args: Any, **kwargs: Any) -> Any:
            return (bare if claim_admission(gate, bind(args, kwargs).named) else decorated)(*args, **kwargs)

        return call

    runner = copy.copy(tool)
    runner._fn, runner._async_fn = either(source.fn, tool.fn), either(source.async_fn, tool.async_fn)
    return runner


def _described(tool: FunctionTool, function: Callable[..., Any]) -> Callable[..., Any]:
    """LlamaIndex's adapters between sync and async hide the signature."""
    return tool.real_fn if takes_anything(function) else function


def _hidden(tool: FunctionTool) -> list[str]:
    return [tool.ctx_param_name] if tool.ctx_param_name else []


def _made(tool: FunctionTool) -> Named:
    parameters = inspect.signature(tool.real_fn).parameters
    return {
        name: value
        for name, value in tool._field_defaults.items()
        if name in parameters
        and name not in tool.partial_params
        and getattr(parameters[name].default, "default_factory", None)
    }


def _has_own_calls(tool: FunctionTool) -> bool:
    owners = [tool, *(kind for kind in type(tool).__mro__ if kind not in FunctionTool.__mro__)]
    return any(name in vars(owner) for owner in owners for name in ("call", "acall"))


def _unknown_layout(tool: FunctionTool, why: str) -> PolicyError:
    return PolicyError(f"the tool {tool.metadata.name!r} cannot be governed with this LlamaIndex: {why}")
