"""Finds a name that a server may take for another. Go's JSON parser, for one, ignores letter case."""

from collections.abc import Collection, Iterable
from typing import Any

from tipstaff._arguments.json_schema import Schema, _branches
from tipstaff._base.limits import VALUE_DEPTH
from tipstaff._mcp.messages import part


def lookalike(names: Iterable[str], known: Collection[str]) -> str | None:
    """The known name that one of these spells in another case."""
    if strangers := {name.casefold() for name in names if name not in known}:
        return next((name for name in known if name.casefold() in strangers), None)
    return None


def lookalike_argument(value: Any, schemas: list[Any], root: Schema, depth: int = 0) -> str | None:
    if not isinstance(value, dict | list) or not schemas or depth > VALUE_DEPTH:
        return None
    branches = [branch for schema in schemas for branch in _branches(schema, root)]
    if isinstance(value, list):
        items = [branch["items"] for branch in branches if "items" in branch]
        inner = ((item, items) for item in value)
    else:
        shapes = [part(branch, "properties") for branch in branches]
        if found := lookalike(value, {name for shape in shapes for name in shape}):
            return found
        others = [each for branch in branches if (each := part(branch, "additionalProperties"))]
        inner = ((item, [s[name] for s in shapes if name in s] or others) for name, item in value.items())
    return next(filter(None, (lookalike_argument(*pair, root, depth + 1) for pair in inner)), None)
