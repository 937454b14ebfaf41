"""Which arguments a JSON schema has, and what it says of each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._arguments.json_schema import Schema, _branches, _types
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
    if isinstance(branches := _branches_at(schema, path), str):
        return branches
    if not branches:
        return Field(set(), None)
    ends = [each for each in branches if not each.keys() & {"$ref", "anyOf", "oneOf", "allOf", "items"}]
    ends = [each for each in ends if _types(each) != ["null"]]
    is_typed = all(_types(each) and "array" not in _types(each) for each in ends)
    choices = [[each["const"]] if "const" in each else each.get("enum") for each in ends]
    values = (
        [v for each in choices for v in each or ()] if all(isinstance(c, list) for c in choices) else None
    )
    return Field({kind for each in ends for kind in _types(each) if is_typed} - {"null"}, values)


def names_at(schema: Schema, path: Sequence[str]) -> list[str]:
    """The fields that the schema lists within an argument."""
    return [] if isinstance(branches := _branches_at(schema, path), str) else list(_properties(branches))


def _branches_at(schema: Schema, path: Sequence[str]) -> list[Schema] | str:
    """Empty where the value may be anything."""
    branches = _branches(schema, schema)
    for name in path:
        properties = _properties(branches)
        shapes = [branch["properties"][name] for branch in branches if name in _properties([branch])]
        if not shapes:
            kinds = {kind for branch in branches for kind in _types(branch)}
            if "string" in kinds or not (kinds or properties):
                return []  # Text may hold JSON.
            if not (mappings := list(filter(_is_open, branches))):
                return hint_for(name, list(properties))
            shapes = [each.get("additionalProperties") for each in mappings]
            has_patterns = any("patternProperties" in each for each in mappings)
            if has_patterns or not all(isinstance(shape, Mapping) and shape for shape in shapes):
                return []
        branches = _with_items([each for shape in shapes for each in _branches(shape, schema)], schema)
    return branches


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
