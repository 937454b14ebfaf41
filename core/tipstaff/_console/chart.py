"""The chart over the log's rows: what it counts, and its geometry."""

import math
import time
from typing import NamedTuple

from tipstaff._audit.log import Counts, Log, Page, Query, count_rows, read_page_mark
from tipstaff._audit.words import moment

# A text search must parse what it counts, so it stops here, or where its page of the log ends.
TEXT_MATCHES = 1000

_HOUR, _DAY = 3600, 86_400
_STEPS = (60, 300, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_MOST_BARS = 62
# From the bottom of a bar to its top.
_TONES = {
    ("allow", False): "allow",
    ("allow", True): "ask",
    ("ask", True): "ask",
    ("deny", True): "refused",
    ("deny", False): "deny",
    ("event", False): "event",
}


class Totals(NamedTuple):
    """The allowed, asked, denied and events add up to the records. A call that was asked is only that."""

    records: int
    allowed: int
    asked: int
    denied: int
    events: int
    asked_and_allowed: int
    asked_and_denied: int

    @classmethod
    def of(cls, counts: Counts) -> "Totals":
        allowed, denied = counts["allow", True], counts["deny", True]
        return cls(
            counts.total(),
            counts["allow", False],
            allowed + counts["ask", True] + denied,
            counts["deny", False],
            counts["event", False],
            allowed,
            denied,
        )


class Bar(NamedTuple):
    label: str
    totals: Totals
    blocks: list[tuple[str, float, float]]
    """Each tone's top and height, in hundredths of the chart's height."""
    is_whole: bool


class Chart(NamedTuple):
    bars: list[Bar]
    totals: Totals
    peak: int
    counted_from: float | None
    """Where a text search stopped counting. None if every match was counted."""
    end: str


def chart(log: Log, query: Query, whole_page: Page | None) -> Chart:
    """`whole_page` is the query's newest page, where its limit of rows did not cut it short."""
    step, edges = _edges(log, query)
    counted_from = None
    if query.text:
        rows, older = whole_page or log.search(query, limit=TEXT_MATCHES)
        spans, counted_from = count_rows(rows, edges), read_page_mark(older)[0] if older else None
    else:
        spans = log.counts(query, edges)
    peak = max(counts.total() for counts in spans)
    bars = [
        Bar(
            moment(start, "%H:%M" if step < _DAY else ""),
            Totals.of(counts),
            _blocks(counts, peak),
            counted_from is None or start > counted_from,
        )
        for start, counts in zip(edges, spans, strict=False)
    ]
    end = "now" if edges[-1] > time.time() else moment(edges[-1] - 1, "%H:%M")
    return Chart(bars, Totals.of(sum(spans, Counts())), peak, counted_from, end)


def _edges(log: Log, query: Query) -> tuple[int, list[float]]:
    """The bars cover just what the rows do. A device's clock may be ahead, so the last can have no end."""
    until = math.inf if query.until is None else query.until
    end = min(until, time.time())
    if (start := query.since) is None:
        first = log.search(Query(session=query.session), limit=1, oldest_first=True).rows
        start = min([(end - _HOUR) // 60 * 60, *(row.record["time"] for row in first)])
    start = max(start, 0)
    step = next((step for step in _STEPS if end - start < step * _MOST_BARS), _STEPS[-1])
    return step, [start, *range((int(start) // step + 1) * step, math.ceil(end), step), until]


def _blocks(counts: Counts, peak: int) -> list[tuple[str, float, float]]:
    top, blocks = 100.0, []
    for sort, tone in _TONES.items():
        if counts[sort]:
            # One deny among thousands of allows must still show.
            height = max(97 * counts[sort] / peak, 1.5)
            top -= height
            blocks.append((tone, round(top, 2), round(height, 2)))
    return blocks
