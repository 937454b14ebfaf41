"""Which names a tool's arguments have, and the check of the names in an edit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._arguments.json_schema import Schema, _branches, _types
from tipstaff._errors import suggestion

Path = tuple[str, ...]
_LISTED = 12


class Field(NamedTuple):
    types: set[str]
    """Of the value, or of a list's items. Empty where it may be anything."""
    values: list[Any] | None


def require_known_names(
    edited: Mapping[str, Any],
    shown: Mapping[str, Any],
    schema: Schema | None = None,
    *,
    exactly: bool = False,
) -> None:
    """Refuse a misspelt name in an edit, which would leave the old value in force. Raises `ValueError`.

    A name is known if the person was shown it, or the schema lists it. With `exactly`, each object must have
    just the names of one that was shown in its place, so that no unseen default comes in.
    """
    shapes: dict[Path, list[set[str]]] = {}
    for path, names in _objects(shown):
        shapes.setdefault(path, []).append(names)
    seen = {path: set().union(*each) for path, each in shapes.items()}
    for path, names in _objects(edited):
        # An argument that was null or empty shows no names to keep to.
        if exactly and (seen.get(path) or not path):
            nearest = (
                names if names in shapes[path] else min(shapes[path], key=lambda each: len(each ^ names))
            )
            for name in sorted(names - nearest):
                raise unknown_name((*path, name), hint_for(name, sorted(nearest)))
            if missing := ", ".join(map(repr, sorted(nearest - names))):
                raise ValueError(f"{'.'.join(path)!r} is replaced whole, so give its {missing} too")
        for name in sorted(names - seen.get(path, set())):
            if isinstance(hint := field_at(schema or {}, (*path, name)), str):
                raise unknown_name((*path, name), hint)
            # Where any name is taken, only a near miss gives the slip away.
            branches = _branches_at(schema or {}, path)
            known = [*(() if isinstance(branches, str) else _properties(branches)), *(() if path else shown)]
            if name not in known and (hint := suggestion(name, known)):
                raise unknown_name((*path, name), hint)


def unknown_name(path: Path, hint: str) -> ValueError:
    return ValueError(f"the tool has no argument {'.'.join(path)!r}{hint}")


def _objects(value: object, path: Path = ()) -> Iterator[tuple[Path, set[str]]]:
    """The path and the names of each mapping in the value. The items of a list share their path."""
    if isinstance(value, Mapping):
        yield path, set(map(str, value))
        for name, inner in value.items():
            yield from _objects(inner, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _objects(item, path)


def properties_of(schema: Schema | None) -> dict[str, Any]:
    return _properties(_branches(schema, schema or {}))


def names_at(schema: Schema, path: Sequence[str]) -> list[str]:
    """The names that the schema lists inside the value at the path."""
    return [] if isinstance(branches := _branches_at(schema, path), str) else list(_properties(branches))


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


def _branches_at(schema: Schema, path: Sequence[str]) -> list[Schema] | str:
    """The schemas of the value at the path, or a hint if there is none. Empty where it may be anything."""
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
