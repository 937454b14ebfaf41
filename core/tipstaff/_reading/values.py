"""Finds a value by its dotted name in arguments or a result."""

import json
from collections.abc import Mapping
from typing import Any, Final

MISSING: Final[Any] = object()
LISTS = (list, tuple, set, frozenset)


def value_at(data: Any, dotted: str) -> Any:
    """Looks inside JSON text, and maps over lists, where an item without the name gives None."""
    if isinstance(data, str):
        data = from_json(data)
    if isinstance(data, LISTS):
        found = [value_at(item, dotted) for item in data]
        return [None if item is MISSING else item for item in found]
    fields = fields_of(data)
    if fields is None:
        return MISSING
    whole = fields.get(dotted, MISSING)
    first, _, rest = dotted.partition(".")
    nested = value_at(fields[first], rest) if rest and first in fields else MISSING
    if whole is MISSING or nested is MISSING:
        return nested if whole is MISSING else whole
    return [whole, nested]  # a key spelt `a.b` must not stand in for the `b` inside `a`


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The entries of a mapping, or the fields of a pydantic model or a dataclass."""
    if isinstance(value, (dict, Mapping)):
        return value
    kind = type(value)
    if hasattr(kind, "__pydantic_fields__") and hasattr(kind, "__iter__"):
        return dict(value)
    if names := getattr(kind, "__dataclass_fields__", None):
        return {name: getattr(value, name, None) for name in names}
    return None


def from_json(text: str) -> Any:
    """The object or array that the text holds. A key given twice makes it unreadable, as parsers differ."""
    if text.lstrip()[:1] not in ("{", "["):
        return MISSING
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return MISSING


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
