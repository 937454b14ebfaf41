"""What a record says of the people who were asked, in the words of `tipstaff log` and the console.

A device or a later release may have written the record, so no field is trusted to have its shape.
"""

import re
from typing import Any

_ANSWER_EVENTS = ("approve", "approved", "reject", "rejected")
_ENDINGS = {
    "remembered": "approved for the session",
    "pending": "a person was asked",
    "timeout": "no answer in time",
    "unavailable": "nobody to ask",
    "outdated": "the answer did not cover it",
    "cancelled": "the caller stopped waiting",
}
_ENDINGS_AFTER_APPROVALS = {"pending": "more must approve", "timeout": "too few approvals in time"}

OWN_WORDS = " ".join(
    [
        *_ENDINGS.values(),
        *_ENDINGS_AFTER_APPROVALS.values(),
        "after an answer by someone unnamed, edited, and approved, rejected",
    ]
)
"""Every word that this module may add to a record's own."""
SIGN = 'pprov[ae][lrd]"'
"""A call that `was_asked` has the verdict `ask`, or this glob or regex in its stored JSON."""


def was_asked(record: Any) -> bool:
    """Whether a call needed a person's answer. If none came, or a no, its verdict is `deny`."""
    return record["kind"] == "call" and bool(
        record["verdict"] == "ask"
        or record.get("approval")
        or record.get("approver")
        or any("approved" in each for each in _answers(record))
        or record.get("source") == "approval"  # The answer could not be used.
    )


def people(record: Any) -> list[str]:
    """Everyone who answered a call, or the one who gave an answer."""
    if record["kind"] == "event":
        return [record["by"]] if requests(record) else []
    names = [
        each["by"] for each in _answers(record) if "approved" in each and isinstance(each.get("by"), str)
    ]
    if names or not isinstance(approver := record.get("approver"), str):
        return names
    # An older record, or a call that an approval for the session covered, has only this.
    return list(dict.fromkeys([*approver.split(", "), approver]))


def ending(call: Any) -> str:
    """How the asking ended, and who decided. Empty where nobody was asked."""
    approval, approver = call.get("approval"), call.get("approver")
    if not approval:
        return f"after an answer by {approver}" if approver else ""
    words = _ENDINGS | (_ENDINGS_AFTER_APPROVALS if _answers(call) else {})
    if approval == "edited" and len(_answers(call)) > 1:
        words["edited"] = "edited, and approved"  # The record does not say which of them edited.
    said = words.get(str(approval), str(approval))
    is_decided = approver and approval in ("approved", "edited", "rejected", "remembered")
    return f"{said} by {approver}" if is_decided else said


def answers(call: Any) -> list[str]:
    """Each answer, in order, such as "ann (managers) approved"."""
    return [
        f"{_who(each)} {'approved' if each.get('approved') is True else 'rejected'}"
        for each in _answers(call)
    ]


def other_answers(call: Any) -> list[str]:
    """All the answers, where `ending` leaves one out."""
    names = ", ".join(str(each.get("by")) for each in _answers(call) if each.get("by"))
    is_said = len(_answers(call)) <= 1 or call.get("approval") != "rejected"
    return [] if is_said and (not names or ending(call).endswith(f" by {names}")) else answers(call)


def requests(record: Any) -> list[str]:
    """The ids of a call's queued requests, or of the one that an answer was given to."""
    match record:
        case {"kind": "call", "requests": [*ids]}:
            pass
        case {"kind": "event", "event": name, "detail": {"request": id}} if name in _ANSWER_EVENTS:
            ids = [id]
        case _:
            return []
    return list(filter(is_request_id, ids))


def is_request_id(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-f]{8,64}", value) is not None


def _answers(call: Any) -> list[Any]:
    given = call.get("answers")
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def _who(answer: Any) -> str:
    name, groups = answer.get("by") or "someone unnamed", answer.get("groups")
    return f"{name} ({', '.join(map(str, groups))})" if groups and isinstance(groups, list) else str(name)
