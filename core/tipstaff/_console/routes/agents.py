"""The agents, and the kill switch."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from tipstaff._console import messages as m
from tipstaff._console.console import Org
from tipstaff._console.kill_switch import ALL, BY_NAME, ORG
from tipstaff._console.publisher import Published
from tipstaff._console.refusal import Refusal
from tipstaff._console.reports import Agent, State
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, Filter, Reviewer, api_router
from tipstaff._console.routes.forms import Name, Undo, confirm, done, page_router
from tipstaff._state.store import EVERY_AGENT

_AGENTS_SHOWN = 300
_NAMES_TOLD = 10


def api(org: Org) -> APIRouter:
    router, publisher = api_router(), org.publisher

    @router.post("/admin/pause")
    def pause(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, True, person.name))

    @router.post("/admin/resume")
    def resume(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, False, person.name))

    @router.get("/agents")
    def list_agents(_: Reviewer) -> list[Agent]:
        return org.fleet.agents(publisher.latest.document)

    return router


def pages(org: Org) -> APIRouter:
    router, publisher = page_router(), org.publisher

    @router.get("/agents")
    def agents(request: Request, _: Reviewer, find: Filter = "", state: State | Literal[""] = "") -> Response:
        everyone, text = org.fleet.agents(document := publisher.latest.document), find.strip().casefold()
        found = [agent for agent in everyone if state in ("", agent.state) and _mentions(agent, text)]
        return page(
            request,
            "agents",
            document=document,
            agents=found[:_AGENTS_SHOWN],
            total=len(found),
            counts=Counter(agent.state for agent in everyone),
            find=find,
            state=state,
            base=request.base_url,
        )

    @router.post("/pause")
    def pause(
        request: Request,
        person: Admin,
        agent: Name,
        paused: Annotated[bool, Form()],
        since: Annotated[int | None, Form()] = None,
    ) -> Response:
        document, key = publisher.latest.document, agent.casefold()
        whom, verb = "all agents" if agent == EVERY_AGENT else agent, "paused" if paused else "resumed"
        if paused == (key in map(str.casefold, document.paused)):
            return done(request, f"Nothing changed: someone had already {verb} {whom}.")
        covered = org.fleet.agents(document, None if agent == EVERY_AGENT else agent)
        if not paused:
            staying = list(_still_paused(covered, ALL if agent == EVERY_AGENT else BY_NAME))
            effect = f"Tools can run again at once{', except as follows' if staying else ''}."
            confirm(request, f"Resume {whom}?", effect, *staying, button="Resume")
            publisher.set_paused(agent, False, person.name, since)
            undo = Undo("/pause", {"agent": agent, "paused": "true"})
            return done(request, " ".join([f"Ended the pause of {whom}.", *staying]), undo)
        if agent == EVERY_AGENT:
            confirm(request, "Pause every agent in the org?", "All their calls are denied.", button=ALL)
        serial = publisher.set_paused(agent, True, person.name).document.serial
        undo = Undo("/pause", {"agent": agent, "paused": "false", "since": str(serial)})
        return done(request, " ".join([f"Sent the pause to {whom}.", *_unreachable(covered)]), undo)

    @router.post("/forget")
    def forget(request: Request, person: Admin, agent: Name, device: Name = "") -> Response:
        if not (absent := org.fleet.absent(agent, device or None)):
            raise Refusal(409, "there is nothing to forget; it has reported again, or is forgotten already")
        devices = _listed(sorted({process.device for process in absent}))
        what = f"the silent and stopped processes of {agent} on {devices}"
        confirm(
            request,
            f"Forget {what}?",
            "This stops nothing. If one still runs, you are no longer warned that a pause misses it.",
            "One that reports is listed again.",
            button="Forget",
        )
        org.fleet.forget(absent, person.name)
        return done(request, f"Forgot {what}.")

    return router


def _mentions(agent: Agent, text: str) -> bool:
    return any(text in name.casefold() for name in (agent.name, *(device.name for device in agent.devices)))


def _unreachable(agents: list[Agent]) -> Iterator[str]:
    devices = ((agent, device) for agent in agents for device in agent.devices if not device.paused)
    if deaf := [
        f"{agent.name} on {each.name}" for agent, each in devices if each.status == "silent" or each.revoked
    ]:
        yield f"It may not reach {_listed(deaf)}."


def _still_paused(agents: list[Agent], ended: str) -> Iterator[str]:
    for by_org, lead in (
        (True, "Still paused"),
        (False, "Still paused, only in the processes where it was set"),
    ):
        staying = [
            f"{agent.name} (by {cause})"
            for agent in agents
            for cause in agent.causes
            if cause not in (ended, ORG) and by_org == (cause in (ALL, BY_NAME))
        ]
        if staying:
            yield f"{lead}: {_listed(staying)}."


def _listed(names: Iterable[str]) -> str:
    told = list(names)
    return ", ".join(told[:_NAMES_TOLD]) + (
        f" and {len(told) - _NAMES_TOLD} more" if told[_NAMES_TOLD:] else ""
    )


def _pauses(published: Published) -> m.Pauses:
    return m.Pauses(serial=published.document.serial, paused=published.document.paused)
