"""Requests for approval, and their answers."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi import Query as Param

from tipstaff._audit.asking import is_request_id
from tipstaff._console import messages as m
from tipstaff._console.cards import Board, find_card
from tipstaff._console.console import Console
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import Json, page
from tipstaff._console.routes.base import Id, Reviewer, api_router
from tipstaff._console.routes.forms import Text, go, page_router

_APPROVALS_SHOWN = 50
_CARDS_KEPT = 150


def api(console: Console) -> APIRouter:
    router = api_router()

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

    return router


def pages(console: Console) -> APIRouter:
    router = page_router()

    def show(request: Request, template: str, status: int = 200, **values: Any) -> Response:
        return page(request, template, status, tokens=console.access.tokens(), **values)

    @router.get("/approvals")
    def approvals(
        request: Request, person: Reviewer, keep: Annotated[str, Param(max_length=8000)] = ""
    ) -> Response:
        """`keep` lists the cards that the page holds already. They stay cards once they are answered."""
        board = Board(console.desk, person)
        kept = [id for id in keep.split(",")[:_CARDS_KEPT] if is_request_id(id)]
        cards = {id: board.card(id) for id in (*kept, *board.waiting[:_APPROVALS_SHOWN])}
        total, others = len(board.waiting), board.others(cards)
        return show(request, "approvals", cards=cards, total=total, others=others, most=_APPROVALS_SHOWN)

    @router.get("/approvals/{id}")
    def approval(request: Request, person: Reviewer, id: Id) -> Response:
        found = find_card(console.desk, id, person)
        return show(request, "request", 200 if found else 404, id=id, found=found)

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
            return show(request, "request", refusal.status, id=id, found=found, refusal=str(refusal))
        return go(f"/approvals/{id}")

    return router
