"""Rules that decide no call, because another step of the ladder always comes first."""

import os
from collections.abc import Iterator
from functools import cache, partial

from tipstaff._finding import ALLOW, DENY, LIFTABLE, Finding
from tipstaff._permission.ladder import STEPS
from tipstaff._policy.checks import Problem
from tipstaff._reading.glob import WILDCARD
from tipstaff._reading.hosts import HostPattern, read_host
from tipstaff._reading.tool import Tool
from tipstaff._review.diff.names import spellings
from tipstaff._review.flow import flow
from tipstaff._review.lint.subject import Subject
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.formula import TRUE, Formula, any_of
from tipstaff._review.logic.meanings import meanings
from tipstaff._review.logic.search import Budget, Outcome, search
from tipstaff._review.logic.standing import Standing, said, said_by
from tipstaff._rules.rule import CompiledRule

_STEPS_FOR_A_RULE = 20_000
_LIMIT_IT = "an allow never limits another, so write the limit as a deny or an ask"


def shadowed_rules(subject: Subject) -> Iterator[Problem]:
    shadows = _Shadows(subject)
    for rule in subject.rules:
        agents = subject.agents_of(rule)
        named = [known.tool for known in subject.tools_of(rule)] or [
            Tool(n, "") for n in spellings(rule.name)
        ]
        tools = list(dict.fromkeys(tool._replace(agent=agent) for tool in named for agent in agents))
        if not agents and rule.agents is None:
            yield Problem("never-wins", rule.source, f"`{rule}` never decides: no agent has its tier")
        elif tools and all(map(partial(shadows.why_idle, rule), tools)):
            kind, why = shadows.why_idle(rule, tools[0]) or ("", "")
            what = "never decides" if kind == "never-wins" else "limits nothing"
            yield Problem(kind, rule.source, f"`{rule}` {what}: {why}")


def _never(formula: Formula) -> bool:
    return search(formula, Budget(_STEPS_FOR_A_RULE)) is Outcome.IMPOSSIBLE


class _Shadows:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._conditions = subject, Conditions(subject.policy.root)
        self._standing = cache(partial(Standing, subject.sandbox))
        self._situation, self._by_org = cache(self._read_situation), cache(self._read_org)

    def why_idle(self, rule: CompiledRule, tool: Tool) -> tuple[str, str] | None:
        rivals, readings = self._situation(tool)
        if rule not in rivals:
            return None
        if rule.specifier:
            # Where it means nothing for a known tool, that is another finding.
            profiles = self._subject.profiles_of(rule) if self._subject.tools_of(rule) else []
            if not all(each._specifier_test(rule.specifier) for each in profiles):
                return None
            readings = [each for each in readings if each[0].profile._specifier_test(rule.specifier)]
        reasons = [self._why_idle(rule, tool, meaning, findings) for meaning, findings in readings]
        if reasons and all(reasons):
            return reasons[0]
        return self._under_the_floor(rule, tool)

    def _under_the_floor(self, rule: CompiledRule, tool: Tool) -> tuple[str, str] | None:
        """An allow for one file, which a safety gate guards."""
        if rule.verdict is not ALLOW or (args := self._one_file(rule)) is None:
            return None
        decision, _ = self._subject.weigh(tool, args)
        if decision.step in ("floor", "firm_ask") and decision.rule.startswith("safety gate"):
            return "never-wins", f"the {decision.rule} comes first, and only `safety_gates` can lift it"
        return None

    def _one_file(self, rule: CompiledRule) -> dict[str, str] | None:
        tests = dict(rule.when)
        if rule.specifier and (
            specified := self._subject.profiles_of(rule)[0]._specifier_test(rule.specifier)
        ):
            tests[specified[0][0]] = {specified[1]: specified[2]}
        match list(tests.items()):
            case [(name, {"path": str(path), **rest})] if not rest and not WILDCARD.search(path):
                return {name: os.path.join(self._subject.policy.root, os.path.expanduser(path))}
        return None

    def _read_situation(
        self, tool: Tool
    ) -> tuple[dict[CompiledRule, None], list[tuple[Meaning, dict[Finding, Formula]]]]:
        standing = self._standing(tool.agent, tool.plugin)
        rivals = standing.naming(tool.name, tool.aliases)
        readings = meanings(self._subject.policy, tool, rivals)
        findings = [
            (each, dict(standing.findings(tool.name, each, self._conditions, tool.aliases)))
            for each in readings
        ]
        return dict.fromkeys(rivals), findings

    def _read_org(self, tool: Tool) -> set[str]:
        """The steps at which the org decides on the name alone."""
        org = self._subject.policy.org
        if org is None or org.current().problem:
            return set()
        findings = self._subject.sandbox.judge_by_name(tool, "", context={}).findings
        found = (finding for finding in findings if " context " not in finding.rule)
        return {finding.step for finding in found} & {"org_allow", "org_deny"}

    def _why_idle(
        self, rule: CompiledRule, tool: Tool, meaning: Meaning, findings: dict[Finding, Formula]
    ) -> tuple[str, str] | None:
        own, by_org = said_by(rule), self._by_org(tool)
        if _never(matches := self._conditions.matches(rule, meaning)):
            return "never-wins", "no call can pass all of its tests"
        if own.verdict is DENY:
            is_lifted = own.force is LIFTABLE and by_org == {"org_allow"}
            return ("never-wins", "an org allow lifts it; make it immune") if is_lifted else None
        if "org_deny" in by_org:
            return "never-wins", "the org denies the tool"
        above = {
            finding: formula
            for finding, formula in findings.items()
            if STEPS.index(finding.step) < STEPS.index(own.step)
            and finding.verdict is not own.verdict
            and finding.step != "paused"
            and not (by_org and (finding.force is LIFTABLE or finding.step in ("plugin", "ask")))
        }
        if above and _never(matches & ~any_of(above.values())):
            return "never-wins", self._blame(tool, meaning, matches, above)
        if by_org and own.step == "ask":
            return "never-wins", "an org allow comes first; make it immune"
        if own.verdict is ALLOW and rule.tests_arguments and (wider := self._wider(rule, tool, findings)):
            return "pointless-allow", f"{wider} allows the tool with any arguments; {_LIMIT_IT}"
        return None

    def _blame(self, tool: Tool, meaning: Meaning, matches: Formula, above: dict[Finding, Formula]) -> str:
        for rival in self._situation(tool)[0]:
            if said_by(rival) in above and _never(matches & ~self._conditions.matches(rival, meaning)):
                return f"`{rival}` at {rival.source} comes first for every call that it matches"
        steps = {finding.step for finding, formula in above.items() if _never(matches & ~formula)}
        if "undeclared" in steps:
            return "the skills or the plugin do not declare these calls"
        if "plugin" in steps:
            return f"the autonomy of the plugin {tool.plugin} comes first"
        return "denies and asks come first for every call that it matches"

    def _wider(self, rule: CompiledRule, tool: Tool, findings: dict[Finding, Formula]) -> str | None:
        if rule.hosts:
            return None  # Naming a host also spares it the crossover rule's ask.
        if self._by_org(tool):
            return "the org"
        if findings.get(said(ALLOW, "plugin")) is TRUE:
            return f"the autonomy of the plugin {tool.plugin}"
        indexes = self._subject.policy.agent_or_unlisted(tool.agent).indexes
        for other in (
            other for index in indexes for other in index.naming(tool.name, tool.agent, tool.aliases).allows
        ):
            if not other.tests_arguments:
                return f"`{other}` at {other.source}"
        return "the agent's tier" if said(ALLOW, "tier") in findings else None


def unlabelled_hosts(subject: Subject) -> Iterator[Problem]:
    """An allow that names a host does not get it past `unlabelled`. A provider may label any host."""
    settings = subject.policy.settings.classification
    if settings.mode != "enforce" or settings.unlabelled not in ("ask", "block"):
        return
    labelled = [HostPattern(host) for label in settings.labels.values() for host in label.hosts]
    for rule in subject.rules if not subject.policy.settings.providers.require else ():
        for host in rule.hosts if rule.verdict is ALLOW else ():
            if not any(_overlap(host, each) for each in labelled):
                text = (
                    f"`unlabelled: {settings.unlabelled}` still holds {host.text} back; under "
                    f"`classification.labels`, add `web: {flow({'hosts': [host.text], 'action': 'allow'})}`"
                )
                yield Problem("never-wins", rule.source, text)


def _overlap(one: HostPattern, other: HostPattern) -> bool:
    return any(a.covers(read_host(b.text.replace("*", "a"))) for a, b in ((one, other), (other, one)))
