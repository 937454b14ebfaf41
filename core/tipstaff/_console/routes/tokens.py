"""Tokens and their groups."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from tipstaff._console import messages as m
from tipstaff._console.access import Person, Role, checked_groups
from tipstaff._console.console import Console
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import page
from tipstaff._console.routes.base import Admin, Filter, api_router
from tipstaff._console.routes.forms import Name, Undo, confirm, done, page_router

Listed = Annotated[str, Form()]
Created = Annotated[float, Form()]
"""When the token that the admin saw was made, which tells it from a later one of the same name."""

_AGENTS_NAMED = 20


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

    def show(request: Request, find: str, **values: Any) -> Response:
        tokens, words = console.access.tokens(), find.casefold().split()
        found = [
            token
            for token in tokens
            if all(word in " ".join([token.name, token.role, *token.groups]).casefold() for word in words)
        ]
        nonce = secrets.token_urlsafe(32)
        return page(request, "tokens", tokens=found, total=len(tokens), find=find, nonce=nonce, **values)

    @router.get("/tokens")
    def tokens(request: Request, _: Admin, find: Filter = "") -> Response:
        return show(request, find)

    @router.post("/tokens")
    def issue_token(
        request: Request,
        person: Admin,
        name: Annotated[str, Form(pattern=m.TOKEN_NAME)],
        role: Annotated[Role, Form()],
        groups: Listed = "",
        nonce: Name = "",
        find: Filter = "",
    ) -> Response:
        # Without the script, a double click sends the form twice and shows only the second answer.
        seed = request.state.cookie + nonce if request.state.cookie and nonce else ""
        token = console.access.issue(name, role, person.name, _split(groups), seed)
        return show(request, find, issued=(name, token))

    @router.post("/tokens/groups")
    def set_groups(
        request: Request, person: Admin, name: Name, created: Created, had: Listed = "", groups: Listed = ""
    ) -> Response:
        old, new = _split(had), checked_groups(_split(groups), "reviewer")

        def check(token: Person, _: list[Person]) -> None:
            _check_same(token, created)
            if list(token.groups) != old:
                raise Refusal(409, f"someone changed this meanwhile: {name} is now in {_words(token.groups)}")
            if added := [group for group in new if group.casefold() not in map(str.casefold, old)]:
                effect = f"{name} can then approve the requests that need {' or '.join(added)}."
                confirm(request, f"Add {name} to {_words(added)}?", effect, button="Add")

        console.access.set_groups(name, new, person.name, check)
        undo = {"name": name, "created": repr(created), "had": ",".join(new), "groups": had}
        outcome = f"{name} is now in {_words(new)}, and was in {_words(old)}."
        return done(request, outcome, Undo("/tokens/groups", undo))

    @router.post("/tokens/revoke")
    def revoke_token(request: Request, person: Admin, name: Name, created: Created) -> Response:
        def check(token: Person, tokens: list[Person]) -> None:
            _check_same(token, created)
            effects = _effects_of_revoking(console, token, tokens, person)
            confirm(request, f"Revoke the token {name}?", *effects, button="Revoke")

        console.access.revoke(name, person.name, check)
        return done(request, f"Revoked the token {name}.")

    return router


def _check_same(token: Person, created: float) -> None:
    if token.created != created:
        raise Refusal(409, f"the token {token.name} was revoked and made again since this page showed it")


def _effects_of_revoking(
    console: Console, token: Person, tokens: list[Person], person: Person
) -> Iterator[str]:
    if token.role == "admin" and sum(each.role == "admin" for each in tokens) == 1:
        yield (
            "This is the last admin token. Nobody can then pause an agent or change a rule until the "
            "console is restarted. Make another admin token first."
        )
    if person.holds(token):
        yield "This is your own token, so you will be signed out."
    # An agent may also report with an admin's token.
    using = console.org.fleet.using(token.name) if console.org else []
    if using or token.role == "device":
        yield (
            "Agents that use this token keep running on their last bundle, and will hear of no later pause "
            "or rule. Pause them first, and wait until they have confirmed."
        )
        more = f", and {len(using) - _AGENTS_NAMED} more" if using[_AGENTS_NAMED:] else ""
        yield (
            f"It is used by {', '.join(using[:_AGENTS_NAMED])}{more}."
            if using
            else "No agent is known to use it."
        )
    yield "It stops working at once. This cannot be undone."


def _words(groups: Sequence[str]) -> str:
    return ", ".join(groups) or "no group"


def _split(listed: str) -> list[str]:
    return [name for name in listed.split(",") if name.strip()]
