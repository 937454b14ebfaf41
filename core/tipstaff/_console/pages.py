"""The pages. Each works as plain forms; the script only keeps them fresh."""

import hmac
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi import Query as Param
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from tipstaff._audit.asking import is_request_id
from tipstaff._audit.log import VERDICTS, Query
from tipstaff._console import messages as m
from tipstaff._console.access import SESSION_SECONDS, Role, form_key
from tipstaff._console.api import Admin, Filter, Id, Reviewer
from tipstaff._console.cards import Board, find_card
from tipstaff._console.chart import PERIODS, chart
from tipstaff._console.console import Console, Org
from tipstaff._console.entrance import holder
from tipstaff._console.fleet import ONLINE_SECONDS
from tipstaff._console.publisher import rule_id
from tipstaff._console.refusal import Refusal
from tipstaff._console.related import related
from tipstaff._console.responses import link, page
from tipstaff._console.tool_access import LAYERS, tool_access
from tipstaff._org.reporter import NAME_LENGTH, TEXT_LENGTH
from tipstaff._state.store import EVERY_AGENT

_APPROVALS_SHOWN = 50
_CARDS_KEPT = 150
_RULES_SHOWN = 500

Text = Annotated[str, Form(max_length=TEXT_LENGTH)]
Name = Annotated[str, Form(max_length=NAME_LENGTH)]
Listed = Annotated[str, Form()]


async def _check_form_key(request: Request) -> None:
    if request.method == "POST" and (cookie := request.state.cookie):
        given = str((await request.form()).get("form_key", ""))
        if not (given.isascii() and hmac.compare_digest(given, form_key(cookie))):
            raise Refusal(403, "this form is out of date or came from another site; reload the page")


def _router() -> APIRouter:
    return APIRouter(include_in_schema=False, dependencies=[Depends(_check_form_key)])


def _go(path: str) -> Response:
    return RedirectResponse(path, 303)


def _split(listed: str) -> list[str]:
    return [name for name in listed.split(",") if name.strip()]


def org_pages(org: Org) -> APIRouter:
    router, publisher = _router(), org.publisher

    def show(request: Request, template: str, **values: Any) -> Response:
        document = publisher.latest.document
        paused_all, online_since = EVERY_AGENT in document.paused, time.time() - ONLINE_SECONDS
        return page(
            request, template, document=document, paused_all=paused_all, online_since=online_since, **values
        )

    @router.get("/agents")
    def agents(request: Request, _: Reviewer) -> Response:
        return show(
            request, "agents", agents=org.fleet.agents(publisher.latest.document), base=request.base_url
        )

    @router.get("/agent")
    def agent(request: Request, _: Reviewer, name: Filter) -> Response:
        found = org.agent(name)
        tools = tool_access(publisher.latest.document, found, org.fleet.verdicts(found.name))
        return show(request, "agent", agent=found, tools=tools, layers=LAYERS, rule_id=rule_id)

    @router.get("/rules")
    def rules(request: Request, _: Reviewer, tool: Filter = "") -> Response:
        rows = [
            row for row in publisher.latest.document.tool_denies if tool.casefold() in row.tool.casefold()
        ]
        return show(
            request, "rules", rows=rows[::-1][:_RULES_SHOWN], total=len(rows), tool=tool, rule_id=rule_id
        )

    @router.post("/pause")
    def pause(person: Admin, agent: Name, paused: Annotated[bool, Form()], back: Name = "") -> Response:
        publisher.set_paused(agent, paused, person.name)
        return _go(link("/agent", name=back) if back else "/agents")

    @router.post("/rules")
    def set_rule(
        person: Admin,
        tool: Name,
        action: Name,
        scope: Name,
        scopeId: Name = "",
        reason: Text = "",
        back: Name = "",
    ) -> Response:
        fields = {"tool": tool, "action": action, "scope": scope, "scopeId": scopeId, "reason": reason}
        publisher.set_rule({key: value for key, value in fields.items() if value.strip()}, person.name)
        return _go(link("/agent", name=back) if back else "/rules")

    @router.post("/rules/{id}/remove")
    def remove_rule(person: Admin, id: Id, back: Name = "") -> Response:
        publisher.remove_rule(id, person.name)
        return _go(link("/agent", name=back) if back else "/rules")

    return router


def common_pages(console: Console) -> APIRouter:
    router, log = _router(), console.store.log

    @router.get("/")
    def home() -> Response:
        return _go("/agents" if console.org else "/approvals")

    @router.get("/approvals")
    def approvals(
        request: Request, person: Reviewer, keep: Annotated[str, Param(max_length=8000)] = ""
    ) -> Response:
        """`keep` lists the cards that the page holds already. They stay cards once they are answered."""
        board = Board(console.desk, person)
        kept = [id for id in keep.split(",")[:_CARDS_KEPT] if is_request_id(id)]
        cards = {id: board.card(id) for id in (*kept, *board.waiting[:_APPROVALS_SHOWN])}
        total, others = len(board.waiting), board.others(cards)
        return page(request, "approvals", cards=cards, total=total, others=others, most=_APPROVALS_SHOWN)

    @router.get("/approvals/{id}")
    def approval(request: Request, person: Reviewer, id: Id) -> Response:
        found = find_card(console.desk, id, person)
        return page(request, "request", 200 if found else 404, id=id, found=found)

    @router.post("/approvals/{id}")
    def answer(
        request: Request,
        person: Reviewer,
        id: Id,
        answer: Annotated[Literal["once", "session", "reject"], Form()],
        note: Text = "",
    ) -> Response:
        reply = m.Reply(
            approved=answer != "reject", for_session=answer == "session", note=note.strip() or None
        )
        try:
            console.desk.answer(id, reply, person)
        except Refusal as refusal:
            found = find_card(console.desk, id, person)
            return page(request, "request", refusal.status, id=id, found=found, refusal=str(refusal))
        return _go(f"/approvals/{id}")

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
        query = Query(
            agent=agent or None,
            tool=tool or None,
            text=text or None,
            verdict=show if show in VERDICTS else None,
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

    @router.get("/tokens")
    def tokens(request: Request, _: Admin) -> Response:
        return page(request, "tokens", tokens=console.access.tokens())

    @router.post("/tokens")
    def issue_token(
        request: Request,
        person: Admin,
        name: Annotated[str, Form(pattern=m.TOKEN_NAME)],
        role: Annotated[Role, Form()],
        groups: Listed = "",
    ) -> Response:
        token = console.access.issue(name, role, person.name, _split(groups))
        return page(request, "tokens", tokens=console.access.tokens(), issued=(name, token))

    @router.post("/tokens/groups")
    def set_groups(person: Admin, name: Name, groups: Listed = "") -> Response:
        console.access.set_groups(name, _split(groups), person.name)
        return _go("/tokens")

    @router.post("/tokens/revoke")
    def revoke_token(person: Admin, name: Name) -> Response:
        console.access.revoke(name, person.name)
        return _go("/tokens")

    @router.get("/sign-in")
    def sign_in_form(request: Request, approval: Filter = "") -> Response:
        return page(request, "sign-in", approval=approval)

    @router.post("/sign-in")
    async def sign_in(request: Request, token: Text = "", approval: Text = "") -> Response:
        """`approval` is the request to go on to. It is an id, so that no link can lead off this site."""
        try:
            if (await holder(console, request, token.strip())).role == "device":
                raise Refusal(403, "a device token is for agents; sign in with an admin's or a reviewer's")
        except Refusal as refusal:
            return page(request, "sign-in", refusal.status, message=str(refusal), approval=approval)
        cookie = await run_in_threadpool(console.access.sign_in, token.strip())
        response = _go(f"/approvals/{approval}" if is_request_id(approval) else "/")
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            console.cookie, cookie, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax"
        )
        return response

    @router.post("/sign-out")
    def sign_out(request: Request) -> Response:
        console.access.sign_out(request.state.cookie or "")
        response = _go("/sign-in")
        response.delete_cookie(console.cookie)
        return response

    return router
