"""Which files the tools of deepagents really touch. It is imported only where deepagents is in use."""

import os
import re
from collections.abc import Callable
from typing import Any

from deepagents.backends import CompositeBackend, FilesystemBackend

from tipstaff import Profile

_OFF_DISK = ("StateBackend", "StoreBackend", "ContextHubBackend")
_AFTER_NAME = re.compile(r":( \d+)?\Z")
_FILE_TOOLS: dict[str, dict[str, Any]] = {
    "ls": {"reads": "path"},
    "glob": {"reads": "path"},
    "grep": {"reads": "path", "folders": "path"},
    "read_file": {"reads": "file_path"},
    "write_file": {"writes": "file_path"},
    "edit_file": {"reads": "file_path", "writes": "file_path"},
    "delete": {"writes": "file_path", "folders": "file_path"},
}


def profile_and_root(tool: str, backend: object) -> tuple[Profile, str | None]:
    main = backend
    while isinstance(main, CompositeBackend):
        main = main.default
    root = os.fspath(main.cwd) if isinstance(main, FilesystemBackend) else None
    if tool == "execute":  # A shell sees the real disk, whatever the file tools see.
        return Profile(command="command"), root
    return Profile(**_FILE_TOOLS.get(tool, {}), mounts=_mounts(backend, "")), root


def without_files(found: str, is_forbidden: Callable[[str], bool]) -> str:
    """`grep` gives each file on a line of its own, with a count or with indented lines after it."""
    kept, keeps = [], True
    for line in found.split("\n"):
        if not line.startswith("  "):
            keeps = not (line.startswith(("/", "./")) and is_forbidden(_AFTER_NAME.sub("", line)))
        if keeps:
            kept.append(line)
    return "\n".join(kept) or "No matches found"


def _mounts(backend: object, start: str) -> dict[str, str | None]:
    if isinstance(backend, CompositeBackend):
        mounts = _mounts(backend.default, start)
        for route, inner in backend.routes.items():
            mounts |= _mounts(inner, start + route.rstrip("/"))
        return mounts
    if isinstance(backend, FilesystemBackend) and backend.virtual_mode:
        return {start or "/": os.fspath(backend.cwd)}
    is_off_disk = any(kind.__name__ in _OFF_DISK for kind in type(backend).__mro__)
    # Any other backend, such as a sandbox, is given every path from the top of its disk.
    return {start or "/": None if is_off_disk else "/"}
