"""Measures a value as it would be written out, in time that depends only on the memory that it takes.

A part that is held in several places is written once for each. So `x = [x, x]`, done forty times, fits in
a few kilobytes and prints as terabytes. Whatever copies or prints a value measures it first.

Rows often share a cache or a client, in a private attribute or a field with `repr=False`. That is not printed
with each row, so it does not count towards their size.
"""

import gc
from collections import UserList, deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

from tipstaff._base.limits import MB, UNSCANNED_REPEATS, VALUE_BYTES, VALUE_DEPTH
from tipstaff._errors import LimitError

TOO_LARGE = f"it is larger than the limit of {VALUE_BYTES // MB} MB"
TOO_DEEP = f"it is nested deeper than the limit of {VALUE_DEPTH} levels"
_SCALARS = frozenset((int, float, bool, type(None)))
_TEXTS = (str, bytes, bytearray)
_CONTAINERS = (list, tuple, set, frozenset, deque, UserList, Mapping, SimpleNamespace)
_SIGNS_OF_A_RECORD = ("__dataclass_fields__", "__pydantic_fields_set__", "__fields_set__", "__attrs_attrs__")
_SHORT_TEXT = 256
_BRACKETS, _NAMES = 8, 32


class Sizes:
    """The caller keeps each value alive for as long as it uses this, since parts are known by their ids."""

    def __init__(self, limit: int = VALUE_BYTES) -> None:
        self._limit = limit
        self._known: dict[int, int] = {}
        self._repeated = 0

    def of(self, value: object) -> int:
        """About its size in bytes. Raises `LimitError` where the repeats alone are over the limit."""
        if type(value) is str:
            return len(value)
        if (size := self._known.get(id(value))) is not None:
            return size
        self._repeated = 0
        try:
            return self._measure(value)
        except RecursionError:
            raise LimitError(TOO_DEEP) from None

    def _measure(self, value: Any) -> int:
        known, size = self._known, _BRACKETS
        known[id(value)] = 0  # A way back to it prints as `...`.
        if type(value) is dict:
            parts: Collection[Any] = [*value, *value.values()]
        elif type(value) is list or type(value) is set:
            parts = value
        elif issubclass(type(value), _TEXTS):
            parts, size = (), len(value)
        else:
            parts, size = self._parts_of(value), _NAMES
        for part in parts:
            kind: type = type(part)
            if kind is str and (length := len(part)) < _SHORT_TEXT:
                size += length
            elif kind in _SCALARS or not _shows_its_parts(kind):
                continue
            elif (again := known.get(id(part))) is None:
                size += self._measure(part)
            else:
                size += again
                self._repeated += again
                if self._repeated > self._limit:
                    raise LimitError(TOO_LARGE)
        size = known[id(value)] = size + len(parts)
        return size

    def _parts_of(self, value: Any) -> Collection[Any]:
        """Unlike iterating or `getattr`, this runs no property or other code of the value's own."""
        kind: type = type(value)
        if (names := printed_fields(kind)) is None:
            return gc.get_referents(value)
        self._whole.of(value)
        stored = getattr(value, "__dict__", {})
        return [stored[name] if name in stored else _in_slot(value, name) for name in names]

    @cached_property
    def _whole(self) -> "Sizes":
        return _WholeSizes(UNSCANNED_REPEATS)


class _WholeSizes(Sizes):
    """Counts unprinted fields too, since scanning and copying do follow them.

    Those steps have limits of their own. This only spares them a record that doubles at each level.
    """

    def _parts_of(self, value: Any) -> Collection[Any]:
        return gc.get_referents(value)


@lru_cache(maxsize=1024)
def printed_fields(kind: Any) -> list[str] | None:
    """The fields that a dataclass, an attrs class or a pydantic model prints. None for any other class."""
    if issubclass(kind, (*_CONTAINERS, BaseException)):  # These print more than their fields.
        return None
    if hasattr(kind, "__pydantic_fields_set__"):
        return [*(name for name, field in kind.model_fields.items() if field.repr), "__pydantic_extra__"]
    if hasattr(kind, "__fields_set__") and hasattr(kind, "__fields__"):  # A model of pydantic 1.
        return [name for name, field in kind.__fields__.items() if field.field_info.repr]
    if hasattr(kind, "__dataclass_fields__"):
        return [name for name, field in kind.__dataclass_fields__.items() if field.repr]
    if hasattr(kind, "__attrs_attrs__"):
        return [field.name for field in kind.__attrs_attrs__ if field.repr]
    return None


def _in_slot(value: object, name: str) -> object:
    slot = getattr(type(value), name, None)
    with suppress(AttributeError):  # The slot is empty.
        return slot.__get__(value) if isinstance(slot, MemberDescriptorType) else None
    return None


@lru_cache(maxsize=1024)
def _shows_its_parts(kind: type) -> bool:
    """Whether to look inside a part of this class. Any other object may lead to the whole program."""
    return issubclass(kind, (*_TEXTS, *_CONTAINERS)) or any(
        hasattr(kind, each) for each in _SIGNS_OF_A_RECORD
    )
