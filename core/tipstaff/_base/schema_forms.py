"""Other forms in which a server or a proxy gives the same JSON schema. None holds text that it lacks."""

import json
from itertools import count
from typing import Any

from tipstaff._base.limits import VALUE_DEPTH

_STEPS = 20_000
_SHARED = ("$schema", "$id", "$defs")


def unwrapped(schema: Any) -> Any:
    """Before revision 2026-07-28 an output had to be an object, so servers put any other under `result`."""
    match schema:
        case {
            "type": "object",
            "required": ["result"],
            "properties": {"result": dict(inner), **others},
            **rest,
        }:
            if rest.get("x-fastmcp-wrap-result") is True:
                del rest["x-fastmcp-wrap-result"]
            says_no_more = all(key in _SHARED and inner.get(key, rest[key]) == rest[key] for key in rest)
            if says_no_more and not others and inner.get("type") != "object":
                return json.loads(
                    json.dumps(rest | inner).replace('"$ref": "#/properties/result', '"$ref": "#')
                )
    return schema


def inlined(schema: Any) -> Any:
    """With each `$ref` written out, unless one leads nowhere or in a circle, or the result would be huge."""
    steps = count()

    def walk(node: Any, depth: int) -> Any:
        if depth > VALUE_DEPTH or next(steps) > _STEPS:
            raise LookupError
        if isinstance(node, list):
            return [walk(item, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        rest, target = {key: value for key, value in node.items() if key != "$defs"}, {}
        if "oneOf" in node or "anyOf" in node:
            rest.pop("discriminator", None)  # It only points into `$defs`.
        if isinstance(node.get("$ref"), str):
            target = walk(_target(schema, rest.pop("$ref")), depth + 1)
        return target | {key: walk(value, depth + 1) for key, value in rest.items()}

    try:
        return walk(schema, 0)
    except (LookupError, TypeError, ValueError):
        return schema


def _target(schema: Any, reference: str) -> Any:
    node = {"#": schema}
    for key in reference.split("/"):
        node = node[int(key) if isinstance(node, list) else key]
    return node
