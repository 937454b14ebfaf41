"""The audit log."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tipstaff._audit import log as audit
from tipstaff._console import messages as m
from tipstaff._console.chart import PERIODS, chart
from tipstaff._console.console import Console
from tipstaff._console.refusal import Refusal
from tipstaff._console.related import related
from tipstaff._console.responses import Json, page
from tipstaff._console.routes.base import Filter, Reviewer, api_router
from tipstaff._console.routes.forms import page_router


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
        text: Filter = "",
        before: Filter = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Response:
        """Calls and changes, newest first."""
        filters: Any = {"agent": agent, "tool": tool, "session": session, "verdict": verdict, "text": text}
        query = audit.Query(**{key: value for key, value in filters.items() if value})
        rows, older = console.store.log.search(query, before=before or None, limit=limit)
        return Json({"records": [{**record, "outcome": outcome} for record, outcome in rows], "older": older})

    return router


def pages(console: Console) -> APIRouter:
    router = page_router()
    log = console.store.log

    @router.get("/activity")
    def activity(
        request: Request,
        _: Reviewer,
        text: Filter = "",
        agent: Filter = "",
        tool: Filter = "",
        show: Literal["", "allow", "ask", "deny", "event"] = "",
        period: Literal["1h", "24h", "7d", "30d"] = "24h",
        before: Filter = "",
    ) -> Response:
        text, agent, tool = text.strip(), agent.strip(), tool.strip()
        query = audit.Query(
            agent=agent or None,
            tool=tool or None,
            text=text or None,
            verdict=show if show in audit.VERDICTS else None,
            kind="event" if show == "event" else None,
        )
        return page(
            request,
            "activity",
            found=log.search(query, before=before or None),
            chart=chart(log, PERIODS[period], agent or None),
            periods=PERIODS,
            period=period,
            filters={"text": text, "agent": agent, "tool": tool, "show": show},
            before=before,
        )

    @router.get("/record")
    def record(request: Request, _: Reviewer, id: Filter) -> Response:
        if (row := log.find(id)) is None:
            raise Refusal(404, "the log holds no such record")
        return page(
            request, "record", record=row.record, outcome=row.outcome, related=related(log, row.record)
        )

    return router
