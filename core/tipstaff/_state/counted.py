"""Remembers the counts of spans of time, so that a chart reads only the spans that have changed."""

from collections.abc import Callable, Sequence
from math import inf

from tipstaff._audit.log import Counts, Query
from tipstaff._state.database import Database

Span = tuple[float, float]
_Chains = dict[str, tuple[int, int]]
"""The last record that was pruned from each chain, and its last record."""

_SPANS_KEPT = 1000
# Past this many new records, counting afresh is cheaper than reading their times.
_NEW_RECORDS = 20_000
_EARLIEST = "SELECT min(time) FROM tipstaff_records WHERE chain = ? AND seq > ?"


class Counted:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Replaced whole, so threads need no lock.
        self._known: tuple[_Chains, dict[tuple[Query, Span], Counts]] = {}, {}

    def of(self, query: Query, spans: Sequence[Span], count: Callable[[Span], Counts]) -> list[Counts]:
        seen, known = self._known
        # Read before counting, so that a record that lands meanwhile is still news next time.
        rows = self._database.rows("SELECT name, pruned_seq, seq FROM tipstaff_chains")
        chains = {name: (pruned, last) for name, pruned, last in rows}
        changed = self._changed_from(seen, chains) if 0 < len(known) < _SPANS_KEPT else -inf
        known = {key: counts for key, counts in known.items() if key[1][1] <= changed}
        known |= {(query, span): count(span) for span in spans if (query, span) not in known}
        self._known = chains, known
        return [known[query, span].copy() for span in spans]

    def _changed_from(self, seen: _Chains, chains: _Chains) -> float:
        """The earliest time whose count may differ. A record can arrive long after its call."""
        if not seen.keys() <= chains.keys():
            return -inf
        earliest = inf
        for name, (pruned, last) in chains.items():
            was_pruned, was_last = seen.get(name, (0, 0))
            if pruned != was_pruned or not 0 <= last - was_last <= _NEW_RECORDS:
                return -inf
            if last > was_last:
                [(time,)] = self._database.rows(_EARLIEST, (name, was_last))
                earliest = min(earliest, -inf if time is None else time)
        return earliest
