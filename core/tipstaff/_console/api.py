"""The JSON API."""

import re
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from tipstaff._audit import log as audit
from tipstaff._console import messages as m
from tipstaff._console.access import Person, Role
from tipstaff._console.cards import Board, find_card
from tipstaff._console.console import Console, Org
from tipstaff._console.entrance import require
from tipstaff._console.intake import Intake
from tipstaff._console.publisher import Published, rule_id
from tipstaff._console.refusal import Refusal
from tipstaff._console.relay_desk import is_about_requests
from tipstaff._console.responses import Json
from tipstaff._org.document import Row
from tipstaff._org.remote import CONSOLE_HEADER, CROWD_HEADER

_LONGEST_WAIT = 55

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": m.Problem, "description": description}
    for status, description in {
        400: "The request cannot be read.",
        401: "The token is missing, wrong or revoked.",
        403: "The token's role may not do this, or its approval may not count.",
        404: "There is no such thing.",
        409: "It conflicts with what is there.",
        413: "The body is too large.",
        422: "A value cannot be used.",
        503: "The database cannot be reached.",
    }.items()
}


def _role(*roles: Role) -> Any:
    async def person(request: Request) -> Person:
        return require(request, *roles)

    return Depends(person)


Admin = Annotated[Person, _role("admin")]
Reviewer = Annotated[Person, _role("admin", "reviewer")]
Device = Annotated[Person, _role("admin", "device")]
Id = Annotated[str, Path(pattern="^[0-9a-f]{8,64}$")]
Filter = Annotated[str, Query(max_length=1000)]


def _router() -> APIRouter:
    # The entrance checks the token. This dependency only describes it.
    return APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))], responses=_PROBLEMS)


def device_routes(org: Org) -> APIRouter:
    router, intake = _router(), Intake(org.fleet)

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
    async def take_report(_: Device, report: m.Report) -> m.Receipt:
        """An agent's tools, serial, decisions and open requests. Sending one twice does no harm."""
        org.check_id(report.org)
        has_news = is_about_requests(report)
        missing, answers = await run_in_threadpool(org.desk.exchange, report) if has_news else ([], {})
        return m.Receipt(refused=await intake.take(report), missing=missing, answers=answers)

    return router


def org_routes(org: Org) -> APIRouter:
    router, publisher = _router(), org.publisher

    @router.post("/admin/tool-policy")
    def set_rule(person: Admin, rule: m.NewRule) -> m.RuleSet:
        """Add a rule, or replace the one for the same tool, scope and `when`."""
        org.check_id(rule.orgId)
        fields = {key: value for key, value in rule if key != "orgId" and value not in (None, "")}
        row, published = publisher.set_rule(fields, person.name)
        return m.RuleSet(**dict(_stored(row)), serial=published.document.serial)

    @router.get("/admin/tool-policy")
    def get_policy(_: Reviewer) -> m.Policy:
        """Every rule, pause and option."""
        publisher.refresh()
        document = publisher.latest.document
        return m.Policy(
            orgId=document.org,
            serial=document.serial,
            expires=document.expiry,
            paused=document.paused,
            forbid=document.forbid,
            on_expiry=document.on_expiry,
            rules=list(map(_stored, document.tool_denies)),
        )

    @router.delete("/admin/tool-policy/{id}")
    def remove_rule(person: Admin, id: Id) -> m.Changed:
        return m.Changed(serial=publisher.remove_rule(id, person.name).document.serial)

    @router.post("/admin/pause")
    def pause(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, True, person.name))

    @router.post("/admin/resume")
    def resume(person: Admin, body: m.Pause) -> m.Pauses:
        org.check_id(body.orgId)
        return _pauses(publisher.set_paused(body.agent, False, person.name))

    @router.put("/admin/options")
    def set_options(person: Admin, options: m.Options) -> m.Changed:
        return m.Changed(serial=publisher.set_options(options.model_dump(), person.name).document.serial)

    @router.get("/agents")
    def list_agents(_: Reviewer) -> list[m.Agent]:
        return org.fleet.agents(publisher.latest.document)

    @router.get("/tools")
    def list_tools(_: Reviewer, agent: Filter) -> list[m.ReportedVerdict]:
        """An agent's tools, each with the verdict that the agent's own engine gave."""
        return org.fleet.verdicts(org.agent(agent).name)

    return router


def common_routes(console: Console) -> APIRouter:
    """Those that a console has with or without an org."""
    router = _router()

    @router.get("/approvals", response_model=list[m.Approval])
    def list_approvals(person: Reviewer) -> Response:
        """The open requests, oldest first."""
        board = Board(console.desk, person)
        return Json([dict(card.message()) for id in board.waiting if (card := board.card(id))])

    @router.get("/approvals/{id}", response_model=m.Approval)
    def get_approval(person: Reviewer, id: Id) -> Response:
        """A request in any state, until an hour after it ends."""
        if (card := find_card(console.desk, id, person)) is None:
            raise Refusal(404, "no such request has been reported yet, or it ended over an hour ago")
        return Json(dict(card.message()))

    @router.post("/approvals/{id}", status_code=204)
    def answer(person: Reviewer, id: Id, reply: m.Reply) -> None:
        """Approve or reject a request. 403: the approval may not count. 404: too late. 409: decided."""
        console.desk.answer(id, reply, person)

    @router.get("/activity", response_model=m.Activity)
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

    @router.get("/admin/tokens")
    def list_tokens(_: Admin) -> list[m.TokenInfo]:
        return [
            m.TokenInfo.model_validate(token._asdict(), strict=False) for token in console.access.tokens()
        ]

    @router.post("/admin/tokens", status_code=201)
    def issue_token(person: Admin, new: m.NewToken) -> m.IssuedToken:
        return m.IssuedToken(
            **dict(new), token=console.access.issue(new.name, new.role, person.name, new.groups)
        )

    @router.put("/admin/tokens/{name}/groups", status_code=204)
    def set_groups(person: Admin, name: str, body: m.Groups) -> None:
        """Replace a token's groups. They hold from its next answer, in browser sessions too."""
        console.access.set_groups(name, body.groups, person.name)

    @router.delete("/admin/tokens/{name}", status_code=204)
    def revoke_token(person: Admin, name: str) -> None:
        """The token stops working at once, and so do its browser sessions."""
        console.access.revoke(name, person.name)

    return router


def _pauses(published: Published) -> m.Pauses:
    return m.Pauses(serial=published.document.serial, paused=published.document.paused)


def _stored(row: Row) -> m.StoredRule:
    return m.StoredRule(id=rule_id(row), **row.model_dump())
