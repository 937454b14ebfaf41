"""Takes queued requests to the console, and brings back reviewers' answers, each checked as any other."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any

from tipstaff._approvals.queue import Queue
from tipstaff._approvals.quorum import NotCounted
from tipstaff._approvals.request import Answer
from tipstaff._approvals.ticket import NotWaiting, Ticket, as_data, stored_answer
from tipstaff._base.printable import printable
from tipstaff._org.bundle import ANSWER, Rejected, unseal
from tipstaff._org.keeper import Keeper

log = logging.getLogger("tipstaff.org")

_State = dict[str, Any]
_EDITED: _State = {"ending": "edited", "waits": None, "kept": None}
_SAID = ("by", "approved", "groups", "for_session")
_UNSIGNED = "the org did not sign it for that call"


def fingerprint(request: Mapping[str, Any]) -> str:
    """Ties an answer to the very request that the reviewer saw."""
    shown = [request[field] for field in ("tool", "args", "agent", "session", "context", "reasons", "digest")]
    return sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()


class Relay:
    def __init__(self, queue: Queue, keeper: Keeper, room: int) -> None:
        """The new requests of one report take at most `room` bytes."""
        self._queue, self._keeper, self._room = queue, keeper, room
        self._open: dict[str, Ticket] = {}
        self._live: dict[str, Ticket] = {}
        self._states: dict[str, _State] = {}
        self._told: dict[str, _State] = {}
        self._relayed: set[str] = set()
        self._too_large: set[str] = set()
        self._passed_on: dict[str, set[str]] = {}

    def news(self) -> dict[str, Any]:
        """The part of a report that is about requests. It gives seconds left, since clocks may differ."""
        tickets = {each.id: each for each in self._queue.current() if each.id not in self._too_large}
        self._open = {id: each for id, each in tickets.items() if not (each.lapse or each.answer)}
        is_paused = cache(lambda agent: self._queue.store.view(agent, "").paused)
        self._states = {id: _state(each, is_paused(each.request.agent)) for id, each in tickets.items()}
        states = {id: state for id, state in self._states.items() if state != self._told.get(id)}
        self._live = {id: each for each in tickets.values() for id in each.heard.requests}
        for id in self._told.keys() - self._live.keys():
            ticket = self._queue.moved_aside(id)
            states[id] = _state(ticket, False) if ticket else {**self._told[id], "ending": "withdrawn"}
        states |= {id: _EDITED for new in states.keys() & tickets.keys() for id in tickets[new].former}
        return {
            "requests": self._new_requests(),
            "waiting": {id: _left(ticket.expires) for id, ticket in self._open.items()},
            "withdrawn": sorted(self._relayed - self._open.keys()),
            "states": {
                id: {**state, "waits": _left(state["waits"]), "kept": _left(state["kept"])}
                for id, state in states.items()
            },
        }

    def take(self, receipt: Mapping[str, Any]) -> None:
        """The console's reply to the latest `news`."""
        self._passed_on = {id: self._passed_on.get(id, set()) for id in receipt["answers"]}
        for id, sealed in receipt["answers"].items():
            if id in self._live and sealed not in self._passed_on[id]:
                self._pass_on(id, sealed)
                self._passed_on[id].add(sealed)
        missing = set(receipt["missing"])
        self._relayed = self._open.keys() - missing
        self._told = {id: state for id, state in self._states.items() if id not in missing}

    def _new_requests(self) -> dict[str, Any]:
        requests, room = {}, self._room
        for id in [id for id in self._open if id not in self._relayed]:
            size = len(json.dumps(request := as_data(self._open[id].shown)))
            if size > self._room:
                self._too_large.add(id)
                log.warning(
                    "request %s is too large for the console; answer it with `tipstaff approvals`", id
                )
            elif size <= room:
                requests[id], room = request, room - size
        return requests

    def _pass_on(self, id: str, sealed: str) -> None:
        """An answer must be signed by the org for this request, and an approval for these arguments too."""
        try:
            content, _ = unseal(ANSWER, sealed, self._keeper.keys)
        except Rejected:
            content = None
        if content is None or content["subject"][:2] != [self._keeper.org, id]:
            return _ignore(id, _UNSIGNED)
        ticket = self._live[id]
        is_for_these_arguments = content["subject"][2:] == [fingerprint(as_data(ticket.shown))]
        for answer in map(stored_answer, content.get("answers") or [content["answer"]]):
            if is_for_these_arguments or not answer.approved:
                self._add(id, answer)
            elif id == ticket.id:  # An approval from before an edit has simply lapsed.
                _ignore(id, _UNSIGNED)
        return None

    def _add(self, id: str, answer: Answer) -> None:
        try:
            self._queue.answer(id, answer, was_in_time=True)
        except (NotCounted, NotWaiting) as error:
            # The console repeats its answers, and to every process that shares the store.
            with suppress(NotWaiting):
                if (answer.by, answer.approved) in ((a.by, a.approved) for a in self._queue.find(id).answers):
                    return
            _ignore(id, str(error))


def _ignore(id: str, why: str) -> None:
    log.warning("an answer to request %s is ignored: %s", id, printable(why))


def _state(ticket: Ticket, is_paused: bool) -> _State:
    return {
        **ticket.quorum.to_data(),
        "answers": [{name: getattr(each, name) for name in _SAID} for each in ticket.counted],
        "last_edit": ticket.last_edit,
        "waits": max(ticket.waiters.values(), default=None),
        "kept": ticket.kept_until or None,
        "former": ticket.former,
        "ending": ticket.ending or ticket.lapse,
        "status": ticket.status,  # So that a deadline is news, after which the console takes no answer.
        "paused": is_paused,
    }


def _left(until: float | None) -> float | None:
    return None if until is None else max(0, until - time.time())
