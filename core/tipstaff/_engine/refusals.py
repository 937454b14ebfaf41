"""What a model is told when a call is refused, and the decision for a fault inside Tipstaff."""

import logging

from tipstaff._base.printable import printable
from tipstaff._decision import Decision, ToolDenied, because, reason_of, sentences, with_cause
from tipstaff._engine.consent import Consent
from tipstaff._engine.judgement import Judgement, trace_entry
from tipstaff._errors import LimitError, StateError, TipstaffError
from tipstaff._finding import DENY, PERMISSION, Cause, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.rules import commands_behind
from tipstaff._policy.policy import Policy
from tipstaff._policy.providers import ProviderError
from tipstaff._spin.guard import may_run_after_a_wait

_SAME = "The same call will be refused again."
_SAME_FOR_NOW = "As things stand, the same call will be refused again."
_SETTLED = "Do not repeat the same call."
_LATER = "Trying it again now will not help; it may work later."
_ANEW = "Make the call again, and they will be asked anew."
_WAIT_FIRST = (
    "If you are waiting for something to change, wait a few seconds before each try, with a wait tool or "
    "`sleep`, and it will run. Otherwise try something different."
)
_UNREADABLE_LINE = (
    "What this line would run cannot be known, so it meets every rule against a command. "
    "Check its quoting, and name each program outright."
)
ADVICE = {
    "paused": "No tool will run until a person resumes it, so stop and tell the user.",
    "spin": "Repeating it will not help; try something different.",
}
_UNAPPROVED = {
    "rejected": ("A person rejected this call.", _SETTLED),
    "timeout": ("This call needs a person's approval, and no answer came in time.", _LATER),
    "unavailable": ("This call needs a person's approval, and there is nobody to ask.", _SAME),
    "cancelled": ("This call was cancelled while it waited for approval.", _LATER),
    "outdated": ("This call needs a person's approval, and their answer does not cover it.", _ANEW),
    "pending": (
        "This call is pending a person's approval.",
        "The identical call will run once it is approved.",
    ),
}
_BEFORE_A_CAUSE = {
    "rejected": "A person rejected this call. It needed approval",
    "timeout": "No answer came in time, and this call needs a person's approval",
    "unavailable": "There is nobody to ask, and this call needs a person's approval",
    "cancelled": "This call was cancelled while it waited for the approval that it needs",
    "outdated": "A person's answer does not cover this call, which needs approval",
    "pending": "This call is pending a person's approval",
}


class UnusableAnswer(TipstaffError):
    """A way of asking failed, or gave an answer that makes no sense for the call."""


_UNEXPECTED = ("error", "It could not be judged, because a check failed with an error.")
_CAUSES: dict[type[Exception], tuple[str, str]] = {
    StateError: ("state", "It could not be judged, because the state store cannot be used."),
    ProviderError: ("provider", _UNEXPECTED[1]),
    UnusableAnswer: ("approval", "It needs a person's approval, and the answer could not be used."),
}


def message(tool: str, *texts: str | None) -> str:
    return sentences(f"Tipstaff denied the call to {printable(tool[:200])}.", *texts)


def refusal(judgement: Judgement, consent: Consent) -> ToolDenied:
    """The refusal of a call that the gates denied, or that nobody approved."""
    case, name = judgement.case, judgement.case.tool.called or judgement.case.tool.name
    if judgement.effect is DENY:
        obstacle = judgement.obstacles[0]
        edit = "A person edited its arguments first." if consent.edited else None
        reason, cause = case.policy.mask_rule(reason_of(obstacle)), judgement.cause(obstacle)
        text = message(name, edit, with_cause(reason, DENY, cause), _advice(obstacle, cause, case))
        return ToolDenied(text, judgement.decision())
    what, advice = _UNAPPROVED[str(consent.refusal)]
    causes = list(map(judgement.cause, judgement.obstacles))
    if named := [cause for cause in causes if cause.text]:
        what = because(_BEFORE_A_CAUSE[str(consent.refusal)], *named)
    reasons = dict.fromkeys(ask.reason for ask in judgement.obstacles)
    if advice == _SAME and any(cause.may_change for cause in causes):
        advice = _SAME_FOR_NOW
    if overrun := next((ask.overrun for ask in judgement.obstacles if ask.overrun), None):
        advice = (
            overrun.outlook if advice in (_SAME, _SAME_FOR_NOW, _SETTLED) else f"{overrun.outlook} {advice}"
        )
    told = judgement.mask(sentences(what, *reasons, consent.detail))
    decision = judgement.decision(judgement.winner._replace(verdict=DENY, reason=told))
    return ToolDenied(message(name, told, advice), decision)


def _advice(deny: Finding, cause: Cause, case: Case) -> str:
    if deny.overrun:
        return deny.overrun.outlook
    if {part.kind for part in commands_behind(deny, case)} == {"opaque"}:
        return _UNREADABLE_LINE
    if deny.step == "rate_limit":
        return _lock_advice(case)
    if deny.step == "spin" and may_run_after_a_wait(deny):
        return _WAIT_FIRST
    return ADVICE.get(deny.step, _SAME_FOR_NOW if cause.may_change else _SAME)


def _lock_advice(case: Case) -> str:
    if case.policy.settings.denial_scope == "asks":
        return (
            "This call needs a person's approval, and for a while nobody will be asked about calls like it. "
            "Calls that need no approval still run. Make one of those, or tell the user."
        )
    if case.reading.scripts:
        what = "What was refused is locked for a while, in any line and with any options."
    elif case.reading.operation:
        what = "This operation is locked for a while, whatever the other arguments."
    else:
        what = "It is locked for a while, whatever the arguments."
    return f"{what} Do not try it again; tell the user."


def fault(tool: str, error: Exception, policy: Policy) -> ToolDenied:
    """The refusal for an error. The cause goes to the operator; the model hears only of a limit."""
    expected = isinstance(error, TipstaffError | ProviderError)
    cause = printable(
        policy.classifier.mask_text(str(error) if expected else f"{type(error).__name__}: {error}")[:2000]
    )
    if isinstance(error, LimitError):
        source, told = "limit", (cause[:1].upper() + cause[1:], "Only a smaller call can pass.")
    else:
        source, why = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), _UNEXPECTED)
        told = (why, _LATER)
        logging.getLogger("tipstaff").error("A call to %s was denied: %s", printable(tool[:200]), cause)
    return ToolDenied(message(tool, *told), error_decision(PERMISSION, source, cause))


def error_decision(gate: str, source: str, cause: str) -> Decision:
    return lone_decision(Finding(DENY, "error", source, cause, cause, immune=True, gate=gate))


def lone_decision(finding: Finding) -> Decision:
    """The decision for a call that never reached the ladder."""
    return Decision(finding.gate, finding, (trace_entry(finding, "decided"),))
