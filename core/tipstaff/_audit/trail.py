"""The memory store's log: the latest records, with no hash chain."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tipstaff._audit.log import (
    EVERYTHING,
    VERDICTS,
    Batch,
    Log,
    Page,
    Query,
    Row,
    check_record,
    page_mark,
    read_page_mark,
)
from tipstaff._audit.record import Record, new_id
from tipstaff._base.locks import ForkSafeLock

TRAIL_RECORDS = 10_000


class Trail(Log):
    def __init__(self, lock: ForkSafeLock) -> None:
        self._lock = lock
        self._name = new_id()
        self._records: deque[Any] = deque(maxlen=TRAIL_RECORDS)
        self._written = 0

    def extend(self, records: Sequence[Record]) -> None:
        """The caller holds the lock."""
        self._records.extend(records)
        self._written += len(records)

    def append(self, record: Record) -> None:
        with self._lock:
            self.extend([record])

    def take_in(self, records: Sequence[Record]) -> int:
        for record in records:
            check_record(record)
        with self._lock:
            known = {record["id"] for record in self._records}
            fresh = {record["id"]: record for record in records if record["id"] not in known}
            self.extend(list(fresh.values()))
        return len(fresh)

    def search(self, query: Query = EVERYTHING, *, before: str | None = None, limit: int = 50) -> Page:
        bound = read_page_mark(before) if before else None
        found = [(place, row) for place, row in reversed(self._rows(query)) if not bound or place < bound]
        older = page_mark(*found[limit - 1][0]) if len(found) > limit else None
        return Page([row for _, row in found[:limit]], older)

    def scan(self, query: Query = EVERYTHING) -> Iterator[Row]:
        return (row for _, row in self._rows(query))

    def find(self, id: str) -> Row | None:
        return next((row for row in self.scan() if row.record["id"] == id), None)

    def counts(self, since: float, step: float, steps: int, agent: str | None = None) -> list[dict[str, int]]:
        counts = [dict.fromkeys(VERDICTS, 0) for _ in range(steps)]
        for record, _ in self.scan(Query(agent=agent, since=since, kind="call")):
            if (index := int((record["time"] - since) // step)) < steps:
                counts[index][record["verdict"]] += 1
        return counts

    def after(self, cursor: str | None, limit: int = 500) -> Batch:
        name, _, count = (cursor or "").partition(":")
        with self._lock:
            dropped = self._written - len(self._records)
            seen = max(dropped, int(count) if name == self._name else 0)
            records = list(islice(self._records, seen - dropped, seen - dropped + limit))
        return Batch(records, f"{self._name}:{seen + len(records)}")

    def end(self) -> str:
        return f"{self._name}:{self._written}"

    def _rows(self, query: Query) -> list[tuple[tuple[float, int], Row]]:
        with self._lock:
            records, written = list(self._records), self._written
        outcomes = {record["call"]: record for record in records if record["kind"] == "outcome"}
        return sorted(
            ((record["time"], position), Row(record, outcomes.get(record["id"])))
            for position, record in enumerate(records, written - len(records))
            if query.matches(record)
        )
