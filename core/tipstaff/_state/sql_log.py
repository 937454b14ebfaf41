"""The hash-chained audit log on SQLite or PostgreSQL.

A record's `body` is the record. The other columns only file it for searching, and `verify` checks them too.
One index serves every search: it runs by `label` and then time, so a search merges one range for each label.
An org's console adds two more, by agent and by tool, which an agent's own writes never pay for.
"""

import heapq
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from tipstaff._audit.chain import Link
from tipstaff._audit.log import (
    EVERYTHING,
    VERDICTS,
    Batch,
    Log,
    Mark,
    Page,
    Query,
    Row,
    check_record,
    page_mark,
    read_page_mark,
    to_json,
)
from tipstaff._audit.record import Record
from tipstaff._errors import StateError, TipstaffError
from tipstaff._state.counted import Counted, Span
from tipstaff._state.database import Connection, Database, as_key, start_chain

FILING = "id, subject, label, time, agent, tool, session"
# No index holds free text, so a page of a text search reads at most this many records of each label.
TEXT_SEARCH_RECORDS = 10_000

_BATCH = 250
_INSERT = f"INSERT INTO tipstaff_records (chain, seq, hash, {FILING}, body) VALUES ({', '.join('?' * 11)})"
_WITH_OUTCOME = """body, (SELECT body FROM tipstaff_records AS later
    WHERE later.subject = found.id AND later.label = 'outcome' ORDER BY later.id DESC LIMIT 1)"""
_NAME_INDEX = """
CREATE INDEX IF NOT EXISTS tipstaff_records_{first}
    ON tipstaff_records ({first}, label, time, {order}, {second})
    WHERE label <> 'outcome' AND {first} IS NOT NULL"""
# Hops through the index from each name to the next.
_TOOLS_LIKE = """
WITH RECURSIVE names (name) AS (
    SELECT min(tool) FROM tipstaff_records WHERE label <> 'outcome' AND tool IS NOT NULL
    UNION ALL
    SELECT (SELECT min(tool) FROM tipstaff_records WHERE label <> 'outcome' AND tool > name)
    FROM names WHERE name IS NOT NULL)
SELECT name FROM names WHERE name LIKE ? ESCAPE '!' LIMIT ?"""
_TOOLS_SEARCHED_APART = 8

_Place = tuple[float, int]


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
    def __init__(self, database: Database) -> None:
        self._database = database
        self._claim = f"SELECT name, seq, hash FROM tipstaff_chains WHERE moved = 0 LIMIT 1 {database.claim}"
        self._has_name_indexes = False
        self._counted = Counted(database)

    def index_names(self) -> None:
        order = self._database.order
        with self._database.writing("schema") as connection:
            for first, second in (("agent", "tool"), ("tool", "agent")):
                connection.execute(_NAME_INDEX.format(first=first, second=second, order=order))
        self._has_name_indexes = True

    def write(self, connection: Connection, records: Sequence[Record]) -> Link | None:
        """Extend a chain that no other writer holds, or else start one. Gives its new head."""
        if not records:
            return None
        row = connection.execute(self._claim).fetchone()
        head = Link(*row) if row else start_chain(connection)
        rows = []
        for record in records:
            head = head.then(body := to_json(record))
            rows.append((*head, *filing(record), body))
        if len(rows) == 1:
            connection.execute(_INSERT, rows[0])
        else:
            connection.executemany(_INSERT, rows)
        connection.execute(
            "UPDATE tipstaff_chains SET seq = ?, hash = ? WHERE name = ?", (head.seq, head.hash, head.chain)
        )
        return head

    def append(self, record: Record) -> None:
        with self._database.writing() as connection:
            self.write(connection, [record])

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

    def search(self, query: Query = EVERYTHING, *, before: str | None = None, limit: int = 50) -> Page:
        top = read_page_mark(before) if before else None
        ranges = [(each, label) for each in self._by_tool(query) for label in _labels(query)]
        floor = self._text_search_floor(ranges, top) if query.text else None
        found = sorted(
            (row for each, label in ranges for row in self._read(each, label, floor, top, "DESC", limit + 1)),
            reverse=True,
        )
        older = page_mark(*found[limit - 1][:2]) if len(found) > limit else None
        if floor and not older:
            older = page_mark(floor[0], floor[1] + 1)
        return Page([self._row(*row[2:]) for row in found[:limit]], older)

    def scan(self, query: Query = EVERYTHING) -> Iterator[Row]:
        def stream(label: str) -> Iterator[Any]:
            floor = None
            while rows := self._read(query, label, floor, None, "ASC", _BATCH):
                yield from rows
                floor = rows[-1][:2]

        return (self._row(*row[2:]) for row in heapq.merge(*map(stream, _labels(query))))

    def find(self, id: str) -> Row | None:
        sql = f"SELECT {_WITH_OUTCOME} FROM tipstaff_records AS found WHERE subject = ? AND id = subject"
        return next((self._row(*row) for row in self._database.rows(sql, (as_key(id),))), None)

    def has_lost(self, mark: Mark) -> bool:
        sql = "SELECT 1 FROM tipstaff_records WHERE subject = ? AND id = ?"
        if self._database.rows(sql, (as_key(mark.subject), as_key(mark.id))):
            return False
        return all(each["detail"]["before"] <= mark.time for each in own_events(self._database.rows, "prune"))

    def counts(self, since: float, step: float, steps: int, agent: str | None = None) -> list[dict[str, int]]:
        def count(span: Span) -> dict[str, int]:
            query = Query(agent=agent, since=span[0], until=span[1])
            tests = [self._where(query, verdict, None, None) for verdict in VERDICTS]
            columns = ", ".join(
                f"(SELECT count(*) FROM tipstaff_records WHERE {where})" for where, _ in tests
            )
            rows = self._database.rows(
                f"SELECT {columns}", [value for _, values in tests for value in values]
            )
            return dict(zip(VERDICTS, rows[0] if rows else (0, 0, 0), strict=True))

        spans = list(pairwise(since + step * index for index in range(steps + 1)))
        return self._counted.of(spans, count) if agent is None else list(map(count, spans))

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
        self, query: Query, label: str, floor: _Place | None, top: _Place | None, direction: str, limit: int
    ) -> list[Any]:
        where, values = self._where(query, label, floor, top)
        order = self._database.order
        return self._database.rows(
            f"SELECT time, {order}, {_WITH_OUTCOME} FROM tipstaff_records AS found WHERE {where} "
            f"ORDER BY time {direction}, {order} {direction} LIMIT {limit:d}",
            values,
        )

    def _by_tool(self, query: Query) -> list[Query]:
        """A glob that covers few tools, as one query for each, so that the others' records are not read."""
        if not (self._has_name_indexes and query.tool and "*" in query.tool):
            return [query]
        rows = self._database.rows(_TOOLS_LIKE, (_glob(query.tool), _TOOLS_SEARCHED_APART + 1))
        keys = [key for (key,) in rows]
        # A name that was escaped or shortened for filing cannot be asked for by its key.
        if len(keys) > _TOOLS_SEARCHED_APART or any(as_key(key) != key or "*" in key for key in keys):
            return [query]
        return [query._replace(tool=key) for key in keys]

    def _text_search_floor(self, ranges: Sequence[tuple[Query, str]], top: _Place | None) -> _Place | None:
        order = self._database.order
        floors: list[_Place] = []
        tools = len({query.tool for query, _ in ranges})
        for query, label in ranges:
            where, values = self._where(query._replace(text=None), label, None, top)
            floors += self._database.rows(
                f"SELECT time, {order} FROM tipstaff_records WHERE {where} "
                f"ORDER BY time DESC, {order} DESC LIMIT 1 OFFSET {TEXT_SEARCH_RECORDS // tools}",
                values,
            )
        return max(floors, default=None)

    def _where(
        self, query: Query, label: str, floor: _Place | None, top: _Place | None
    ) -> tuple[str, list[Any]]:
        """Records strictly between `floor` and `top`. Only fixed text enters the statement."""
        order, like = self._database.order, self._database.like
        tests = [f"label <> 'outcome' AND label = '{label}'"]
        values: list[Any] = []

        def add(test: str, *operands: object) -> None:
            tests.append(test)
            values.extend(operands)

        # One bound on each side, since a planner given two may scan from the looser.
        if floor and (query.since is None or floor[0] >= query.since):
            add(f"(time, {order}) > (?, ?)", *floor)
        elif query.since is not None:
            add("time >= ?", query.since)
        if top and (query.until is None or top[0] < query.until):
            add(f"(time, {order}) < (?, ?)", *top)
        elif query.until is not None:
            add("time < ?", query.until)
        if query.agent is not None:
            add("agent = ?", as_key(query.agent))
        if query.session is not None:
            add("session = ?", as_key(query.session))
        if query.tool is not None and "*" in query.tool:
            add("tool LIKE ? ESCAPE '!'", _glob(query.tool))
        elif query.tool is not None:
            add("tool = ?", as_key(query.tool.lower()))
        if query.text:
            add(f"body {like} ? ESCAPE '!'", f"%{_literal(query.text)}%")
        return " AND ".join(tests), values

    def _row(self, body: str, outcome: str | None) -> Row:
        return Row(self._parse(body), self._parse(outcome) if outcome else None)

    def _parse(self, body: str) -> Any:
        try:
            check_record(record := json.loads(body))
        except ValueError:
            raise StateError(
                f"{self._database.name} holds a damaged record; run `tipstaff audit verify`"
            ) from None
        return record


def _labels(query: Query) -> list[str]:
    calls = [
        verdict for verdict in VERDICTS if query.verdict in (None, verdict) and query.kind in (None, "call")
    ]
    of_calls = (query.agent, query.session, query.tool, query.verdict) != (None,) * 4
    return calls if of_calls or query.kind not in (None, "event") else [*calls, "event"]


def _literal(text: str) -> str:
    """The text as a LIKE pattern for its JSON form."""
    return to_json(text)[1:-1].replace("!", "!!").replace("%", "!%").replace("_", "!_")


def _glob(tool: str) -> str:
    return _literal(tool.lower()).replace("*", "%")


def _read_cursor(cursor: str | None) -> dict[str, int]:
    try:
        return {chain: int(seq) for chain, seq in json.loads(cursor or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise TipstaffError(f"{str(cursor)[:60]!r} is not a cursor of this audit log") from None
