"""The agents, and the kill switch."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from tipstaff._console import messages as m
from tipstaff._console import reports
from tipstaff._console.console import Org
from tipstaff._console.publisher import Published
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, Reviewer, api_router
from tipstaff._console.routes.forms import Name, done, page_router


def api(org: Org) -> APIRouter:
    router = api_router()
    publisher = org.publisher

    @router.post("/admin/pause")
    def pause(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, True, person.name))

    @router.post("/admin/resume")
    def resume(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, False, person.name))

    @router.get("/agents")
    def list_agents(_: Reviewer) -> list[reports.Agent]:
        return org.fleet.agents(publisher.latest.document)

    return router


def pages(org: Org) -> APIRouter:
    router = page_router()
    publisher = org.publisher

    def show(request: Request, template: str, **values: Any) -> Response:
        return page(request, template, document=publisher.latest.document, **values)

    @router.get("/agents")
    def agents(request: Request, _: Reviewer) -> Response:
        return show(
            request, "agents", agents=org.fleet.agents(publisher.latest.document), base=request.base_url
        )

    @router.post("/pause")
    def pause(request: Request, person: Admin, agent: Name, paused: Annotated[bool, Form()]) -> Response:
        publisher.set_paused(agent, paused, person.name)
        return done(request, "Saved.")

    return router


def _pauses(published: Published) -> m.Pauses:
    return m.Pauses(serial=published.document.serial, paused=published.document.paused)
