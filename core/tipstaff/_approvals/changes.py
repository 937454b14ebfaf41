"""The changes that a person types at the terminal or the command line, checked while they can try again."""

from collections.abc import Iterator, Mapping
from typing import Any

from tipstaff._approvals.request import ApprovalRequest
from tipstaff._errors import TipstaffError, suggestion

Path = tuple[str, ...]
Names = tuple[str, ...]


def with_changes(request: ApprovalRequest, changes: Mapping[str, Any]) -> dict[str, Any]:
    """All the arguments. Each object must keep the names of one that was shown in its place.

    A misspelt name would leave the old value in force, and an omitted one would bring in an unseen default.
    """
    shown: dict[Path, set[Names]] = {}
    for path, names in _objects(request.args):
        shown.setdefault(path, set()).add(names)
    edited = {**request.args, **changes}
    for path, names in _objects(edited):
        shapes = shown.get(path, set())
        # An argument that was null or empty shows no names to keep to.
        if names not in shapes and (any(shapes) or not path):
            raise TipstaffError(_mismatch(request.tool, path, set(names), shapes))
    return edited


def _mismatch(tool: str, path: Path, names: set[str], shapes: set[Names]) -> str:
    nearest = min(sorted(shapes), key=lambda shape: (-len(names.intersection(shape)), len(shape)))
    if (unknown := min(names.difference(nearest), default=None)) is not None:
        hint = suggestion(unknown, nearest) or f"; it has {', '.join(nearest) or 'none'}"
        return f"this call of {tool} has no argument {'.'.join((*path, unknown))!r}{hint}"
    missing = ", ".join(repr(name) for name in nearest if name not in names)
    return f"{'.'.join(path)!r} is replaced whole, so give its {missing} too"


def _objects(value: object, path: Path = ()) -> Iterator[tuple[Path, Names]]:
    """The items of a list share their path."""
    if isinstance(value, Mapping):
        yield path, tuple(sorted(value))
        for name, inner in value.items():
            yield from _objects(inner, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item, path)
