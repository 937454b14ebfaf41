"""Claude Code checks a repository out a second time in its `.claude/worktrees/NAME`."""

import os
import re
from contextlib import suppress

WORKTREES = "/.claude/worktrees/"
_WORKTREE = re.compile(re.escape(WORKTREES) + "([^/]+)")


def in_main_checkout(path: str) -> str:
    """Where an absolute path would lie if it were in no such worktree."""
    return _WORKTREE.sub("", path) or "/"


def worktree_holding(path: str, top: str) -> str | None:
    """The one that the path lies in, if git made it for the repository at `top`."""
    if not (match := path.startswith(top) and _WORKTREE.match(path, len(top))):
        return None
    folder = path[: match.end()]
    if os.path.isfile(f"{folder}/.git"):
        with suppress(OSError), open(f"{folder}/.git", "rb") as file:
            if file.read(8192) == os.fsencode(f"gitdir: {top}/.git/worktrees/{match[1]}\n"):
                return folder
    return None
