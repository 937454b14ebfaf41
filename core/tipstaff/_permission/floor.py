"""Brings the floor, the safety gates and the crossover rule to the ladder."""

from functools import partial

from tipstaff._finding import DENY, TIGHTENS, Finding
from tipstaff._floor.floor import floor_findings
from tipstaff._permission.case import Authority, Case

_UNREADABLE = "floor:unreadable-argument"


def findings(case: Case) -> list[Finding]:
    reading, policy, state = case.reading, case.policy, case.view.session
    found: list[Finding] = []
    if reading.scripts or not policy.safety_gates.are_plain(reading.files):
        found += (*floor_findings(reading), *policy.safety_gates.findings(reading, case.call.tool))
    if reading.profile._must_be_read and (name := reading.unreadable_argument()):
        reason = f"The argument `{name}` cannot be read, so it could name any file or command."
        found.append(Finding(DENY, "floor", _UNREADABLE, f"`{name}` is unreadable", reason, True))
    if state.untrusted is not None:
        found += policy.crossover.findings(
            case.call, reading, state, case.passages, partial(_is_allowed, case)
        )
    return found and [each if each.verdict is DENY else each._replace(force=TIGHTENS) for each in found]


def _is_allowed(case: Case, host: str) -> bool:
    """Whether an allow that covers this very call names the host."""
    trusted = (layer for layer in case.layers if layer.authority is not Authority.UNNAMED_PROVIDER)
    naming_it = (
        r
        for layer in trusted
        for r in case.could_match(layer.allows)
        if any(each.covers(host) for each in r.hosts)
    )
    return any(rule.matches(case.environment) for rule in naming_it)
