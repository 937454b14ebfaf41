"""Finds the name that a value goes by where it is not the value's key: beside it, or over its column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tipstaff._classification.passwords import is_telling, reads_as_code

_NAME = re.compile(r"[\w./:-]{1,200}")
_OPTION_WITH_VALUE = re.compile(r"--?(?!(?:no|ask|prompt|with|show|skip|use|reset)-)\w[\w.-]*")


def as_name(value: object) -> str:
    return value if isinstance(value, str) else value.decode("latin-1") if type(value) is bytes else ""


def label_name(label: object) -> str:
    """Of a row or column. A label of several levels goes by a telling one, or else by the first."""
    if type(label) is not tuple:
        return as_name(label)
    return max(filter(None, map(label_name, label)), key=is_telling, default="")


def telling(value: object) -> str:
    name = as_name(value)
    return name if name and is_telling(name) and _NAME.fullmatch(name) else ""


def field_names(fields: Iterable[tuple[Any, Any]]) -> Mapping[Any, str]:
    """The fields that go by another field's text, as `value` in `{"name": "DB_PASSWORD", "value": ...}`."""
    name, holders = "", []
    for key, item in fields:
        if isinstance(key, str) and (part := _role(key[-5:])):
            if part == "value":
                holders.append(key)
            else:
                name = name or telling(item)
    return dict.fromkeys(holders, name) if name else {}


def role(key: str) -> str:
    """`name` or `value`, where a field of this name holds that half of a setting."""
    return _role(key[-5:])


@lru_cache(maxsize=1024)
def _role(end_of_key: str) -> str:
    end = end_of_key.lower()
    return "value" if end in ("value", "val") else "name" if end.endswith(("name", "key", "field")) else ""


def item_name(items: Sequence[Any], n: int) -> str:
    """The telling name of a list's item, or nothing. The item follows an option, or is or ends a pair."""
    item = items[n]
    if type(item) in (tuple, list):
        name = telling(item[0]) if len(item) == 2 else ""
        return name if name and _may_be_value(name, as_name(item[1])) else ""
    name = telling(items[n - 1]) if n else ""
    if not name:
        return ""
    text = as_name(item)
    if name.startswith("-"):
        return name if _may_be_value(name, text) else ""
    # Two plain words that are not one of several pairs are more often a list of names.
    return name if len(items) == 2 and not text.isalpha() and _may_be_value(name, text) else ""


def _may_be_value(name: str, text: str) -> bool:
    if name.startswith("-"):
        return _OPTION_WITH_VALUE.fullmatch(name) is not None and not text.startswith("-")
    return not reads_as_code(text)


def column_names(row: Any) -> Sequence[str]:
    """Those of a named tuple or of a database driver's row, and none for anything else."""
    kind = type(row)
    if kind is list or kind is tuple:
        return ()
    columns = list(row.keys() if hasattr(kind, "keys") else getattr(row, "_fields", ()))
    if len(columns) != len(row) or not all(isinstance(column, str) for column in columns):
        return ()
    return columns


def rebuilt_row(row: object, items: list[Any]) -> object:
    """What stands in for a row or other collection that has no way to be copied with new items."""
    columns = column_names(row)
    if type(row).__module__ == "sqlite3":
        return type(row)(_sqlite_cursor(tuple(columns)), tuple(items))  # type: ignore[call-arg]
    return dict(zip(columns, items, strict=True)) if len(set(columns)) == len(items) else items


@lru_cache(maxsize=16)
def _sqlite_cursor(columns: tuple[str, ...]) -> object:
    """A `sqlite3.Row` takes its column names only from a cursor."""
    import sqlite3
    from contextlib import closing

    quoted = (column.replace('"', '""') for column in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute("select " + ", ".join(f'null as "{column}"' for column in quoted))
