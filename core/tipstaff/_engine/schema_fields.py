"""Which arguments a JSON schema has, and what it says of each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._engine.json_schema import Schema, _branches, _types
from tipstaff._errors import suggestion

_LISTED = 12


class Field(NamedTuple):
    types: set[str]
    """Of the value, or of a list's items. Empty where it may be anything."""
    values: list[Any] | None


def properties_of(schema: Schema | None) -> dict[str, Any]:
    return _properties(_branches(schema, schema or {}))


def field_named(schema: Schema, dotted: str) -> Field | str:
    return field_at(schema, [dotted] if dotted in properties_of(schema) else dotted.split("."))


def field_at(schema: Schema, path: Sequence[str]) -> Field | str:
    """What the schema says of an argument. For one that it does not have, a hint."""
    branches = _branches(schema, schema)
    for name in path:
        properties = _properties(branches)
        if name not in properties:
            kinds = {kind for branch in branches for kind in _types(branch)}
            if "string" in kinds or not (kinds or properties) or any(map(_is_open, branches)):
                return Field(set(), None)  # Text may hold JSON.
            return hint_for(name, list(properties))
        shapes = [branch["properties"][name] for branch in branches if name in _properties([branch])]
        branches = _with_items([each for shape in shapes for each in _branches(shape, schema)], schema)
    ends = [each for each in branches if not each.keys() & {"$ref", "anyOf", "oneOf", "allOf", "items"}]
    ends = [each for each in ends if _types(each) != ["null"]]
    is_typed = all(_types(each) and "array" not in _types(each) for each in ends)
    choices = [[each["const"]] if "const" in each else each.get("enum") for each in ends]
    values = (
        [v for each in choices for v in each or ()] if all(isinstance(c, list) for c in choices) else None
    )
    return Field({kind for each in ends for kind in _types(each) if is_typed} - {"null"}, values)


def _with_items(branches: list[Schema], root: Schema) -> list[Schema]:
    found = {id(branch): branch for branch in branches}
    for branch in (waiting := list(branches)):
        items = [each for each in _branches(branch.get("items"), root) if id(each) not in found]
        found.update((id(each), each) for each in items)
        waiting += items
    return list(found.values())


def _properties(branches: Sequence[Schema]) -> dict[str, Any]:
    shapes = (branch.get("properties") for branch in branches)
    return {name: each for shape in shapes if isinstance(shape, Mapping) for name, each in shape.items()}


def _is_open(branch: Schema) -> bool:
    extra = branch.get("additionalProperties", "object" in _types(branch) and "properties" not in branch)
    return extra is not False or "patternProperties" in branch


def hint_for(word: object, known: list[str]) -> str:
    listed = f"; it has {', '.join(known)}" if 0 < len(known) <= _LISTED else ""
    return suggestion(word, known) or listed
