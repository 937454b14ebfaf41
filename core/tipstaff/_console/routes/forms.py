"""How a page's form changes something: it may ask first, and then says what happened."""

import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from tipstaff._console.access import digest, form_key
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import own_address, page
from tipstaff._errors import TipstaffError
from tipstaff._org.tool_lists import NAME_LENGTH, TEXT_LENGTH

Text = Annotated[str, Form(max_length=TEXT_LENGTH)]
Name = Annotated[str, Form(max_length=NAME_LENGTH)]


class Undo(NamedTuple):
    """The form that takes a change back."""

    action: str
    fields: Mapping[str, str]


class Unconfirmed(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


def page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, dependencies=[Depends(_read_form), Depends(_catch_up)])


def go(path: str) -> Response:
    return RedirectResponse(path, 303)


def confirm(request: Request, question: str, *effects: str, button: str) -> None:
    """Returns once the person has said yes to these very words. If they have changed since, it asks again."""
    form, words = request.state.form, digest(json.dumps([question, effects]))
    if form.get("confirmed") != words:
        fields = [(name, value) for name, value in form.multi_items() if name != "confirmed"]
        said = {"question": question, "effects": effects, "button": button, "back": _back(request)}
        raise Unconfirmed(page(request, "confirm", 200, fields=[*fields, ("confirmed", words)], **said))


def done(request: Request, outcome: str, undo: Undo | None = None) -> Response:
    return page(request, "outcome", outcome=outcome, undo=undo, back=_back(request))


def ask_first(_: Request, error: Exception) -> Response:
    assert isinstance(error, Unconfirmed)
    return error.response


def _back(request: Request) -> str:
    return own_address(str(request.state.form.get("back", "")))


def _catch_up(request: Request) -> None:
    """A change and the page that follows it may be served by two consoles."""
    if request.state.person and (org := request.app.state.console.org):
        with suppress(TipstaffError):  # The feed meets the same fault, and logs it.
            org.publisher.refresh()


async def _read_form(request: Request) -> None:
    if request.method == "POST":
        request.state.form = await request.form()
        if cookie := request.state.cookie:
            given = str(request.state.form.get("form_key", ""))
            if not (given.isascii() and hmac.compare_digest(given, form_key(cookie))):
                raise Refusal(403, "this form is out of date or came from another site; reload the page")
