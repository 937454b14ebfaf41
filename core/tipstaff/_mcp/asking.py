"""`framework` in `approvals.via`: a form in the client, for a call that waits meanwhile."""

import asyncio
import json
import os

from tipstaff._approvals.request import ApprovalRequest, Unanswered
from tipstaff._base.printable import printable
from tipstaff._mcp.client import Client
from tipstaff._mcp.messages import Json, is_new, part
from tipstaff._mcp.rounds import Rounds

_METHOD, _KEY = "elicitation/create", "tipstaff"


class Elicitation:
    """A `Suspension` that never suspends, so no call is replayed and no answer is kept."""

    unique = replays = False

    def __init__(self, client: Client, rounds: Rounds) -> None:
        self._client, self._rounds, self.key = client, rounds, os.urandom(16).hex()

    async def ask(self, request: ApprovalRequest) -> bool:
        form = {"message": _prompt(request), "requestedSchema": {"type": "object", "properties": {}}}
        async with asyncio.timeout(request.timeout):
            answer = await self._answer(form)
        if (action := answer.get("action")) not in ("accept", "decline"):
            # A client with nobody at it cancels by itself, so that is no person's rejection.
            raise Unanswered("cancelled" if action == "cancel" else "unavailable")
        return bool(action == "accept")

    async def _answer(self, form: Json) -> Json:
        if not is_new(self._rounds.params):
            return part(await self._client.request(_METHOD, form), "result")
        wanted = {_KEY: {"method": _METHOD, "params": {"mode": "form", **form}}}
        return part(await self._rounds.ask({"inputRequests": wanted}), _KEY)


def _prompt(request: ApprovalRequest) -> str:
    """No argument can start a line of its own, or hide a character."""
    lines = [f"Tipstaff: allow {request.tool} to run once?"]
    lines += [f"  {_quoted(name)}: {_quoted(value)}" for name, value in request.args.items()]
    lines += [f"Why you are asked: {reason}" for reason in request.reasons]
    return "\n".join(map(printable, lines))


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
