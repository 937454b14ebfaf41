"""The audit log, as every store offers it. Any method may raise `StateError`."""

import json
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tipstaff._audit import asking
from tipstaff._audit.matching import holds_text, name_matches
from tipstaff._audit.record import RECORD_VERSION, OutcomeRecord, Record
from tipstaff._errors import TipstaffError

VERDICTS = ("allow", "ask", "deny")
SCAN_BATCH = 250

_TEXT_FIELDS = {
    "call": ("id", "agent", "session", "tool", "verdict"),
    "outcome": ("id", "call", "outcome"),
    "event": ("id", "event", "by"),
}
_YEAR_9999 = 253_370_764_800

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


Place = tuple[float, int]
"""A record's time, and its number among those of the same time."""
Counts = Counter[tuple[str, bool]]
"""How many records there are of each `sort_of`."""


class Query(NamedTuple):
    """Which calls and events to read. A test of what only a call has leaves events out."""

    agent: str | None = None
    """The exact name."""
    session: str | None = None
    tool: str | None = None
    """Without regard to case. `*` is a glob."""
    verdict: str | None = None
    since: float | None = None
    until: float | None = None
    """The first time that is left out."""
    text: str | None = None
    """Found in the record or in the words that show it, without regard to case."""
    kind: str | None = None
    """`call` or `event`."""
    agent_like: str | None = None
    """Matched as `tool` is."""
    approver: str | None = None
    """Anyone who answered, matched as `tool` is."""
    asked: bool = False
    """Only calls that needed a person's answer, however they ended."""

    def matches(self, record: Any, outcome: Any = None) -> bool:
        return (
            record["kind"] != "outcome"
            and self.kind in (None, record["kind"])
            and (record["kind"] == "call" or not self.is_of_calls())
            and self.agent in (None, record.get("agent"))
            and self.session in (None, record.get("session"))
            and self.verdict in (None, record.get("verdict"))
            and (self.since is None or record["time"] >= self.since)
            and (self.until is None or record["time"] < self.until)
            and (self.tool is None or name_matches(self.tool, record["tool"]))
            and (self.agent_like is None or name_matches(self.agent_like, record["agent"]))
            and (not self.asked or asking.was_asked(record))
            and (not self.approver or any(name_matches(self.approver, by) for by in asking.people(record)))
            and (not self.text or holds_text(self.text, record, outcome))
        )

    def is_of_calls(self) -> bool:
        return (
            self.asked or (self.agent, self.agent_like, self.session, self.tool, self.verdict) != (None,) * 5
        )

    def showing(self, verdict: str) -> "Query":
        """As a person means the verdict: a call that was asked and then refused is stored as a `deny`."""
        return self._replace(asked=True) if verdict == "ask" else self._replace(verdict=verdict)

    def within(self, since: float, until: float) -> "Query":
        return self._replace(
            since=since if self.since is None else max(since, self.since),
            until=until if self.until is None else min(until, self.until),
        )


EVERYTHING = Query()


class Row(NamedTuple):
    record: Any
    """A `CallRecord` or an `EventRecord`."""
    outcome: OutcomeRecord | None
    """None for an event, a refusal, a tool that still runs, or one whose process died."""

    def exported(self) -> dict[str, Any]:
        """One line of JSON Lines, from the command line and the console alike."""
        outcome = {"outcome": self.outcome} if self.record["kind"] == "call" else {}
        return {"version": RECORD_VERSION, **self.record, **outcome}


class Page(NamedTuple):
    rows: list[Row]
    older: str | None
    """Pass as `before` to go on. None once all is read. A text search may give a short page and go on."""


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
    text_search_records: float = math.inf
    """A page of a text search reads no more than this many."""

    @abstractmethod
    def append(self, record: Record) -> None:
        """Commit a record that belongs to no session, such as an event."""

    @abstractmethod
    def take_in(self, records: Sequence[Record]) -> int:
        """Commit those of another store's records that are not here yet, and say how many those were.

        Raises ValueError, and takes none, if one is malformed.
        """

    def search(
        self,
        query: Query = EVERYTHING,
        *,
        before: str | None = None,
        limit: int = 50,
        oldest_first: bool = False,
    ) -> Page:
        """Newest first. With `oldest_first`, `before` and `older` lead the other way."""
        rows: list[Row] = []
        last = read_page_mark(before) if before else None
        batch = SCAN_BATCH if query.text or query.approver else min(limit + 1, SCAN_BATCH)
        for count, (place, row) in enumerate(self._read(query, last, oldest_first, batch)):
            if last and ((row and len(rows) == limit) or (query.text and count >= self.text_search_records)):
                return Page(rows, page_mark(*last))
            if row:
                rows.append(row)
            last = place
        return Page(rows, None)

    def scan(self, query: Query = EVERYTHING) -> Iterator[Row]:
        """Oldest first, in constant memory."""
        return (row for _, row in self._read(query, None, True, SCAN_BATCH) if row)

    @abstractmethod
    def _read(
        self, query: Query, past: Place | None, oldest_first: bool, batch: int
    ) -> Iterator[tuple[Place, Row | None]]:
        """Each match beyond `past`, and None for each other record that had to be read."""

    @abstractmethod
    def find(self, id: str) -> Row | None: ...

    @abstractmethod
    def counts(self, query: Query, edges: Sequence[float]) -> list[Counts]:
        """Every match, counted from each of these times up to the next."""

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
        """Make searches by name and by answer quick, where a log can. Each later write costs more."""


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


def read_page_mark(mark: str) -> Place:
    time, _, position = mark.partition("_")
    try:
        if math.isfinite(float(time)) and 0 <= int(position) < 2**63:
            return float(time), int(position)
    except ValueError:
        pass
    raise TipstaffError(f"{mark[:60]!r} is not a place in the audit log")


def sort_of(record: Any) -> tuple[str, bool]:
    """A call's verdict, or `event`, and whether a person's answer was needed."""
    return record["verdict"] if record["kind"] == "call" else "event", asking.was_asked(record)


def count_rows(rows: Iterable[Row], edges: Sequence[float]) -> list[Counts]:
    counts = [Counts() for _ in edges[1:]]
    for record, _ in rows:
        if edges[0] <= record["time"] < edges[-1]:
            counts[bisect_right(edges, record["time"]) - 1][sort_of(record)] += 1
    return counts
