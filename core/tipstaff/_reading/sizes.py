"""Measures a value as it would be written out, in time that depends only on the memory that it takes.

A part that is held in several places is written once for each. So `x = [x, x]`, done forty times, fits in
a few kilobytes and prints as terabytes. Whatever copies or prints a value measures it first.
"""

import gc
from collections import UserList, deque
from collections.abc import Collection, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from tipstaff._base.limits import MB, VALUE_BYTES, VALUE_DEPTH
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
        else:  # Unlike iterating or reading attributes, this runs none of the value's own code.
            parts, size = gc.get_referents(value), _NAMES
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


@lru_cache(maxsize=1024)
def _shows_its_parts(kind: type) -> bool:
    """Any other object may lead to the whole program, so it is entered only where it is the value itself."""
    return issubclass(kind, (*_TEXTS, *_CONTAINERS)) or any(
        hasattr(kind, each) for each in _SIGNS_OF_A_RECORD
    )
