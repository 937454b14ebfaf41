"""What agents ask for and send."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Response
from starlette.concurrency import run_in_threadpool

from tipstaff._console import reports
from tipstaff._console.console import Org
from tipstaff._console.fleet import Delivery
from tipstaff._console.intake import Intake
from tipstaff._console.publisher import Published
from tipstaff._console.relay_desk import is_about_requests
from tipstaff._console.responses import Json
from tipstaff._console.routes.base import Device, api_router
from tipstaff._org.bundle import BundleId
from tipstaff._org.link import WANTED_HEADER
from tipstaff._org.remote import CONSOLE_HEADER, CROWD_HEADER, HELD_HEADER

_LONGEST_WAIT = 55


def api(org: Org) -> APIRouter:
    router = api_router()
    intake = Intake(org.fleet)

    def handed_out(published: Published) -> Response:
        headers = {CONSOLE_HEADER: "1", "ETag": published.etag, CROWD_HEADER: str(org.feed.woken)}
        return Response(published.text, headers=headers, media_type="application/json")

    @router.get("/policy", responses={304: {"description": "There is no newer bundle."}})
    async def get_bundle(
        _: Device,
        if_none_match: Annotated[str, Header(description="The ETag of the bundle at hand.")] = "",
        prefer: Annotated[str, Header(description="`wait=25` waits that long for a newer bundle.")] = "",
        held: Annotated[str, Header(alias=HELD_HEADER, description="Names the bundle at hand.")] = "",
    ) -> Response:
        """The signed bundle. 409: the console does not know the one at hand, and must be sent it first."""
        named = re.fullmatch(r"([0-9]{1,19})-([0-9a-f]{16})", held)
        if named and not org.publisher.lineage.knows(BundleId(int(named[1]), named[2])):
            return Json({"detail": "post the bundle that you hold"}, 409, {WANTED_HEADER: "1"})
        etag, wait = re.search(r'"([0-9]{1,19})"', if_none_match), re.search(r"wait=([0-9]{1,9})", prefer)
        seconds = min(int(wait[1]), _LONGEST_WAIT) if wait else 0
        if published := await org.feed.newer_than(int(etag[1]) if etag else -1, seconds):
            return handed_out(published)
        return Response(status_code=304, headers={CONSOLE_HEADER: "1", "ETag": org.publisher.latest.etag})

    @router.post("/policy")
    def take_bundle(_: Device, body: reports.HeldBundle) -> Response:
        """Takes back a bundle that the console signed and has lost, and gives the one now in force."""
        return handed_out(org.publisher.recover(body.bundle))

    @router.post("/report")
    async def take_report(device: Device, report: reports.Report) -> reports.Receipt:
        """An agent's tools, serial, decisions and open requests. Sending one twice does no harm."""
        org.check_id(report.org)
        has_news = is_about_requests(report)
        missing, answers = await run_in_threadpool(org.desk.exchange, report) if has_news else ([], {})
        refused, mark, lost = await intake.take(Delivery(report, device.name))
        last = reports.RecordMark(**mark._asdict()) if mark else None
        return reports.Receipt(refused=refused, last=last, lost=lost, missing=missing, answers=answers)

    return router
