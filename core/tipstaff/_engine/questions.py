"""A call's `OneQuestion`, apart from the call: for a framework that asks first, or drops a rejected call.

Each function takes the call as every party to it would see it, the first to be asked first.
"""

from tipstaff._approvals.request import ApprovalRequest
from tipstaff._approvals.suspension import Journal
from tipstaff._approvals.ways import BySuspension
from tipstaff._engine.consent import UNASKED, quorum_for
from tipstaff._engine.judgement import Judgement
from tipstaff._engine.life import Attempt, next_question
from tipstaff._finding import DENY


def ask_ahead(attempts: list[Attempt]) -> ApprovalRequest | None:
    """Admits and refuses nothing. The call is judged afresh when it is made."""
    for attempt in attempts:
        judgement, journal = _judged(attempt)
        # Such a prompt gives no name, so it can neither count as an approver nor rule out the requester.
        if journal.ended or quorum_for(judgement):
            continue
        question = next_question(attempt, judgement, UNASKED, journal, None)
        if question and isinstance(question.way, BySuspension):
            return question.request
        if judgement.effect is DENY:
            break
    return None


def first_asked(attempts: list[Attempt]) -> tuple[Attempt, Journal] | None:
    for attempt in attempts:
        _, journal = _judged(attempt)
        if journal.rounds:
            return attempt, journal
    return None


def _judged(attempt: Attempt) -> tuple[Judgement, Journal]:
    assert attempt.suspension is not None
    judgement = attempt.engine.judge(attempt.tool, attempt.args, attempt.session)
    return judgement, Journal.of(
        attempt.engine.store, attempt.session, attempt.suspension, judgement.case.digest
    )
