"""What a person is asked, and what they may answer."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

_KINDS: dict[str, Any] = {
    "approved": bool,
    "for_session": bool,
    "args": Mapping | None,
    "note": str | None,
    "by": str | None,
    "groups": list | tuple | set | frozenset,
}


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    tool: str
    args: Mapping[str, Any]
    """A copy of the arguments, whole, with secrets masked."""
    agent: str
    session: str
    context: Mapping[str, Any]
    reasons: tuple[str, ...]
    digest: str
    """Ties an answer to this agent, session, context, tool and these arguments."""
    timeout: float = 300
    """How many seconds the call will wait for the answer."""


@dataclass(frozen=True, slots=True)
class Answer:
    """An approver's answer, where `True` or `False` says too little."""

    approved: bool
    _: KW_ONLY
    for_session: bool = False
    """Also approve this same call, for these same reasons, for the rest of the session."""
    args: Mapping[str, Any] | None = None
    """All the arguments to use instead. They pass the gates as a new call."""
    note: str | None = None
    """What to tell the model about a refusal or an edit."""
    by: str | None = None
    """Who answered, for the audit log."""
    groups: Sequence[str] = ()
    """The groups that they are in, for a rule with `approvers`."""


Reply = bool | Answer | Sequence[Answer]
Approver = Callable[[ApprovalRequest], Reply | Awaitable[Reply]]


class Heard(NamedTuple):
    """What people have said about a call."""

    answers: tuple[Answer, ...] = ()
    requests: tuple[str, ...] = ()
    """The id of each queued request that they answered."""


class Unanswered(Exception):
    """A way of asking ended with too few answers."""

    def __init__(self, status: str, heard: Heard | None = None) -> None:
        super().__init__(status)
        self.status = status
        """`timeout`, or `pending` where the question stays open for a later identical call."""
        self.heard = heard or Heard()


class Dismissed(Unanswered):
    """A framework's question was closed with no answer, so the queue may still get one."""


def as_heard(reply: object) -> Heard:
    """Only `True` approves: a truthy `"no"`, or None, is a fault."""
    if isinstance(reply, Heard):
        return reply
    if isinstance(reply, list | tuple) and reply and all(isinstance(each, Answer) for each in reply):
        return Heard(tuple(map(as_answer, reply)))
    if not isinstance(reply, bool | Answer):
        raise TypeError(
            f"the approver returned {type(reply).__name__}, not True, False, an Answer or several"
        )
    return Heard((as_answer(reply),))


def as_answer(reply: object) -> Answer:
    answer = Answer(reply) if isinstance(reply, bool) else reply
    if not isinstance(answer, Answer):
        raise TypeError(f"an answer is True, False or an Answer, not {type(reply).__name__}")
    for name, kind in _KINDS.items():
        if not isinstance(getattr(answer, name), kind):
            raise TypeError(f"Answer.{name} cannot be {type(getattr(answer, name)).__name__}")
    if not all(isinstance(group, str) for group in answer.groups):
        raise TypeError("Answer.groups is a list of names")
    return replace(answer, groups=tuple(answer.groups))


def plain(value: Any) -> Any:
    """As JSON data. What JSON cannot hold is described."""
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else repr(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return repr(value)
