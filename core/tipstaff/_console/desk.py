"""Where reviewers find and answer requests. This desk serves the console's own store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from tipstaff._approvals.queue import Queue
from tipstaff._approvals.quorum import NotCounted
from tipstaff._approvals.request import Answer
from tipstaff._approvals.standing import Standing
from tipstaff._approvals.ticket import NotWaiting, Ticket
from tipstaff._audit.record import EventRecord, event
from tipstaff._console.access import Person
from tipstaff._console.messages import Reply
from tipstaff._console.refusal import Refusal
from tipstaff._state.store import Store


class Desk(Protocol):
    def standings(self) -> list[Standing]:
        """The open requests and those of the last hour, oldest first."""

    def find(self, id: str) -> Standing: ...
    def answer(self, id: str, reply: Reply, person: Person) -> None: ...


class LocalDesk:
    def __init__(self, store: Store, announce: Callable[[Ticket], None] | None) -> None:
        self._queue, self._store = Queue(store, announce), store

    def standings(self) -> list[Standing]:
        tickets = {ticket.id: ticket for ticket in (*self._queue.current(), *self._queue.ended())}
        return Standing.of_all(sorted(tickets.values(), key=lambda ticket: ticket.created), self._store)

    def find(self, id: str) -> Standing:
        with refusing():
            return Standing.of(self._queue.find(id), self._store)

    def answer(self, id: str, reply: Reply, person: Person) -> None:
        with refusing():
            ticket = self._queue.answer(id, answer_of(reply, person))
        self._store.log.append(answered(ticket))


def answer_of(reply: Reply, person: Person) -> Answer:
    """The name and the groups are the token's, whatever the request says."""
    return Answer(**reply.model_dump(), by=person.name, groups=person.groups)


def answered(ticket: Ticket) -> EventRecord:
    """The record of the latest answer."""
    request, answer = ticket.request, ticket.answers[-1]
    said = {"for_session": answer.for_session, "note": answer.note, "groups": list(answer.groups)}
    return event(
        "approved" if answer.approved else "rejected",
        str(answer.by),
        request=ticket.id,
        agent=request.agent,
        tool=request.tool,
        **{name: value for name, value in said.items() if value},
    )


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except NotWaiting as error:
        raise Refusal(409 if error.answer else 404, str(error)) from None
    except NotCounted as error:
        raise Refusal(403, str(error)) from None
