"""The Activity page's form. Its rows, its chart and its exports all read the one query that this makes."""

import time
from calendar import timegm
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

import fastapi

from tipstaff._audit.log import Log, Query

_DAY = 86_400
PERIODS = {
    "1h": ("in the last hour", 3600),
    "24h": ("in the last 24 hours", _DAY),
    "7d": ("in the last 7 days", 7 * _DAY),
    "30d": ("in the last 30 days", 30 * _DAY),
    "all": ("in the whole log", None),
}

_Name = Annotated[str, fastapi.Query(max_length=1000)]


@dataclass(frozen=True)
class Filters:
    text: Annotated[str, fastapi.Query(max_length=10_000)] = ""
    agent: _Name = ""
    tool: _Name = ""
    session: _Name = ""
    approver: _Name = ""
    show: Literal["", "allow", "ask", "deny", "event"] = ""
    start: date | Literal[""] = ""
    end: date | Literal[""] = ""
    """The last day that is shown. Either day takes the place of the period."""
    period: Literal["", "1h", "24h", "7d", "30d", "all"] = ""

    def chosen(self) -> dict[str, str]:
        """All but those of time."""
        return {
            name: value
            for name, value in vars(self).items()
            if value and name not in ("start", "end", "period")
        }

    def address(self) -> dict[str, str]:
        return {**vars(self), "period": self.period_key()}

    def period_key(self) -> str:
        """A link that names no period must find what it points at, however old."""
        return self.period or ("all" if self.chosen() else "24h")

    def times(self) -> str:
        if self.start and self.start == self.end:
            return f"on {self.start}"
        days = [f"{word} {day}" for word, day in (("from", self.start), ("up to", self.end)) if day]
        return " ".join(days) or PERIODS[self.period_key()][0]

    def query(self, log: Log) -> Query:
        since, until = (timegm(day.timetuple()) if day else None for day in (self.start, self.end))
        if not (self.start or self.end) and (seconds := PERIODS[self.period_key()][1]):
            since = int(time.time() - seconds) // 60 * 60
        # A space at an end comes from pasting, unless a session has just that id.
        session = self.session.strip()
        if session != self.session and log.search(Query(session=self.session), limit=1).rows:
            session = self.session
        query = Query(
            text=self.text.strip() or None,
            agent_like=self.agent.strip() or None,
            tool=self.tool.strip() or None,
            session=session or None,
            approver=self.approver.strip() or None,
            since=since,
            until=None if until is None else until + _DAY,
            kind="event" if self.show == "event" else None,
        )
        return query if self.show in ("", "event") else query.showing(self.show)
