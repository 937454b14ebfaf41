"""The relative paths that a filesystem or git server may start in another folder than Tipstaff would."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from tipstaff._reading.known_servers import FILESYSTEM_TOOLS
from tipstaff._reading.profile import Profile

ADVICE = (
    "It is not known where the server would start this relative path. Call it again with an absolute path."
)
_ARGUMENTS = ("path", "paths", "source", "destination")


def _relative_paths(tool: str, args: Mapping[str, Any]) -> list[str]:
    """`tool` is the server's own name for it. Only the filesystem server expands `~`."""
    if tool in FILESYSTEM_TOOLS:
        values, starts = list(map(args.get, _ARGUMENTS)), ("/", "~/")
    elif tool.startswith("git_"):
        values, starts = [args.get("repo_path")], ("/", "/")
    else:
        return []
    paths = (path for value in values for path in (value if isinstance(value, list) else [value]))
    return [path for path in paths if isinstance(path, str) and not path.startswith(starts)]


def start_is_known(
    tool: str,
    args: Mapping[str, Any],
    profile_of: Callable[[Mapping[str, Any]], Profile],
    *,
    has_client_roots: bool,
) -> bool:
    """Whether each relative path, if there is any, starts where Tipstaff takes it to.

    The filesystem server serves a client's roots in place of its own folders. It also tries a path that
    climbs out of its first folder from each of the others.
    """
    if not (paths := _relative_paths(tool, args)):
        return True
    if tool in FILESYSTEM_TOOLS and (
        has_client_roots or any(os.path.normpath(path).partition("/")[0] == ".." for path in paths)
    ):
        return False
    profile = profile_of(args)
    return bool(profile.root) or "/" in dict(profile.mounts)
