"""The connection to the server. A reply reaches only the request that waits for it."""

import asyncio
import logging
import os
from collections.abc import Callable, Collection
from itertools import count
from typing import NoReturn, Protocol

from mcp.types import PARSE_ERROR

from tipstaff._mcp.child import Child
from tipstaff._mcp.messages import (
    CANCELLED,
    Ended,
    Id,
    Json,
    Malformed,
    failure,
    notification,
    reply_in,
    request,
)
from tipstaff._mcp.remote import Remote
from tipstaff._mcp.server import Server, child_environment


class Link(Protocol):
    def send(self, message: Json, schema: Json | None = None) -> None:
        """`schema` is that of the tool which the message calls."""

    async def run(self, receive: Callable[[Json | Malformed], None]) -> NoReturn:
        """Raises `Ended`. However it ends, it leaves nothing behind."""


class Upstream:
    def __init__(self, server: Server, secrets: Collection[str] = ()) -> None:
        """`secrets` names more variables that a child must not get."""
        self._link: Link
        if server.url is None:
            self._link = Child(server.command, child_environment(secrets))
        else:
            self._link = Remote(server.url, server.headers)
        self.send = self._link.send
        self._prefix, self._numbers = f"tipstaff-{os.urandom(4).hex()}-", count(1)
        self._waiting: dict[Id, asyncio.Future[Json]] = {}
        self._ending: Json | None = None

    async def request(
        self, method: str, params: Json | None, *, schema: Json | None = None, id: Id | None = None
    ) -> Json:
        """The reply. Ids are never used again, so a late reply to a cancelled request reaches nobody."""
        if self._ending:
            return self._ending
        id = f"{self._prefix}{next(self._numbers)}" if id is None else id
        if id in self._waiting:
            return failure("A request with this id is under way.")
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[id] = reply
        try:
            self.send(request(id, method, params), schema)
            return await reply
        except asyncio.CancelledError as cancellation:
            reason = {"reason": cancellation.args[0]} if cancellation.args else {}
            if not self._ending:
                self.send(notification(CANCELLED, {"requestId": id, **reason}))
            raise
        finally:
            del self._waiting[id]

    async def run(self, hear: Callable[[Json], None]) -> NoReturn:
        """Hands `hear` the server's own requests and notifications, until it raises `Ended`."""

        def receive(message: Json | Malformed) -> None:
            if isinstance(message, Malformed):
                self._garbled(message)
            elif "method" in message:
                hear(message)
            else:
                self._settle(message["id"], reply_in(message))

        why = "the gateway is stopping"
        try:
            await self._link.run(receive)
        except Ended as ending:
            why = str(ending)
            raise
        finally:
            self._ending = failure(f"No reply came, as {why}.")
            for id in self._waiting:
                self._settle(id, self._ending)

    def _garbled(self, problem: Malformed) -> None:
        """What is not even JSON may be any request's reply, and none is left to wait for ever."""
        ours = [id for id in self._waiting if str(id).startswith(self._prefix)]
        for id in ours if problem.code == PARSE_ERROR else [problem.reply_id]:
            if id is not None and self._settle(id, failure(f"The server cannot be understood: {problem}.")):
                logging.getLogger("tipstaff").error("The server cannot be understood: %s", problem)

    def _settle(self, id: Id, reply: Json) -> bool:
        if (waiting := self._waiting.get(id)) is None or waiting.done():
            return False
        waiting.set_result(reply)
        return True
