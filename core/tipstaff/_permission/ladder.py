"""The permission ladder. Every layer has its say, and the first step that applies decides."""

from typing import NamedTuple

from tipstaff._finding import ALLOW, ASK, DENY, Finding
from tipstaff._permission import declared, floor, rate_limit, rules, scope, switches
from tipstaff._permission.case import Case
from tipstaff._permission.tally import Tally

STEPS = (
    "paused",
    "undeclared",
    "rate_limit",
    "floor",
    "org_deny",
    "deny",
    "firm_ask",
    "org_allow",
    "plugin",
    "ask",
    "allow",
    "tier",
    "default",
)
_RUNG = {step: rung for rung, step in enumerate(STEPS)}


class Ruling(NamedTuple):
    winner: Finding
    findings: list[Finding]
    """All that apply, from the top of the ladder down."""
    asks: list[Finding]
    """What a person must approve, where the winner asks."""


def gather(case: Case) -> Tally:
    """All but the rate limit, whose counts may still move before the call is admitted."""
    tally = Tally()
    switches.add_pauses(case, tally)
    if case.policy.agents or case.call.plugin:
        declared.add_undeclared(case, tally)
        declared.add_baseline(case, tally)
    floor.add_floor(case, tally)
    if case.org is not None:
        switches.add_missing_bundle(case.org, tally)
    rules.add_rules(case, tally)
    if case.view.session.scope is not None:
        scope.add_scope(case, case.view.session.scope, tally)
    tally.findings.append(case.policy.agent_or_unlisted(case.call.agent).fallback)
    return tally


def climb(case: Case, tally: Tally) -> Ruling:
    findings = tally.findings.copy()
    if case.view.session.denials:
        findings += rate_limit.findings(case)
    if len(findings) > 1:
        findings.sort(key=_place)
    if tally.tightening:
        # These ask where the call would have run, and never in place of a tier's deny.
        ordinary = findings
        findings = sorted(ordinary + tally.tightening, key=_place)
        if ordinary[0].verdict is DENY:
            return Ruling(ordinary[0], findings, [])
    if findings[0].verdict is not ASK:
        return Ruling(findings[0], findings, [])
    asks = _leading_asks(findings)
    if case.policy.settings.auto_approve and case.is_on("auto_approve"):
        asks = [ask for ask in asks if ask.immune]
    if asks:
        return Ruling(asks[0], findings, asks)
    return Ruling(
        Finding(ALLOW, "auto_approve", case.policy.document.place("auto_approve"), "auto_approve: true"),
        findings,
        [],
    )


def _place(finding: Finding) -> tuple[int, int, str, str]:
    """Within a step: priority, then the text, so that the order of rules and providers never counts."""
    return _RUNG[finding.step], finding.priority, finding.rule, finding.source


def _leading_asks(findings: list[Finding]) -> list[Finding]:
    asks = findings[:1]
    for finding in findings[1:]:
        if finding.verdict is not ASK or finding.step in ("tier", "default"):
            break
        asks.append(finding)
    return asks
