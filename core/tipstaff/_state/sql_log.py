"""The hash-chained audit log on SQLite or PostgreSQL.

A record's `body` is the record. The other columns only file it for searching, and `verify` checks them too.
`sql_search` says how they are searched.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, starmap
from typing import Any

from tipstaff._audit.chain import Link
from tipstaff._audit.log import (
    SCAN_BATCH,
    Batch,
    Counts,
    Log,
    Mark,
    Place,
    Query,
    Row,
    check_record,
    count_rows,
    sort_of,
    to_json,
)
from tipstaff._audit.matching import may_hold
from tipstaff._audit.record import Record
from tipstaff._errors import TipstaffError
from tipstaff._state.counted import Counted, Span
from tipstaff._state.database import Connection, Database, as_key, start_chain
from tipstaff._state.sql_search import WITH_OUTCOME, Range, Search, console_indexes, damaged

FILING = "id, subject, label, time, agent, tool, session"

_BATCH = 250
_INSERT = f"INSERT INTO tipstaff_records (chain, seq, hash, {FILING}, body) VALUES ({', '.join('?' * 11)})"


def filing(record: Any) -> tuple[object, ...]:
    """The values of the `FILING` columns. An outcome's subject is its call; any other record is its own."""
    id, time = as_key(record["id"]), float(record["time"])
    if record["kind"] == "call":
        names = as_key(record["agent"]), as_key(record["tool"].lower()), as_key(record["session"])
        return id, id, str(record["verdict"]), time, *names
    subject = as_key(record["call"]) if record["kind"] == "outcome" else id
    return id, subject, record["kind"], time, None, None, None


def own_events(rows: Callable[[str, Sequence[str]], list[Any]], name: str) -> list[Any]:
    """The events of one name. Those that a console took in are left out, as they speak of another store."""
    sql = "SELECT body FROM tipstaff_records WHERE label <> 'outcome' AND label = 'event' AND body LIKE ?"
    records = [json.loads(body) for (body,) in rows(sql, [f'%"event":"{name}"%'])]
    return [record for record in records if record["event"] == name and "device" not in record]


class SqlLog(Log):
    text_search_records = 10_000  # No index holds free text.

    def __init__(self, database: Database) -> None:
        self._database = database
        free = f"moved = 0 LIMIT 1 {database.claim}"
        if not database.claim:  # To join a SELECT that ends in LIMIT, SQLite makes a temporary table.
            free = f"rowid = (SELECT rowid FROM tipstaff_chains WHERE {free})"
        self.claim = f"SELECT name, seq, hash FROM tipstaff_chains WHERE {free}"
        """Takes the head of a chain that no other writer holds."""
        self._has_console_indexes = False
        self._counted = Counted(database)

    def index_names(self) -> None:
        with self._database.writing("schema", patient=True) as connection:
            for statement in console_indexes(self._database):
                connection.execute(statement)
        self._has_console_indexes = True

    def write(
        self, connection: Connection, records: Sequence[Record], head: Link | None = None
    ) -> Link | None:
        """Extend the `head` that the caller has claimed, any free chain, or a new one. Gives the new head."""
        if not records:
            return None
        if head is None:
            row = connection.execute(self.claim).fetchone()
            head = Link(*row) if row else start_chain(connection)
        rows = []
        for record in records:
            head = head.then(body := to_json(record))
            rows.append((*head, *filing(record), body))
        connection.executemany(_INSERT, rows)
        connection.execute(
            "UPDATE tipstaff_chains SET seq = ?, hash = ? WHERE name = ?", (head.seq, head.hash, head.chain)
        )
        return head

    def append(self, record: Record) -> None:
        with self._database.begin((), (self.claim, ()), flush=False, create=True) as (connection, row):
            self.write(connection, [record], row and Link(*row))

    def take_in(self, records: Sequence[Record]) -> int:
        if not records:
            return 0
        for record in records:
            check_record(record)
        unseen = {filing(record)[:2]: record for record in records}
        subjects = list({subject for _, subject in unseen})
        # A batch that is sent twice at once takes turns. Other overlaps fail on the unique index.
        with self._database.writing(f"batch {records[0]['id']}", flush=True) as connection:
            for start in range(0, len(subjects), _BATCH):
                some = subjects[start : start + _BATCH]
                marks = ", ".join("?" * len(some))
                sql = f"SELECT id, subject FROM tipstaff_records WHERE subject IN ({marks})"
                for known in connection.execute(sql, some).fetchall():
                    unseen.pop(known, None)
            self.write(connection, list(unseen.values()))
        return len(unseen)

    def find(self, id: str) -> Row | None:
        sql = f"SELECT {WITH_OUTCOME} FROM tipstaff_records AS found WHERE subject = ? AND id = subject"
        return next((self._row(*row) for row in self._database.rows(sql, (as_key(id),))), None)

    def has_lost(self, mark: Mark) -> bool:
        sql = "SELECT 1 FROM tipstaff_records WHERE subject = ? AND id = ?"
        if self._database.rows(sql, (as_key(mark.subject), as_key(mark.id))):
            return False
        prunes = own_events(partial(self._database.rows, patient=True), "prune")
        return all(each["detail"]["before"] <= mark.time for each in prunes)

    def counts(self, query: Query, edges: Sequence[float]) -> list[Counts]:
        whole = query.within(edges[0], edges[-1])
        if query.text:  # An outcome that comes later can change what matches, so nothing is remembered.
            return count_rows(self.scan(whole), edges)
        search = cache(lambda: Search(self._database, whole, self._has_console_indexes))
        timeless = query._replace(since=None, until=None)
        spans = [(each.since or 0, each.until or 0) for each in starmap(query.within, pairwise(edges))]
        return self._counted.of(timeless, spans, lambda span: self._count(search(), timeless, span))

    def after(self, cursor: str | None, limit: int = 500) -> Batch:
        """The cursor counts along each chain, since writers on different chains commit in any order."""
        seen = _read_cursor(cursor)
        sql = (
            f"SELECT {self._database.order}, chain, seq, body FROM tipstaff_records "
            "WHERE chain = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        )
        rows = []
        for chain, last, _ in self.heads():
            if last > (start := seen.get(chain, 0)):
                rows += self._database.rows(sql, (chain, start, last, limit))
        rows = sorted(rows)[:limit]
        seen.update({chain: seq for _, chain, seq, _ in rows})
        return Batch([self._parse(body) for *_, body in rows], to_json(seen))

    def end(self) -> str:
        return to_json({head.chain: head.seq for head in self.heads()})

    def heads(self) -> list[Link]:
        rows = self._database.rows("SELECT name, seq, hash FROM tipstaff_chains WHERE seq <> 0")
        return [Link(*row) for row in rows]

    def _read(
        self, query: Query, past: Place | None, oldest_first: bool, batch: int
    ) -> Iterator[tuple[Place, Row | None]]:
        search = Search(self._database, query, self._has_console_indexes)
        return self._matches(query, search.rows(search.ranges(), query, past, oldest_first, batch))

    def _matches(self, query: Query, found: Iterator[Any]) -> Iterator[tuple[Place, Row | None]]:
        sought = f"{query.text or ''} {query.approver or ''}"
        for time, position, body, outcome in found:
            row = self._row(body, outcome) if may_hold(sought, body + (outcome or "")) else None
            yield (time, position), row if row and query.matches(*row) else None

    def _count(self, search: Search, query: Query, span: Span) -> Counts:
        """The indexes count each label. Only a body says who answered, or that a denied call was asked."""

        def read(ranges: Sequence[Range], query: Query) -> Counts:
            found = self._matches(query, search.rows(ranges, query.within(*span), None, True, SCAN_BATCH))
            return Counts(sort_of(row.record) for _, row in found if row)

        ranges, counts = search.ranges(), Counts()
        if query.approver:
            return read(ranges, query)
        for each, size in zip(ranges, search.sizes(ranges, *span), strict=True):
            counts[each.label, each.label == "ask"] += size
        for label in ("allow", "deny"):
            if total := counts[label, False]:
                counts += (asked := read(search.of(label, asked=True), query._replace(asked=True)))
                counts[label, False] = 0 if query.asked else total - asked.total()
        return +counts

    def _row(self, body: str, outcome: str | None) -> Row:
        return Row(self._parse(body), self._parse(outcome) if outcome else None)

    def _parse(self, body: str) -> Any:
        try:
            check_record(record := json.loads(body))
        except ValueError:
            raise damaged(self._database) from None
        return record


def _read_cursor(cursor: str | None) -> dict[str, int]:
    try:
        return {chain: int(seq) for chain, seq in json.loads(cursor or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise TipstaffError(f"{str(cursor)[:60]!r} is not a cursor of this audit log") from None
