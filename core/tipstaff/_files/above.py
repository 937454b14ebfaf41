"""Looks for a policy in the folders above the working one."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tipstaff._base.worktrees import in_main_checkout
from tipstaff._errors import PolicyError


def folders_with(policy: str | Path) -> list[Path]:
    """Where a relative path names a file, nearest first. A worktree's copy stands for the original."""
    found: dict[str, Path] = {}
    for folder in () if os.path.isabs(policy) else _upwards():
        if os.path.lexists(folder / policy):
            found.setdefault(in_main_checkout(os.path.realpath(folder / policy)), folder)
    return list(found.values())


def no_such_policy(policy: Path) -> PolicyError:
    if above := [folder for folder in folders_with(policy.expanduser()) if (folder / policy).exists()]:
        return PolicyError(f"{policy}: no such file; for the one above, give --policy {above[0] / policy}")
    return PolicyError(
        f"{policy}: no such file; name the policy with --policy, or write one with `tipstaff init`"
    )


def _upwards() -> Iterator[Path]:
    """It ends below the home folder, or one where others can write. A `.git` is no end: agents make those."""
    yield (start := Path.cwd())
    home, owners = Path(os.path.realpath(os.path.expanduser("~"))), (0, os.getuid(), start.stat().st_uid)
    for folder in () if start == home else start.parents:
        status = folder.stat()
        if folder == home or status.st_mode & stat.S_IWOTH or status.st_uid not in owners:
            return
        yield folder
