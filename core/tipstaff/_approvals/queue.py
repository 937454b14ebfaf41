"""Requests that wait in the store for a person in another process.

Identical calls share one entry. Every change to it is a compare-and-swap, so one answer wins and one call
uses it. A request that has ended moves aside, under its id, so that people can see what became of it:

    (none) --ask--> waiting --answers--> approved or rejected --a call takes that--> used
                       `--> expired or withdrawn
"""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from tipstaff._approvals.first_format import FIRST_KIND, answered, is_first_format
from tipstaff._approvals.lookout import Lookout, liveness
from tipstaff._approvals.request import Answer, ApprovalRequest
from tipstaff._approvals.suspension import SESSION_ENDED
from tipstaff._approvals.ticket import (
    GRACE_SECONDS,
    TOLD_SECONDS,
    Ending,
    NotWaiting,
    Outcome,
    Ticket,
    as_data,
    key_of,
)
from tipstaff._audit.record import EventRecord, event
from tipstaff._errors import StateError
from tipstaff._state.store import Store

KIND, _ENDED = "approval-open", "approval-ended"


class Queue:
    def __init__(self, store: Store, announce: Callable[[Ticket], None] | None = None) -> None:
        """`announce` is given each request that has opened or closed, perhaps more than once."""
        self.store, self.announce = store, announce or (lambda ticket: None)
        self._lookout = Lookout(store, KIND)
        self._parsed: dict[str, Ticket] = {}

    @property
    def lookout(self) -> Lookout:
        if self._lookout.pid != os.getpid():
            self._lookout = Lookout(self.store, KIND)
        return self._lookout

    def waiting(self) -> list[Ticket]:
        """The open requests, oldest first."""
        return [ticket for ticket in self.current() if ticket.status == "waiting"]

    def current(self) -> list[Ticket]:
        """Those too that are answered or over, and have not moved aside yet."""
        is_alive = liveness(self.store)
        tickets = (with_live_waiters(ticket, is_alive) for _, _, ticket in self._entries())
        return sorted(tickets, key=lambda ticket: ticket.created)

    def ended(self) -> list[Ticket]:
        return [Ticket.loads(text) for _, text in self.store.entries(_ENDED)]

    def moved_aside(self, id: str) -> Ticket | None:
        text = self.store.entry(_ENDED, id)
        return None if text is None else Ticket.loads(text)

    def holds(self, request: ApprovalRequest) -> bool:
        """Whether the request is open, or has an answer that a call may yet use."""
        key = key_of(request)
        text = self.store.entry(KIND, key) or self.store.entry(FIRST_KIND, key)
        return text is not None and not with_live_waiters(Ticket.loads(text), liveness(self.store)).lapse

    def find(self, id: str) -> Ticket:
        """A request in any state, also by an id that it had before an edit."""
        return with_live_waiters(self._locate(id)[2], liveness(self.store))

    def answer(self, id: str, answer: Answer, *, was_in_time: bool = False) -> Ticket:
        """Add an answer to an open request, or raise `NotWaiting` or `NotCounted`."""
        while True:
            key, text, stored = self._locate(id)
            seen = with_live_waiters(stored, liveness(self.store))
            ticket = seen.with_answer(answer, was_in_time=was_in_time)
            if id != seen.id and answer.approved and answer.args != seen.shown.args:
                raise NotWaiting(f"request {id} was edited, so look at it again; it is now request {seen.id}")
            if self.put(key, text, replace(ticket, waiters=stored.waiters)):
                if ticket.answer or ticket.id != seen.id:
                    self.announce(ticket)
                return ticket

    def forget(self, session: str) -> None:
        """Withdraw a session's requests, and the answers that no call has used."""
        for key, text, ticket in self._entries():
            if ticket.lapse and not ticket.answer:  # It is over already, and nobody rejected it.
                continue
            if ticket.request.session == session and not (ticket.ending or SESSION_ENDED in ticket.answers):
                # A caller that is still waiting would open a withdrawn request again, so it gets an answer.
                ended = replace(ticket, answers=(*ticket.answers, SESSION_ENDED), kept_until=0, last_edit="")
                if not self.put(key, text, ended):
                    return self.forget(session)
                self.announce(ended)
        return None

    def read(self, key: str) -> str | None:
        """The entry for a call that is about to use it, which takes over one of format 1."""
        text = self.store.entry(KIND, key)
        first = None if text else self.store.entry(FIRST_KIND, key)
        if first and (ticket := Ticket.loads(first)) and self.store.swap(FIRST_KIND, key, first, None):
            self.put(key, None, ticket)
            return self.store.entry(KIND, key)
        return text

    def put(self, key: str, old: str | None, ticket: Ticket) -> bool:
        if old and is_first_format(old):  # An earlier release's worker may be waiting for this answer.
            until = max(ticket.kept_until, time.time() + GRACE_SECONDS)
            return self.store.swap(
                FIRST_KIND, key, old, answered(old, as_data(ticket.answers[-1]), until), until
            )
        return self.store.swap(
            KIND, key, old, ticket.dumps(), max(ticket.expires, time.time()) + TOLD_SECONDS
        )

    def end(self, key: str, text: str, ticket: Ticket, ending: Ending) -> bool:
        """False if the request changed meanwhile."""
        ticket = replace(ticket, ending=ending)
        if not self.put(key, text, ticket):
            return False
        self.announce(ticket)
        with suppress(StateError):  # The next identical call would do it.
            self.move_aside(key, ticket.dumps(), ticket)
        return True

    def move_aside(self, key: str, text: str, ticket: Ticket) -> None:
        self.store.swap(_ENDED, ticket.id, None, text, time.time() + TOLD_SECONDS)
        self.store.swap(KIND, key, text, None)

    def conclude(self, record: Mapping[str, Any]) -> None:
        """Note on a call's requests what became of it. The log holds that anyway, so a failure is no harm."""
        with suppress(StateError):
            for id in record["requests"]:
                if text := self.store.entry(_ENDED, id):
                    ticket = replace(Ticket.loads(text), outcome=Outcome.of(record, id))
                    self.store.swap(_ENDED, id, text, ticket.dumps(), time.time() + TOLD_SECONDS)

    def _entries(self) -> list[tuple[str, str, Ticket]]:
        known = self._parsed
        entries = [
            (key, text, known.get(text) or Ticket.loads(text))
            for key, text in chain(self.store.entries(KIND), self.store.entries(FIRST_KIND))
        ]
        self._parsed = {text: ticket for _, text, ticket in entries}
        return entries

    def _locate(self, id: str) -> tuple[str, str, Ticket]:
        for key, text, ticket in self._entries():
            if id == ticket.id or id in ticket.former:
                return key, text, ticket
        if ended := self.store.entry(_ENDED, id):
            return id, ended, Ticket.loads(ended)
        raise NotWaiting(f"no request {id[:40]!r} is waiting; it may be answered, expired or withdrawn")


def with_live_waiters(ticket: Ticket, is_alive: Callable[[str], bool]) -> Ticket:
    if ticket.ending or all(map(is_alive, ticket.waiters)):
        return ticket
    return replace(ticket, waiters={name: until for name, until in ticket.waiters.items() if is_alive(name)})


def answer_event(id: str, ticket: Ticket) -> EventRecord:
    """The record of the answer that has just been given to `id`."""
    request, answer = ticket.request, ticket.answers[-1]
    detail: dict[str, Any] = {"agent": request.agent, "session": request.session, "tool": request.tool}
    if answer.for_session:
        detail["for_session"] = True
    if answer.groups:
        detail["groups"] = list(answer.groups)
    return event("approve" if answer.approved else "reject", str(answer.by), request=id, **detail)
