"""One policy's findings for all the tools that a pattern matches, as formulas.

Globs such as `*delete*` overlap in more ways than can be listed. Here, whether a rule names the tool is one
more unknown fact. So what is impossible here is impossible for each of those tools, but not the reverse.
Tools that a rule spells out are left out, and must be compared one by one.
"""

from collections.abc import Collection, Iterable, Mapping

from tipstaff._finding import ALLOW
from tipstaff._review.diff.names import spellings, surely_names
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.formula import TRUE, Formula, any_of, fact
from tipstaff._review.logic.search import Budget
from tipstaff._review.logic.standing import Aliases, Standing, substance
from tipstaff._review.logic.wildcards import star_within
from tipstaff._rules.index import Named, RuleIndex
from tipstaff._rules.rule import CompiledRule

Naming = Mapping[CompiledRule, Formula]
"""The rules that may name the tool, and when each does."""


def naming(
    pattern: str, rules: Iterable[CompiledRule], changed: Collection[CompiledRule], budget: Budget
) -> Naming:
    near = list(dict.fromkeys(rules))
    found = {rule: TRUE for rule in near if surely_names(rule.name, _is_limit(rule), pattern)}
    unsure = [rule for rule in near if rule not in found]
    edited = [rule for rule in unsure if rule in changed]
    budget.spend(len(unsure) * len(edited))
    for rule in unsure:
        narrower = (each for each in edited if _is_within(each, rule))
        found[rule] = any_of(fact((*spellings(each.name), _is_limit(each))) for each in (rule, *narrower))
    return found


def _is_limit(rule: CompiledRule) -> bool:
    return rule.verdict is not ALLOW


def _is_within(inner: CompiledRule, outer: CompiledRule) -> bool:
    """Whether `outer` names every tool that `inner` does. Only a limit holds for a bare name."""
    globs = spellings(outer.name)[-1:] if outer.name.prefix is not None else []
    return _is_limit(outer) >= _is_limit(inner) and all(
        any(star_within(text, glob) for glob in globs) for text in spellings(inner.name)
    )


class Unnamed(Standing):
    def __init__(self, standing: Standing, rules: Naming) -> None:
        super().__init__(standing.sandbox, standing.agent, standing.plugin)
        self._rules = rules

    def named_in(self, index: RuleIndex, tool: str, aliases: Aliases) -> Named:
        rules = [rule for rule in index.rules if rule in self._rules and rule.is_for(self.agent)]
        return Named(tuple(rule for rule in rules if not _is_limit(rule)), tuple(filter(_is_limit, rules)))


class UnnamedConditions(Conditions):
    """What a specifier means depends on the tool's profile. Without one, its outcome is unknown too."""

    def __init__(self, root: str, rules: Naming, *, has_profile: bool) -> None:
        super().__init__(root)
        self._naming = rules
        self._unknown = set() if has_profile else {rule for rule in rules if rule.specifier}

    def matches(self, rule: CompiledRule, meaning: Meaning) -> Formula:
        return self._naming[rule] & (
            _outcome(rule) if rule in self._unknown else super().matches(rule, meaning)
        )

    def covered(self, allows: Iterable[tuple[CompiledRule, Formula]], meaning: Meaning) -> Formula:
        named = [(rule, counts & self._naming[rule]) for rule, counts in allows]
        # Allows may cover a shell line between them, so one that is unknown makes them all so.
        if all(map(_is_limit, self._unknown)):
            return super().covered(named, meaning)
        return any_of(counts & _outcome(rule) for rule, counts in named)


def _outcome(rule: CompiledRule) -> Formula:
    return fact(substance(rule)) if rule.tests_arguments else TRUE
