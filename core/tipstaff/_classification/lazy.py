"""Objects that make their items only when they are iterated, such as paginators.

Iterating one to scan it could fetch without end, or use it up. So its items are scanned as they are taken.
"""

import re
from collections import UserList, UserString
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from types import CodeType, FunctionType
from typing import Any

_MODULES_OF_VALUES = ("pydantic", "ipaddress", "typing", "types")
_PLAIN_FUNCTIONS = frozenset(
    ("iter", "list", "tuple", "sorted", "reversed", "enumerate", "zip", "vars", "astuple", "asdict")
) | {"dataclasses"}
_PLAIN_METHODS = frozenset(("items", "keys", "values", "__iter__", "__dict__", "astuple", "asdict"))
_WORD = re.compile(r"[^\W\d]\w{0,11}")


def may_yield_more(value: object, scanned: Collection[str]) -> bool:
    """Whether iterating it may give anything but what its `scanned` attributes hold."""
    kind = type(value)
    methods = [method for name in ("__iter__", "__aiter__") if (method := getattr(kind, name, None))]
    if isinstance(value, UserList | UserString) or all(map(_is_of_a_value, methods)):
        return False
    methods += filter(None, [getattr(kind, "__getitem__", None)])  # `self[n]` calls it without naming it.
    return not all(_is_of_a_value(each) or _names_only(each, kind, scanned) for each in methods)


def _is_of_a_value(method: object) -> bool:
    owner = getattr(method, "__objclass__", method)
    return str(getattr(owner, "__module__", "")).partition(".")[0] in _MODULES_OF_VALUES


def _is_plain_method(kind: type, name: str) -> bool:
    return name in _PLAIN_METHODS and (name.startswith("__") or not hasattr(kind, name))


def _names_only(method: Any, kind: type, scanned: Collection[str]) -> bool:
    """Whether the method names only scanned attributes and plain functions or methods, and holds no text."""
    if not isinstance(method, FunctionType) or method.__closure__:
        return False
    codes = [method.__code__]
    for code in codes:
        for name in set(code.co_names) - _PLAIN_FUNCTIONS:
            if name in method.__globals__ or not (name in scanned or _is_plain_method(kind, name)):
                return False
        for each in code.co_consts:
            if isinstance(each, CodeType):
                codes.append(each)
            elif not (isinstance(each, int | None) or each == method.__doc__ or _WORD.fullmatch(str(each))):
                return False
    return True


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
