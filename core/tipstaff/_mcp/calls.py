"""`tools/call`. This is the only way by which one reaches the server, and it sends what was judged."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from mcp.types import INVALID_PARAMS

from tipstaff._arguments.binding import Arguments
from tipstaff._decision import ToolDenied
from tipstaff._errors import TipstaffError
from tipstaff._integration.in_thread import in_thread
from tipstaff._mcp.asking import Elicitation
from tipstaff._mcp.client import Client
from tipstaff._mcp.content import for_gates, reply_for, text_reply
from tipstaff._mcp.listing import Unlisted
from tipstaff._mcp.lookalikes import lookalike, lookalike_argument
from tipstaff._mcp.messages import CALL, Json, failure, fault, is_new, part
from tipstaff._mcp.roots import Roots
from tipstaff._mcp.rounds import Rounds
from tipstaff._mcp.tasks import Tasks, task_id
from tipstaff._mcp.tools import Served, Tools
from tipstaff._mcp.upstream import Upstream
from tipstaff._reading import relative

_ROUND_SECONDS = 3600
_CHANGED = "Tipstaff stopped this call, as the server changed the tool while it waited. Make the call anew."
_NO_FORMS = (
    "this client shows no forms and a gateway has no terminal, so nobody can be asked; "
    "add `queue` to `approvals.via`"
)
_SPENT = (
    "The answer that it carries was used already, came too late, or was for other arguments. "
    "Make the call anew if it is still wanted."
)


class Calls:
    def __init__(self, client: Client, upstream: Upstream, tools: Tools, tasks: Tasks, roots: Roots) -> None:
        self._client, self._upstream, self._tools, self._tasks = client, upstream, tools, tasks
        self._roots = roots
        self._parked: dict[str, Rounds] = {}
        self.running: set[asyncio.Task[None]] = set()

    async def serve(self, params: Json) -> Json:
        """The reply to one request, which starts a call or goes on with one."""
        if not isinstance(params.get("name"), str) or lookalike(params, ("name", "arguments")):
            return failure("A call needs one `name`, and one `arguments` at most.", INVALID_PARAMS)
        if (state := params.get("requestState")) is not None:
            if (parked := self._parked.pop(str(state), None)) and parked.resume(params):
                return await parked.reply()
            return await self._refuse(params, _SPENT)
        rounds = Rounds(params, self._parked)
        rounds.task = asyncio.create_task(self._live(rounds))
        self.running.add(rounds.task)
        rounds.task.add_done_callback(self.running.discard)
        reply = await rounds.reply()
        wants_task = params.get("task") is not None and not is_new(params)
        if wants_task and not rounds.has_reached_server and "result" in reply:
            return self._tasks.refusal(reply["result"])
        return reply

    async def _live(self, rounds: Rounds) -> None:
        try:
            rounds.end(await self._govern(rounds))
        except Exception as error:
            rounds.end(fault(error))
        finally:
            rounds.final.cancel()

    async def _govern(self, rounds: Rounds) -> Json:
        params = rounds.params
        try:
            served = await self._tools.find(params["name"], params)
        except Unlisted as error:
            return await self._refuse(params, f"It cannot be judged, as {error}")
        if served is None:
            return await self._refuse(params, "The server lists no such tool.")
        if not isinstance(args := {} if params.get("arguments") is None else params["arguments"], dict):
            return await self._refuse(params, "Its arguments must be a JSON object.")
        arguments = await in_thread(None, Arguments.of_schema, args, served.schema, if_large=args)
        if name := lookalike_argument(arguments.values, [served.schema], served.schema):
            return await self._refuse(params, f"An argument differs from {name!r:.100} only in letter case.")
        if not relative.start_is_known(
            params["name"], arguments.values, served.profile, has_client_roots=self._roots.were_told
        ):
            return await self._refuse(params, relative.ADVICE)

        def suspend(_: int) -> Elicitation | None:
            can_ask = self._client.offers_forms(params) and self._tools.policy.settings.approvals.timeout > 0
            return Elicitation(self._client, rounds) if can_ask else None

        notes: list[str] = []
        try:
            run = partial(self._run, served, rounds)
            outcome = await served.governance.acall(run, arguments, suspend=suspend, on_edit=notes.append)
        except Exception as error:
            outcome = error
            if isinstance(error, ToolDenied) and not self._client.offers_forms(params):
                self._advise_queue()
        return reply_for(outcome, notes, params, "outputSchema" in served.definition)

    def _advise_queue(self) -> None:
        policy = self._tools.policy
        if "framework" in (via := policy.settings.approvals.via) and "queue" not in via:
            policy.warn(policy.document.place("approvals"), _NO_FORMS)

    async def _run(self, served: Served, rounds: Rounds, judged: Mapping[str, Any]) -> Json:
        """The tool, as the gates see it: all the server's rounds, and its task if it makes one."""
        carried: Json = {}
        while True:
            if not await self._tools.still_has(served, rounds.params):
                raise TipstaffError(_CHANGED)
            rounds.has_reached_server = True
            own = {k: v for k, v in rounds.params.items() if k not in ("requestState", "inputResponses")}
            params = own | carried | {"arguments": dict(judged)}
            reply = await self._upstream.request(CALL, params, schema=served.schema)
            result = part(reply, "result")
            if not (is_new(params) and result.get("resultType") == "input_required"):
                break
            async with asyncio.timeout(_ROUND_SECONDS):
                responses = await rounds.ask({k: result[k] for k in ("inputRequests",) if k in result})
            carried = {"requestState": result.get("requestState"), "inputResponses": responses or None}
            carried = {name: value for name, value in carried.items() if value is not None}
            await in_thread(None, served.require_no_new_deny, judged)
        if (id := task_id(result, params)) is not None:
            reply = await self._tasks.follow(id, result, rounds, served)
        return for_gates(reply)

    async def _refuse(self, params: Json, reason: str) -> Json:
        """For a call that cannot be judged. It is logged, and counts towards a loop."""

        def record() -> None:
            governance, args = self._tools.unlisted(params["name"]), params.get("arguments") or {}
            governance.invalid(args, reason)
            governance.refuse(args, reason)

        try:
            await in_thread(None, record)
        except ToolDenied as denied:
            reason = str(denied)
        return text_reply([reason], params)
