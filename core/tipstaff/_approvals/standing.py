"""What a person is told of a request, before and after an answer. Every surface uses these same words."""

import time
from collections.abc import Iterable, Iterator
from math import ceil
from typing import Any, NamedTuple

from tipstaff._approvals.request import plain
from tipstaff._approvals.ticket import Ticket, as_data
from tipstaff._state.store import EVERY_AGENT, Store

DEFAULT_SESSION = "default-"
_SILENT = "The agent has gone silent, and may have stopped."
_PAUSED = "The agent is paused. Until it is resumed, the call is refused even if approved."
_FLEETING = "That is a default session, so no later run of the program can use the answer."


class Standing(NamedTuple):
    ticket: Ticket
    is_paused: bool = False
    is_silent: bool = False
    """For a console: the agent that relayed the request has stopped reporting on it."""
    device: str | None = None

    @classmethod
    def of(cls, ticket: Ticket, store: Store) -> "Standing":
        return cls.of_all([ticket], store)[0]

    @classmethod
    def of_all(cls, tickets: Iterable[Ticket], store: Store) -> list["Standing"]:
        paused = set(store.paused())
        return [cls(each, not paused.isdisjoint((EVERY_AGENT, each.request.agent))) for each in tickets]

    def __str__(self) -> str:
        return " ".join([*self.progress(), *self.prospects()])

    def progress(self) -> Iterator[str]:
        """What people have said, and who must still approve."""
        ticket = self.ticket
        if ticket.status == "edited":
            yield "Edited, and replaced by a new request."
        elif answer := ticket.answer:
            scope = " for the session" if answer.approved and answer.for_session else ""
            yield f"{ticket.status.capitalize()}{scope} by {answer.by}."
            if ticket.last_edit:
                yield f"They first changed the arguments to {ticket.last_edit}."
        elif ticket.status == "expired":
            yield "Expired before it was approved."
        elif ticket.status == "withdrawn":
            yield "Withdrawn, since its call stopped waiting."
        else:
            if approvals := ticket.approvals:
                verb = "Edited, and approved" if ticket.former else "Approved"
                yield f"{verb} so far by {', '.join(str(each.by) for each in approvals)}."
            missing = " and ".join(map(str, ticket.quorum.missing(approvals))) or "1 person"
            yield f"Waiting for {missing}{', other than the requester' if ticket.quorum.requester else ''}."

    def prospects(self) -> Iterator[str]:
        """What became of the call, or what an approval will do where that is not simply to run it."""
        ticket = self.ticket
        if outcome := ticket.outcome:
            if outcome.last_request and ticket.status == "approved":
                yield f"It then needed another approval, in request {outcome.last_request}."
            why = f" {outcome.reason}" if ticket.status == "approved" else ""
            yield "The call ran." if outcome.ran else f"The call did not run.{why}"
        elif ticket.status not in ("waiting", "approved"):
            return
        elif ticket.ending == "used":
            yield "The call has the answer. It must pass the gates again, which may ask for more."
        elif ticket.is_kept and (self.is_silent or not ticket.is_awaited):
            yield "No call is waiting."
            when = "Once this is approved, the" if ticket.status == "waiting" else "The"
            within = "" if ticket.status == "waiting" else f", if it comes within {_span(ticket.kept_until)}"
            yield f"{when} next identical call in this session runs without asking{within}."
            if (answer := ticket.answer) and answer.for_session:
                yield "So do its repeats, unless they are over a budget."
            if ticket.request.session.startswith(DEFAULT_SESSION):
                yield _FLEETING
        elif self.is_silent and not ticket.ending:
            yield _SILENT
            yield "An approval reaches the call only if that still waits; no later call can use it."
        elif not ticket.is_awaited:
            yield "The call had stopped waiting, so it did not run. No later call can use this approval."
        elif ticket.status == "approved":
            yield "The answer is on its way to the call."
        if self.is_paused and not (outcome or ticket.lapse):
            yield _PAUSED


def notification(ticket: Ticket, url: str | None) -> dict[str, Any]:
    """The event for a request as it stands."""
    request, answer = as_data(ticket.shown), ticket.answer
    if ticket.last_edit and answer:
        request["args"] = plain(answer.args)
    return {
        "type": "approval.requested" if ticket.status == "waiting" else "approval.resolved",
        "data": {
            "id": ticket.id,
            **{name: request[name] for name in ("tool", "args", "agent", "session", "reasons")},
            "expires": ticket.expires,
            "url": url,
            "replaces": ticket.former[-1] if ticket.former else None,
            "status": ticket.status,
            "answers": [{"by": each.by, "approved": each.approved} for each in ticket.counted],
            "edited": bool(ticket.former or ticket.last_edit),
            "for_session": bool(answer and answer.approved and answer.for_session),
        },
    }


def _span(until: float) -> str:
    """Rounded down, so that it promises no more time than there is."""
    seconds = ceil(until - time.time())
    units = ("days", 86_400), ("hours", 3600), ("minutes", 60)
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("seconds", 1))
    return f"{seconds // size} {unit}"
