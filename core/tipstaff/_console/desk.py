"""Requests that wait for a reviewer: in the console's own store, or relayed by agents from theirs."""

import time
from typing import Protocol

from tipstaff._approvals.queue import NotWaiting, Queue
from tipstaff._approvals.request import Answer
from tipstaff._audit.record import EventRecord, event
from tipstaff._classification.redaction import without_secrets
from tipstaff._console.entries import Data, Entries
from tipstaff._console.messages import Approval, Question, Reply, Report
from tipstaff._console.publisher import Publisher
from tipstaff._console.refusal import Refusal
from tipstaff._org.reporter import fingerprint
from tipstaff._state.store import Store


class Desk(Protocol):
    def waiting(self) -> list[Approval]:
        """Oldest first."""

    def answer(self, id: str, reply: Reply, by: str) -> None: ...


class LocalDesk:
    def __init__(self, store: Store) -> None:
        self._queue, self._log = Queue(store), store.log

    def waiting(self) -> list[Approval]:
        return [
            Approval.model_construct(
                id=ticket.id,
                created=ticket.created,
                expires=ticket.expires,
                device=None,
                **ticket.to_data()["request"],
            )
            for ticket in self._queue.waiting()
        ]

    def answer(self, id: str, reply: Reply, by: str) -> None:
        reply = _masked(reply)
        try:
            ticket = self._queue.answer(id, Answer(**reply.model_dump(), by=by))
        except NotWaiting as error:
            raise Refusal(409 if error.answer else 404, str(error)) from None
        self._log.append(_answered(id, ticket.to_data()["request"], reply, by))


class RelayDesk:
    """A request is written once and never replaced, and its answer is signed together with its fingerprint.

    So a device can neither answer nor have a reviewer approve one call while looking at another.
    """

    def __init__(self, store: Store, publisher: Publisher) -> None:
        self._requests, self._publisher = Entries(store, "approval"), publisher

    def waiting(self) -> list[Approval]:
        approvals = [
            Approval.model_construct(
                id=id,
                created=data["created"],
                expires=data["until"],
                device=data["device"],
                **data["request"],
            )
            for id, data in self._requests.items()
            if "answer" not in data
        ]
        return sorted(approvals, key=lambda approval: approval.created)

    def answer(self, id: str, reply: Reply, by: str) -> None:
        reply = _masked(reply)

        def settle(data: Data | None) -> tuple[Data, EventRecord]:
            if data is None:
                raise Refusal(404, "that request is no longer waiting; it has expired or been withdrawn")
            if first := data.get("answer"):
                verb = "approved" if first["approved"] else "rejected"
                raise Refusal(409, f"request {id} was already {verb} by {first['by']}")
            return {**data, "answer": {**reply.model_dump(), "by": by}}, _answered(
                id, data["request"], reply, by
            )

        self._requests.update_audited(id, settle)

    def exchange(self, report: Report) -> tuple[list[str], dict[str, str]]:
        """Bring a device's requests up to date. Gives those to send again, and the signed answers."""
        for id in report.withdrawn:
            self._requests.update(id, lambda data: data if data and "answer" in data else None)
        missing, answers = [], {}
        for id, seconds in report.waiting.items():
            data = self._keep_open(id, seconds, report.requests.get(id), report.device)
            if data is None:
                missing.append(id)
            elif "answer" in data:
                subject = [self._publisher.org, id, fingerprint(data["request"])]
                answers[id] = self._publisher.seal_answer({"subject": subject, "answer": data["answer"]})
        return missing, answers

    def _keep_open(self, id: str, seconds: float, question: Question | None, device: str) -> Data | None:
        # Agents send seconds left rather than a time, so their clocks need not agree with this one.
        now = time.time()

        def change(data: Data | None) -> Data | None:
            if data is not None:
                return {**data, "until": now + seconds} if now + seconds > data["until"] + 1 else data
            if question is None:
                return None
            return {"request": dict(question), "device": device, "created": now, "until": now + seconds}

        return self._requests.update(id, change)


def _masked(reply: Reply) -> Reply:
    return reply.model_copy(update={"note": reply.note and without_secrets(reply.note)})


def _answered(id: str, request: Data, reply: Reply, by: str) -> EventRecord:
    detail = {"request": id, "agent": request["agent"], "tool": request["tool"]}
    return event(
        "approved" if reply.approved else "rejected",
        by,
        **detail,
        **reply.model_dump(exclude={"approved"}, exclude_defaults=True),
    )
