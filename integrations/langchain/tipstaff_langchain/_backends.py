"""Which files the tools of deepagents really touch. It is imported only where deepagents is in use."""

import os
from typing import Any

from deepagents.backends import CompositeBackend, FilesystemBackend

from tipstaff import Profile

_OFF_DISK = ("StateBackend", "StoreBackend", "ContextHubBackend")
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
