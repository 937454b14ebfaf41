"""Says all that one command of a line does, or why that cannot be said."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from tipstaff._base.worktrees import worktree_holding
from tipstaff._reading.effects import NotKnown
from tipstaff._reading.paths import FileUse, PathPattern, Place, below, folders_above, locate, repository_top
from tipstaff._reading.shell.script import Invoked, Part, Script
from tipstaff._reading.shell.strict import check_words
from tipstaff._reading.shell.values import Vague


class LineEffects:
    """`root` is the policy's folder, and `labelled` the paths that git must not be able to show."""

    def __init__(self, script: Script, root: str, labelled: Sequence[PathPattern]) -> None:
        given, script = script, script.wary()
        self._twins = (
            dict(zip(given.parts, script.parts, strict=False))
            if _commands(given) == _commands(script)
            else {}
        )
        self._script, self._root, self._labelled = script, root, labelled
        self._holds_a_dash = cache(_holds_a_dash)
        self._writers: dict[str, set[Part]] = {}
        self._copies: set[str] = set()
        for part in script.parts:
            for place, access, tree, sources in part.uses:
                if place and access == "write":
                    self._writers.setdefault(place.target, set()).add(part)
                    self._copies.update([place.target] if tree and sources else ())
        self._moved = {each.place.target for each in script.changes if each.kind == "move"}
        self._unsettled = self._copies | self._moved
        self._filling = {
            part for parts in self._writers.values() for part in parts if part.operation != "mkdir"
        }
        self._gone = {each.place.written for each in script.changes if each.kind in ("delete", "move")}

    def uses_of(self, part: Part) -> Iterator[FileUse]:
        """Raises `NotKnown` as it is gone through."""
        if part not in self._twins:
            raise NotKnown("what the line runs depends on which of its commands fail")
        part = self._twins[part]
        if part.kind != "redirect" and not (part.kind == "command" and part.invoked):
            raise NotKnown("what it does cannot be known")
        for invoked in part.invoked:
            if None in invoked.folders and any(use.place is None for use in part.uses):
                raise NotKnown("the shell's folder is in doubt, until a `cd` to an absolute path")
            self._check_order(part, invoked)
            yield from map(self._settled, self._of_program(invoked, is_last=invoked is part.invoked[-1]))
        yield from map(self._settled, dict.fromkeys(part.uses))

    def inputs(self) -> Iterator[FileUse]:
        """What the line reads apart from its commands, any of which may be given that."""
        if self._script.inexact:
            raise NotKnown(self._script.inexact)
        yield from map(self._settled, self._script.inputs)

    def _settled(self, use: FileUse) -> FileUse:
        """The disk shows where a path leads now, which is not so once the line has changed its folders."""
        if (place := use.place) is None:
            return use
        through_links = place.names if place.written != place.target else ()
        if (
            not self._unsettled.isdisjoint(folders_above(place.target))
            or (
                use.access == "write"
                and place.target in self._copies
                and len(self._writers[place.target]) > 1
            )
            or any(not self._gone.isdisjoint(folders_above(name)) for name in through_links)
        ):
            raise NotKnown(f"{place.written} lies beneath something that the line moves, copies or unlinks")
        return use

    def _check_order(self, part: Part, invoked: Invoked) -> None:
        """The same goes for the folder where a command starts, and for what a copy finds in its source."""
        for place in _places(invoked, ".") if self._moved else ():
            if place and not self._moved.isdisjoint((place.target, *folders_above(place.target))):
                raise NotKnown("the line moves the folder that it stands in")
        if "last_is_target" in invoked.call.traits and len(self._filling) > (part in self._filling):
            for word in invoked.call.operands[:-1]:
                if isinstance(word, Vague) or os.path.basename(word.rstrip("/")) == ".":
                    raise NotKnown("what it copies or moves may include files that the line makes")

    def _of_program(self, invoked: Invoked, is_last: bool) -> Iterator[FileUse]:
        """What it does beyond the files that the reading has noted."""
        call, words = invoked.call, invoked.words[1 : len(invoked.words) - len(invoked.call.rest)]
        if not invoked.is_plain:
            raise NotKnown("it may be another program of that name, or be run in another way")
        known = check_words(call, words)
        if "wraps" in known.traits and is_last:
            raise NotKnown("what it runs or shows is not known")
        if "flat" in known.traits and any(os.path.isdir(p.target) for p in _places(invoked, *words) if p):
            raise NotKnown("it follows the links in a folder")
        globs = [word for word in words if isinstance(word, Vague) and word.glob]
        may_be_options = call.name != "echo" and any(glob[0] in "*?[-" for glob in globs)
        if may_be_options and any(map(self._holds_a_dash, invoked.folders)):
            raise NotKnown("a glob may match a name that starts with a dash, and so become an option")
        if call.name == "git":
            yield from self._of_git(invoked)
        elif call.name == "cd":
            # Other rules may let a program run there. The root is where the shell starts.
            places = _places(invoked, os.path.normpath(call.operands[0]))
            yield from (FileUse(p, "read", True) for p in places if not (p and p.target == self._root))

    def _of_git(self, invoked: Invoked) -> Iterator[FileUse]:
        top = repository_top(self._root)
        moves = (word for role, word in invoked.call.arguments if role == "folder")
        for place in _places(invoked, os.path.join(".", *moves)):
            if not (top and place and self._finds_only(top, place.target)):
                raise NotKnown("git is covered only in the repository that holds the policy")
            repository = Place(top, top)
            if any(pattern.may_lie_inside(repository, self._root) for pattern in self._labelled):
                raise NotKnown("git counts as reading the whole repository, which holds labelled files")
            yield from (FileUse(place, "read"), FileUse(repository, "read", True))

    def _finds_only(self, top: str, start: str) -> bool:
        """Whether git meets no other repository on its way up. A folder with a `HEAD` may be a bare one."""
        folders = [folder for folder in (start, *folders_above(start)) if below(folder, top)]
        marks = (f"{folder}/{name}" for folder in folders for name in (".git", "HEAD"))
        own = (worktree := worktree_holding(start, top)) and f"{worktree}/.git"
        return (
            os.path.isdir(start)
            and below(start, top) is not None
            and self._copies.isdisjoint(folders)
            and not any(mark in self._writers or (mark != own and os.path.lexists(mark)) for mark in marks)
        )


def _commands(script: Script) -> list[tuple[str, str]]:
    return [(part.kind, part.operation) for part in script.parts]


def _holds_a_dash(folder: str | None) -> bool:
    try:
        return folder is None or any(name[0] == "-" for name in os.listdir(folder))
    except OSError:
        return False  # The shell finds nothing there either.


def _places(invoked: Invoked, *words: str) -> list[Place | None]:
    paths = (
        word if word[:1] == "/" else folder and f"{folder}/{word}"
        for word in words
        for folder in invoked.folders
    )
    return [locate(path, "/") if path else None for path in paths]
