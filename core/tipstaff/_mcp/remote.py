"""A server that is reached over streamable HTTP, through the SDK's transport."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any, NoReturn
from urllib.parse import urlsplit

import httpx
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from tipstaff._base.loopback import is_loopback
from tipstaff._mcp.carrier import Carrier
from tipstaff._mcp.headers import REVISION_HEADER, routing_headers
from tipstaff._mcp.messages import (
    CANCELLED,
    Ended,
    Id,
    Json,
    Malformed,
    as_id,
    checked,
    is_new,
    model_of,
    part,
)

_CONNECT_SECONDS = 30
# The carrier keeps the gateway's own limit, which is higher.
_OPTIONS: Json = dict.fromkeys(
    {"max_sse_event_size"} & set(inspect.signature(streamable_http_client).parameters)
)


class Remote:
    """The old revision has one lasting transport. On the new one each request has its own."""

    _receive: Callable[[Json | Malformed], None]

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        try:
            self._http = httpx.AsyncClient(
                headers={"accept-encoding": "identity", **headers},
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None),
                trust_env=not is_loopback(urlsplit(url).hostname),
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:  # A proxy's URL may hold a key.
            kind = type(error).__name__
            raise Ended(f"the environment's proxy or SSL_CERT_* settings cannot be used: {kind}") from None
        self._lost = asyncio.Event()
        self._carrier = Carrier(self._http, url, self._lost.set)
        self._lasting = self._carrier.client({})
        self._outbox: asyncio.Queue[SessionMessage] = asyncio.Queue()
        self._exchanges: dict[Id | None, asyncio.Task[None]] = {}
        self._handshake: Id | None = None
        # The SDK logs what it cannot parse, which may hold a secret.
        logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)

    def send(self, message: Json, schema: Json | None = None) -> None:
        wrapped, method, params = _wrapped(message), message.get("method"), part(message, "params")
        if method == CANCELLED and (exchange := self._exchanges.get(as_id(params.get("requestId")))):
            exchange.cancel()  # The new revision cancels a request by closing its stream.
        elif is_new(params) and (id := message.get("id")) is not None:
            client = self._carrier.client(routing_headers(message, schema))
            self._exchanges[id] = task = asyncio.create_task(self._exchange(client, wrapped))
            task.add_done_callback(lambda _: self._ended(id, task))
        else:
            if method == "initialize":
                self._handshake = message.get("id")
            self._outbox.put_nowait(wrapped)

    async def run(self, receive: Callable[[Json | Malformed], None]) -> NoReturn:
        self._receive = receive
        lasting = asyncio.create_task(self._converse())
        lasting.add_done_callback(lambda _: self._lost.set())
        try:
            await self._lost.wait()
        finally:
            for task in (tasks := [lasting, *self._exchanges.values()]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._http.aclose()
        raise Ended("the server has ended the session")

    async def _converse(self) -> None:
        async with (
            streamable_http_client(self._url, http_client=self._lasting, **_OPTIONS) as (source, sink, *_),
            asyncio.TaskGroup() as group,
        ):

            async def write() -> None:
                while True:
                    await sink.send(await self._outbox.get())

            writer = group.create_task(write())
            async for item in source:
                self._deliver(item)
            writer.cancel()

    async def _exchange(self, client: Any, request: SessionMessage) -> None:
        async with streamable_http_client(self._url, http_client=client, **_OPTIONS) as (source, sink, *_):
            await sink.send(request)
            async for item in source:
                if self._deliver(item):
                    return

    def _ended(self, id: Id, exchange: asyncio.Task[None]) -> None:
        if self._exchanges.get(id) is exchange:
            del self._exchanges[id]
        if not exchange.cancelled():  # This reaches the request only if nothing else has.
            self._receive(
                Malformed(f"no reply came ({type(exchange.exception()).__name__})", message={"id": id})
            )

    def _deliver(self, item: SessionMessage | Exception) -> bool:
        """Whether it was a reply."""
        try:
            if isinstance(item, Exception):
                raise Malformed("the SDK cannot read a message", types.PARSE_ERROR)
            message = checked(item.message.model_dump(by_alias=True, exclude_unset=True))
        except Malformed as problem:
            self._receive(problem)
            return False
        if "result" in message and message["id"] == self._handshake:
            self._lasting.headers[REVISION_HEADER] = str(message["result"].get("protocolVersion"))
        self._receive(message)
        return "method" not in message


def _wrapped(message: Json) -> SessionMessage:
    model: Any = model_of(message).model_validate(message)
    model.model_dump_json()  # What the SDK cannot write fails here, and does not end its transport.
    is_wrapper = isinstance(types.JSONRPCMessage, type)  # In the second major it is a union.
    return SessionMessage(types.JSONRPCMessage(model) if is_wrapper else model)
