"""`governor.approvals`: the queue, for a team's own page or chat buttons."""

from copy import deepcopy
from dataclasses import dataclass, field, replace

from tipstaff._approvals.queue import answer_event
from tipstaff._approvals.request import Answer, ApprovalRequest, as_answer, plain
from tipstaff._approvals.standing import Standing
from tipstaff._base.threads import STORE, in_lane
from tipstaff._engine.engine import Engine
from tipstaff._errors import TipstaffError
from tipstaff._reading.tool import Tool


@dataclass(frozen=True, slots=True)
class PendingRequest(ApprovalRequest):
    id: str = field(kw_only=True)


class Approvals:
    """It believes its caller about who answers. Take `by` and `groups` from your own sign-in."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def pending(self) -> list[PendingRequest]:
        """The open requests of every process that shares the store, oldest first."""
        shown = ((ticket.id, deepcopy(ticket.shown)) for ticket in self._engine.queue.waiting())
        names = ApprovalRequest.__slots__
        return [PendingRequest(*(getattr(each, name) for name in names), id=id) for id, each in shown]

    def answer(self, id: str, answer: Answer | bool) -> None:
        """Raises `TipstaffError` if it comes too late, or is an approval that may not count."""
        engine, answer = self._engine, as_answer(answer)
        if answer.args is not None and plain(answer.args) != answer.args:
            raise TipstaffError(
                "an edit of a queued request must be plain data: text, numbers, lists, mappings"
            )
        note = answer.note and engine.current_policy().classifier.mask_text(answer.note)
        record = answer_event(id, engine.queue.answer(id, replace(answer, note=note)))
        engine.store.log.append(record)
        engine.publish(record)

    def status(self, id: str) -> str:
        """In plain sentences: who has answered, who still must, and what became of the call."""
        request = (ticket := self._engine.queue.find(id)).request
        best = self._engine.judge_by_name(Tool(request.tool, request.agent), request.session)
        return str(Standing(ticket, is_paused=best.winner.step == "paused"))

    async def apending(self) -> list[PendingRequest]:
        return await in_lane(self._engine.store, STORE, self.pending)

    async def aanswer(self, id: str, answer: Answer | bool) -> None:
        await in_lane(self._engine.store, STORE, self.answer, id, answer)

    async def astatus(self, id: str) -> str:
        return await in_lane(self._engine.store, STORE, self.status, id)
