"""Knows the objects that frameworks hand to a tool beside the model's arguments, without importing any."""

import builtins
import inspect
import types
import typing
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

Names = tuple[tuple[str, str], ...]
"""Classes, each as the package or module that it is defined in, and its name."""

# A program may have its own `agents` or `workflows`, so there the whole module is named.
_OPENAI = ("agents.run_context", "RunContextWrapper"), ("agents.tool_context", "ToolContext")
_CONTEXTS: Names = (
    *_OPENAI,
    ("pydantic_ai", "RunContext"),
    ("agent_framework", "FunctionInvocationContext"),
    ("google.adk", "ReadonlyContext"),  # The base of `ToolContext`.
    ("google.adk", "LiveRequestQueue"),
    ("langgraph", "ToolRuntime"),
    ("langgraph", "Runtime"),
    ("langgraph", "BaseStore"),
    ("langchain_core", "BaseCallbackManager"),
    ("langchain_core", "BaseRunManager"),
    ("workflows.context.context", "Context"),  # LlamaIndex
    ("autogen_core", "CancellationToken"),
    ("mcp.server", "Context"),
    ("fastmcp", "Context"),
)
# LangChain fills these with plain data, in place of whatever a model gave. A bare `InjectedToolArg` is not
# among them, since nothing overwrites it.
_FILLED: Names = (
    ("langchain_core", "RunnableConfig"),
    ("langchain_core", "InjectedToolCallId"),
    ("langgraph", "InjectedState"),
    ("langgraph", "InjectedStore"),
)
_PACKAGES = {place.partition(".")[0] for place, _ in _CONTEXTS} | {"llama_index", "mcp_types"}
_ALIASES_FOLLOWED = 20


@lru_cache(maxsize=1024)
def is_context(kind: type) -> bool:
    return any(_is_one_of(_CONTEXTS, base) for base in kind.__mro__)


def is_from_framework(value: object) -> bool:
    return any(base.__module__.partition(".")[0] in _PACKAGES for base in type(value).__mro__)


class Annotation:
    """What a parameter's annotation says about who fills it."""

    def __init__(self, parameter: inspect.Parameter, function: Callable[..., Any]) -> None:
        self._marks: list[Any] = []
        self._globals = _globals_of(function)
        self._members = list(self._read(parameter.annotation, _ALIASES_FOLLOWED))

    @property
    def is_context(self) -> bool:
        """Whether it admits nothing but a framework's context, or None."""
        kinds = [each for each in self._members if each not in (None, types.NoneType)]
        return bool(kinds) and all(isinstance(each, type) and is_context(each) for each in kinds)

    @property
    def is_filled(self) -> bool:
        """Whether LangChain overwrites it. An optional `RunnableConfig` it leaves to the model."""
        marks = [each if isinstance(each, type) else type(each) for each in self._marks]
        return any(_is_one_of(_FILLED, each) for each in (*marks, self._only))

    @property
    def can_be_forged(self) -> bool:
        """Whether it is a context that OpenAI Agents does not inject, and may build from a model's JSON."""
        bases = (base for each in self._members for base in getattr(each, "__mro__", ()))
        return any(_is_one_of(_OPENAI, base) for base in bases) and not _is_one_of(_OPENAI, self._only)

    @property
    def _only(self) -> Any:
        return self._members[0] if len(self._members) == 1 else None

    def _read(self, hint: Any, depth: int) -> Iterator[Any]:
        """The members of a union, without their type arguments. What cannot be resolved is `Any`."""
        origin, inner = typing.get_origin(hint), typing.get_args(hint)
        if depth == 0:
            yield Any
        elif isinstance(hint, str | typing.ForwardRef):
            yield from self._read(self._evaluated(getattr(hint, "__forward_arg__", hint)), depth - 1)
        elif origin is typing.Annotated:
            self._marks += inner[1:]
            yield from self._read(inner[0], depth)
        elif origin in (typing.Union, types.UnionType):
            for each in inner:
                yield from self._read(each, depth)
        elif type(alias := origin or hint).__name__ == "TypeAliasType":
            yield from self._read(self._evaluated("alias.__value__", alias=alias), depth - 1)
        else:
            yield origin or hint

    def _evaluated(self, text: Any, **names: Any) -> Any:
        # `get_type_hints` gives up on `RunContext[Deps]` where `Deps` is local, or is defined further down.
        known = ChainMap(names, self._globals, vars(builtins), defaultdict(lambda: Any))
        try:
            return eval(text, {}, known)
        except Exception:  # Evaluating an annotation can raise anything.
            return Any


def _is_one_of(names: Names, kind: Any) -> bool:
    own, place = getattr(kind, "__qualname__", None), f"{getattr(kind, '__module__', '')}."
    return any(own == name and place.startswith(f"{package}.") for package, name in names)


def _globals_of(function: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    return getattr(function if inspect.isroutine(function) else type(function).__call__, "__globals__", {})
