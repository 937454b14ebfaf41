"""Gives raw arguments the types and defaults of a JSON schema, as the server behind the tool would.

The tool then gets these same values, so it has nothing left to read in another way.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from tipstaff._base.limits import VALUE_DEPTH
from tipstaff._reading.values import from_json
from tipstaff._rules.values import as_number

Schema = Mapping[str, Any]
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def bind_schema(args: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """A copy of `args` with defaults filled and text such as `"500"` read as the schema's type.

    A value that fits no type is left as it is, and rules then hold it in doubt.
    """
    return _object(args, _branches(schema, schema), schema, 0)


def _value(value: Any, schema: object, root: Schema, depth: int) -> Any:
    branches = _branches(schema, root)
    if depth > VALUE_DEPTH or not branches:
        return value
    types = {kind for branch in branches for kind in _types(branch)}
    if isinstance(value, str) and types:
        value = _from_text(value, types)
    elif type(value) is int and value in (0, 1) and types - {"null"} == {"boolean"}:
        value = bool(value)
    if isinstance(value, Mapping):
        return _object(value, branches, root, depth)
    items = [branch["items"] for branch in branches if "items" in branch]
    if isinstance(value, list) and len(items) == 1:
        return [_value(item, items[0], root, depth + 1) for item in value]
    return value


def _object(value: Mapping[str, Any], branches: list[Schema], root: Schema, depth: int) -> dict[str, Any]:
    bound = dict(value)
    shapes = [branch["properties"] for branch in branches if isinstance(branch.get("properties"), Mapping)]
    free = [
        b["additionalProperties"] for b in branches if b.get("additionalProperties") and "properties" not in b
    ]
    # Which of several shapes the server will choose is not known, so none of their defaults is.
    if len(shapes) + len(free) != 1:
        return bound
    if free:
        return {key: _value(item, free[0], root, depth + 1) for key, item in bound.items()}
    # An unlisted name may be another spelling of an omitted field, which a default would override.
    fills = (
        not depth or bound.keys() <= shapes[0].keys() or any(b.get("additionalProperties") for b in branches)
    )
    for name, schema in shapes[0].items():
        if name in bound:
            bound[name] = _value(bound[name], schema, root, depth + 1)
        elif fills and (default := _default(schema, root)) is not None:
            bound[name] = deepcopy(default)
    return bound


def _default(schema: object, root: Schema) -> Any:
    """Some servers give null as a default and yet refuse it. To a rule, null and missing are alike."""
    return next((b["default"] for b in _branches(schema, root) if b.get("default") is not None), None)


def _from_text(text: str, types: set[str]) -> Any:
    if types & {"array", "object"} and isinstance(inner := from_json(text), list | dict):
        return inner
    if "string" in types:
        return text
    if (number := as_number(text.strip())) is not None:
        if "integer" in types and number == int(number):
            return int(number)
        if "number" in types:
            return number
    if "boolean" in types and text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    return None if "null" in types and text.strip() == "null" else text


def _types(schema: Schema) -> list[str]:
    kinds = schema.get("type")
    return [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if isinstance(kind, str)]


def _branches(schema: object, root: Schema) -> list[Schema]:
    """The schema and all that it refers to or offers as an alternative."""
    found: dict[int, Schema] = {}
    waiting = [schema]
    while waiting:
        if isinstance(branch := waiting.pop(0), Mapping) and id(branch) not in found:
            found[id(branch)] = branch
            if isinstance(reference := branch.get("$ref"), str):
                waiting.append(_follow(reference, root))
            for key in ("anyOf", "oneOf", "allOf"):
                waiting += branch[key] if isinstance(branch.get(key), list) else ()
    return list(found.values())


def _follow(reference: str, root: Schema) -> object:
    target: Any = root if reference.startswith("#") else None
    for key in reference.split("/")[1:]:
        target = (
            target.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(target, Mapping) else None
        )
    return target
