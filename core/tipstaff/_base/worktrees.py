"""Claude Code checks a repository out a second time in its `.claude/worktrees/NAME`."""

import re

_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+")


def in_main_checkout(path: str) -> str:
    """Where an absolute path would lie if it were in no such worktree."""
    return _WORKTREE.sub("", path) or "/"
