"""A private, plain copy of a call's arguments, within the limits, with its digest."""

import json
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from typing import Any

from tipstaff._arguments.frame_digest import frame_digest
from tipstaff._arguments.generated import generated_fields
from tipstaff._base.digest import digest
from tipstaff._base.limits import MB, VALUE_BYTES, VALUE_DEPTH
from tipstaff._errors import LimitError
from tipstaff._reading.json_pieces import json_pieces
from tipstaff._reading.sizes import TOO_DEEP, Sizes
from tipstaff._reading.values import simpler

_LONG = 4096
_UNMEASURED, _ENCODED_AT_ONCE = MB // 8, 2 * MB
_TOO_LARGE = f"The arguments are larger than the limit of {VALUE_BYTES >> 20} MB."
_TOO_DEEP = f"The arguments are nested deeper than the limit of {VALUE_DEPTH} levels."


def described(value: object) -> object:
    if isinstance(value, bytes):
        return ["bytes", digest(value)]
    if hasattr(type(value), "shape"):  # An array or a frame prints only its first and last rows.
        with suppress(Exception):  # Whatever its cells hold may refuse.
            return [type(value).__qualname__, frame_digest(value)]
    Sizes().of(value)
    return [type(value).__qualname__, repr(fields if (fields := getattr(value, "__dict__", None)) else value)]


_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=described, check_circular=False)


def check_repeats(value: object) -> None:
    """Raises `LimitError` where parts that it holds in several places take it over the size limit."""
    try:
        Sizes().of(value)
    except LimitError as error:
        raise LimitError(_TOO_DEEP if str(error) == TOO_DEEP else _TOO_LARGE) from None


class Snapshot:
    """Models, enums and paths become the plain data that rules test. Other objects stay, as unreadable."""

    __slots__ = ("_call_digest", "_given", "_has_long_text", "_room", "generated", "is_json", "size", "value")

    def __init__(self, value: object) -> None:
        self.size = 0
        self._given, self._room = value, _UNMEASURED
        self.is_json = True
        self._has_long_text = False
        self._call_digest: str | None = None
        self.generated: dict[int, list[str]] | None = None
        """The keys that a default factory filled, by the id of each mapping in the copy that has any."""
        self.value: Any = self._copy_mapping(value, 1) if type(value) is dict else self._copy(value, 0)
        self._given = None
        if self.size > VALUE_BYTES:
            raise LimitError(_TOO_LARGE)

    def _make_room(self, size: int) -> None:
        """Before much is copied, measure the whole, which finds out at once if shared parts make it vast."""
        if size > VALUE_BYTES:
            raise LimitError(_TOO_LARGE)
        check_repeats(self._given)
        self._room = VALUE_BYTES

    def _encode(self, value: object) -> str:
        return (
            _ENCODER.encode(value) if self.size <= _ENCODED_AT_ONCE else "".join(json_pieces(_ENCODER, value))
        )

    def digest(self, prefix: str = "") -> str:
        return digest(prefix + self._encode(_shortened(self.value) if self._has_long_text else self.value))

    def call_digest(self, agent: str, tool: str) -> str:
        """Identifies the call whose arguments these are, without generated values, which a replay changes."""
        if self._call_digest is None:
            prefix = caller(agent, tool)
            self._call_digest = self.digest(prefix) if self.generated is None else self._chosen_digest(prefix)
        return self._call_digest

    def _chosen_digest(self, prefix: str) -> str:
        assert self.generated is not None
        places: list[list[str | int]] = []
        chosen = _without(self.value, self.generated, [], places)
        # As a list, it cannot pose as the arguments of a call that has no generated value.
        return digest(prefix + self._encode([_shortened(chosen), sorted(places, key=repr)]))

    def _note_generated(self, names: Collection[str], values: dict[str, Any], copy: dict[str, Any]) -> None:
        # Code may have put what the model gave into a generated container, and nothing would show that.
        if fixed := [
            name
            for name in names
            if name in copy and isinstance(values[name], Hashable) and type(copy[name]) not in (list, dict)
        ]:
            self.generated = self.generated or {}
            self.generated[id(copy)] = fixed

    def _copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            size = len(value) if value.isascii() else len(value.encode(errors="surrogatepass"))
            self.size += size + 1
            if size > _LONG:
                self._has_long_text = True
                if self.size > VALUE_BYTES:
                    raise LimitError(_TOO_LARGE)
            return value
        if kind is int or kind is bool or value is None:
            self.size += 8
            return value
        if depth > VALUE_DEPTH:
            raise LimitError(_TOO_DEEP)
        if kind is dict:
            return self._copy_mapping(value, depth + 1)
        if kind is list:
            self.size += 8
            if self.size + len(value) > self._room:
                self._make_room(self.size + len(value))
            return [self._copy(item, depth + 1) for item in value]
        if kind is float:
            self.size += 8
            self.is_json &= isfinite(value)
            return value
        if (plain := simpler(value)) is not value:
            copy = self._copy(plain, depth)
            if type(plain) is dict and (names := generated_fields(value)):
                self._note_generated(names, plain, copy)
            return copy
        check_repeats(value)  # It will be printed.
        self.size += len(value) if kind is bytes else 8
        self.is_json = False
        return value

    def _copy_mapping(self, mapping: dict[Any, Any], depth: int) -> dict[str, Any]:
        copy = mapping.copy()
        size = 8 + 8 * len(copy)
        if self.size + size > self._room:
            self._make_room(self.size + size)
        for key, item in mapping.items():
            if type(key) is not str:
                return self._copy_mapping(with_text_keys(mapping), depth)
            size += len(key)
            # Most values are short text or whole numbers, which are too many to spend a call on each.
            kind = type(item)
            if kind is str and len(item) <= _LONG and item.isascii():
                size += len(item)
            elif kind is not int and kind is not bool:
                copy[key] = self._copy(item, depth)
        self.size += size
        return copy


@lru_cache(maxsize=1024)
def caller(agent: str, tool: str) -> str:
    return f"{agent!r} {tool.casefold()!r} "


def as_json(value: Any) -> Any:
    """A copy in which whatever JSON cannot hold is described."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, bytes):
        return f"<{len(value)} bytes, sha256 {digest(value)}>"
    if isinstance(value, float) and not isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"


def with_text_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    renamed = {str(simpler(key)): item for key, item in mapping.items()}
    if len(renamed) < len(mapping):
        raise LimitError("The arguments hold two keys that are written alike.")
    return renamed


def _without(
    value: Any, generated: Mapping[int, list[str]], place: list[str | int], places: list[list[str | int]]
) -> Any:
    """Adds to `places` where each value that it leaves out stood."""
    if type(value) is list:
        return [_without(item, generated, [*place, n], places) for n, item in enumerate(value)]
    if type(value) is not dict:
        return value
    names = generated.get(id(value), ())
    places += ([*place, name] for name in names)
    return {k: _without(item, generated, [*place, k], places) for k, item in value.items() if k not in names}


def _shortened(value: Any) -> Any:
    """Hashing long text is several times as fast as escaping it. As bytes, it cannot pose as short text."""
    if type(value) is str:
        return value.encode(errors="surrogatepass") if len(value) > _LONG else value
    if type(value) is dict:
        return {key: _shortened(item) for key, item in value.items()}
    return list(map(_shortened, value)) if type(value) is list else value
