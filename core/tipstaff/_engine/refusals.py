"""What a model is told when a call is refused, and the decision for a fault inside Tipstaff."""

import logging

from tipstaff._base.printable import printable
from tipstaff._decision import Decision, ToolDenied, TraceEntry, reason_of
from tipstaff._engine.judgement import PERMISSION, Judgement
from tipstaff._engine.setup import Setup
from tipstaff._errors import LimitError, StateError, TipstaffError
from tipstaff._finding import DENY, Finding
from tipstaff._policy.providers import ProviderError

_NO_USE = "Trying it again will not help."
_LATER = "Trying it again now will not help; it may work later."
_UNREADABLE_LINE = (
    "What this line would run cannot be known, so it meets every rule against a command. "
    "Check its quoting, and name each program outright."
)
_ADVICE = {
    "paused": "No tool will run until a person resumes it, so stop and tell the user.",
    "rate_limit": "It is locked for a while, whatever the arguments. Do not try it again; tell the user.",
    "spin": "Repeating it will not help; try something different.",
}
UNAPPROVED = {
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
        [f"Tipstaff denied the call to {printable(tool[:200])}.", *map(sentence, filter(None, sentences))]
    )


def denied(
    tool: str,
    obstacle: Finding,
    decision: Decision,
    setup: Setup,
    preface: str | None = None,
    advice: str | None = None,
) -> ToolDenied:
    advice = advice or _ADVICE.get(obstacle.step, _NO_USE)
    return ToolDenied(message(tool, preface, setup.mask_rule(reason_of(obstacle)), advice), decision)


def denied_by_gates(tool: str, judgement: Judgement, preface: str | None) -> ToolDenied:
    obstacle = judgement.obstacles[0]
    met = {part.kind for part in judgement.tally.commands_behind(obstacle, judgement.case)}
    advice = _UNREADABLE_LINE if met == {"opaque"} else None
    return denied(tool, obstacle, judgement.decision(), judgement.setup, preface, advice)


def fault(tool: str, error: Exception, setup: Setup) -> ToolDenied:
    """The cause goes to the operator, in the decision and the log. Only a limit is named to the model."""
    expected = isinstance(error, TipstaffError | ProviderError)
    cause = printable(
        setup.classifier.mask_text(str(error) if expected else f"{type(error).__name__}: {error}")[:2000]
    )
    if isinstance(error, LimitError):
        source, told = "limit", (cause[:1].upper() + cause[1:], "Only a smaller call can pass.")
    else:
        source, why = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), _UNEXPECTED)
        told = (why, _LATER)
        logging.getLogger("tipstaff").error("A call to %s was denied: %s", printable(tool[:200]), cause)
    return ToolDenied(message(tool, *told), error_decision(PERMISSION, source, cause))


def error_decision(gate: str, source: str, cause: str) -> Decision:
    finding = Finding(DENY, "error", source, cause, cause, immune=True)
    return Decision(gate, finding, (TraceEntry(gate, "error", DENY, source, cause, "decided"),))


def sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?")) else f"{text}."
