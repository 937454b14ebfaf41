"""Finds the path patterns that could match a place, by the folders of their fixed parts.

A pattern's fixed part is what comes before its first wildcard, and its anchor is where that starts, such as
`.` or `~`. A link in a fixed part moves its pattern, so each look-up first asks the disk about those folders.
"""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from tipstaff._files.watched import Stamp, is_settled, stamp
from tipstaff._reading.branch import FEW, Branch, Found
from tipstaff._reading.glob import WILDCARD
from tipstaff._reading.paths import PathPattern, Place, below, fold, names_to_test, resolved, split_anchor

_ASKED_ONE_BY_ONE, _LISTED_AT_LEAST = 16, 100


class PathIndex:
    def __init__(self) -> None:
        self._anchors: dict[str, tuple[PathPattern, Branch]] = {}
        self._spellings: dict[Branch, set[str]] = {}
        """Each branch's name as the patterns write it. The index folds names, and the disk may not."""
        self._listings: dict[Branch, tuple[Stamp, Iterable[Branch]]] = {}
        self._unfiled: set[int] = set()

    def add(self, pattern: PathPattern, number: int) -> None:
        anchor, names = split_anchor(pattern._fixed)
        if not all(map(fold, names)):
            self._unfiled.add(number)
            return
        if anchor not in self._anchors:
            self._anchors[anchor] = PathPattern(anchor), Branch()
        branch = self._anchors[anchor][1]
        for name in names:
            branch = branch.down(fold(name), number)
            self._spellings.setdefault(branch, set()).add(name)
        # Folding may join a letter to the accent after it, so only ASCII tells how a name starts or ends.
        segments = pattern._tail.lower().split("/") if pattern._tail.isascii() else [""]
        literals = list(map(WILDCARD.split, segments))
        start, end = (max((each[side] for each in literals), key=len) for side in (0, -1))
        branch.file(number, start, end)

    def find(self, uses: Iterable[tuple[Place | None, bool]], root: str, with_doubt: bool) -> Found:
        """Each use is a place, and whether it is a folder that is touched whole."""
        found, starts = [self._unfiled], [(_steps(folder), branch) for folder, branch in self._starts(root)]
        for place, is_tree in uses:
            if place is None:
                found += (branch.inside for _, branch in starts if with_doubt)
                continue
            for steps in map(_steps, names_to_test(place, root)):
                for start, branch in starts:
                    if steps[: len(start)] == start:
                        found += _along(branch, steps[len(start) :], is_tree and with_doubt)
                    elif is_tree and with_doubt and start[: len(steps)] == steps:
                        found.append(branch.inside)
        return found

    def _starts(self, root: str) -> Iterator[tuple[str, Branch]]:
        """Each anchor's folder, and each that a link leads to, with the patterns that go on from there."""
        ahead = []
        for anchor, branch in self._anchors.values():
            path, written = anchor._start(root)
            yield written, branch
            ahead.append((written, resolved(path, written, root), branch))
        while ahead:
            written, folder, branch = ahead.pop()
            if folder != written:
                yield folder, branch
                # `resolved` assumes that the root holds no link. So a pattern that goes on into the root
                # stays where it is written, even if this folder above the root has become a link.
                if below(root, written) is not None:
                    ahead.append((written, written, branch))
            for name, child in self._worth_asking(folder, branch):
                step = f"{folder.rstrip('/')}/{name}"
                try:
                    os.readlink(step)
                    ahead.append((step, resolved(step, step, folder), child))
                except OSError as error:
                    if error.errno == errno.EINVAL and child.children:  # It is there, and is no link.
                        ahead.append((step, step, child))
                except ValueError:  # The system cannot spell the name.
                    continue

    def _worth_asking(self, folder: str, branch: Branch) -> list[tuple[str, Branch]]:
        """The names in a folder that may be links, or lead to some."""
        is_few = len(branch.children) <= _ASKED_ONE_BY_ONE
        children = branch.children.values() if is_few else self._by_listing(folder, branch)
        return [(name, child) for child in children for name in self._spellings[child]]

    def _by_listing(self, folder: str, branch: Branch) -> Iterable[Branch]:
        """Making or replacing a link changes its folder's stamp, so a listing is kept until then."""
        seen = stamp(folder)
        if (kept := self._listings.get(branch)) and kept[0] == seen:
            return kept[1]
        settled = is_settled(seen)
        try:
            # A folder without a size, such as /proc or an automounter's, has names that it does not list.
            if not os.stat(folder).st_size:
                return branch.children.values()
            children = _listed(folder, branch)
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except OSError:
            return branch.children.values()
        if settled:
            self._listings[branch] = seen, children
        return children


class PathList(tuple[PathPattern, ...]):
    """Patterns that are looked up where there are many."""

    def numbers_near(self, place: Place, root: str, is_tree: bool = False) -> Sequence[int]:
        """The positions of the patterns that could cover the place, match it, or lie inside it."""
        if len(self) <= FEW:
            return range(len(self))
        return sorted(set().union(*self._index.find([(place, is_tree)], root, with_doubt=True)))

    def near(self, place: Place, root: str) -> Iterable[PathPattern]:
        return map(self.__getitem__, self.numbers_near(place, root))

    @cached_property
    def _index(self) -> PathIndex:
        index = PathIndex()
        for number, pattern in enumerate(self):
            index.add(pattern, number)
        return index


def _listed(folder: str, branch: Branch) -> Iterable[Branch]:
    """The children that may be links or lead to some. All of them, where the folder is too large to list."""
    with os.scandir(folder) as entries:
        children = [
            child
            for entry in islice(entries, _LISTED_AT_LEAST + 8 * len(branch.children))
            if (child := branch.children.get(fold(entry.name))) and (child.children or entry.is_symlink())
        ]
        return branch.children.values() if next(entries, None) else children


def _steps(path: str) -> list[str]:
    return [name for name in fold(path).split("/") if name]


def _along(branch: Branch, steps: Sequence[str], is_tree: bool) -> Found:
    """The patterns that start in a folder on the way, and for a whole folder those that start inside it."""
    found: Found = []
    is_plain = not is_tree and all(map(str.isascii, steps))
    for at, step in enumerate(steps):
        found += branch.fitting(steps[at:] if is_plain else None)
        if step not in branch.children:
            return found
        branch = branch.children[step]
    return found + ([branch.inside] if is_tree else branch.fitting(()))
