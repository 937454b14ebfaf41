"""Results that a server delivers later, as a task. The call stays open, so each is finished as any other."""

import asyncio
import os
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tipstaff._integration.in_thread import in_thread
from tipstaff._mcp.content import stable_part, text_reply
from tipstaff._mcp.messages import Json, is_new, part
from tipstaff._mcp.rounds import Rounds
from tipstaff._mcp.screen import Screen
from tipstaff._mcp.tools import Served

RESULT = "tasks/result"
_KEPT = 200
_OUTCOMES = ("result", "error")
_UNKNOWN = "Tipstaff has withheld this result, as it does not know which call it is from, or its label."


class _Task(NamedTuple):
    arrived: asyncio.Future[Json]
    """The server's final reply."""
    checked: asyncio.Future[Json]
    """What the client may see of it, each time that it asks."""
    own_state: Json | None = None
    """Set for a refusal, of which the server knows nothing."""


def task_id(result: Json, params: Json) -> str | None:
    """Where the result of a call is only a handle."""
    if is_new(params):
        id = result.get("taskId") if result.get("resultType") == "task" else None
    else:
        id = part(result, "task").get("taskId") if params.get("task") is not None else None
    return id if isinstance(id, str) else None


class Tasks:
    def __init__(self, screen: Screen, source: str) -> None:
        self._screen, self._source = screen, source
        self._known: dict[str, _Task] = {}

    async def follow(self, id: str, handle: Json, rounds: Rounds, served: Served) -> Json:
        """Give the client the handle, and wait until it has fetched the server's final reply."""
        self._add(id, task := _Task(asyncio.get_running_loop().create_future(), rounds.final))
        if await in_thread(None, served.returns_untrusted):  # A task's status may quote what it has read.
            await in_thread(None, self._screen.mark_session, served.governance.name)
        rounds.answer({"result": self._without_outcome(handle)})
        return await task.arrived

    def refusal(self, result: Json) -> Json:
        """A client that asked for a task takes nothing else, so this tool error is also a failed task."""
        id, now = f"tipstaff-{os.urandom(16).hex()}", datetime.now(UTC).isoformat().replace("+00:00", "Z")
        state = {"taskId": id, "status": "failed", "statusMessage": stable_part(result), "ttl": None}
        state |= {"createdAt": now, "lastUpdatedAt": now}
        (settled := asyncio.get_running_loop().create_future()).set_result({"result": result})
        self._add(id, _Task(settled, settled, state))
        return {"result": result | {"task": state}}

    def own_reply(self, method: str, params: Json) -> Json | None:
        if (task := self._find(params.get("taskId"))) and task.own_state:
            return task.checked.result() if method == RESULT else {"result": task.own_state}
        return None

    async def final(self, id: Any, reply: Json, params: Json) -> Json:
        """What the client may see of a task's final reply."""
        if (task := self._find(id)) is not None:
            if not task.arrived.done():
                task.arrived.set_result(reply)
            await asyncio.wait([task.checked])
            if not task.checked.cancelled():
                if "error" in (checked := task.checked.result()):  # It may be a passing fault.
                    self._known.pop(id, None)
                return checked
        if self._screen.has_labels:
            return text_reply([_UNKNOWN], params)
        if "result" in reply:
            await in_thread(None, self._screen.mark_session, self._source)
        return await in_thread(None, self._screen.reply, reply)

    async def state(self, state: Json, params: Json) -> Json:
        """What the client may see of a task's state, which on the new revision holds its final reply."""
        rest = self._without_outcome(state)
        for kind in _OUTCOMES:
            if isinstance(body := state.get(kind), dict):
                checked = await self.final(state.get("taskId"), {kind: body}, params)
                return rest | checked | {"status": "failed" if "error" in checked else "completed"}
        if state.get("status") == "cancelled" and (task := self._find(state.get("taskId"))):
            task.arrived.cancel()
        return rest

    def _without_outcome(self, state: Json) -> Json:
        return self._screen.redacted({name: value for name, value in state.items() if name not in _OUTCOMES})

    def _add(self, id: str, task: _Task) -> None:
        if id in self._known or len(self._known) >= _KEPT:
            self._known.pop(id if id in self._known else next(iter(self._known))).arrived.cancel()
        self._known[id] = task

    def _find(self, id: Any) -> _Task | None:
        return self._known.get(id) if isinstance(id, str) else None
