"""A call of which Tipstaff hears only after its tool has run. Its result still has to pass the gates."""

from tipstaff._engine.consent import UNASKED
from tipstaff._engine.life import Attempt, record_admission
from tipstaff._engine.running import Admission
from tipstaff._finding import DENY, SPIN


def adopt(attempt: Attempt) -> tuple[Admission, bool]:
    """The admission to finish, and whether the policy forbids the call. Nothing is spent or logged yet."""
    engine, tool, args, session = attempt[:4]
    judgement = engine.judge(tool, args, session, as_unspent=True, was_asked=True)
    case, policy = judgement.case, judgement.case.policy
    assessment = judgement.assessment or policy.classifier.assess(
        case.call, case.reading, case.view.session, policy.providers.ask_labels
    )
    with engine.store.transaction(tool.agent, session) as transaction:
        case = case._replace(view=transaction.view, tallies=(), receipt=None)
        judgement = judgement._replace(case=case, assessment=assessment)
        record, admission = record_admission(transaction, judgement, UNASKED, attempt, defers=True)
    # A reader that does not know `late` still sees a verdict that was not enforced.
    record["late"], record["mode"] = True, "observe"
    is_forbidden = any(
        each.verdict is DENY and each.gate != SPIN and not each.overrun for each in judgement.obstacles
    )
    return admission, is_forbidden
