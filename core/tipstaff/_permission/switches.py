"""What stops all of an agent's calls at once: the kill switch, and an org with no valid bundle."""

from tipstaff._finding import DENY, Finding
from tipstaff._org.policy import OrgPolicy
from tipstaff._permission.case import Case
from tipstaff._permission.tally import Tally

_NO_BUNDLE = "The organisation's policy is not available just now."


def add_pauses(case: Case, tally: Tally) -> None:
    agent, overlay = case.call.agent, case.overlay.disabled
    if case.view.paused:
        tally.findings.append(_pause("kill switch", "paused; `tipstaff resume` ends it"))
    if place := case.policy.agent_or_unlisted(agent).disabled:
        tally.findings.append(_pause(place, "enabled: false"))
    if overlay and (place := overlay.get(agent) or overlay.get("*")):
        tally.findings.append(_pause(place, "enabled: false"))
    if case.org is not None and case.org.pauses(agent):
        tally.findings.append(_pause(case.org.source, "paused by the org"))


def add_missing_bundle(org: OrgPolicy, tally: Tally) -> None:
    if org.problem:
        tally.findings.append(Finding(DENY, "org_deny", org.source, org.problem, _NO_BUNDLE, True, 0))


def _pause(source: str, rule: str) -> Finding:
    return Finding(DENY, "paused", source, rule, immune=True)
