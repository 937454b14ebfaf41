"""`framework` in `approvals.via`: a form in the client, for a call that waits meanwhile."""

import asyncio
import os

from tipstaff._approvals.request import ApprovalRequest, Dismissed
from tipstaff._mcp.client import Client
from tipstaff._mcp.form import form_for
from tipstaff._mcp.messages import Json, is_new, part
from tipstaff._mcp.rounds import Rounds

_METHOD, _KEY = "elicitation/create", "tipstaff"


class Elicitation:
    """A `Suspension` that never suspends, so no call is replayed and no answer is kept."""

    unique = replays = False

    def __init__(self, client: Client, rounds: Rounds) -> None:
        self._client, self._rounds, self.key = client, rounds, os.urandom(16).hex()

    async def ask(self, request: ApprovalRequest) -> bool:
        params = self._rounds.params
        form = form_for(request, params.get("arguments") or {}, self._client.name(params))
        async with asyncio.timeout(request.timeout):
            answer = await self._answer(form)
        if (action := answer.get("action")) not in ("accept", "decline"):
            # A client with nobody at it cancels by itself, so that is no person's rejection.
            raise Dismissed("cancelled" if action == "cancel" else "unavailable")
        return bool(action == "accept")

    async def _answer(self, form: Json) -> Json:
        if not is_new(self._rounds.params):
            return part(await self._client.request(_METHOD, form), "result")
        wanted = {_KEY: {"method": _METHOD, "params": {"mode": "form", **form}}}
        return part(await self._rounds.ask({"inputRequests": wanted}), _KEY)
