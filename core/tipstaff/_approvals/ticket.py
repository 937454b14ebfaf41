"""A queued request, what an answer does to it, and the versioned JSON in which it is stored."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from tipstaff._approvals import first_format
from tipstaff._approvals.quorum import ANYONE, Quorum, is_same
from tipstaff._approvals.request import Answer, ApprovalRequest, Heard, plain
from tipstaff._classification.redaction import without_secrets
from tipstaff._errors import StateError, TipstaffError
from tipstaff._finding import BECAUSE

TICKET_VERSION = 2
GRACE_SECONDS = 2
"""How long past its deadline a call may wait for an answer that a console took in time."""
TOLD_SECONDS = 3600
"""How long people are still told what became of a request."""
_EDIT_SHOWN = 500

Ending = Literal["used", "expired", "withdrawn", "edited"]
"""Only a console, which keeps a request under each of its ids, sees one end as `edited`."""
Status = Literal["waiting", "approved", "rejected", "expired", "withdrawn", "edited"]
_TOO_LATE = {"expired": "has expired", "withdrawn": "was withdrawn by its call", "edited": "was edited"}


class NotWaiting(TipstaffError):
    """No request with that id is open. `answer` is the one that came first, where that is known."""

    def __init__(self, message: str, answer: Answer | None = None) -> None:
        super().__init__(message)
        self.answer = answer


class Outcome(NamedTuple):
    """What became of the call, from its audit record."""

    record: str
    ran: bool
    reason: str
    last_request: str | None = None
    """Where the call was asked about again, the request that it ended on."""

    @classmethod
    def of(cls, record: Mapping[str, Any], request: str) -> "Outcome":
        last, reason = str(record["requests"][-1]), str(record.get("reason", ""))
        return cls(record["id"], record.get("ran") is True, reason, None if last == request else last)


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    """Random, and new after an edit, so that an answer lands only on what its giver saw."""
    request: ApprovalRequest
    """As the model made it."""
    created: float
    keep: float = 0
    """How many seconds an answer is kept for a later call."""
    quorum: Quorum = ANYONE
    waiters: Mapping[str, float] = field(default_factory=dict)
    """The deadline of each call that waits."""
    kept_until: float = 0
    """Set by a call that could not wait. Until then, any identical call may use the answer."""
    answers: tuple[Answer, ...] = ()
    former: tuple[str, ...] = ()
    """The ids that it had before each edit."""
    last_edit: str = ""
    """In words, what the answer that settled the request changed."""
    ending: Ending | None = None
    outcome: Outcome | None = None

    @classmethod
    def new(cls, request: ApprovalRequest, keep: float, quorum: Quorum) -> "Ticket":
        return cls(secrets.token_hex(6), request, time.time(), keep, quorum)

    @property
    def expires(self) -> float:
        """When it is too late to answer."""
        return max([self.kept_until, *self.waiters.values()])

    @property
    def is_kept(self) -> bool:
        return not self.ending and self.kept_until > time.time()

    @property
    def is_awaited(self) -> bool:
        return not self.ending and max(self.waiters.values(), default=0) + GRACE_SECONDS > time.time()

    @property
    def lapse(self) -> Ending | None:
        """How it ends, where no call can use an answer any more."""
        return None if self.is_kept or self.is_awaited else "expired" if self.expires else "withdrawn"

    @property
    def answer(self) -> Answer | None:
        """What the people have decided, once they have."""
        return self.quorum.settled(self.answers, self.request.args) if self.answers else None

    @property
    def approvals(self) -> list[Answer]:
        return self.quorum.counted(self.answers, self.request.args)

    @property
    def counted(self) -> list[Answer]:
        """The approvals since the last edit, and any rejection."""
        return [*self.approvals, *(each for each in self.answers if not each.approved)]

    @property
    def heard(self) -> Heard:
        return Heard(self.answers, (*self.former, self.id))

    @property
    def shown(self) -> ApprovalRequest:
        """The request that people answer, with the latest edit that others must also approve."""
        edit = next((each.args for each in self.approvals), None) if self.former else None
        return self.request if edit is None else replace(self.request, args=edit)

    @property
    def status(self) -> Status:
        if self.ending == "edited":
            return "edited"
        if answer := self.answer:
            return "approved" if answer.approved else "rejected"
        if self.ending == "withdrawn" or not self.expires:
            return "withdrawn"
        return "expired" if self.ending or self.expires <= time.time() else "waiting"

    def with_answer(self, answer: Answer, *, was_in_time: bool = False) -> "Ticket":
        """Raises `NotWaiting` or `NotCounted`. `was_in_time` is for an answer that a console took."""
        # A rejection that a console took stands, even if someone approved elsewhere before it arrived.
        overrules = was_in_time and not (answer.approved or self.ending) and self.status == "approved"
        if (first := self.answer) and not overrules:
            raise NotWaiting(f"request {self.id} was already {self.status} by {first.by}", first)
        if not first and self.status != "waiting" and not (was_in_time and self.is_awaited):
            raise NotWaiting(f"request {self.id} {_TOO_LATE[self.status]}, so this answer came too late")
        shown = self.shown.args
        answer = replace(
            answer,
            args=shown if answer.args is None and self.former else answer.args,
            note=answer.note and without_secrets(answer.note),
            for_session=answer.for_session and self.quorum.offers_session,
        )
        self.quorum.counted((*self.answers, answer), self.request.args)
        answer = replace(answer, by=(answer.by or "").strip() or "program")
        ticket = replace(self, answers=(*self.answers, answer))
        if ticket.answer:
            kept_until = max(self.kept_until, time.time() + self.keep) if self.is_kept else self.kept_until
            return replace(ticket, kept_until=kept_until, last_edit=_changes(shown, answer))
        if is_same(answer.args, shown, shown):
            return ticket
        if _has_secret(answer.args):
            raise TipstaffError(
                "this edit holds a secret, which the other approvers would see; reject instead"
            )
        return replace(ticket, id=secrets.token_hex(6), former=(*self.former, self.id))

    def dumps(self) -> str:
        data = {name: getattr(self, name) for name in self.__slots__}
        data |= {"request": as_data(self.request), "answers": list(map(as_data, self.answers))}
        return json.dumps({"version": TICKET_VERSION, **data, "quorum": self.quorum.to_data()})

    @classmethod
    def loads(cls, text: str) -> "Ticket":
        try:
            data = json.loads(text)
            if (version := data.pop("version")) == 1:
                data = first_format.upgraded(**data)
            elif version != TICKET_VERSION:
                raise StateError(f"a queued request has format {version!r}; upgrade Tipstaff to read it")
            data["request"] = as_request(data["request"])
            data["quorum"], data["former"] = Quorum.from_data(data["quorum"]), tuple(data["former"])
            data["answers"] = tuple(map(stored_answer, data["answers"]))
            data["outcome"] = data["outcome"] and Outcome(*data["outcome"])
            return cls(**data)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise StateError(f"a queued request is damaged: {error!r}") from None


def key_of(request: ApprovalRequest) -> str:
    """The same for identical calls that are asked about for the same reasons, whatever their cause."""
    reasons = sorted(reason.partition(BECAUSE)[0] for reason in request.reasons)
    same = [request.agent, request.session, request.tool, request.digest, reasons]
    return sha256(json.dumps(same).encode()).hexdigest()


def as_data(value: ApprovalRequest | Answer) -> dict[str, Any]:
    return {name: plain(getattr(value, name)) for name in value.__slots__}


def as_request(data: Mapping[str, Any]) -> ApprovalRequest:
    return ApprovalRequest(**{**data, "reasons": tuple(data["reasons"])})


def stored_answer(data: Mapping[str, Any]) -> Answer:
    return Answer(**{**data, "groups": tuple(data.get("groups", ()))})


def _changes(shown: Mapping[str, Any], answer: Answer) -> str:
    if not answer.approved or answer.args is None:
        return ""
    args = plain(answer.args)
    changed = {name: args.get(name) for name in {**shown, **args} if args.get(name) != shown.get(name)}
    text = without_secrets(json.dumps(changed, ensure_ascii=False)) if changed else ""
    return text if len(text) <= _EDIT_SHOWN else f"{text[:_EDIT_SHOWN]}... (cut)"


def _has_secret(value: Any) -> bool:
    text = json.dumps(plain(value), ensure_ascii=False)
    return without_secrets(text) != text
