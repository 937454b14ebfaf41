"""One compiled rule, and how allow rules may cover a shell line between them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tipstaff._call import Call
from tipstaff._finding import ALLOW, ASK, Finding, Verdict
from tipstaff._names import NamePattern, split_entry
from tipstaff._reading.reading import Reading
from tipstaff._rules.condition import Condition, specifier_condition

Tests = Mapping[str, Any]


class CompiledRule:
    __slots__ = (
        "_conditions",
        "_finding",
        "agents",
        "context",
        "entry",
        "immune",
        "name",
        "priority",
        "reason",
        "source",
        "specifier",
        "tests_arguments",
        "verdict",
        "when",
    )

    def __init__(
        self,
        verdict: str,
        entry: str,
        *,
        source: str,
        when: Tests | None = None,
        context: Tests | None = None,
        priority: int = 100,
        immune: bool = False,
        reason: str | None = None,
        agents: Sequence[str] | None = None,
    ) -> None:
        name, self.specifier = split_entry(entry)
        self.verdict, self.entry, self.name, self.source = Verdict(verdict), entry, NamePattern(name), source
        self.when, self.context, self.agents = when or {}, context or {}, agents
        self.priority, self.immune, self.reason = priority, immune, reason
        self._conditions = _conditions(self.context, in_context=True) + _conditions(self.when)
        self.tests_arguments = bool(self._conditions or self.specifier)
        self._finding: Finding | None = None

    @property
    def finding(self) -> Finding:
        """What this rule says where it matches, at the step of a local rule."""
        if self._finding is None:
            firm = self.verdict is ASK and (self.immune or self.tests_arguments)
            step = "firm_ask" if firm else self.verdict.value
            immune = self.immune and self.verdict is not ALLOW
            self._finding = Finding(
                self.verdict, step, self.source, str(self), self.reason, immune, self.priority
            )
        return self._finding

    def __str__(self) -> str:
        tests = {"when": self.when, "context": self.context}
        written = [f" {key} {json.dumps(test, ensure_ascii=False)}" for key, test in tests.items() if test]
        return f"{self.verdict}: {self.entry}{''.join(written)}"

    def is_for(self, agent: str) -> bool:
        return self.agents is None or any(fnmatchcase(agent, pattern) for pattern in self.agents)

    def matches(self, call: Call, reading: Reading) -> bool:
        """Whether the tests hold. Doubt never satisfies an allow, and always satisfies a deny or ask."""
        if not self.tests_arguments:
            return True
        conditions = self._conditions if self.specifier is None else self.conditions(reading)
        if conditions is None:
            return self.verdict is not ALLOW and self._hold(self._conditions, call, reading)
        return self._hold(conditions, call, reading)

    def matches_context(self, call: Call, reading: Reading) -> bool:
        """Whether the tests that the model has no say in hold."""
        return self._hold(self._conditions[: len(self.context)], call, reading)

    def commands_met(self, call: Call, reading: Reading) -> list[Any]:
        """The commands of a shell line that this deny or ask rule objects to."""
        shells = [condition.shell_parts(call, reading) for condition in self.conditions(reading) or ()]
        return [
            part
            for pattern, _, parts in filter(None, shells)
            for part in parts
            if pattern.may_match(part, reading.root)
        ]

    def conditions(self, reading: Reading) -> list[Condition] | None:
        """None where the specifier means nothing for this tool."""
        if self.specifier is None:
            return self._conditions
        condition = specifier_condition(self.specifier, reading)
        return condition and [*self._conditions, condition]

    def _hold(self, conditions: list[Condition], call: Call, reading: Reading) -> bool:
        holds = Condition.covers if self.verdict is ALLOW else Condition.may_match
        for condition in conditions:
            if not holds(condition, call, reading):
                return False
        return True


compile_rule = CompiledRule


def _conditions(tests: Tests, in_context: bool = False) -> list[Condition]:
    conditions = []
    for name, test in tests.items():
        try:
            conditions.append(Condition((name,), test, in_context=in_context))
        except ValueError as error:
            raise WrongTest("context" if in_context else "when", name, error) from None
    return conditions


class WrongTest(ValueError):
    def __init__(self, section: str, name: str, error: ValueError) -> None:
        super().__init__(f"in the test of {name!r}: {error}")
        self.keys = (section, name)


def covering(allows: Sequence[CompiledRule], call: Call, reading: Reading) -> list[CompiledRule]:
    """The allow rules that cover the call alone, or else those that cover its commands between them."""
    if (alone := [rule for rule in allows if rule.matches(call, reading)]) or len(allows) < 2:
        return alone
    for parts, covered_by in _command_cover(allows, call, reading).values():
        if parts and all(covered_by):
            return list(dict.fromkeys(rule for rules in covered_by for rule in rules))
    return []


def uncovered_commands(allows: Iterable[CompiledRule], call: Call, reading: Reading) -> list[Any]:
    """The commands of the call's shell lines that no allow rule covers."""
    covered = {
        id(part)
        for parts, covered_by in _command_cover(allows, call, reading).values()
        for part, rules in zip(parts, covered_by, strict=True)
        if rules
    }
    return [part for script in reading.scripts for part in script.parts if id(part) not in covered]


def _command_cover(
    allows: Iterable[CompiledRule], call: Call, reading: Reading
) -> dict[Sequence[str], tuple[list[Any], list[list[CompiledRule]]]]:
    """For each shell argument: its commands, and for each command the rules that cover it."""
    cover: dict[Sequence[str], tuple[list[Any], list[list[CompiledRule]]]] = {}
    for rule in allows:
        conditions = rule.conditions(reading) or ()
        unmet = [condition for condition in conditions if not condition.covers(call, reading)]
        if len(unmet) == 1 and (shell := unmet[0].shell_parts(call, reading)):
            pattern, names, parts = shell
            _, covered_by = cover.setdefault(names, (parts, [[] for _ in parts]))
            for part, rules in zip(parts, covered_by, strict=True):
                if pattern.covers(part, reading.root):
                    rules.append(rule)
    return cover
