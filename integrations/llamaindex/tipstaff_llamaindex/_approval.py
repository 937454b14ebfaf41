"""Asks a person through the workflow's event stream."""

import json
import os
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, NoReturn

from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from tipstaff import Answer, ApprovalRequest

_WAITER = "tipstaff"
_YES = ("y", "yes", "approve")


class ApprovalEvent(InputRequiredEvent):
    """A call waits for a person. Give `approve()` or `reject()` to `handler.ctx.send_event`."""

    approval_id: str
    tool: str
    args: dict[str, Any]
    """With secrets masked."""
    agent: str
    session: str
    context: dict[str, Any]
    reasons: list[str]
    prefix: str
    """The question in one line, under the name that LlamaIndex's own examples print."""

    def approve(
        self, *, args: Mapping[str, Any] | None = None, for_session: bool = False, by: str | None = None
    ) -> HumanResponseEvent:
        edited = None if args is None else dict(args)
        return self._response(response="yes", args=edited, for_session=for_session, by=by)

    def reject(self, note: str | None = None, *, by: str | None = None) -> HumanResponseEvent:
        return self._response(response="no", note=note, by=by)

    def _response(self, **fields: Any) -> HumanResponseEvent:
        fields["approval_id"] = self.approval_id
        return HumanResponseEvent(**fields)


class EventWait:
    """One call's waits. The workflow runs the whole step again after each answer.

    Nothing in a workflow tells a call from an identical one in another run. So the first wait draws a random
    key and leaves it in its waiter's id, where each replay finds it, also in a restored `Context`.
    """

    unique = True

    def __init__(self, step: Any, wait_again: Callable[[str, dict[str, str]], NoReturn]) -> None:
        state, self._wait_again = step.state, wait_again
        own = (w.waiter_id for w in state.collected_waiters if w.work_item_id == state.work_item_id)
        keys = (waiter.split(":")[1] for waiter in own if waiter.startswith(f"{_WAITER}:"))
        self.key = next(keys, None) or os.urandom(16).hex()
        self._round = 0

    async def ask(self, request: ApprovalRequest) -> Answer:
        self._round += 1
        question = json.dumps([self.key, self._round, request.digest, request.reasons])
        approval_id = sha256(question.encode()).hexdigest()[:32]
        waiter, requirements = f"{_WAITER}:{self.key}:{approval_id}", {"approval_id": approval_id}
        reply = await Context.get_step_context().wait_for_event(
            HumanResponseEvent,
            waiter_event=_event(approval_id, request),
            waiter_id=waiter,
            requirements=requirements,
            timeout=request.timeout or None,
        )
        # A restored context forgets its requirements for a moment, and then hands any answer to every waiter.
        if reply.get("approval_id") != approval_id:
            self._wait_again(waiter, requirements)
        response = reply.get("response")
        return Answer(
            response is True or (isinstance(response, str) and response.strip().lower() in _YES),
            for_session=reply.get("for_session", False),
            args=reply.get("args"),
            note=reply.get("note"),
            by=reply.get("by"),
        )


def _event(approval_id: str, request: ApprovalRequest) -> ApprovalEvent:
    # As JSON, no argument can send control characters to a terminal.
    call = f"{json.dumps(request.tool)} with {json.dumps(request.args)}"
    return ApprovalEvent(
        approval_id=approval_id,
        tool=request.tool,
        args=dict(request.args),
        agent=request.agent,
        session=request.session,
        context=dict(request.context),
        reasons=list(request.reasons),
        prefix=f"Allow {call}? [y/N] ",
    )
