"""Whose call it is. That person may not approve it, so an ask cannot go ahead without their name."""

from tipstaff._finding import DENY, Finding
from tipstaff._permission.case import Case
from tipstaff._reading.values import value_at

RULE = "an ask needs the requester's name"


def requester_of(case: Case) -> str | None:
    """None where the policy names no requester, or the context lacks a name or a numeric id for them."""
    if (dotted := case.policy.settings.approvals.requester) is None:
        return None
    name = value_at(case.call.context, dotted.removeprefix("context."))
    return (str(name).strip() or None) if type(name) in (str, int) else None


def unknown_requester(case: Case, immune: bool) -> Finding | None:
    """The deny that takes the place of an ask."""
    if (dotted := case.policy.settings.approvals.requester) is None or requester_of(case):
        return None
    source = case.policy.document.place("approvals", "requester")
    reason = f"This call needs a person's approval, and `{dotted}` does not say whose request it is."
    return Finding(DENY, "deny", source, f"{RULE} in `{dotted}`", reason, immune)
