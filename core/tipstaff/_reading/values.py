"""The one reader of values, in arguments and in results. A value is present, MISSING or UNREADABLE."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from itertools import chain, repeat
from typing import Any, Final
from uuid import UUID

from tipstaff._base.limits import VALUE_DEPTH

MISSING: Final[Any] = object()
UNREADABLE: Final[Any] = object()
"""Something is there, and a tool may make anything of it. It must never be taken for MISSING."""
MARKER_START = "[REDACTED:tipstaff:"
"""How the text starts that stands where something was redacted."""
LISTS = (list, tuple, set, frozenset)
_PLAIN = frozenset((str, int, float, bool, type(None), bytes, list, dict))
_WRITTEN_AS_TEXT = (Decimal, UUID, timedelta, IPv4Address, IPv4Network, IPv6Address, IPv6Network)
_AS_TEXT: dict[type, Callable[[Any], str]] = {
    **dict.fromkeys(_WRITTEN_AS_TEXT, str),
    **{kind: kind.isoformat for kind in (date, datetime, time)},
}
"""What `simpler` gives for exactly these classes, of which a table may hold thousands."""


def simpler(value: Any) -> Any:
    """The plain data that an object stands for, one level deep. Any other object comes back as it is."""
    if type(value) in _PLAIN:
        return value
    if as_text := _AS_TEXT.get(type(value)):
        return as_text(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, LISTS):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(type(value), "__pydantic_root_model__"):
        # Iterating gives the fields as the tool gets them. `model_dump` would run serialisers.
        return value.root if value.__pydantic_root_model__ else dict(iter(value))
    if hasattr(type(value), "__custom_root_type__"):  # A model of pydantic 1.
        return value.__root__ if value.__custom_root_type__ else dict(iter(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return str(value) if isinstance(value, _WRITTEN_AS_TEXT) or _is_url(value) else value


def _is_url(value: Any) -> bool:
    """pydantic's and httpx's URL objects print as the URL."""
    return hasattr(type(value), "scheme") and str(value).startswith(f"{value.scheme}:")


def _plain(value: Any) -> Any:
    while type(value) not in _PLAIN:
        if (simple := simpler(value)) is value:
            return UNREADABLE
        value = simple
    return value


def is_unreadable(value: Any) -> bool:
    return _plain(value) is UNREADABLE


def value_at(data: Any, dotted: str) -> Any:
    """The value with that dotted name. It looks inside JSON text.

    A list gives a list, in which an item that lacks the name gives None.
    """
    data = _plain(data)
    if data is None or (type(data) is str and not data.strip()):
        return MISSING
    if type(data) is str:
        data = from_json(data)
    if type(data) is list:
        found = [value_at(item, dotted) for item in data]
        return [None if item is MISSING else item for item in found]
    if type(data) is not dict:
        return UNREADABLE
    whole = data.get(dotted, MISSING)
    first, _, rest = dotted.partition(".")
    nested = value_at(data[first], rest) if rest and first in data else MISSING
    if whole is MISSING or nested is MISSING:
        return nested if whole is MISSING else whole
    return [whole, nested]  # a key spelt `a.b` must not stand in for the `b` inside `a`


def from_json(text: str) -> Any:
    """The object or array that the text holds, or the text itself where it holds neither.

    A key given twice makes it UNREADABLE, as parsers differ on which one counts.
    """
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, strict=False)
    except json.JSONDecodeError:
        return text
    except (ValueError, RecursionError):
        return UNREADABLE


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def parts_of(value: Any) -> list[Any]:
    """The value, or the items of nested lists in order, without those that are missing or null."""
    if not isinstance(value, LISTS):
        return [] if value is None or value is MISSING else [value]
    parts: list[Any] = []
    ahead: list[Any] = [value]
    while ahead:
        item = ahead.pop()
        if isinstance(item, LISTS):
            ahead += reversed(list(item))
        elif item is not None:
            parts.append(item)
    return parts


def texts_in(value: Any, *, keys: bool = True, decode: bool = False) -> Iterator[str]:
    """All the text that shows in a value. For a verdict, use `texts_or_doubts`."""
    return (text for text in texts_or_doubts(value, keys=keys, decode=decode) if text is not None)


def texts_or_doubts(value: Any, *, keys: bool = True, decode: bool = False) -> Iterator[str | None]:
    """All the text and numbers in a value. With `decode`, JSON text is taken apart too.

    What is unreadable gives None, and then whatever it prints as.
    """
    ahead = [(value, 0)]
    seen: dict[int, object] = {}  # holds each object, so that its id is not used again
    while ahead:
        given, depth = ahead.pop()
        if type(given) is str and not (decode and ("{" in given or "[" in given or depth >= VALUE_DEPTH)):
            yield given
            continue
        if given is MISSING or id(given) in seen:
            continue
        item = _plain(given)
        if decode and type(item) is str:
            item = from_json(item) if depth < VALUE_DEPTH else UNREADABLE
        if type(item) is str:
            yield item
        elif type(item) is bytes:
            yield item.decode(errors="replace")
        elif type(item) is list or type(item) is dict:
            if not isinstance(given, str):
                seen[id(given)] = given
            if type(item) is dict:
                item = list(chain.from_iterable(item.items()) if keys else item.values())
            ahead += zip(reversed(item), repeat(depth + 1))
        elif item is not None and type(item) is not bool:
            if item is UNREADABLE:
                yield None
            if given is not UNREADABLE:
                yield _printed(given if item is UNREADABLE else item)


def _printed(item: object) -> str:
    try:
        return str(item)
    except Exception:  # a tool's own class, or a number too long to print
        return "<unprintable>"
