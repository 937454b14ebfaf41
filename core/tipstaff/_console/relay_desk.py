"""Requests that agents relay from their own stores.

A request is written once and never replaced, and its answers are signed together with its fingerprint. So a
device can neither answer nor have a reviewer approve one call while looking at another. The rest of what a
device says only decides what reviewers are shown: the agent counts the answers itself.
"""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tipstaff._approvals.quorum import NotCounted, Quorum
from tipstaff._approvals.standing import Standing
from tipstaff._approvals.ticket import TOLD_SECONDS, Outcome, Ticket, as_request, stored_answer
from tipstaff._audit.record import EventRecord
from tipstaff._console.access import Person, digest
from tipstaff._console.desk import answer_of, answered, refusing
from tipstaff._console.entries import Data, Entries
from tipstaff._console.messages import Reply
from tipstaff._console.publisher import Publisher
from tipstaff._console.refusal import Refusal
from tipstaff._console.reports import Report, RequestState
from tipstaff._org.relay import fingerprint
from tipstaff._state.store import EVERY_AGENT, Store

# An agent with an open request reports twice a second.
_SILENT_SECONDS = 3
_GONE = "that request is no longer waiting; it has expired or been withdrawn"
_FIRST_FIELDS = ("approved", "for_session", "note", "by")


class RelayDesk:
    def __init__(self, store: Store, publisher: Publisher) -> None:
        self._requests, self._publisher = Entries(store, "approval"), publisher
        self._heard = Entries(store, "approvals-heard")

    def standings(self) -> list[Standing]:
        return self._standings(sorted(self._requests.items(), key=lambda item: item[1]["created"]))

    def find(self, id: str) -> Standing:
        if (data := self._requests.get(id)) is None:
            raise Refusal(404, _GONE)
        return self._standings([(id, data)])[0]

    def answer(self, id: str, reply: Reply, person: Person) -> None:
        def add(data: Data | None) -> tuple[Data, EventRecord]:
            if data is None:
                raise Refusal(404, _GONE)
            with refusing():
                ticket = _ticket(id, data).with_answer(answer_of(reply, person))
            given = {name: getattr(ticket.answers[-1], name) for name in (*_FIRST_FIELDS, "groups")}
            return {**data, "answers": [*_given(data), given]}, answered(ticket)

        self._requests.update_audited(id, add)

    def exchange(self, report: Report) -> tuple[list[str], dict[str, str]]:
        """Bring a device's requests up to date. Gives those to send again, and the signed answers."""
        missing, answers = [], {}
        self._note_heard(report.waiting)
        for id in {*report.waiting, *report.states, *report.withdrawn}:
            data = self._requests.update(id, lambda data, id=id: _updated(id, data, report))  # type: ignore[misc]
            if id in report.waiting and data is None:
                missing.append(id)
            elif (id in report.waiting or id in report.states) and data and (given := _given(data)):
                # An agent of the first release reads `answer` alone.
                first = {name: given[0][name] for name in _FIRST_FIELDS}
                subject = [self._publisher.org, id, fingerprint(data["request"])]
                answers[id] = self._publisher.seal_answer(
                    {"subject": subject, "answer": first, "answers": given}
                )
        for id, outcome in _outcomes(report.records):
            self._requests.update(id, lambda data, new=outcome: data and {**data, "outcome": new})  # type: ignore[misc]
        return missing, answers

    def _note_heard(self, ids: Collection[str]) -> None:
        """One entry stands for all of a report's requests, so that many cost one write."""
        until = time.time() + _SILENT_SECONDS
        if ids:
            self._heard.update(
                digest(" ".join(sorted(ids))),
                lambda old: old if old and old["until"] > until - 1 else {"ids": list(ids), "until": until},
            )

    def _standings(self, entries: Iterable[tuple[str, Data]]) -> list[Standing]:
        heard = {id for _, data in self._heard.items() for id in data["ids"]}
        paused = {name.casefold() for name in self._publisher.latest.document.paused}
        return [
            Standing(
                _ticket(id, data),
                _state(data)["paused"]
                or not paused.isdisjoint((EVERY_AGENT, data["request"]["agent"].casefold())),
                id not in heard,
                data["device"],
            )
            for id, data in entries
        ]


def is_about_requests(report: Report) -> bool:
    """Most reports are not, and need no `exchange`."""
    return bool(report.waiting or report.withdrawn or report.states or any(_outcomes(report.records)))


def _updated(id: str, data: Data | None, report: Report) -> Data | None:
    now, state = time.time(), report.states.get(id)
    if data is None:
        if (question := report.requests.get(id)) is None or id not in report.waiting:
            return None
        data = {"request": dict(question), "device": report.device, "created": now, "until": 0}
    if "states" not in report.model_fields_set:  # An agent of the first release gives only the time left.
        if id not in report.waiting:
            state = RequestState(ending="used" if _given(data) else "withdrawn")
        elif now + (seconds := report.waiting[id]) > (_state(data)["kept"] or 0) + 1:
            state = RequestState(waits=seconds, kept=seconds)
    if state is None:
        return data if data["until"] else None
    times = {
        name: None if (left := getattr(state, name)) is None else now + left for name in ("waits", "kept")
    }
    until = max([now, *filter(None, times.values())]) + TOLD_SECONDS
    if state.ending == "edited":  # Its card keeps what it said of the approvers.
        return {**data, "state": _state(data) | {"ending": "edited"}, "until": until}
    return {**data, "state": state.model_dump() | times, "until": until}


def _state(data: Data) -> Data:
    """An entry of the first release has none, and ends with its request."""
    state: Data | None = data.get("state")
    return state or RequestState().model_dump() | {"waits": data["until"], "kept": data["until"]}


def _given(data: Data) -> list[Data]:
    """The answers that this console took. An entry of the first release holds at most one."""
    return data.get("answers") or ([data["answer"]] if "answer" in data else [])


def _ticket(id: str, data: Data) -> Ticket:
    state = _state(data)
    ticket = Ticket(
        id,
        as_request(data["request"]),
        data["created"],
        quorum=Quorum.from_data(state),
        waiters={"agent": state["waits"]} if state["waits"] else {},
        kept_until=state["kept"] or 0,
        former=tuple(state["former"]),
        last_edit=state["last_edit"],
        ending=state["ending"],
        outcome=data.get("outcome") and Outcome(*data["outcome"]),
    )
    # What the agent has heard comes first, and is all that counts once a call has used it.
    for answer in map(stored_answer, (*state["answers"], *(() if _is_used(state) else _given(data)))):
        with suppress(NotCounted):
            if not (first := ticket.answer) or (first.approved and not answer.approved):
                ticket.quorum.counted(answers := (*ticket.answers, answer), {})
                ticket = replace(ticket, answers=answers)
    return ticket


def _is_used(state: Data) -> bool:
    """An agent of the first release does not say which answers it heard."""
    return state["ending"] == "used" and bool(state["answers"])


def _outcomes(records: Iterable[Any]) -> Iterable[tuple[str, Outcome]]:
    for record in records:
        match record:
            case {"kind": "call", "id": str(), "requests": [*ids]}:
                # A call that is refused as pending leaves its last request open.
                ended = ids[:-1] if record.get("approval") == "pending" else ids
                yield from ((id, Outcome.of(record, id)) for id in ended[-20:] if isinstance(id, str))
