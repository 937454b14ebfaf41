"""The permission ladder. Every layer has its say, and the first step that applies decides."""

from collections.abc import Sequence
from operator import attrgetter

from tipstaff._finding import ALLOW, ASK, DENY, LIFTABLE, SET_ASIDE, STRICTNESS, TIGHTENS, Finding, Verdict
from tipstaff._permission import declared, floor, rules, scope, switches
from tipstaff._permission.case import Case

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
_STEP, _IMMUNE = attrgetter("step"), attrgetter("immune")
_RUNG = {step: rung for rung, step in enumerate(STEPS)}


def findings(case: Case) -> list[Finding]:
    """What each layer says of the call. The rate limit comes later, since its counts may still move."""
    found = switches.findings(case)
    found += floor.findings(case)
    if case.layers:
        found += rules.findings(case)
    if case.unpinned:
        found.append(case.unpinned)
    if case.policy.agents or case.call.plugin:
        found += declared.findings(case)
    if case.view.session.scope is not None:
        found += scope.findings(case, case.view.session.scope)
    found.append(case.agent.fallback)
    return found


def arrange(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The findings that count, from the top step down, and those that are set aside or lifted."""
    ladder: list[Finding] = []
    aside: list[Finding] = []
    for finding in findings:
        force = finding.force
        is_aside = force is SET_ASIDE or (force is LIFTABLE and "org_allow" in map(_STEP, findings))
        (aside if is_aside else ladder).append(finding)
    if len(ladder) > 1:
        ladder.sort(key=_place)
    return ladder, aside


def climb(ladder: Sequence[Finding], auto_approval: Finding | None) -> list[Finding]:
    """What decides at this gate: one allow, one deny, or every ask that a person must answer."""
    if ladder[0].verdict is not ASK:
        return [ladder[0]]
    # An ask that only tightens never takes the place of a tier's deny.
    ordinary = next(finding for finding in ladder if finding.force is not TIGHTENS)
    if ordinary.verdict is DENY:
        return [ordinary]
    asks = [ladder[0]]
    for finding in ladder[1:]:
        if finding.verdict is not ASK or finding.step in ("tier", "default"):
            break
        asks.append(finding)
    if auto_approval is None:
        return asks
    return [ask for ask in asks if ask.immune] or [auto_approval]


def conclude(
    deciding: Sequence[Finding], ladder: Sequence[Finding], observing: bool
) -> tuple[Finding, Verdict, Sequence[Finding]]:
    """The strictest finding, what happens to the call, and its obstacles: the first deny, or else every ask.

    In observe mode the winner is the same, but only an immune finding is an obstacle.
    """
    winner = deciding[0]
    for finding in deciding[1:]:
        if STRICTNESS[finding.verdict] > STRICTNESS[winner.verdict]:
            winner = finding
    asks = []
    for finding in filter(_IMMUNE, ladder) if observing else deciding:
        if finding.verdict is DENY:
            return winner, DENY, (finding,)
        if finding.verdict is ASK:
            asks.append(finding)
    return winner, ASK if asks else ALLOW, tuple(asks)


def _place(finding: Finding) -> tuple[int, int, bool, str, str]:
    """Within a step: priority, certainty and then the text, so that the order of rules never counts."""
    return _RUNG[finding.step], finding.priority, finding.detail is not None, finding.rule, finding.source
