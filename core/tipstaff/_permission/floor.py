"""Brings the floor, the safety gates and the crossover rule to the ladder."""

from functools import partial

from tipstaff._finding import DENY
from tipstaff._floor.floor import floor_findings
from tipstaff._permission.case import Authority, Case
from tipstaff._permission.tally import Tally


def add_floor(case: Case, tally: Tally) -> None:
    if case.best_arguments:
        return
    reading, state = case.reading, case.view.session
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
    trusted = (layer for layer in case.layers if layer.authority is not Authority.UNNAMED_PROVIDER)
    return any(index.names_host(host, case.call.agent) for layer in trusted for index in layer.indexes)
