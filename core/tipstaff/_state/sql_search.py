"""Finds the records that may match a query, by their filing columns. Only fixed text enters a statement.

One index serves every search: it runs by `label` and then time, so a search merges one range for each label.
An org's console adds more, which an agent's own writes never pay for.
"""

import heapq
import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from tipstaff._audit.asking import SIGN
from tipstaff._audit.log import VERDICTS, Place, Query, to_json
from tipstaff._audit.matching import name_matches
from tipstaff._errors import StateError
from tipstaff._state.database import KEY_CHARACTERS, Database, as_key

WITH_OUTCOME = """body, (SELECT body FROM tipstaff_records AS later
    WHERE later.subject = found.id AND later.label = 'outcome' ORDER BY later.id DESC LIMIT 1)"""

_FILED = "tipstaff_records WHERE label <> 'outcome'"
# Hops through the index from each name to the next.
_NAMES = """
WITH RECURSIVE names (name) AS (
    SELECT min({column}) FROM {filed} AND {column} IS NOT NULL
    UNION ALL
    SELECT (SELECT min({column}) FROM {filed} AND {column} > name) FROM names WHERE name IS NOT NULL)
SELECT name FROM names WHERE name IS NOT NULL"""
_NAMES_SEARCHED_APART = 8


class _Test(NamedTuple):
    sql: str
    values: Sequence[Any] = ()


class Range(NamedTuple):
    """Records that one index gives in order of time."""

    label: str
    tests: list[_Test]


def console_indexes(database: Database) -> list[str]:
    by_time = f"label, time, {database.order}"
    indexes = {
        "agent": (f"agent, {by_time}, tool", "agent IS NOT NULL"),
        "tool": (f"tool, {by_time}, agent", "tool IS NOT NULL"),
        "session": (f"session, {by_time}", "session IS NOT NULL"),
        "asked": (f"{by_time}, agent, tool", _has_sign(database)),
    }
    return [
        f"CREATE INDEX IF NOT EXISTS tipstaff_records_{name} ON tipstaff_records ({columns}) "
        f"WHERE label <> 'outcome' AND {test}"
        for name, (columns, test) in indexes.items()
    ]


class Search:
    def __init__(self, database: Database, query: Query, has_indexes: bool) -> None:
        self._database, self._query, self._has_indexes = database, query, has_indexes
        self._rows = partial(database.rows, patient=True)
        # The keys that each column may hold.
        self._keys = {
            column: self._keys_like(column, pattern)
            for column, pattern in (("agent", query.agent_like), ("tool", query.tool))
            if pattern is not None
        }
        if query.agent is not None:
            key = as_key(query.agent)
            self._keys["agent"] = [key] if key in self._keys.get("agent", [key]) else []

    def ranges(self) -> list[Range]:
        query = self._query
        labels = [each for each in VERDICTS if query.verdict in (None, each) and query.kind in (None, "call")]
        if query.kind in (None, "event") and not query.is_of_calls():
            labels.append("event")
        return [
            each
            for label in labels
            for each in self.of(label, asked=bool(query.approver) or (query.asked and label != "ask"))
        ]

    def of(self, label: str, *, asked: bool) -> list[Range]:
        """With `asked`, only the calls whose bodies show a sign of it."""
        if not all(self._keys.values()):
            return []
        tests = [_Test(f"label = '{label}'")]
        if self._query.session is not None:
            tests.append(_Test("session = ?", [as_key(self._query.session)]))
        if asked and label != "event":
            tests.append(_Test(_has_sign(self._database)))
        # A few names get a range each, unless the index of sessions or of asked calls is the narrower.
        room = _NAMES_SEARCHED_APART if self._has_indexes and len(tests) == 1 else 0
        choices = []
        for column, keys in self._keys.items():
            if len(keys) <= room:
                room //= len(keys)
                choices.append([_Test(f"{column} = ?", [key]) for key in keys])
            else:
                # `IS TRUE` keeps a planner from reading all of these names' records only to sort them.
                choices.append([_Test(f"({column} IN ({self._database.items})) IS TRUE", [to_json(keys)])])
        return [Range(label, [*tests, *choice]) for choice in product(*choices)]

    def sizes(self, ranges: Sequence[Range], since: float, until: float) -> list[int]:
        tests = [_all([*each.tests, *_between(since, until)]) for each in ranges]
        columns = ", ".join(f"(SELECT count(*) FROM {_FILED} AND {test.sql})" for test in tests)
        values = [value for test in tests for value in test.values]
        rows = self._rows(f"SELECT {columns}", values) if ranges else []
        return list(rows[0]) if rows else [0] * len(ranges)

    def rows(
        self, ranges: Sequence[Range], query: Query, past: Place | None, oldest_first: bool, batch: int
    ) -> Iterator[tuple[float, int, str, str | None]]:
        """The place, body and outcome of each record beyond `past`, within the query's times."""
        order = self._database.order
        beyond, direction = (">", "ASC") if oldest_first else ("<", "DESC")

        def stream(tests: list[_Test], past: Place | None) -> Iterator[Any]:
            while True:
                since, until, onward = query.since, query.until, []
                # One bound on each side, since a planner given two may scan from the looser.
                if past and (since is None or past[0] >= since) and (until is None or past[0] < until):
                    since, until = (None, until) if oldest_first else (since, None)
                if past:
                    onward = [_Test(f"(time, {order}) {beyond} (?, ?)", past)]
                where, values = _all([*tests, *onward, *_between(since, until)])
                rows = self._rows(
                    f"SELECT time, {order}, {WITH_OUTCOME} FROM tipstaff_records AS found "
                    f"WHERE label <> 'outcome' AND {where} "
                    f"ORDER BY time {direction}, {order} {direction} LIMIT {batch:d}",
                    values,
                )
                yield from rows
                if len(rows) < batch:
                    return
                past = rows[-1][:2]

        return iter(heapq.merge(*(stream(each.tests, past) for each in ranges), reverse=not oldest_first))

    def _keys_like(self, column: str, pattern: str) -> list[str]:
        """SQL cannot ignore the case of a name that is filed as ASCII JSON, so the names are matched here."""
        if self._has_indexes:
            rows = self._rows(_NAMES.format(column=column, filed=_FILED))
        else:
            where, values = _all(
                [_Test(f"label IN {VERDICTS}"), *_between(self._query.since, self._query.until)]
            )
            rows = self._rows(f"SELECT DISTINCT {column} FROM {_FILED} AND {where}", values)
        return [key for (key,) in rows if name_matches(pattern, self._name(column, key))]

    def _name(self, column: str, key: str) -> str:
        try:
            if len(key) <= KEY_CHARACTERS:
                return str(json.loads(f'"{key}"'))
            # The key holds only the start of the name.
            rows = self._rows(f"SELECT body FROM {_FILED} AND {column} = ? LIMIT 1", [key])
            return str(json.loads(rows[0][0])[column]) if rows else ""
        except (ValueError, TypeError, KeyError):
            raise damaged(self._database) from None


def damaged(database: Database) -> StateError:
    return StateError(f"{database.name} holds a damaged record; run `tipstaff audit verify`")


def _has_sign(database: Database) -> str:
    """A query must spell this as its index does."""
    return f"body {database.holds.format(SIGN)}"


def _between(since: float | None, until: float | None) -> list[_Test]:
    return [
        _Test(sql, [time]) for sql, time in (("time >= ?", since), ("time < ?", until)) if time is not None
    ]


def _all(tests: Sequence[_Test]) -> _Test:
    return _Test(" AND ".join(test.sql for test in tests), [value for test in tests for value in test.values])
