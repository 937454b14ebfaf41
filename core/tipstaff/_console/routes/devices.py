"""What agents ask for and send."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Response
from starlette.concurrency import run_in_threadpool

from tipstaff._console import reports
from tipstaff._console.console import Org
from tipstaff._console.intake import Intake
from tipstaff._console.relay_desk import is_about_requests
from tipstaff._console.routes.base import Device, api_router
from tipstaff._org.remote import CONSOLE_HEADER, CROWD_HEADER

_LONGEST_WAIT = 55


def api(org: Org) -> APIRouter:
    router = api_router()
    intake = Intake(org.fleet)

    @router.get("/policy", responses={304: {"description": "There is no newer bundle."}})
    async def get_bundle(
        _: Device,
        if_none_match: Annotated[str, Header(description="The ETag of the bundle at hand.")] = "",
        prefer: Annotated[str, Header(description="`wait=25` waits that long for a newer bundle.")] = "",
    ) -> Response:
        """The signed bundle."""
        held, wait = re.search(r'"([0-9]{1,19})"', if_none_match), re.search(r"wait=([0-9]{1,9})", prefer)
        seconds = min(int(wait[1]), _LONGEST_WAIT) if wait else 0
        published = await org.feed.newer_than(int(held[1]) if held else -1, seconds)
        headers = {CONSOLE_HEADER: "1", "ETag": (published or org.publisher.latest).etag}
        if published is None:
            return Response(status_code=304, headers=headers)
        headers[CROWD_HEADER] = str(org.feed.woken)
        return Response(published.text, headers=headers, media_type="application/json")

    @router.post("/report")
    async def take_report(_: Device, report: reports.Report) -> reports.Receipt:
        """An agent's tools, serial, decisions and open requests. Sending one twice does no harm."""
        org.check_id(report.org)
        has_news = is_about_requests(report)
        missing, answers = await run_in_threadpool(org.desk.exchange, report) if has_news else ([], {})
        return reports.Receipt(refused=await intake.take(report), missing=missing, answers=answers)

    return router
