"""Judges a tool by its name alone, as if its arguments were whatever suits it best.

This decides which tools a model is shown and what the console lists. It never lets a call run.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tipstaff._budgets.overruns import SOURCE, limit_of
from tipstaff._finding import ASK, DENY, TIGHTENS, Finding, Verdict
from tipstaff._permission import declared, ladder, rules, scope, switches
from tipstaff._permission.case import Case
from tipstaff._policy.checks.only import lacks_root, likely_profiles
from tipstaff._rules.only import Only
from tipstaff._rules.rule import CompiledRule
from tipstaff._rules.sieve import one_of_each_kind


class _AnyArguments(Case):
    """A call whose arguments are unknown, so that no rule may be left out for its patterns."""

    def could_match(self, rules: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
        return one_of_each_kind(rules)

    def covering(self, allows: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
        in_context = (rule for rule in allows if rule.matches_context(self.environment))
        return [rule for rule in in_context if not rule.only or self._may_be_covered(rule.only)]

    def _may_be_covered(self, only: Only) -> bool:
        profiles = likely_profiles(self.policy, self.tool, None)
        is_known = any(not lacks_root(self.tool, profile) for profile in profiles)
        return is_known and only.may_cover(self.reading.profile)


class BestCase(NamedTuple):
    case: Case
    findings: Sequence[Finding]
    aside: Sequence[Finding]
    conditional: Sequence[Finding]
    """The denies and asks that only some arguments meet."""
    winner: Finding
    effect: Verdict

    @property
    def is_hopeless(self) -> bool:
        """Whether no arguments could get the tool past the policy."""
        # A pause or an outage passes, and the refusal tells the model more than a missing tool would.
        outage = self.case.org and self.case.org.problem
        lasting = [each for each in self.findings if each.step != "paused" and each.rule != outage]
        denies = [finding for finding in lasting if finding.verdict is DENY]
        if self.case.observing:
            return any(finding.immune for finding in denies)
        may_ask = any(finding.verdict is ASK for finding in self.conditional)
        beats_tier = may_ask or any(
            each.verdict is not DENY and each.force is not TIGHTENS for each in lasting
        )
        return any(finding.step != "tier" or not beats_tier for finding in denies)

    def summary(self) -> dict[str, Any]:
        """The verdict for the console. Its `limits` say what other arguments may meet."""
        winner, mask = self.winner, self.case.policy.mask_rule
        limits = [f"{mask(finding.rule)} ({finding.source})" for finding in self.conditional]
        if any(
            rule.tests_arguments and str(rule) == winner.rule for rule in rules.ordinary_allows(self.case)
        ):
            limits.append("the allow covers only some arguments")
        budgets = self.case.policy.budgets
        for budget in dict.fromkeys(budgets.rules[rule] for rule in budgets.naming(self.case.tool)):
            limits.append(f"{limit_of(budget)} ({SOURCE}{budget.name})")
        if self.effect is not winner.verdict:
            limits.append("observe mode: the tool runs all the same")
        said = {"verdict": str(winner.verdict), "step": winner.step, "source": winner.source}
        return {**said, "rule": mask(winner.rule), "limits": limits}


def judge_by_name(case: Case, briefly: bool = False) -> BestCase:
    """The floor, the rate limit and the later gates need a real call, so they have no say.

    `briefly` serves `is_hopeless` alone: of many rules that differ only in their patterns, it looks at one.
    """
    if briefly:
        layers = [
            layer._replace(allows=one_of_each_kind(layer.allows), limits=one_of_each_kind(layer.limits))
            for layer in case.layers
        ]
        case = case._replace(layers=layers)
    conditional = [
        rules.stamped(rule, layer)
        for layer in case.layers
        for rule in layer.limits
        if rule.depends_on_the_call and rule.matches_context(case.environment)
    ]
    layers = [
        # As a plain list, the allows are all looked at, so the console names the one that really wins.
        layer._replace(
            allows=list(layer.allows), limits=[rule for rule in layer.limits if not rule.depends_on_the_call]
        )
        for layer in case.layers
    ]
    best = _AnyArguments(*case._replace(layers=layers))
    certain, possible = scope.findings_by_name(best)
    found = [*switches.findings(best), *declared.findings(best), *rules.findings(best), *certain]
    if case.unpinned:
        found.append(case.unpinned)
    findings, aside = ladder.arrange([*found, case.agent.fallback])
    winner, effect, _ = ladder.conclude(ladder.climb(findings, case.auto_approval), findings, case.observing)
    return BestCase(case, findings, aside, [*conditional, *possible], winner, effect)


def is_declared(case: Case) -> bool:
    """False where the agent's skills or a plugin's lists leave the tool out."""
    denies = (case.policy.plugin_denies, *case.agent.skill_denies)
    if any(rule.specifier is None for index in denies for rule in case.naming(index).limits):
        return False
    return case.observing or not any(each.verdict is DENY for each in declared.findings(_AnyArguments(*case)))
