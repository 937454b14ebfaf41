"""Safety gates: files that are guarded from every tool, shell commands included."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from tipstaff._base.worktrees import in_main_checkout
from tipstaff._finding import ASK, DENY, Finding, Verdict
from tipstaff._floor.guarded import (
    CLAUDE_SETTINGS,
    GUARDS,
    OWN_FILES,
    claude_settings_elsewhere,
    guards_inside,
    guards_of,
    may_be_guarded,
)
from tipstaff._floor.searches import files_in, files_searched, folders_rewritten, way_round
from tipstaff._floor.vital import VITAL_FILES, holds, spellings
from tipstaff._reading.path_index import PathList
from tipstaff._reading.paths import FileUse, PathPattern, Place, fold
from tipstaff._reading.reading import Reading

if TYPE_CHECKING:
    from tipstaff._floor.settings import SafetyGateSettings

_SOURCE = "safety_gate:"
_OWN_REASON = "An agent cannot change Tipstaff's own policy, lock, keys or state."
_REASONS = {"deny": "This file is guarded.", "ask": "The policy needs a person's approval for {} this file."}
_ACTIONS = {"any": "any use of", "read": "reading", "write": "changing"}
_DATABASE_SIDE_FILES = ("-wal", "-shm", "-journal")
_DATABASE = re.compile(r"\.(db|sqlite3?)(-\w+)?\Z")


class _Added(NamedTuple):
    pattern: PathPattern
    access: str
    named_only: bool
    finding: Finding


class SafetyGates:
    """`own_files` are the policy, the lock, the overlay's folder, the state and the org's files."""

    def __init__(
        self, settings: "SafetyGateSettings", root: str, place: Callable[..., str], own_files: Sequence[str]
    ) -> None:
        self._root = root
        self._removed = {_SOURCE + id for id in settings.remove}
        self._by_path = dict.fromkeys(claude_settings_elsewhere(root), CLAUDE_SETTINGS) | {
            name + side: OWN_FILES
            for path in own_files
            for name in _with_originals(spellings(path))
            for side in ("", *_DATABASE_SIDE_FILES)
        }
        self._paths = tuple(self._by_path)
        self._added = [
            _Added(
                PathPattern(added.path),
                added.access,
                added.named_only,
                _finding(
                    Verdict(added.verdict),
                    place("add", index),
                    added.path,
                    added.reason or _REASONS[added.verdict].format(_ACTIONS[added.access]),
                ),
            )
            for index, added in enumerate(settings.add)
        ]
        self._patterns = PathList(gate.pattern for gate in self._added)

    def findings(self, reading: Reading, tool: str) -> Sequence[Finding]:
        if self.are_plain(reading.files):
            return ()
        found = dict(self._met_by_search(reading, tool)) if reading.profile._searches else {}
        if self._added:
            found.update(self._met_by_formatter(reading))
        seen = set()
        for use in reading.files:
            if (place := use.place) and (key := (place, use.access, use.tree, not use.copy_of)) not in seen:
                seen.add(key)
                for id in guards_of(use):
                    if id != "shell-startup" or not _only_touches(reading):
                        found.setdefault(_default(id, DENY), place)
                if guard := self._guard_by_path(place, use.access):
                    found.setdefault(_default(guard, DENY), place)
                if use.tree or self._added:
                    inside = self._met_inside(use, place, reading)
                    for finding in (*inside, *self._met_added(use, place, reading)):
                        found.setdefault(finding, place)
        if not found:
            return ()
        kept = (item for item in found.items() if item[0].source not in self._removed)
        return [finding._replace(operation=_operation(reading, place)) for finding, place in kept]

    def are_plain(self, uses: Sequence[FileUse]) -> bool:
        """A quick yes where neither a safety gate nor the floor can object to the files themselves."""
        cleared = None
        for use in uses:
            if (place := use.place) is not None and (place is not cleared or use.tree):
                cleared = place
                if use.tree or self._added or place.written != place.target or place.others or place.links:
                    return False
                name = fold(place.target)
                if name.startswith(self._paths) or may_be_guarded(name) or VITAL_FILES.fullmatch(name):
                    return False
        return True

    def _guard_by_path(self, place: Place, access: str) -> str | None:
        for name in _with_originals(map(fold, place.names)):
            # A database client is only known to open its operand, and may well write to it.
            if name.startswith(self._paths) and (access == "write" or _DATABASE.search(name)):
                for path, id in self._by_path.items():
                    if holds(path, name):
                        return id
        return None

    def _met_inside(self, use: FileUse, place: Place, reading: Reading) -> list[Finding]:
        ids = list(guards_inside(use))
        if use.tree and use.access == "write":
            names = list(map(fold, place.names))
            ids += (id for path, id in self._by_path.items() if any(holds(name, path) for name in names))
        verdict = ASK if ids and _only_sweeps(use, reading) else DENY
        return [_default(id, verdict) for id in ids]

    def _met_by_search(self, reading: Reading, tool: str) -> Iterator[tuple[Finding, Place]]:
        """A search tool cannot be made to skip a file, so it meets a `named_only` gate where one is there."""
        for place in (use.place for use in reading.files if use.tree and use.place):
            gates = [gate for gate in self._near(place, True) if gate.named_only and gate.access != "write"]
            searched = cache(partial(files_searched, place, reading, tool))
            advice = cache(partial(way_round, place, reading, tool, [g.pattern for g in gates], self._root))
            for pattern, _, _, finding in gates:
                if not pattern.may_match(place, self._root) and pattern.may_lie_inside(place, self._root):
                    files = searched()
                    if files is None or pattern.may_match_any(files, self._root):
                        yield finding._replace(reason=f"{finding.reason} {advice()}"), place

    def _met_by_formatter(self, reading: Reading) -> Iterator[tuple[Finding, Place]]:
        """Given a folder, it changes only the files of its language that are there."""
        for place, endings in folders_rewritten(reading).items():
            listed = cache(partial(files_in, place, reading, endings))
            for pattern, access, named_only, finding in self._near(place, True):
                if access != "read" and not named_only and pattern.may_lie_inside(place, self._root):
                    files = listed()
                    if files is None or pattern.may_match_any(files, self._root):
                        yield finding, place

    def _met_added(self, use: FileUse, place: Place, reading: Reading) -> Iterator[Finding]:
        for pattern, access, named_only, finding in self._near(place, use.tree):
            looks_inside = use.tree and not (
                named_only and ("**/" in pattern.text or _only_sweeps(use, reading))
            )
            if access in ("any", use.access) and (
                pattern.may_match(place, self._root)
                or (looks_inside and pattern.may_lie_inside(place, self._root))
            ):
                yield finding

    def _near(self, place: Place, is_tree: bool) -> Sequence[_Added]:
        """The added gates that could guard the place."""
        return [self._added[number] for number in self._patterns.numbers_near(place, self._root, is_tree)]


def _with_originals(names: Iterable[str]) -> list[str]:
    """A file is guarded alike in a project and in Claude Code's worktrees of it."""
    return [each for name in names for each in (name, in_main_checkout(name))]


def _only_sweeps(use: FileUse, reading: Reading) -> bool:
    """Whether the folder is just searched, or gone through file by file, and not copied or deleted."""
    if use.access == "read":
        return not any(use.place in other.copy_of for other in reading.files)
    changes = (change for script in reading.scripts for change in script.changes)
    own = [change for change in changes if change.place == use.place]
    return bool(own) and all(change.spares_folder and change.kind != "delete" for change in own)


def _only_touches(reading: Reading) -> bool:
    """`touch` puts no command in a file."""
    changes = (change for script in reading.scripts for change in script.changes)
    return not reading.profile.writes and {change.operation for change in changes} == {"touch"}


@cache
def _default(id: str, verdict: Verdict) -> Finding:
    return _finding(verdict, _SOURCE + id, id, GUARDS[id].reason if id in GUARDS else _OWN_REASON)


def _finding(verdict: Verdict, source: str, what: str, reason: str) -> Finding:
    return Finding(
        verdict, "floor" if verdict is DENY else "firm_ask", source, f"safety gate {what}", reason, True
    )


def _operation(reading: Reading, place: Place) -> str | None:
    return next(
        (script.touched_by[place] for script in reading.scripts if place in script.touched_by),
        reading.operation,
    )
