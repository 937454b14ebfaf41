"""Generalises paths to a folder, but never to the policy's own, the home folder or anything above them."""

import os
from collections.abc import Collection

from tipstaff._reading.glob import WILDCARD

_SHARED_DEPTH = 3
"""Outside the policy's folder, one as near the top as `/usr/lib` holds too much."""


def area_of(path: str, root: str) -> str:
    """The widest folder that a rule for this path may name, or else the path itself."""
    for base in (root, os.path.realpath(os.path.expanduser("~"))):
        if _holds(base, path) and base != "/":
            first = path[len(base) :].strip("/").partition("/")[0]
            area = os.path.join(base, first) if first and not first.startswith(".") else path
            return path if _holds(area, root) else area
    area = "/".join(path.split("/")[: _SHARED_DEPTH + 1])
    return path if _holds(area, root) or _holds(area, os.path.expanduser("~")) else area


def path_patterns(paths: Collection[str], root: str, *, exactly: bool) -> list[str] | None:
    """None where a name would be read as a wildcard."""
    areas: dict[str, list[str]] = {}
    for path in sorted(paths):
        areas.setdefault(path if exactly else area_of(path, root), []).append(path)
    patterns = []
    for members in areas.values():
        common = os.path.commonpath(members)
        if WILDCARD.search(common) or "\\" in common or not common.isprintable():
            return None
        patterns.append(_written(common, root) + ("" if len(members) == 1 else _tail(members, common)))
    return patterns


def _tail(members: list[str], common: str) -> str:
    endings = {os.path.splitext(path)[1] for path in members}
    ending = endings.pop() if len(endings) == 1 and common not in members else ""
    return f"/**/*{ending}" if ending[1:].isalnum() else "/**"


def _holds(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _written(path: str, root: str) -> str:
    if root != "/" and _holds(root, path):
        return "." + path[len(root) :]
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if home != "/" and _holds(home, path) else path
