"""Turns data into JSON or a page. Agents' text is hostile, so every page escapes all of it."""

import json
import logging
import re
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi.exceptions import RequestValidationError
from jinja2 import ChainableUndefined, Environment, PackageLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Match

from tipstaff._audit import asking, words
from tipstaff._base.printable import printable
from tipstaff._console import legible, rule_words
from tipstaff._console.access import digest, form_key
from tipstaff._console.refusal import Refusal
from tipstaff._errors import StateError

log = logging.getLogger("tipstaff.console")

_METHODS = ("GET", "POST", "PUT", "DELETE")
_OWN_ADDRESS = re.compile(r"(/[a-z0-9-]+)+(\?[!-~]*)?")

# By default, nginx refuses an answer with more than 4 KB of headers.
_LONGEST_LINK = 3400


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since a lone surrogate in a tool's arguments has no UTF-8."""
        return json.dumps(content, separators=(",", ":")).encode()


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    console, cookie = request.app.state.console, request.state.cookie
    html = _templates.get_template(f"{template}.html").render(
        org=console.org and console.org.publisher.org,
        console=console,
        person=request.state.person,
        form_key=form_key(cookie) if cookie else "",
        path=request.scope["path"],
        **{"back": _address(request), **values},
    )
    return HTMLResponse(legible.place(html), status)


def link(path: str, **query: object) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def own_address(address: str) -> str:
    """A path on this site. Anything else gives the first page, so that no link can lead off the site."""
    return address if _OWN_ADDRESS.fullmatch(address) else "/"


def failure(request: Request, error: Exception) -> Response:
    """One line that names the cause, as JSON for the API and as a page for a browser."""
    status, message, headers = 400, str(error), {}
    if isinstance(error, Refusal):
        status = error.status
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
        if status == 404 and request.app.state.console.org is None:
            message = "not found; without --org, a console serves only approvals, activity and tokens"
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 422, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"
        if isinstance(error.body, bytes):
            message = "send the body as JSON, with `Content-Type: application/json`"
    elif isinstance(error, StateError):
        # The cause names the database, and the caller may not have shown a token yet.
        log.warning("%s", printable(message))
        status, message = 503, "the console cannot use its database; its log says why"
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif status == 405:
        # Starlette names only the first route's methods, and a path may have several routes.
        headers["Allow"] = ", ".join(method for method in _METHODS if _is_routed(request, method))
    if request.scope["path"].startswith("/api/"):
        return Json({"detail": message}, status, headers)
    if status == 401 and "authorization" not in request.headers:
        return RedirectResponse(_sign_in_address(request), 303)
    response = page(request, "error", status, code=status, message=message)
    response.headers.update(headers)
    return response


def _address(request: Request) -> str:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    return own_address(f"{path}?{query}" if query else path)


def _sign_in_address(request: Request) -> str:
    """It leads back to the page that was asked for, or to the one whose form was sent."""
    is_form = request.method == "POST" and request.scope["path"] != "/sign-out"
    sender = "/" + request.headers.get("referer", "").partition("://")[2].partition("/")[2]
    back = _address(request) if request.method == "GET" else own_address(sender)
    if len(link("", next=back)) > _LONGEST_LINK:
        back = "/"
    return link("/sign-in", next=None if back == "/" else back, unsent="true" if is_form else None)


def _is_routed(request: Request, method: str) -> bool:
    scope = {**request.scope, "method": method}
    return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)


def _span(seconds: float) -> str:
    """Rounded down, so that a countdown promises no more time than there is."""
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0) // 1:.0f} s"


def _ago(moment: float) -> str:
    return "just now" if (seconds := time.time() - moment) < 15 else f"{_span(seconds)} ago"


def clock(moment: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(moment, UTC).strftime(form)


_templates = Environment(
    loader=PackageLoader("tipstaff._console"),
    autoescape=True,
    finalize=legible.hold,
    # A device may leave any field out of a record.
    undefined=ChainableUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(link=link, asking=asking)
_templates.filters.update(
    argument=legible.argument,
    gist=words.gist,
    in_row=legible.in_row,
    rule_in_words=rule_words.reported,
    ago=_ago,
    clock=clock,
    left=lambda moment: _span(moment - time.time()),
    seconds_left=lambda moment: moment - time.time(),
    slug=lambda text: digest(text)[:12],
)
