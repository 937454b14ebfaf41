"""Safety gates: files that are guarded from every tool, shell commands included."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tipstaff._finding import DENY, Finding, Verdict
from tipstaff._floor.guarded import GUARDS, OWN_FILES, guards_of
from tipstaff._floor.vital import holds, spellings
from tipstaff._reading.paths import FileUse, PathPattern, Place, fold
from tipstaff._reading.reading import Reading

if TYPE_CHECKING:
    from tipstaff._floor.settings import SafetyGateSettings

_OWN_REASON = "An agent cannot change Tipstaff's own policy, keys or state."
_DATABASE_SIDE_FILES = ("-wal", "-shm", "-journal")
_DATABASE = re.compile(r"\.(db|sqlite3?)(-\w+)?\Z")


class _Added(NamedTuple):
    pattern: PathPattern
    access: str
    finding: Finding


class SafetyGates:
    """`own_files` are the policy, the overlay's folder, the state and the org's files."""

    def __init__(
        self, settings: "SafetyGateSettings", root: str, place: Callable[..., str], own_files: Sequence[str]
    ) -> None:
        self._root = root
        self._removed = frozenset(settings.remove)
        own = () if OWN_FILES in self._removed else own_files
        self._own = tuple(
            name + side for path in own for name in spellings(path) for side in ("", *_DATABASE_SIDE_FILES)
        )
        self._added = [
            _Added(
                PathPattern(gate.path),
                gate.access,
                _finding(
                    Verdict(gate.verdict),
                    place("add", index),
                    gate.path,
                    gate.reason or "This file is guarded.",
                ),
            )
            for index, gate in enumerate(settings.add)
        ]

    def findings(self, reading: Reading) -> Sequence[Finding]:
        found: dict[str, Finding] = {}
        for use in reading.files:
            if use.place:
                for finding in self._met_by(use, use.place):
                    if finding.source + finding.rule not in found:
                        found[finding.source + finding.rule] = finding._replace(
                            operation=_operation(reading, use.place)
                        )
        return list(found.values()) if found else ()

    def _met_by(self, use: FileUse, place: Place) -> Iterator[Finding]:
        for gate in guards_of(use):
            if gate not in self._removed:
                yield _finding(DENY, f"safety_gate:{gate}", gate, GUARDS[gate].reason)
        if self._touches_own(use, place):
            yield _finding(DENY, f"safety_gate:{OWN_FILES}", OWN_FILES, _OWN_REASON)
        for pattern, access, finding in self._added:
            if access in ("any", use.access) and (
                pattern.may_match(place, self._root)
                or (use.tree and pattern.may_lie_inside(place, self._root))
            ):
                yield finding

    def _touches_own(self, use: FileUse, place: Place) -> bool:
        writes = use.access == "write"
        for name in map(fold, place.names):
            if name.startswith(self._own) and any(holds(own, name) for own in self._own):
                # A database client is only known to open its operand, and may well write to it.
                if writes or _DATABASE.search(name):
                    return True
            elif writes and use.tree and any(holds(name, own) for own in self._own):
                return True
        return False


def _finding(verdict: Verdict, source: str, what: str, reason: str) -> Finding:
    return Finding(
        verdict, "floor" if verdict is DENY else "firm_ask", source, f"safety gate {what}", reason, True
    )


def _operation(reading: Reading, place: Place) -> str | None:
    return next(
        (script.touched_by[place] for script in reading.scripts if place in script.touched_by),
        reading.operation,
    )
