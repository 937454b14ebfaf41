"""Finds a call's answers in the log, and an answer's call, by the request that both name.

No index holds requests. Each look is one page of a text search, which reads a bounded number of records.
"""

from itertools import pairwise
from typing import Any

from tipstaff._audit.asking import requests
from tipstaff._audit.log import VERDICTS, Log, Query, Row

_REQUESTS_FOLLOWED = 5
_ROWS = 50
# A device's clock dates a call, and the console's dates its answers.
_SKEW_SECONDS = 300
# A search reads the newest records first. Most calls follow their answer at once, so those are read apart.
_SECONDS_AFTER_ANSWER = (-_SKEW_SECONDS, _SKEW_SECONDS, 86_400, None)


def related(log: Log, record: Any) -> list[Row]:
    """Oldest first."""
    find = _answers if record["kind"] == "call" else _calls
    ids = dict.fromkeys(requests(record)[-_REQUESTS_FOLLOWED:])
    rows = [row for id in ids for row in find(log, id, record["time"])]
    return sorted(rows, key=lambda row: row.record["time"])


def _answers(log: Log, id: str, called: float) -> list[Row]:
    return _naming(log, id, Query(kind="event", until=called + _SKEW_SECONDS))


def _calls(log: Log, id: str, answered: float) -> list[Row]:
    """Those that ended on the request. A call that was refused as pending left it open."""
    for since, until in pairwise(after and answered + after for after in _SECONDS_AFTER_ANSWER):
        # One verdict at a time, or a flood of allowed calls would use up the search.
        queries = (Query(verdict=verdict, since=since, until=until) for verdict in VERDICTS)
        rows = [row for query in queries for row in _naming(log, id, query)]
        if ended := [row for row in rows if row.record.get("approval") != "pending"]:
            return ended
    return []


def _naming(log: Log, id: str, query: Query) -> list[Row]:
    return [
        row for row in log.search(query._replace(text=id), limit=_ROWS).rows if id in requests(row.record)
    ]
