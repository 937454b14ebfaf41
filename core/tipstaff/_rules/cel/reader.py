"""Fetches the values that one evaluation reads. Whatever cannot be trusted raises `Doubt`."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any, NamedTuple

from tipstaff._call import Call
from tipstaff._reading.values import MARKER_START, MISSING
from tipstaff._rules.cel.rewrite import Read
from tipstaff._rules.environment import Doubt, Seen

Path = Sequence[str | None]
_QUOTED = 200
_KINDS = {str: "text", list: "a list", type(None): "null", bool: "true or false"}


class _Shelf(NamedTuple):
    """Stands for `seen.NAME`, whose records are loaded only when they are needed."""

    name: str


class Reader:
    def __init__(self, reads: Sequence[Read], call: Call, seen: Seen) -> None:
        self._reads, self._call, self._seen = reads, call, seen
        self._items: list[Any] = []
        """What loops go through. They are handed only its places, so each value is checked as it is used."""
        self.fault: BaseException | None = None

    def read(self, number: int, keys: list[Any]) -> Any:
        try:
            return self._read(self._reads[number], iter(keys))
        except Doubt:
            raise
        except BaseException as error:
            # The library would make an error value of it, which `||` can pass over.
            self.fault = self.fault or error
            raise

    def _read(self, read: Read, keys: Iterator[Any]) -> Any:
        path, use, start = read
        if start:
            value = self._items[next(keys)]
        elif path[0] == "seen":
            value, start = _Shelf(str(path[1])), 2
        else:
            value, start = self._call.args if path[0] == "args" else self._call.context, 1
            value = value if type(value) is dict else dict(value)
        for place in range(start, len(path)):
            key = next(keys) if path[place] is None else path[place]
            if use == "has" and place == len(path) - 1:
                return self._has(value, key, path[:place])
            if (value := self._part(value, key, path[:place])) is MISSING:
                raise Doubt(f"{_written(path[:place])} has no {_quoted(key)}")
        return self._used(self._seen.all(value.name) if type(value) is _Shelf else value, read)

    def _part(self, value: Any, key: Any, path: Path) -> Any:
        if type(value) is dict:
            return value.get(key, MISSING) if type(key) is str else MISSING
        if type(value) is _Shelf:
            return MISSING if (record := self._seen.find(value.name, key)) is None else record
        if type(value) is list and type(key) in (int, float):
            return value[int(key)] if 0 <= key < len(value) and key == int(key) else MISSING
        raise _misfit(value, path, "a map")

    def _has(self, value: Any, key: Any, path: Path) -> bool:
        if self._part(value, key, path) is not MISSING:
            return True
        if type(value) is dict:
            _certain(list(value), path)  # A redacted key may have been this one.
        return False

    def _used(self, value: Any, read: Read) -> Any:
        path, use, _ = read
        if use == "size" and type(value) in (dict, list):
            return len(value)
        if use in ("members", "items") and type(value) is dict:
            value = list(value)
        if use != "items" or type(value) is not list:
            if use != "value" and type(value) is not (str if use == "size" else list):
                raise _misfit(value, path, "a list or a map")
            _certain(value, path)
            return len(value) if use == "size" else value
        self._items += value
        return list(range(len(self._items) - len(value), len(self._items)))


def _misfit(value: Any, path: Path, wanted: str) -> Doubt:
    _certain(value, path)
    return Doubt(f"{_written(path)} is {_KINDS.get(type(value), 'a number')}, not {wanted}")


def _certain(value: Any, path: Path) -> None:
    if flaw := _flaw(value):
        raise Doubt(f"{_written(path)} {'holds' if type(value) in (dict, list) else 'is'} {flaw}")


def _flaw(value: Any) -> str | None:
    kind = type(value)
    if kind is str:
        if MARKER_START in value:
            return "a redacted value"
        is_whole = "\0" not in value and (value.isascii() or value.encode(errors="replace").decode() == value)
        return None if is_whole else "text with a NUL or half a character"
    if kind is int:
        return None if -(2**63) <= value < 2**64 else "a number that is too large"
    if kind is float:
        return None if isfinite(value) else "NaN or infinity"
    if kind is dict or kind is list:
        return next(filter(None, map(_flaw, (*value, *value.values()) if kind is dict else value)), None)
    return None if kind is bool or value is None else "something that cannot be read"


def _written(path: Path) -> str:
    return f"`{path[0]}{''.join('[...]' if name is None else f'.{name}' for name in path[1:])}`"


def _quoted(key: object) -> str:
    """Never a part of it, since masking would not know a part of a secret."""
    return f"`{key}`" if len(str(key)) <= _QUOTED and "\0" not in str(key) else "such key"
