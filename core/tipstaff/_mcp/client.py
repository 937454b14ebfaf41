"""The connection to the client, over the gateway's own standard input and output."""

import asyncio
import os
from collections.abc import Callable
from functools import partial

from tipstaff._mcp.messages import (
    CANCELLED,
    CAPABILITIES_KEY,
    CLIENT_KEY,
    Id,
    Json,
    Malformed,
    failure,
    is_new,
    notification,
    parse,
    part,
    reply_in,
    request,
    response,
)
from tipstaff._mcp.pipe import Pipe

_OWN = "tipstaff-ask-"


class Client:
    def __init__(self, source: int, sink: int) -> None:
        self._pipe = Pipe("the client", source, sink)
        self.send, self.finish = self._pipe.send, self._pipe.finish
        self.greeting: Json = {}
        """What it said in the old revision's handshake."""
        self._waiting: dict[Id, asyncio.Future[Json]] = {}

    def name(self, params: Json) -> object:
        return (part(params, "_meta", CLIENT_KEY) or part(self.greeting, "clientInfo")).get("name")

    def offers_forms(self, params: Json) -> bool:
        """Whether it can show a form for this request. An offer that names no mode is one of forms."""
        offered = (
            part(params, "_meta", CAPABILITIES_KEY) if is_new(params) else part(self.greeting, "capabilities")
        )
        modes = offered.get("elicitation")
        return isinstance(modes, dict) and (modes.get("form") is not None or modes.get("url") is None)

    async def request(self, method: str, params: Json) -> Json:
        """The reply to a request of the gateway's own, whose id no server can guess or use."""
        id = _OWN + os.urandom(16).hex()
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[id] = reply
        try:
            self.send(request(id, method, params))
            return await reply
        except asyncio.CancelledError:
            self.send(notification(CANCELLED, {"requestId": id, "reason": "The call has stopped waiting."}))
            raise
        finally:
            del self._waiting[id]

    async def run(self, hear: Callable[[Json], None]) -> None:
        """Hands `hear` every message but the replies to `request`, until the client leaves."""
        await self._pipe.read(partial(self._take, hear))

    def _take(self, hear: Callable[[Json], None], line: bytes) -> None:
        try:
            message = parse(line)
        except Malformed as problem:
            self.send(
                response(problem.request_id, failure(f"Tipstaff has dropped it: {problem}.", problem.code))
            )
            return
        if "method" in message and "id" in message:
            hear(message)
        elif not is_own(message.get("id")):
            # A request is sent on by a task, in the loop's next turn. This must not overtake one.
            asyncio.get_running_loop().call_soon(hear, message)
        elif (reply := self._waiting.get(message["id"])) and not reply.done():
            reply.set_result(reply_in(message))


def is_own(id: object) -> bool:
    return isinstance(id, str) and id.startswith(_OWN)
