"""Asking through a framework that hands back one answer for a call, and does not say to which question.

So a call gets one question. Its journal says what that was about, and the answer is good for nothing else.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tipstaff._approvals.request import ApprovalRequest, Reply, Unanswered
from tipstaff._approvals.suspension import REFUSED, Journal, Suspension


class OneQuestion(NamedTuple):
    key: str
    """The same when the call is resumed, and different for every other call."""
    answer: Reply | None = None
    """What the framework has handed back, if it is resuming the call."""
    suspend: Callable[[ApprovalRequest], object] | None = None
    """Raises the framework's signal. None where it cannot suspend the call just now."""


class Asking:
    """One attempt at a call, before one of the parties that govern its tool. They share the one answer."""

    unique = True

    def __init__(self, question: OneQuestion, party: int, answered: list[Reply]) -> None:
        self.key, self._question, self._answered = f"{question.key} {party}", question, answered

    @classmethod
    def each(cls, question: OneQuestion) -> Callable[[int], "Asking"]:
        answered: list[Reply] = []
        return lambda party: cls(question, party, answered)

    @property
    def is_answered(self) -> bool:
        return bool(self._answered)

    @property
    def can_ask(self) -> bool:
        return self._question.suspend is not None and not self._answered

    def ask(self, request: ApprovalRequest) -> Reply:
        """Put the question. An answer that is here already was given to another, so it is left aside."""
        if self._question.suspend is not None:
            self._question.suspend(request)
        raise Unanswered("unavailable")

    def again(self, journal: Journal, request: ApprovalRequest) -> Reply:
        """Come back to the stored question. A refusal is final, so that a late yes cannot undo a no."""
        if request.digest != journal.about or journal.ended == REFUSED or self._answered:
            raise Unanswered("outdated")
        if (answer := self._question.answer) is None:
            return self.ask(request)
        self._answered.append(answer)
        return answer


def for_old_question(suspension: Suspension, journal: Journal) -> Callable[[ApprovalRequest], object]:
    return partial(suspension.again, journal) if isinstance(suspension, Asking) else suspension.ask


def for_new_question(suspension: Suspension | None) -> Suspension | None:
    return None if isinstance(suspension, Asking) and not suspension.can_ask else suspension
