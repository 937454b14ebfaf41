"""Carries the HTTP requests of the SDK's transport, and makes both of its majors safe to relay through.

It adds the user's headers, follows no redirect and limits what is read. Each failure becomes an error for
the request that met it, where the first major would close the connection or never answer.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import httpx
from mcp.client import streamable_http

from tipstaff._mcp.messages import (
    MESSAGE_BYTES,
    TOO_LARGE,
    Id,
    Malformed,
    encode,
    failure,
    parse,
    reply_in,
    response,
)

if TYPE_CHECKING:
    import httpx as sdk_http
else:
    sdk_http = getattr(streamable_http, "httpx2", httpx)  # The second major is built on a fork.

_JSON, _EVENTS, _SESSION = "application/json", "text/event-stream", "mcp-session-id"
_SDKS_OWN = ("accept", "content-type", "last-event-id")
_EVENT_ENDS = (b"\n\n", b"\r\r", b"\n\r\n")
_RESUMABLE = re.compile(rb"^id: ?\S", re.M)
_FAREWELL_SECONDS = 1
_ADVICE = dict.fromkeys((401, 403), "; set TIPSTAFF_MCP_HEADER_AUTHORIZATION, or check its value")
_ADVICE |= dict.fromkeys(
    (301, 302, 303, 307, 308), "; no redirect is followed, so give --url the final address"
)
_closing: set[asyncio.Task[None]] = set()


class Carrier(sdk_http.AsyncBaseTransport):
    def __init__(self, client: httpx.AsyncClient, url: str, on_session_lost: Callable[[], object]) -> None:
        self._client, self._url, self._on_session_lost = client, httpx.URL(url), on_session_lost

    def client(self, headers: dict[str, str]) -> sdk_http.AsyncClient:
        """One for the SDK, which so never holds the user's headers."""
        return sdk_http.AsyncClient(transport=self, headers=headers, trust_env=False)

    async def handle_async_request(self, request: sdk_http.Request) -> sdk_http.Response:
        sent = parse(body) if (body := await request.aread()) else {}
        id = sent.get("id") if "method" in sent else None
        try:
            answer = await self._send(request, body)
            if answer.is_success and _kind(answer) == _EVENTS and (id is not None or request.method == "GET"):
                return _passed_on(answer, _EVENTS, _Events(answer, id))
            try:
                if answer.status_code == 404 and _SESSION in request.headers and request.method == "POST":
                    self._on_session_lost()
                if id is not None and (reply := await _reply(answer, id)):
                    return _passed_on(answer, _JSON, sdk_http.ByteStream(reply))
            finally:
                await answer.aclose()
            problem = (
                f"answered with HTTP {answer.status_code}{_ADVICE.get(answer.status_code, ' and no reply')}"
            )
        except httpx.HTTPError as error:  # Its text may quote the address or a header.
            problem = f"cannot be reached: {type(error).__name__}"
        except Malformed as error:
            problem = f"cannot be understood: {error}"
        # The SDK gives an error in a resumed stream the id of the request that waits for it.
        if id is not None or "last-event-id" in request.headers:
            return sdk_http.Response(
                200, headers={"content-type": _EVENTS}, content=_error_event(id, problem)
            )
        return sdk_http.Response(405 if request.method == "GET" else 202 if body else 204)

    async def _send(self, request: sdk_http.Request, body: bytes) -> httpx.Response:
        headers = {k: v for k, v in request.headers.items() if k in _SDKS_OWN or k.startswith("mcp-")}
        timeout = _FAREWELL_SECONDS if request.method == "DELETE" else self._client.timeout
        own = self._client.build_request(
            request.method, self._url, headers=headers, content=body, timeout=timeout
        )
        return await self._client.send(own, stream=True, follow_redirects=False)


class _Events(sdk_http.AsyncByteStream):
    """Whole events, none over the limit. The SDK stops at a reply, so it reads the last only if none came."""

    def __init__(self, answer: httpx.Response, id: Id | None) -> None:
        self._answer, self._id, self._chunks = answer, id, answer.aiter_bytes()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held, is_resumable = bytearray(), self._id is None
        with suppress(httpx.HTTPError):
            async for chunk in self._chunks:
                start = max(len(held) - 2, 0)
                held += chunk
                if len(held) > MESSAGE_BYTES:
                    yield _error_event(self._id, f"sent {TOO_LARGE}")
                    return
                if ends := [at + len(end) for end in _EVENT_ENDS if (at := held.rfind(end, start)) >= 0]:
                    events, held = bytes(held[: max(ends)]), held[max(ends) :]
                    is_resumable = is_resumable or bool(_RESUMABLE.search(events))
                    yield events
        if not is_resumable:
            yield _error_event(self._id, "ended its answer without a reply")

    async def aclose(self) -> None:
        _closing.add(task := asyncio.create_task(self._drain()))
        task.add_done_callback(_closing.discard)

    async def _drain(self) -> None:
        """A connection serves the next call only if this answer is read to its end."""
        try:
            with suppress(httpx.HTTPError, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    async for _ in self._chunks:
                        pass
        finally:
            await self._answer.aclose()


async def _reply(answer: httpx.Response, id: Id) -> bytes | None:
    """A server may give a JSON-RPC error under any status, and with no id."""
    if _kind(answer) != _JSON or answer.status_code in _ADVICE:
        return None
    body = bytearray()
    async for chunk in answer.aiter_bytes():
        body += chunk
        if len(body) > MESSAGE_BYTES:
            raise Malformed(f"it sent {TOO_LARGE}")
    try:
        reply = reply_in(parse(bytes(body), reply_to=id))
    except Malformed:
        if answer.is_success:
            raise
        return None
    return encode(response(id, reply)) if reply else None


def _kind(answer: httpx.Response) -> str:
    return str(answer.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _passed_on(answer: httpx.Response, kind: str, stream: sdk_http.AsyncByteStream) -> sdk_http.Response:
    session = {_SESSION: answer.headers[_SESSION]} if _SESSION in answer.headers else {}
    return sdk_http.Response(200, headers={"content-type": kind, **session}, stream=stream)


def _error_event(id: Id | None, problem: str) -> bytes:
    return b"data: %s\n\n" % encode(response("" if id is None else id, failure(f"The server {problem}.")))
