"""The audit log, as every store offers it. Any method may raise `StateError`."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tipstaff._audit.record import OutcomeRecord, Record
from tipstaff._errors import TipstaffError

VERDICTS = ("allow", "ask", "deny")

_TEXT_FIELDS = {
    "call": ("id", "agent", "session", "tool", "verdict"),
    "outcome": ("id", "call", "outcome"),
    "event": ("id", "event", "by"),
}
_YEAR_9999 = 253_370_764_800

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Query(NamedTuple):
    """Which calls and events to read. A test of agent, session, tool or verdict leaves events out."""

    agent: str | None = None
    session: str | None = None
    tool: str | None = None
    """Without regard to case. `*` is a glob."""
    verdict: str | None = None
    since: float | None = None
    until: float | None = None
    """The first time that is left out."""
    text: str | None = None
    """Found anywhere in the record, without regard to the case of ASCII letters."""
    kind: str | None = None
    """`call` or `event`."""

    def matches(self, record: Any) -> bool:
        return (
            record["kind"] != "outcome"
            and self.kind in (None, record["kind"])
            and self.agent in (None, record.get("agent"))
            and self.session in (None, record.get("session"))
            and self.verdict in (None, record.get("verdict"))
            and (self.since is None or record["time"] >= self.since)
            and (self.until is None or record["time"] < self.until)
            and (self.tool is None or ("tool" in record and _glob_matches(self.tool, record["tool"])))
            and (not self.text or to_json(self.text)[1:-1].lower() in to_json(record).lower())
        )


EVERYTHING = Query()


class Row(NamedTuple):
    record: Any
    """A `CallRecord` or an `EventRecord`."""
    outcome: OutcomeRecord | None
    """None for an event, a refusal, a tool that still runs, or one whose process died."""


class Page(NamedTuple):
    rows: list[Row]
    older: str | None
    """Pass as `before` to go on. None at the log's start. A text search may give a short page and go on."""


class Batch(NamedTuple):
    records: list[Record]
    cursor: str


class Mark(NamedTuple):
    """Names one record."""

    id: str
    subject: str
    """The id of an outcome's call, or else the record's own."""
    time: float


class Log(ABC):
    @abstractmethod
    def append(self, record: Record) -> None:
        """Commit a record that belongs to no session, such as an event."""

    @abstractmethod
    def take_in(self, records: Sequence[Record]) -> int:
        """Commit those of another store's records that are not here yet, and say how many those were.

        Raises ValueError, and takes none, if one is malformed.
        """

    @abstractmethod
    def search(self, query: Query = EVERYTHING, *, before: str | None = None, limit: int = 50) -> Page:
        """Newest first."""

    @abstractmethod
    def scan(self, query: Query = EVERYTHING) -> Iterator[Row]:
        """Oldest first, in constant memory."""

    @abstractmethod
    def find(self, id: str) -> Row | None: ...

    @abstractmethod
    def counts(self, since: float, step: float, steps: int, agent: str | None = None) -> list[dict[str, int]]:
        """The number of calls with each verdict, in each of `steps` spans of `step` seconds."""

    @abstractmethod
    def after(self, cursor: str | None, limit: int = 500) -> Batch:
        """Records of every kind that the cursor has not seen, each once. None stands for the log's start."""

    @abstractmethod
    def end(self) -> str:
        """A cursor that has seen every record so far."""

    def has_lost(self, mark: Mark) -> bool:
        """Whether a record that was taken in is gone again, as after a backup is restored."""
        return False

    def index_names(self) -> None:  # noqa: B027
        """Make searches by agent and by tool quick, where a log can. Each later write costs more."""


def check_record(record: Any) -> None:
    """Raise ValueError unless the record has the fields by which a log files it."""
    if not isinstance(record, dict) or not isinstance(kind := record.get("kind"), str):
        raise ValueError("a record is an object with a `kind`")
    if kind not in _TEXT_FIELDS:
        raise ValueError("a record's `kind` is call, outcome or event")
    for field in _TEXT_FIELDS[kind]:
        if not isinstance(record.get(field), str):
            raise ValueError(f"a {kind} record needs `{field}` as text")
    if type(record.get("time")) not in (int, float) or not 0 <= record["time"] < _YEAR_9999:
        raise ValueError("a record needs `time` in seconds since 1970")
    if kind == "call" and record["verdict"] not in VERDICTS:
        raise ValueError("a call's `verdict` is allow, ask or deny")


def page_mark(time: float, position: int) -> str:
    return f"{float(time)!r}_{position}"


def read_page_mark(mark: str) -> tuple[float, int]:
    time, _, position = mark.partition("_")
    try:
        if math.isfinite(float(time)) and 0 <= int(position) < 2**63:
            return float(time), int(position)
    except ValueError:
        pass
    raise TipstaffError(f"{mark[:60]!r} is not a place in the audit log")


def _glob_matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]").replace("?", "[?]"))
