"""A JSON schema with each `$ref` written out, as a proxy may pass it on."""

from itertools import count
from typing import Any

from tipstaff._base.limits import VALUE_DEPTH

_STEPS = 20_000


def inlined(schema: Any) -> Any:
    """The schema as it is, where a reference leads nowhere or in a circle, or the result would be huge."""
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
