"""What every request passes before any route sees it: the host, the origin, the token and the size."""

import asyncio
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tipstaff._console.access import Person, Role
from tipstaff._console.console import Console
from tipstaff._console.refusal import Refusal
from tipstaff._console.responses import failure
from tipstaff._errors import TipstaffError
from tipstaff._org.reporter import REPORT_BYTES

BODY_BYTES = 64 * 1024

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_OPEN_PATHS = ("/sign-in", "/openapi.json")


class Entrance:
    def __init__(self, app: ASGIApp, console: Console, hosts: Iterable[str]) -> None:
        self._app, self._console = app, console
        self._hosts = {"localhost", *filter(None, map(_host_name, hosts))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        request.state.person = request.state.cookie = None
        try:
            self._check_place(request)
            if scope["path"] not in _OPEN_PATHS and not scope["path"].startswith("/static/"):
                request.state.person = await self._identify(request)
            receive = _limited(request, receive)
        except TipstaffError as error:
            await failure(request, error)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check_place(self, request: Request) -> None:
        # A name that someone else points at this address would make their page our origin. A number cannot.
        host = request.headers.get("host", "")
        if (name := _host_name(host)) not in self._hosts and not _is_address(name):
            raise Refusal(400, f"this console does not answer to {host[:80]!r}; start it with --allow-host")
        if request.method not in ("GET", "HEAD"):
            origin = request.headers.get("origin")
            if origin is not None and origin.partition("://")[2].lower() != host.lower():
                raise Refusal(403, "the request came from another site, or a proxy changed the Host header")

    async def _identify(self, request: Request) -> Person:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await holder(self._console, request, token.strip())
        # The API takes no cookies, so it needs no defence against forged forms.
        is_api = request.scope["path"].startswith("/api/")
        cookie = None if is_api else request.cookies.get(self._console.cookie)
        if cookie and (person := await run_in_threadpool(self._console.access.signed_in, cookie)):
            request.state.cookie = cookie
            return person
        raise Refusal(401, "send a token: `Authorization: Bearer TOKEN`")


async def holder(console: Console, request: Request, token: str) -> Person:
    person = console.access.given(token) or await run_in_threadpool(console.access.holder, token)
    if person is None:
        address = request.client.host if request.client else ""
        if console.org and request.scope["path"] == "/api/policy":
            console.org.strangers.note(address)
        await asyncio.sleep(console.brake.fail(address))
        raise Refusal(401, "that token is wrong or has been revoked")
    return person


def require(request: Request, *roles: Role) -> Person:
    person: Person = request.state.person
    if person.role not in roles:
        raise Refusal(
            403, f"a token with the role {person.role} may not do this; it takes {' or '.join(roles)}"
        )
    return person


def _limited(request: Request, receive: Receive) -> Receive:
    limit = REPORT_BYTES if request.scope["path"] in ("/api/report", "/api/policy") else BODY_BYTES
    too_large = f"the request is larger than the limit of {limit // 1024:,} KB"
    if int(request.headers.get("content-length", 0)) > limit:
        raise Refusal(413, too_large)
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, too_large)
        return message

    return counted


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname
    except ValueError:
        return None


def _is_address(name: str | None) -> bool:
    try:
        ip_address(name or "")
    except ValueError:
        return False
    return True
