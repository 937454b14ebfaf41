"""Locks a tool that keeps being refused, so that a model cannot probe the policy or tire a person out.

A count's key is a digest of the rules in force, the agent and the tool, followed by a digest of each
refused operation. A change of rules therefore starts every count afresh.
"""

from collections import Counter

from tipstaff._base.digest import digest
from tipstaff._finding import ASK, DENY, Finding, Verdict
from tipstaff._permission.case import Case
from tipstaff._permission.rules import commands_behind, ordinary_allows
from tipstaff._rules.rule import uncovered_commands

UNCOUNTED = ("paused", "undeclared", "rate_limit", "error")
_KEPT = 200

Denials = tuple[tuple[str, float], ...]


def lock(case: Case, verdict: Verdict) -> Finding | None:
    """The lock's refusal of a call that would otherwise get this verdict."""
    settings = case.policy.settings
    if (limit := settings.denial_limit) is None or case.is_with_a_person:
        return None
    if settings.denial_scope == "asks" and verdict is not ASK:
        return None
    tool = _tool_key(case)
    counts = Counter(key for key, _ in _recent(case) if key.startswith(tool))
    locked = [set(key.split()[1:]) for key, count in counts.items() if count >= limit]
    operations = set(map(digest, _operations(case))) if locked else set()
    if not any(refused <= operations for refused in locked):
        return None
    is_written = "denial_limit" in settings.model_fields_set
    source = case.policy.document.place("denial_limit") if is_written else "denial_limit"
    return Finding(DENY, "rate_limit", source, f"refused {limit} times in {settings.denial_window:g} seconds")


def counted(case: Case, refusal: Finding) -> Denials:
    """The session's counts, with this refusal among them."""
    limit = case.policy.settings.denial_limit
    if limit is None or refusal.step in UNCOUNTED:
        return case.view.session.denials
    operations = sorted(set(map(digest, _refused_operations(case, refusal))))[:16]
    # The floor's asks are about a line as a whole, so they lock none of its commands by itself.
    groups = [operations] if refusal.step == "firm_ask" else [[operation] for operation in operations]
    added = [(" ".join([_tool_key(case), *group]), case.now) for group in groups]
    return (*_recent(case)[-max(_KEPT, 16 * limit) :], *added)


def _recent(case: Case) -> Denials:
    since = case.now - case.policy.settings.denial_window
    return tuple(denial for denial in case.view.session.denials if denial[1] > since)


def _tool_key(case: Case) -> str:
    org = case.org.digest if case.org else ""
    return digest(
        f"{case.policy.digest} {case.overlay.digest} {org} {case.call.agent!r} {case.call.tool.casefold()}"
    )


def _operations(case: Case) -> list[str]:
    operations = [part.operation for script in case.reading.scripts for part in script.parts]
    return [operation or "" for operation in operations] or [
        (case.reading.operation or "").strip().casefold()
    ]


def _refused_operations(case: Case, refusal: Finding) -> list[str]:
    if refusal.operation is not None:
        return [refusal.operation]
    if not case.reading.scripts:
        return _operations(case)
    parts = commands_behind(refusal, case) or uncovered_commands(
        ordinary_allows(case, case.could_match), case.environment
    )
    operations = [part.operation or "" for part in parts] or _operations(case)
    return [operation for operation in operations if operation != "cd"] or operations
