"""Gathers all the text in data of the common shapes, so that one pass can show that it is clean.

This is only a shortcut. It must give at least the texts that `Walker` would scan, or else give up.
"""

from collections.abc import Callable
from enum import Enum
from itertools import chain
from typing import Any

from tipstaff._base.limits import VALUE_BYTES, VALUE_DEPTH
from tipstaff._classification.detector import LONG_NUMBER
from tipstaff._classification.shapes import (
    PLAIN_TEXTLESS,
    attributes,
    is_machinery,
    is_only_attributes,
    printed_forms,
    registered_shape,
)
from tipstaff._reading.sizes import Sizes, printed_fields

_SEQUENCES = frozenset((list, tuple, set, frozenset))
_ITEMS, _CHARACTERS = 1_000_000, VALUE_BYTES // 4
_UNMEASURED_ITEMS, _UNMEASURED_DEPTH = 10_000, 4
_AT_ONCE = 2048
_MANY_ROWS = 16
_SHORT_KEY = 64


def texts_of_plain_data(value: object) -> list[str] | None:
    """Its keys, strings and printed forms. None if it holds anything else, or too much."""
    try:
        return _texts(value)
    except Exception:  # The walker meets the same fault, and reports it.
        return None


def _texts(value: object) -> list[str] | None:
    texts: list[str] = []
    ahead: list[tuple[list[Any], int]] = [([*value, *value.values()] if type(value) is dict else [value], 1)]
    objects, room, is_measured = None, _ITEMS, False
    while ahead:
        level, depth = ahead.pop()
        if len(level) > _AT_ONCE:  # Other threads wait for each step that is done in C.
            ahead += ((level[at : at + _AT_ONCE], depth) for at in range(0, len(level), _AT_ONCE))
            continue
        below: list[object] = []
        if len(level) > _MANY_ROWS and (keys := _keys_of_rows(level, room)):
            texts += keys
            below, level = list(chain.from_iterable(map(dict.values, level))), []
        for item in level:
            if (kind := type(item)) is str:
                texts.append(item)
            elif kind is int:
                if LONG_NUMBER <= item < LONG_NUMBER**2:
                    texts.append(str(item))
            elif kind not in PLAIN_TEXTLESS:
                if kind is dict:
                    below += item
                    below += item.values()
                elif kind in _SEQUENCES:
                    below += item
                elif not (objects := objects or _Objects()).open(item, below):
                    return None
                if len(below) > room:
                    return None
        if below:
            if depth >= VALUE_DEPTH - 1:
                return None
            room -= len(below)
            if depth > _UNMEASURED_DEPTH and _ITEMS - room > _UNMEASURED_ITEMS and not is_measured:
                Sizes().of(value)  # Shared parts may double at each level, and this gives up sooner.
                is_measured = True
            ahead.append((below, depth + 1))
    if sum(map(len, texts)) > _CHARACTERS:
        return None
    return objects.added_to(texts) if objects else texts


def _keys_of_rows(rows: list[Any], room: int) -> set[str] | None:
    """Each key once, where all are dictionaries with short text keys, as the rows of a table are."""
    if set(map(type, rows)) != {dict} or 2 * sum(map(len, rows)) > room:
        return None
    keys: set[Any] = set(chain.from_iterable(rows))
    return keys if all(type(key) is str and len(key) <= _SHORT_KEY for key in keys) else None


class _Objects:
    """The models, dataclasses and other objects in one value. What depends on a class is worked out once."""

    def __init__(self) -> None:
        self._forms: dict[type, list[Callable[[object], str]]] = {}
        self._printed: list[object] = []
        self._names: set[str] = set()
        self._unprinted: set[int] = set()

    def open(self, item: Any, below: list[object]) -> bool:
        """Adds what the object holds to `below`. False if it is not that simple."""
        if (forms := self._forms.get(type(item))) is None:
            if isinstance(item, Enum) and not registered_shape(item):
                below.append(item.value)
                return True
            if not is_only_attributes(item):
                return False
            forms = self._forms[type(item)] = printed_forms(item)
        stored = attributes(item)
        if self._shares_unprinted_data(item, stored):
            return False
        self._names.update(stored)
        below += [
            part
            for name, part in stored.items()
            if name[0] != "_" or (part is not None and not is_machinery(name, part))
        ]
        if forms:
            self._printed.append(item)
        return True

    def _shares_unprinted_data(self, item: Any, stored: dict[str, Any]) -> bool:
        """Rows may share a cache. It would be gathered again for each, where the walker reads it once."""
        kind: Any = type(item)
        parts = [stored[name] for name in stored.keys() - (printed_fields(kind) or ())]
        if private := stored.get("__pydantic_private__"):
            parts += private.values()
        for part in parts:
            kind = type(part)
            if printed_fields(kind) is not None or ((kind is dict or kind in _SEQUENCES) and part):
                if id(part) in self._unprinted:
                    return True
                self._unprinted.add(id(part))
        return False

    def added_to(self, texts: list[str]) -> list[str] | None:
        """Objects are printed last, when it is known that they hold nothing vast."""
        room = _CHARACTERS
        for item in self._printed:
            for show in self._forms[type(item)]:
                texts.append(text := show(item))
                if (room := room - len(text)) < 0:
                    return None
        return [*texts, *self._names]
