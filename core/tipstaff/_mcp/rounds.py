"""The client's side of one call. On the new revision, a call that needs input takes several requests.

The call itself lives on between them, so it is judged, counted and paid for once. The state that the client
gets is a random word, good for one repeat of the same call. The server's own state never leaves the gateway.
"""

import asyncio
import json
import os

from tipstaff._mcp.messages import Json


class Rounds:
    task: asyncio.Task[None]

    def __init__(self, params: Json, parked: dict[str, "Rounds"]) -> None:
        self.params = params
        """Those of the latest request."""
        self._parked = parked
        self._reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._repeated = asyncio.Event()
        self.has_reached_server = False
        self.final: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        """The call's last reply. Where the server made a task, the client fetches it later."""

    def end(self, reply: Json) -> None:
        self.final.set_result(reply)
        self.answer(reply)

    def answer(self, reply: Json) -> None:
        if not self._reply.done():
            self._reply.set_result(reply)

    async def reply(self) -> Json:
        """For the latest request. Cancelling that cancels the call."""
        try:
            return await self._reply
        except asyncio.CancelledError as cancellation:
            self.task.cancel(*cancellation.args)
            raise

    async def ask(self, result: Json) -> Json:
        """Reply that input is required, and give the responses that come with the repeat."""
        state = f"tipstaff-{os.urandom(16).hex()}"
        self._parked[state] = self
        self._repeated.clear()
        try:
            self.answer({"result": result | {"resultType": "input_required", "requestState": state}})
            await self._repeated.wait()
        finally:
            self._parked.pop(state, None)
        responses = self.params.get("inputResponses")
        return responses if isinstance(responses, dict) else {}

    def resume(self, params: Json) -> bool:
        """False where this is another call than the one that was asked about, which then ends too."""
        if _subject(params) != _subject(self.params):
            self.task.cancel()
            return False
        self.params, self._reply = params, asyncio.get_running_loop().create_future()
        self._repeated.set()
        return True


def _subject(params: Json) -> str:
    return json.dumps([params["name"], params.get("arguments") or {}], sort_keys=True)
