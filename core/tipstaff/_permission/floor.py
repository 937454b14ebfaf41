"""Brings the floor, the safety gates and the crossover rule to the ladder."""

from functools import partial

from tipstaff._finding import DENY, Finding
from tipstaff._floor.floor import floor_findings
from tipstaff._permission.case import Authority, Case
from tipstaff._permission.tally import Tally

_UNREADABLE = "floor:unreadable-argument"


def add_floor(case: Case, tally: Tally) -> None:
    if case.best_arguments:
        return
    reading, state = case.reading, case.view.session
    if name := reading.unreadable_argument():
        reason = f"The argument `{name}` cannot be read, so it could name any file or command."
        tally.findings.append(Finding(DENY, "floor", _UNREADABLE, f"`{name}` is unreadable", reason, True))
    if state.untrusted is None and not reading.scripts and case.gates.clears(reading):
        return
    findings = [*floor_findings(reading), *case.gates.findings(reading)]
    if state.untrusted is not None:
        passages = partial(case.passages, case.call.session)
        findings += case.policy.crossover.findings(
            case.call, reading, state, passages, partial(_is_allowed, case)
        )
    for finding in findings:
        (tally.findings if finding.verdict is DENY else tally.tightening).append(finding)


def _is_allowed(case: Case, host: str) -> bool:
    """Whether an allow that covers this very call names the host."""
    trusted = (layer for layer in case.layers if layer.authority is not Authority.UNNAMED_PROVIDER)
    allows = (rule for layer in trusted for index in layer.indexes for rule in case.naming(index).allows)
    naming_it = (rule for rule in allows if any(pattern.covers(host, "") for pattern in rule.hosts))
    return any(rule.matches(case.call, case.reading) for rule in naming_it)
