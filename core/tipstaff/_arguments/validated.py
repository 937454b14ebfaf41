"""What pydantic makes of a model's JSON, for a `check` or a command that has only the tool's schema."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from tipstaff._arguments.json_schema import Schema, _branches, _types
from tipstaff._base.limits import VALUE_DEPTH

VALIDATED = "x-tipstaff-validated"
"""Marks the schema of a tool whose calls pydantic validates before the gates."""


def as_validated(value: Any, schema: object, root: Schema, depth: int = 0) -> Any:
    """Only what an expression can tell apart: a float, a Decimal, which rules see as text, and a time."""
    branches = _branches(schema, root) if depth <= VALUE_DEPTH else []
    types = {kind for branch in branches for kind in _types(branch)} - {"null"}
    shapes = [branch["properties"] for branch in branches if "properties" in branch]
    items = [branch["items"] for branch in branches if "items" in branch]
    if type(value) is dict and len(shapes) == 1:
        return {
            name: as_validated(each, shapes[0].get(name), root, depth + 1) for name, each in value.items()
        }
    if type(value) is list and len(items) == 1:
        return [as_validated(each, items[0], root, depth + 1) for each in value]
    with suppress(ValueError, OverflowError):
        if type(value) in (int, float) and types in ({"number"}, {"number", "string"}):
            return str(value) if "string" in types else float(value)
        if type(value) is str and any(branch.get("format") == "date-time" for branch in branches):
            return datetime.fromisoformat(value)
    return value
