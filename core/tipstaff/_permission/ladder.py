"""The permission ladder. Every layer has its say, and the first step that applies decides."""

from collections.abc import Sequence

from tipstaff._finding import ALLOW, ASK, DENY, LIFTABLE, SET_ASIDE, TIGHTENS, Finding, Verdict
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
_RUNG = {step: rung for rung, step in enumerate(STEPS)}


def findings(case: Case) -> list[Finding]:
    """What each layer says of the call. The rate limit comes later, since its counts may still move."""
    return [
        *switches.findings(case),
        *declared.findings(case),
        *floor.findings(case),
        *rules.findings(case),
        *scope.findings(case),
        case.policy.agent_or_unlisted(case.call.agent).fallback,
    ]


def arrange(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The findings that count, from the top step down, and those that are set aside or lifted."""
    org_allows = "org_allow" in [finding.step for finding in findings]
    ladder: list[Finding] = []
    aside: list[Finding] = []
    for finding in findings:
        is_aside = finding.force is SET_ASIDE or (org_allows and finding.force is LIFTABLE)
        (aside if is_aside else ladder).append(finding)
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
) -> tuple[Finding, Verdict, list[Finding]]:
    """The winner, what happens to the call, and what stands in its way. The strictest gate wins.

    In observe mode the winner is the same, but only an immune finding stands in the way.
    """
    obstacles = _obstacles(deciding)
    winner = (obstacles or deciding)[0]
    if observing:
        obstacles = _obstacles([finding for finding in ladder if finding.immune])
    return winner, obstacles[0].verdict if obstacles else ALLOW, obstacles


def _obstacles(findings: Sequence[Finding]) -> list[Finding]:
    """The first deny, or else every ask."""
    asks = []
    for finding in findings:
        if finding.verdict is DENY:
            return [finding]
        if finding.verdict is ASK:
            asks.append(finding)
    return asks


def _place(finding: Finding) -> tuple[int, int, str, str]:
    """Within a step: priority, then the text, so that the order of rules and providers never counts."""
    return _RUNG[finding.step], finding.priority, finding.rule, finding.source
