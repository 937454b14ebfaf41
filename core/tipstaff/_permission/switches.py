"""What stops all of an agent's calls at once: a pause, and an org with no valid bundle."""

from tipstaff._finding import DENY, Finding
from tipstaff._permission.case import Case

_NO_BUNDLE = "The organisation's policy is not available just now."


def findings(case: Case) -> list[Finding]:
    overlay, org, found = case.overlay.disabled, case.org, []
    if case.view.paused:
        found.append(_pause("kill switch", "paused; `tipstaff resume` ends it"))
    if place := case.agent.disabled:
        found.append(_pause(place, "enabled: false"))
    if overlay and (place := overlay.get(case.call.agent) or overlay.get("*")):
        found.append(_pause(place, "enabled: false"))
    if org is not None and org.pauses(case.call.agent):
        found.append(_pause(org.source, "paused by the org"))
    if org is not None and org.problem:
        found.append(Finding(DENY, "org_deny", org.source, org.problem, _NO_BUNDLE, True, 0))
    return found


def _pause(source: str, rule: str) -> Finding:
    return Finding(DENY, "paused", source, rule, immune=True)
