"""What a model is told when a call is refused, and the decision for a fault inside Tipstaff."""

import logging

from tipstaff._base.printable import printable
from tipstaff._decision import Decision, ToolDenied, reason_of
from tipstaff._engine.consent import Consent
from tipstaff._engine.judgement import Judgement, trace_entry
from tipstaff._errors import LimitError, StateError, TipstaffError
from tipstaff._finding import DENY, PERMISSION, Finding
from tipstaff._permission.case import Case
from tipstaff._permission.rules import commands_behind, limit_behind
from tipstaff._policy.policy import Policy
from tipstaff._policy.providers import ProviderError

_NO_USE = "Trying it again will not help."
_LATER = "Trying it again now will not help; it may work later."
_UNREADABLE_LINE = (
    "What this line would run cannot be known, so it meets every rule against a command. "
    "Check its quoting, and name each program outright."
)
ADVICE = {
    "paused": "No tool will run until a person resumes it, so stop and tell the user.",
    "rate_limit": "It is locked for a while, whatever the arguments. Do not try it again; tell the user.",
    "spin": "Repeating it will not help; try something different.",
}
_UNAPPROVED = {
    "rejected": ("A person rejected this call.", _NO_USE),
    "timeout": ("This call needs a person's approval, and no answer came in time.", _LATER),
    "unavailable": ("This call needs a person's approval, and there is nobody to ask.", _NO_USE),
    "cancelled": ("This call was cancelled while it waited for approval.", _LATER),
    "pending": (
        "This call is pending a person's approval.",
        "The identical call will run once it is approved.",
    ),
    "used": ("This call has already run once on its approval, and was not run a second time.", _NO_USE),
}


class UnusableAnswer(TipstaffError):
    """A way of asking failed, or gave an answer that makes no sense for the call."""


_UNEXPECTED = ("error", "It could not be judged, because a check failed with an error.")
_CAUSES: dict[type[Exception], tuple[str, str]] = {
    StateError: ("state", "It could not be judged, because the state store cannot be used."),
    ProviderError: ("provider", _UNEXPECTED[1]),
    UnusableAnswer: ("approval", "It needs a person's approval, and the answer could not be used."),
}


def message(tool: str, *sentences: str | None) -> str:
    return " ".join(
        [f"Tipstaff denied the call to {printable(tool[:200])}.", *map(_sentence, filter(None, sentences))]
    )


def refusal(judgement: Judgement, consent: Consent) -> ToolDenied:
    """The refusal of a call that the gates denied, or that nobody approved."""
    case, name = judgement.case, judgement.case.tool.called or judgement.case.tool.name
    if judgement.effect is DENY and consent.refusal != "used":
        obstacle = judgement.obstacles[0]
        edit = "A person edited its arguments first." if consent.edited else None
        reason = case.policy.mask_rule(reason_of(obstacle))
        return ToolDenied(message(name, edit, reason, _advice(obstacle, case)), judgement.decision())
    what, advice = _UNAPPROVED[str(consent.refusal)]
    reasons = dict.fromkeys(ask.reason for ask in judgement.obstacles)
    if overrun := next((ask.overrun for ask in judgement.obstacles if ask.overrun), None):
        advice = overrun.outlook if advice == _NO_USE else f"{overrun.outlook} {advice}"
    told = judgement.mask(" ".join(map(_sentence, filter(None, (what, *reasons, consent.detail)))))
    decision = judgement.decision(judgement.winner._replace(verdict=DENY, reason=told))
    return ToolDenied(message(name, told, advice), decision)


def _advice(deny: Finding, case: Case) -> str:
    if deny.overrun:
        return deny.overrun.outlook
    if {part.kind for part in commands_behind(deny, case)} == {"opaque"}:
        return _UNREADABLE_LINE
    rule = limit_behind(deny, case)
    if rule and rule.variables & {"seen", "now"}:
        return "Trying it again will not help until that has changed."
    return ADVICE.get(deny.step, _NO_USE)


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


def _sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?")) else f"{text}."
