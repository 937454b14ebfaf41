"""Narrows the many rules of one tool to those that could match a call.

It only leaves out rules that would not match. The rest are tested in full, in their own order, so the verdict
and the trace are those of testing every rule. A rule's number is its position among the tool's rules.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tipstaff._finding import ALLOW
from tipstaff._reading.branch import FEW, Found
from tipstaff._rules.checks import Check, CheckIndex
from tipstaff._rules.condition import Condition
from tipstaff._rules.environment import Environment
from tipstaff._rules.rule import CompiledRule

_PLANS_KEPT = 16


class _Group:
    """Rules that test the same arguments in the same ways, and differ only in their patterns."""

    def __init__(self, sample: CompiledRule, tests: Sequence[Condition]) -> None:
        self.numbers: list[int] = []
        self._sample, self._with_doubt = sample, sample.verdict is not ALLOW
        self._columns = [(test, CheckIndex(check.split)) for test in tests for check in test.checks]

    def add(self, checks: Iterable[Check], number: int) -> None:
        self.numbers.append(number)
        for (_, index), check in zip(self._columns, checks, strict=True):
            index.add(check.pattern, number)

    def passing_all(self, env: Environment) -> set[int]:
        """The rules that may pass every test."""
        fewest, *others = sorted(self._passing_each(env), key=lambda found: sum(map(len, found)))
        kept = set().union(*fewest)
        for found in others:
            kept = set().union(*(kept & numbers for numbers in found))
        return kept

    def passing_any(self, env: Environment) -> set[int]:
        """The rules that may pass at least one test, plus one that passes none.

        That one stands for the others in a refusal's wording.
        """
        kept = set().union(*(numbers for found in self._passing_each(env) for numbers in found))
        return kept | {next((number for number in self.numbers if number not in kept), self.numbers[0])}

    def _passing_each(self, env: Environment) -> Iterator[Found]:
        """For each test in turn, the rules that may pass it."""
        env = self._sample.as_read(env)
        for test, index in self._columns:
            if given := test.given(env):
                parts = [part for name, values in given for part in index.split(values, name, env.reading)]
                yield index.find(parts, self._with_doubt)
            else:  # A missing value satisfies a deny, or an allow whose test is optional.
                yield [index.numbers] if test.optional is not self._with_doubt else []


class _Plan(NamedTuple):
    always: set[int]
    """The numbers of the rules that are tested on every call."""
    groups: list[_Group]


class Sieve(tuple[CompiledRule, ...]):
    """The allows, or else the denies and asks, that name one tool. Each index is built when first needed."""

    @cached_property
    def _plans(self) -> dict[Hashable, _Plan]:
        return {}

    @cached_property
    def _has_specifiers(self) -> bool:
        return any(rule.specifier is not None for rule in self)

    @cached_property
    def _siblings(self) -> set[str]:
        return {name.casefold() for rule in self for name in rule.siblings}

    @cached_property
    def by_text(self) -> dict[str, CompiledRule]:
        """Finds a finding's rule without narrowing again, which for paths asks the disk."""
        return {rule.finding.rule: rule for rule in reversed(self)}

    @cached_property
    def with_clauses(self) -> list[CompiledRule]:
        return [rule for rule in self if rule.clauses]

    @cached_property
    def kinds(self) -> list[CompiledRule]:
        """One rule from each set of rules that differ only in their tests of the arguments."""
        kinds: dict[Hashable, CompiledRule] = {}
        for rule in self:
            kind = rule.verdict, rule.name.exact, repr(rule.context), rule.only
            kinds.setdefault(kind if rule.depends_on_the_call else rule, rule)
        return list(kinds.values())

    def narrowed(self, env: Environment, for_hints: bool = False) -> Sequence[CompiledRule]:
        """The rules that may match. `for_hints` adds those that nearly do, to word a refusal from."""
        pick = _Group.passing_any if for_hints else _Group.passing_all
        try:
            always, groups = self._plan(env, for_hints)
            return [self[number] for number in sorted(always.union(*(pick(group, env) for group in groups)))]
        except Exception:
            # A value is past a limit, which fails the call only if a rule gets as far as reading it.
            return self

    def _plan(self, env: Environment, for_hints: bool) -> _Plan:
        """The tool's profile decides what a specifier tests, so each kind of tool has its own plan."""
        tool = env.call.tool.casefold()
        meaning = env.reading.profile._specifier_basis() if self._has_specifiers else None
        key = for_hints, meaning, tool if tool in self._siblings else None
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            plan = self._plans[key] = self._planned(env, for_hints)
        return plan

    def _planned(self, env: Environment, for_hints: bool) -> _Plan:
        tests = [_tests_to_file(rule, env) for rule in self]
        # A test that many rules share would make them all near misses. They are grouped by it instead.
        uses = Counter(test.text for each in tests for test in each) if for_hints else Counter()
        shared = {text for text, count in uses.items() if count > max(FEW, len(self) // 32)}
        always: set[int] = set()
        groups: dict[Hashable, _Group] = {}
        for number, (rule, each) in enumerate(zip(self, tests, strict=True)):
            if not each:
                always.add(number)
                continue
            own = [test for test in each if test.text not in shared] if shared else each
            shapes = (test.shape if test in own else test.text for test in each)
            key = rule.specifier is None, rule.is_for_sibling(env.call.tool), *shapes
            if key not in groups:
                groups[key] = _Group(rule, own)
            groups[key].add((check for test in own for check in test.checks), number)
        always.update(group.numbers[0] for group in groups.values() if len(group.numbers) == 1)
        return _Plan(always, [group for group in groups.values() if len(group.numbers) > 1])


def _tests_to_file(rule: CompiledRule, env: Environment) -> list[Condition]:
    """The tests to index the rule by. Empty for a rule that must be tested on every call."""
    if rule.clauses or rule.only:
        return []
    try:
        return [test for test in rule.conditions(env) or () if isinstance(test, Condition)]
    except ValueError:  # Its specifier is not valid for this tool. Testing the rule reports that.
        return []


def sieved(rules: Sequence[CompiledRule]) -> tuple[CompiledRule, ...]:
    return Sieve(rules) if len(rules) > FEW else tuple(rules)


def near_misses(allows: Sequence[CompiledRule], env: Environment) -> Sequence[CompiledRule]:
    """The allows from which a refusal is worded. See `_Group.passing_any`."""
    return allows.narrowed(env, for_hints=True) if isinstance(allows, Sieve) else allows


def one_of_each_kind(rules: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
    """Enough rules to tell whether any arguments could get the tool past the policy."""
    return rules.kinds if isinstance(rules, Sieve) else rules
