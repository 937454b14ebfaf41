"""What a person is asked, and what they may answer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any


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


class Unanswered(Exception):
    """A way of asking ended with no answer."""

    def __init__(self, status: str, ticket: str | None = None) -> None:
        super().__init__(status, ticket)
        self.status = status
        """`timeout`, or `pending` where the question stays open for a later identical call."""
        self.ticket = ticket
