"""The geometry of the chart of verdicts over time."""

import math
import time
from typing import NamedTuple

from tipstaff._audit.log import VERDICTS, Log
from tipstaff._console.responses import clock


class Period(NamedTuple):
    title: str
    step: int
    steps: int


PERIODS = {
    "1h": Period("Last hour", 60, 60),
    "24h": Period("Last 24 hours", 3600, 24),
    "7d": Period("Last 7 days", 6 * 3600, 28),
    "30d": Period("Last 30 days", 86_400, 30),
}


class Bar(NamedTuple):
    label: str
    counts: dict[str, int]
    blocks: list[tuple[str, float, float]]
    """Each verdict's top and height, in hundredths of the chart's height."""


class Chart(NamedTuple):
    bars: list[Bar]
    totals: dict[str, int]
    peak: int


def chart(log: Log, period: Period, agent: str | None) -> Chart:
    since = (math.floor(time.time() / period.step) + 1 - period.steps) * period.step
    spans = log.counts(since, period.step, period.steps, agent)
    peak = max(sum(counts.values()) for counts in spans)
    form = "%H:%M" if period.step <= 3600 else "%d %b %H:%M" if period.step < 86_400 else "%d %b"
    bars = []
    for index, counts in enumerate(spans):
        top, blocks = 100.0, []
        for verdict in VERDICTS:
            if counts[verdict]:
                # One deny among thousands of allows must still show.
                height = max(97 * counts[verdict] / peak, 1.5)
                top -= height
                blocks.append((verdict, round(top, 2), round(height, 2)))
        bars.append(Bar(clock(since + index * period.step, form), counts, blocks))
    return Chart(bars, {verdict: sum(counts[verdict] for counts in spans) for verdict in VERDICTS}, peak)
