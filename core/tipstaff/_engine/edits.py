"""Refuses an edit with a misspelt name, which would leave the value that was to change as it is."""

from collections.abc import Iterator, Mapping
from typing import Any

from tipstaff._engine.json_schema import Schema
from tipstaff._engine.schema_fields import field_at, names_at
from tipstaff._errors import suggestion
from tipstaff._reading.values import fields_of

Path = tuple[str, ...]


def require_known_names(edited: Mapping[str, Any], shown: Mapping[str, Any], schema: Schema | None) -> None:
    seen = set(_paths(shown))
    for path in _paths(edited):
        if path in seen:
            continue
        if schema is not None and isinstance(hint := field_at(schema, path), str):
            raise _unknown(path, hint)
        # Where any name is taken, only a near miss gives the slip away.
        known = [*names_at(schema or {}, path[:-1]), *(shown if len(path) == 1 else ())]
        if path[-1] not in known and (hint := suggestion(path[-1], known)):
            raise _unknown(path, hint)


def require_taken(edited: Mapping[str, Any], shown: Mapping[str, Any], validated: Mapping[str, Any]) -> None:
    """Validation may drop even a name that the schema lists, such as a field of a union's other member."""
    for name, value in edited.items():
        if name in validated:
            _require_set(value, validated[name], (name,))
        elif name not in shown:
            raise _unknown((name,), suggestion(name, validated))


def _require_set(edited: object, validated: Any, path: Path) -> None:
    if isinstance(edited, list | tuple) and isinstance(validated, list | tuple):
        for item, outcome in zip(edited, validated, strict=False):
            _require_set(item, outcome, path)
    elif isinstance(edited, Mapping) and (fields := fields_of(validated)) is not None:
        # A mapping's keys may have been converted, and a dataclass does not know which fields were given.
        is_mapping = isinstance(validated, Mapping) or getattr(validated, "__pydantic_root_model__", False)
        given = "model_fields_set" if hasattr(validated, "model_fields_set") else "__fields_set__"
        taken = edited if is_mapping else getattr(validated, given, fields)
        for name, value in edited.items():
            if name not in taken:
                raise ValueError(f"the tool's validation ignores {'.'.join((*path, str(name)))!r}")
            _require_set(value, fields.get(name), (*path, str(name)))


def _unknown(path: Path, hint: str) -> ValueError:
    return ValueError(f"the tool has no argument {'.'.join(path)!r}{hint}")


def _paths(value: object, above: Path = ()) -> Iterator[Path]:
    """The items of a list share their paths."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield (path := (*above, str(name)))
            yield from _paths(inner, path)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item, above)
