"""Follows the links that earlier commands of the line have made, which are not on the disk yet."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from tipstaff._reading.paths import LINKS_FOLLOWED
from tipstaff._reading.shell.state import Shell


def detours(shell: Shell, path: str, *, is_glob: bool, to_the_end: bool) -> Iterator[str]:
    """The absolute path as each such link rewrites it. Any of them may not have been made."""
    walks, seen = [(path, 0)], {path}
    while walks:
        path, followed = walks.pop()
        here, names = "/", path.split("/")
        for at, name in enumerate(names if to_the_end else names[:-1], 1):
            step = os.path.normpath(os.path.join(here, name))
            made = [link for link in shell.links if fnmatchcase(link, step)] if is_glob else []
            targets = [target for link in sorted({step, *made}) for target in shell.links.get(link, ())]
            shell.spend((4 + len(path) // 64) * (1 + len(targets)) + is_glob * len(shell.links))
            ways = ["/".join((os.path.join(here, target), *names[at:])) for target in targets]
            yield from ways
            on_disk = None
            with suppress(OSError, ValueError):
                on_disk = "/".join((os.path.join(here, os.readlink(step)), *names[at:]))
            if followed < LINKS_FOLLOWED:
                walks += ((way, followed + 1) for way in (*ways, on_disk) if way and way not in seen)
                seen.update(ways)
            if on_disk:
                break
            here = step
