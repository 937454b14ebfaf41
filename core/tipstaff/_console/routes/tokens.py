"""Tokens and their groups."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from tipstaff._console import messages as m
from tipstaff._console.access import Role
from tipstaff._console.console import Console
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, api_router
from tipstaff._console.routes.forms import Name, go, page_router

Listed = Annotated[str, Form()]


def api(console: Console) -> APIRouter:
    router = api_router()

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


def pages(console: Console) -> APIRouter:
    router = page_router()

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
        return go("/tokens")

    @router.post("/tokens/revoke")
    def revoke_token(person: Admin, name: Name) -> Response:
        console.access.revoke(name, person.name)
        return go("/tokens")

    return router


def _split(listed: str) -> list[str]:
    return [name for name in listed.split(",") if name.strip()]
