"""Objects that make their items only when they are iterated, such as paginators.

Iterating one to scan it could fetch without end, or use it up. So its items are scanned as they are taken.
"""

import dis
from collections import UserList, UserString
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

_MODULES_OF_VALUES = ("pydantic", "ipaddress", "typing", "types")
_PLAIN_FUNCTIONS = frozenset(
    ("iter", "list", "tuple", "sorted", "reversed", "enumerate", "zip", "vars", "astuple", "asdict")
) | {"dataclasses"}
_PLAIN_METHODS = frozenset(("items", "keys", "values", "__iter__", "__dict__", "astuple", "asdict"))
_WORD_LENGTH = 12


def may_yield_more(value: object, scanned: Collection[str]) -> bool:
    """Whether iterating it may give anything but what its `scanned` attributes hold."""
    kind = type(value)
    if isinstance(value, UserList | UserString):
        return False
    for method in filter(None, (getattr(kind, "__iter__", None), getattr(kind, "__aiter__", None))):
        owner = getattr(method, "__objclass__", method)
        if str(getattr(owner, "__module__", "")).partition(".")[0] in _MODULES_OF_VALUES:
            continue
        code = getattr(method, "__code__", None)
        used = _attributes_used(code) if code and not code.co_freevars else None
        if used is None or not all(name in scanned or _is_plain_method(kind, name) for name in used):
            return True
    return False


def _is_plain_method(kind: type, name: str) -> bool:
    return name in _PLAIN_METHODS and (name.startswith("__") or not hasattr(kind, name))


@lru_cache(maxsize=256)
def _attributes_used(code: CodeType) -> frozenset[str] | None:
    """None if the code draws on anything else: a global, an import, an index or text of its own."""
    used: set[str] = set()
    for step in dis.get_instructions(code):
        operand = step.argval
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            used.add(operand)
        elif isinstance(operand, CodeType):
            if (inner := _attributes_used(operand)) is None:
                return None
            used |= inner
        elif step.opcode in dis.hasname:
            if operand not in _PLAIN_FUNCTIONS:
                return None
        elif step.opcode in dis.hasconst:
            is_word = isinstance(operand, str) and operand.isidentifier() and len(operand) <= _WORD_LENGTH
            if not (is_word or operand is None or isinstance(operand, int)):
                return None
        elif step.opname == "BINARY_SUBSCR" or step.argrepr == "[]":
            return None
    return frozenset(used)


class _StandIn:
    """Has the source's public attributes and printed form."""

    def __init__(self, source: Any, wrap: Callable[[Any], Any]) -> None:
        self._source, self._wrap = source, wrap

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)

    def __str__(self) -> str:
        return str(self._source)

    def __repr__(self) -> str:
        return repr(self._source)


class _Iterable(_StandIn):
    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = self._wrap(_items(self._source))
        return items


class _AsyncIterable(_StandIn):
    def __aiter__(self) -> AsyncIterator[Any]:
        items: AsyncIterator[Any] = self._wrap(_async_items(self._source))
        return items


class _EitherIterable(_Iterable, _AsyncIterable):
    pass


# As generators, so that an error from `__iter__` itself is raised within the stream and is redacted.
def _items(source: Any) -> Iterator[Any]:
    yield from source


async def _async_items(source: Any) -> AsyncIterator[Any]:
    async for item in source:
        yield item


def stand_in(source: object, wrap: Callable[[Any], Any]) -> object:
    """An object like `source`, each iteration of which goes through `wrap`."""
    is_sync, is_async = (getattr(type(source), name, None) for name in ("__iter__", "__aiter__"))
    return (_EitherIterable if is_sync and is_async else _Iterable if is_sync else _AsyncIterable)(
        source, wrap
    )
