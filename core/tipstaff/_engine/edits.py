"""Refuses an edit with a misspelt name, which would leave the value that was to change as it is."""

from collections.abc import Iterator, Mapping
from typing import Any

from tipstaff._engine.json_schema import Schema
from tipstaff._engine.schema_fields import field_at, properties_of
from tipstaff._errors import suggestion

Path = tuple[str, ...]


def require_known_names(edited: Mapping[str, Any], shown: Mapping[str, Any], schema: Schema | None) -> None:
    seen = set(_paths(shown))
    for path in _paths(edited):
        if path not in seen and schema is not None and isinstance(hint := field_at(schema, path), str):
            raise unknown_argument(".".join(path), hint)
    # A tool that takes any keyword has no list to go by, so only a near miss gives the slip away.
    known = {**shown, **properties_of(schema)}
    for name in edited:
        if name not in known and (hint := suggestion(name, known)):
            raise unknown_argument(name, hint)


def unknown_argument(name: str, hint: str) -> ValueError:
    return ValueError(f"the tool has no argument {name!r}{hint}")


def _paths(value: object, above: Path = ()) -> Iterator[Path]:
    """The items of a list share their paths."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield (path := (*above, str(name)))
            yield from _paths(inner, path)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item, above)
