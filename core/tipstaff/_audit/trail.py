"""The memory store's log: the latest records, with no hash chain."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tipstaff._audit.log import Batch, Counts, Log, Place, Query, Row, check_record, count_rows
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

    def find(self, id: str) -> Row | None:
        return next((row for row in self.scan() if row.record["id"] == id), None)

    def counts(self, query: Query, edges: Sequence[float]) -> list[Counts]:
        return count_rows(self.scan(query), edges)

    def after(self, cursor: str | None, limit: int = 500) -> Batch:
        name, _, count = (cursor or "").partition(":")
        with self._lock:
            dropped = self._written - len(self._records)
            seen = max(dropped, int(count) if name == self._name else 0)
            records = list(islice(self._records, seen - dropped, seen - dropped + limit))
        return Batch(records, f"{self._name}:{seen + len(records)}")

    def end(self) -> str:
        return f"{self._name}:{self._written}"

    def _read(
        self, query: Query, past: Place | None, oldest_first: bool, batch: int
    ) -> Iterator[tuple[Place, Row]]:
        with self._lock:
            records, written = list(self._records), self._written
        outcomes = {record["call"]: record for record in records if record["kind"] == "outcome"}
        placed = [
            ((each["time"], number), each) for number, each in enumerate(records, written - len(records))
        ]
        for place, record in sorted(placed, reverse=not oldest_first):
            row = Row(record, outcomes.get(record["id"]))
            if (not past or (place > past if oldest_first else place < past)) and query.matches(*row):
                yield place, row
