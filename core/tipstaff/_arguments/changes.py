"""Tells whether arguments are still what they were when they were judged."""

from collections.abc import Iterator, Mapping
from itertools import chain
from operator import is_
from typing import Any

from tipstaff._arguments.snapshot import Snapshot


def has_changed(args: Mapping[str, Any], judged: Snapshot) -> bool:
    try:  # Plain data is the same as its judged copy. Models and the like must first be copied again.
        return not (_is_same(args, judged.value) or _is_same(Snapshot(args).value, judged.value))
    except Exception:  # They could be copied when they were judged.
        return True


def _is_same(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells True from 1, and asks no object's `__eq__`."""
    if one is other or (kind := type(one)) is not type(other):
        return one is other
    if kind is dict:
        return _is_same([*one, *one.values()], [*other, *other.values()])
    if kind is list:
        return len(one) == len(other) and (_are_same_rows(one, other) or all(map(_is_same, one, other)))
    if kind is float:
        return repr(one) == repr(other)  # NaN does not equal itself.
    return kind in (str, bytes, int) and one == other


def _are_same_rows(one: list[Any], other: list[Any]) -> bool:
    """A shortcut for two equally long lists of flat rows. It halves the event loop's stall."""

    def parts(rows: list[Any]) -> Iterator[object]:
        return chain(map(len, rows), chain.from_iterable(rows), chain.from_iterable(map(dict.values, rows)))

    return {*map(type, one), *map(type, other)} == {dict} and all(map(is_, parts(one), parts(other)))
