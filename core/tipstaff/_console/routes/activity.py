"""The audit log."""

import math
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from tipstaff._approvals.ticket import Ticket
from tipstaff._audit import asking, words
from tipstaff._audit import log as audit
from tipstaff._console import export
from tipstaff._console import messages as m
from tipstaff._console.chart import Totals, chart
from tipstaff._console.console import Console
from tipstaff._console.filters import PERIODS, Filters
from tipstaff._console.refusal import Refusal
from tipstaff._console.related import related
from tipstaff._console.responses import Json, clock, page
from tipstaff._console.routes.base import Filter, Reviewer, api_router
from tipstaff._console.routes.forms import page_router

ROWS, TIMELINE_ROWS = 50, 200

_FORMATS = {"csv": (export.as_csv, "text/csv"), "jsonl": (export.as_json_lines, "application/jsonl")}

Chosen = Annotated[Filters, Depends()]
Moment = Annotated[float | None, Query(description="Seconds since 1970.", allow_inf_nan=False)]


class Activity(m.Message):
    records: list[dict[str, Any]]
    older: str | None = Field(description="Pass as `before` to go on.")


def api(console: Console) -> APIRouter:
    router = api_router()

    @router.get("/activity", response_model=Activity)
    def search_activity(
        _: Reviewer,
        agent: Filter = "",
        tool: Filter = "",
        session: Filter = "",
        verdict: Literal["", "allow", "ask", "deny"] = "",
        asked: Annotated[
            bool, Query(description="Only calls that needed an answer, however they ended.")
        ] = False,
        approver: Filter = "",
        since: Moment = None,
        until: Moment = None,
        text: Filter = "",
        before: Filter = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Response:
        """Calls and changes, newest first."""
        query = audit.Query(
            agent_like=agent or None,
            tool=tool or None,
            session=session or None,
            verdict=verdict or None,
            asked=asked,
            approver=approver or None,
            since=since,
            until=until,
            text=text or None,
        )
        rows, older = console.store.log.search(query, before=before or None, limit=limit)
        return Json({"records": [{**record, "outcome": outcome} for record, outcome in rows], "older": older})

    return router


def pages(console: Console) -> APIRouter:
    router = page_router()
    log = console.store.log

    def tickets(session: str | None) -> list[Ticket]:
        return [each.ticket for each in console.desk.standings() if each.ticket.request.session == session]

    @router.get("/activity")
    def activity(request: Request, _: Reviewer, filters: Chosen, before: Filter = "") -> Response:
        query = filters.query(log)
        found = log.search(query, before=before or None, limit=ROWS)
        is_short = len(found.rows) < ROWS
        return page(
            request,
            "activity",
            words=words,
            filters=filters,
            periods=PERIODS,
            before=before,
            found=found,
            stopped_at=audit.read_page_mark(found.older)[0] if found.older and is_short else None,
            chart=chart(log, query, found if is_short and not before else None),
        )

    @router.get("/activity/session")
    def timeline(request: Request, _: Reviewer, id: Filter, after: Filter = "") -> Response:
        query = audit.Query(session=id)
        found = log.search(query, before=after or None, limit=TIMELINE_ROWS, oldest_first=True)
        totals = Totals.of(*log.counts(query, [0, math.inf]))
        asked = tickets(id)
        return page(
            request,
            "session",
            words=words,
            session=id,
            after=after,
            found=found,
            totals=totals,
            waiting=[ticket for ticket in asked if ticket.status == "waiting"],
            asked_at=_asked_at(asked),
        )

    @router.get("/activity/export")
    def download(_: Reviewer, filters: Chosen, format: Literal["csv", "jsonl"]) -> Response:
        write, media_type = _FORMATS[format]
        name = f"tipstaff-activity-{clock(time.time(), '%Y%m%d-%H%M%S')}.{format}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return StreamingResponse(write(log.scan(filters.query(log))), headers=headers, media_type=media_type)

    @router.get("/record")
    def record(request: Request, _: Reviewer, id: Filter) -> Response:
        if (row := log.find(id)) is None:
            raise Refusal(404, "the log holds no such record")
        asked = tickets(row.record.get("session")) if asking.requests(row.record) else []
        others, asked_at = related(log, row.record), _asked_at(asked)
        return page(request, "record", words=words, related=others, asked_at=asked_at, **row._asdict())

    return router


def _asked_at(tickets: list[Ticket]) -> dict[str, float]:
    """By each id that a request has had. An edit does not move the time."""
    return {id: ticket.created for ticket in reversed(tickets) for id in (*ticket.former, ticket.id)}
