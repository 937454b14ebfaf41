"""What one policy has to say to one agent, as formulas, and what the real ladder makes of that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tipstaff._base.names import full_names
from tipstaff._finding import ALLOW, ASK, DENY, FULL, Approvers, Finding, Force, Verdict
from tipstaff._permission import ladder
from tipstaff._policy.skills import Skill
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.effects import substance_of
from tipstaff._review.logic.formula import FALSE, TRUE, Formula, all_of, any_of
from tipstaff._review.sandbox import Sandbox
from tipstaff._rules.index import Named, RuleIndex
from tipstaff._rules.rule import CompiledRule

Aliases = tuple[str, ...]
RANK = {DENY: 0, ASK: 1, ALLOW: 2}


Findings = Mapping[Finding, Formula]
"""For each kind of finding, the calls that get one."""
Needs = Mapping[Approvers, Formula]
"""For each `approvers`, the calls that must meet it."""


class Assumption(NamedTuple):
    """Something beyond the file that may be so."""

    text: str = ""
    findings: tuple[Finding, ...] = ()
    forbid: frozenset[str] = frozenset()


def said(verdict: Verdict, step: str, immune: bool = False, force: Force = FULL) -> Finding:
    """A kind of finding: all that the ladder needs to know of one."""
    return Finding(verdict, step, "", "", immune=immune, force=force)


def said_by(rule: CompiledRule) -> Finding:
    return said(rule.verdict, rule.finding.step, rule.finding.immune, rule.finding.force)


def substance(rule: CompiledRule) -> tuple[Any, ...]:
    """All of a rule that can move a verdict or say who approves, but for its agents."""
    tests = rule.specifier, repr(rule.when), repr(rule.context), clauses_of(rule)
    outcome = said_by(rule), rule.approvers
    return rule.name.text.casefold(), *tests, rule.only and substance_of(rule.only), *outcome


def clauses_of(rule: CompiledRule) -> frozenset[tuple[str, str]]:
    """The exact texts. Whether `seen` means the same in two policies is for `diff.history` to say."""
    return frozenset((clause.keyword, clause.expression.text) for clause in rule.clauses)


class Standing:
    def __init__(self, sandbox: Sandbox, agent: str, plugin: str | None) -> None:
        self.sandbox, self.agent, self.plugin, policy = sandbox, agent, plugin, sandbox.policy
        self._known = policy.agent(agent) is not None
        self._settings = policy.agent_or_unlisted(agent)
        self._plugin = policy.plugins.get(plugin) if plugin else None

    @cached_property
    def rules(self) -> list[CompiledRule]:
        return [rule for index in self._settings.indexes for rule in index.rules if rule.is_for(self.agent)]

    @cached_property
    def lists(self) -> list[RuleIndex]:
        """The lists of tools by which skills and the plugin have a say."""
        plugin = self._plugin
        skills = (*self._settings.skills, *(plugin.skills if plugin else ()))
        lists = [each for skill in skills for each in (skill.tools(), *skill.bounds)]
        return [each for each in (*lists, plugin.allowed if plugin else None) if each is not None]

    @cached_property
    def frame(self) -> tuple[Any, ...]:
        """All that bears on every tool. Where two frames are equal, only the rules can differ."""

        def listed(index: RuleIndex | None) -> object:
            return None if index is None else frozenset(map(substance, index.rules))

        def declared(skills: Iterable[Skill]) -> object:
            return frozenset((listed(each.tools()), frozenset(map(listed, each.bounds))) for each in skills)

        settings, plugin = self.sandbox.policy.settings, self._plugin
        supplied = plugin and (plugin.autonomy, listed(plugin.allowed), declared(plugin.skills))
        return self._always, settings.mode, settings.auto_approve, declared(self._settings.skills), supplied

    def named_in(self, index: RuleIndex, tool: str, aliases: Aliases) -> Named:
        return index.naming(tool, self.agent, aliases)

    def naming(self, tool: str, aliases: Aliases = ()) -> list[CompiledRule]:
        """Every rule and entry that names the tool."""
        named = [self.named_in(index, tool, aliases) for index in (*self._settings.indexes, *self.lists)]
        return [rule for each in named for rule in (*each.limits, *each.allows)]

    def findings(
        self, tool: str, meaning: Meaning, conditions: Conditions, aliases: Aliases = ()
    ) -> Findings:
        named = [self.named_in(index, tool, aliases) for index in self._settings.indexes]
        calls: dict[Finding, list[Formula]] = {finding: [TRUE] for finding in self._always}
        for rule in (rule for each in named for rule in each.limits):
            calls.setdefault(said_by(rule), []).append(conditions.matches(rule, meaning))
        allows = ((rule, TRUE) for each in named for rule in each.allows)
        calls[said(ALLOW, "allow")] = [conditions.covered(allows, meaning)]
        for finding, formula in self._declared(tool, meaning, conditions, aliases):
            calls.setdefault(finding, []).append(formula)
        return {finding: joined for finding, each in calls.items() if (joined := any_of(each)) is not FALSE}

    def needs(self, tool: str, meaning: Meaning, conditions: Conditions, aliases: Aliases = ()) -> Needs:
        calls: dict[Approvers, list[Formula]] = {}
        for rule in self.naming(tool, aliases):
            if rule.approvers:
                calls.setdefault(rule.approvers, []).append(conditions.matches(rule, meaning))
        return {need: any_of(each) for need, each in calls.items()}

    @cached_property
    def _always(self) -> tuple[Finding, ...]:
        fallback = self._settings.fallback
        paused = [said(DENY, "paused", True)] if self._settings.disabled else []
        unknown = [] if self._known else [said(DENY, "undeclared")]
        return (*paused, *unknown, said(fallback.verdict, fallback.step))

    def _declared(
        self, tool: str, meaning: Meaning, conditions: Conditions, aliases: Aliases
    ) -> Iterator[tuple[Finding, Formula]]:
        """As in `_permission.declared`."""

        def entries(index: RuleIndex, counts: Formula = TRUE) -> list[tuple[CompiledRule, Formula]]:
            return [(entry, counts) for entry in self.named_in(index, tool, aliases).allows]

        def covered(index: RuleIndex) -> Formula:
            return conditions.covered(entries(index), meaning)

        def of_skills(skills: Sequence[Skill]) -> list[tuple[CompiledRule, Formula]]:
            lists = [(tools, skill.bounds) for skill in skills if (tools := skill.tools()) is not None]
            return [each for tools, bounds in lists for each in entries(tools, all_of(map(covered, bounds)))]

        undeclared, plugin = said(DENY, "undeclared"), self._plugin
        if any(skill.tools() is not None for skill in self._settings.skills):
            yield undeclared, ~conditions.covered(of_skills(self._settings.skills), meaning)
        if plugin and plugin.allowed is not None:
            yield undeclared, ~covered(plugin.allowed)
        if plugin and plugin.autonomy == "autonomous":
            listed = of_skills(plugin.skills) + (entries(plugin.allowed) if plugin.allowed else [])
            exact = [each for each in listed if each[0].name.exact in full_names(tool, aliases)]
            yield said(ALLOW, "plugin"), conditions.covered(exact, meaning)
        elif plugin and plugin.autonomy:
            yield said(ASK, "plugin"), TRUE


class Ladder:
    """Puts each combination of findings to the real ladder, and turns its answers into a formula."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._policy = sandbox.policy
        self._answers: dict[tuple[tuple[Finding, ...], Assumption], tuple[int, int]] = {}

    def reaches(self, findings: Findings, assumed: Assumption, rank: int, *, in_effect: bool) -> Formula:
        """The calls whose verdict, or else whose effect, is at least as loose as `rank`."""
        order = sorted(findings, key=lambda finding: (ladder.STEPS.index(finding.step), finding))

        def given(heard: tuple[Finding, ...], place: int) -> Formula:
            if place == len(order):
                return TRUE if self._ranks(heard, assumed)[in_effect] >= rank else FALSE
            calls, if_so = findings[order[place]], given((*heard, order[place]), place + 1)
            if calls is TRUE or (if_not := given(heard, place + 1)) is if_so:
                return if_so
            if if_so is TRUE or if_not is TRUE:
                return calls | if_not if if_so is TRUE else ~calls | if_so
            return (calls & if_so) | (~calls & if_not)

        return given((), 0)

    def _ranks(self, heard: tuple[Finding, ...], assumed: Assumption) -> tuple[int, int]:
        if (heard, assumed) not in self._answers:
            arranged, _ = ladder.arrange(heard + assumed.findings)
            approval = None if "auto_approve" in assumed.forbid else self._policy.auto_approval
            observing = self._policy.observes and "observe" not in assumed.forbid
            winner, effect, _ = ladder.conclude(ladder.climb(arranged, approval), arranged, observing)
            self._answers[heard, assumed] = RANK[winner.verdict], RANK[effect]
        return self._answers[heard, assumed]
