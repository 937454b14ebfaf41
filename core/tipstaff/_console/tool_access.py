"""Sets the org's rules for one agent beside the verdicts that the agent reported. Nothing is decided here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tipstaff._base.names import NamePattern, bare_name, split_entry
from tipstaff._console.messages import ReportedVerdict
from tipstaff._console.reports import Agent
from tipstaff._org.document import OrgDocument, Row
from tipstaff._org.policy import reach, source_of
from tipstaff._org.tool_lists import NAME_LENGTH, cut

LAYERS = {
    "paused": "Pause",
    "undeclared": "Not declared by its skills or plugin",
    "rate_limit": "Rate limit",
    "floor": "Security floor",
    "org_deny": "Org deny",
    "deny": "Local deny",
    "firm_ask": "Firm ask",
    "org_allow": "Org allow",
    "plugin": "Plugin autonomy",
    "ask": "Local ask",
    "allow": "Local allow",
    "tier": "Tier",
    "default": "No rule matches",
    "auto_approve": "Auto-approve",
    "error": "Error",
}
_ESCAPE = re.compile(r"\\(?:[tnr]|x[0-9a-f]{2}|[uU][0-9a-f]{4})")


class Effect(NamedTuple):
    """One verdict, and the processes that gave it."""

    verdict: ReportedVerdict
    is_current: bool
    sources: list[str]

    def outcomes(self) -> list[str]:
        """The verdict, and those of the rules on arguments. Of denies, only a tier's gives way to an ask."""
        said = self.verdict
        limits = said.limits if said.verdict != "deny" or said.step == "tier" else ()
        return [said.verdict, *(limit.partition(": ")[0] for limit in limits)]


class ToolAccess(NamedTuple):
    tool: str
    setting: Row | None
    """The rule for exactly this tool and agent, which the page's switch changes."""
    other_rules: list[Row]
    """Without those that the agent has reported as limits, which stand beside its verdict."""
    effects: list[Effect]

    def fits(self, text: str, verdict: str, setting: str) -> bool:
        """Whether it passes the page's filters, of which any may be empty."""
        verdicts = [each for effect in self.effects for each in effect.outcomes()]
        settings = (self.setting.action, "set") if self.setting else ("unset",)
        is_named = all(word in self.tool.casefold() for word in text.casefold().split())
        return is_named and verdict in ("", *verdicts) and setting in ("", *settings)


def is_whole(tool: str) -> bool:
    """False where an agent may have cut the name or escaped part of it, so that a rule on it would miss."""
    return 0 < len(tool) < NAME_LENGTH and tool.isprintable() and not _ESCAPE.search(tool)


def _as_limit(row: Row, org: str) -> str:
    """The rule as an agent words it."""
    return cut(f"{row.compile('')} ({source_of(row, org)})")


def tool_access(document: OrgDocument, agent: Agent, verdicts: Iterable[ReportedVerdict]) -> list[ToolAccess]:
    own = reach("agent", agent.name)
    reaches = {reach("org", None), own, *(reach("device", device.name) for device in agent.devices)}
    settings: dict[str, Row] = {}
    others: defaultdict[str | None, list[tuple[NamePattern, Row]]] = defaultdict(list)
    for row in document.tool_denies:
        if (covers := reach(row.scope, row.scopeId)) in reaches or (
            row.scope == "session" and row.action != "allow"
        ):
            name, specifier = split_entry(row.tool)
            pattern = NamePattern(name)
            if (
                covers == own
                and pattern.prefix is None
                and is_whole(pattern.text)
                and not (specifier or row.when)
            ):
                settings[pattern.text.casefold()] = row
            else:
                others[pattern.exact if pattern.prefix is None else None].append((pattern, row))

    names = {key: NamePattern(row.tool).text for key, row in settings.items()}
    effects: defaultdict[str, dict[object, Effect]] = defaultdict(dict)
    for verdict in sorted(verdicts, key=lambda each: not each.live):
        names[key := verdict.tool.casefold()] = verdict.tool
        is_current = verdict.serial == document.serial
        same = (is_current, verdict.live, verdict.verdict, verdict.step, verdict.rule, *verdict.limits)
        source = f"{verdict.device} (process {verdict.process})" if verdict.process else verdict.device
        effects[key].setdefault(same, Effect(verdict, is_current, [])).sources.append(source)

    def other_rules(key: str) -> list[Row]:
        bare = bare_name(key) or ""
        limits = {limit for effect in effects[key].values() for limit in effect.verdict.limits}
        return [
            row
            for pattern, row in (*others[key], *others[bare], *others[None])
            if pattern.matches(key) or (bare and row.action != "allow" and pattern.matches(bare))
            if not (limits and _as_limit(row, document.org) in limits)
        ]

    return [
        ToolAccess(name, settings.get(key), other_rules(key), list(effects[key].values()))
        for key, name in sorted(names.items())
    ]
