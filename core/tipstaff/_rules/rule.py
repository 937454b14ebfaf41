"""One compiled rule, and how allow rules may cover a shell line between them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress
from typing import Any

from tipstaff._base.names import NamePattern, split_entry
from tipstaff._finding import ALLOW, ASK, DENY, FULL, LIFTABLE, Approvers, Finding, Verdict
from tipstaff._reading.hosts import HostPattern
from tipstaff._reading.values import parts_of
from tipstaff._rules.clause import Clause
from tipstaff._rules.condition import Condition, compile_specifier, specifier_condition
from tipstaff._rules.environment import Environment
from tipstaff._rules.only import Only
from tipstaff._rules.siblings import SEARCHES, siblings_of

Tests = Mapping[str, Any]
Test = Condition | Clause | Only
_Line = tuple[list[Any], list[list["CompiledRule"]]]
"""The commands of a shell argument, and for each command the rules that cover it."""
_Lines = dict[tuple[str, ...], _Line]


class CompiledRule:
    def __init__(
        self,
        verdict: str,
        entry: str,
        *,
        source: str,
        when: Tests | None = None,
        context: Tests | None = None,
        if_: str | None = None,
        unless: str | None = None,
        only: Only | None = None,
        priority: int = 100,
        immune: bool = False,
        reason: str | None = None,
        agents: Sequence[str] | None = None,
        approvers: Approvers | None = None,
    ) -> None:
        name, self.specifier = split_entry(entry)
        self.verdict, self.entry, self.name, self.source = Verdict(verdict), entry, NamePattern(name), source
        self.when, self.context, self.agents = when or {}, context or {}, agents
        self.priority, self.reason, self.only, self.approvers = priority, reason, only, approvers
        self.immune = immune or approvers is not None
        self.clauses = () if if_ is None and unless is None else _clauses({"if": if_, "unless": unless})
        self._conditions: list[Test] = [
            *_conditions(self.context, in_context=True),
            *_conditions(self.when),
            *self.clauses,
            *([only] if only else ()),
        ]
        self.tests_arguments = bool(self._conditions or self.specifier)
        self.siblings = siblings_of(self.name.exact, self.verdict, self.specifier is not None)

    @cached_property
    def finding(self) -> Finding:
        """What this rule says where it matches, at the step of a local rule."""
        firm = self.verdict is ASK and (self.immune or self.tests_arguments)
        step, immune = "firm_ask" if firm else self.verdict.value, self.immune and self.verdict is not ALLOW
        force = LIFTABLE if self.verdict is DENY and not (immune or self.tests_arguments) else FULL
        said = self.verdict, step, self.source, str(self), self.reason
        return Finding(*said, immune, self.priority, force=force, approvers=self.approvers)

    @cached_property
    def hosts(self) -> list[HostPattern]:
        """The hosts that its tests name. `*` names none."""
        specifier = self.specifier or ""
        named = [specifier.removeprefix("domain:").strip()] if specifier.startswith("domain:") else []
        for test in self.when.values():
            named += parts_of(test.get("host")) if isinstance(test, dict) else ()
        return [HostPattern(host) for host in named if host != "*"]

    def __str__(self) -> str:
        tests = {"when": self.when, "context": self.context}
        if self.only:
            tests["only"] = {"reads": self.only.reads, "writes": self.only.writes}
        written = [f" {key} {json.dumps(test, ensure_ascii=False)}" for key, test in tests.items() if test]
        written += (f" {clause}" for clause in self.clauses)
        if self.approvers:
            written.append(f", approvers: {self.approvers}")
        return f"{self.verdict}: {self.entry}{''.join(written)}"

    @property
    def depends_on_the_call(self) -> bool:
        """Whether more than the tool's name and a `context` test decides if it matches."""
        return bool(self.when or self.specifier or self.clauses or self.only)

    @property
    def variables(self) -> set[str]:
        """The variables that its `if` and `unless` use."""
        return {name for clause in self.clauses for name in clause.expression.variables}

    def names_read(self, variable: str) -> set[str]:
        """The names that its `if` and `unless` read under a variable, as `order` in `seen.order[...]`."""
        paths = (read.path for clause in self.clauses for read in clause.expression.reads)
        return {name for path in paths if path[0] == variable for name in path[1:2] if name}

    def doubt(self, env: Environment) -> str | None:
        """Why an expression that was needed for this call gave neither true nor false."""
        outcomes = [(clause.keyword, clause.known(env)) for clause in self.clauses]
        return "; ".join(f"`{word}` is in doubt: {why}" for word, why in outcomes if type(why) is str) or None

    def is_for(self, agent: str) -> bool:
        return self.agents is None or any(fnmatchcase(agent, pattern) for pattern in self.agents)

    def is_for_sibling(self, tool: str) -> bool:
        return tool.casefold() in map(str.casefold, self.siblings)

    def matches(self, env: Environment) -> bool:
        """Whether the tests hold. Doubt never satisfies an allow, and always satisfies a deny or ask."""
        if not self.tests_arguments:
            return True
        conditions = self._conditions if self.specifier is None else self.conditions(env)
        if self.siblings and self.is_for_sibling(env.call.tool):
            return conditions is not None and self._hold(conditions, self.as_read(env))
        if conditions is None:
            return self.verdict is not ALLOW and self._hold(self._conditions, env)
        return self._hold(conditions, env)

    def as_read(self, env: Environment) -> Environment:
        """A rule on `Read` takes a search that names no path for one of the working folder."""
        tool = env.call.tool
        if self.siblings and self.is_for_sibling(tool) and tool.casefold() in map(str.casefold, SEARCHES):
            return env._replace(reading=env.reading.searching_here())
        return env

    def matches_context(self, env: Environment) -> bool:
        """Whether the tests that the model has no say in hold."""
        return self._hold(self._conditions[: len(self.context)], env)

    def commands_met(self, env: Environment) -> list[Any]:
        """The commands of a shell line that this deny or ask rule objects to."""
        return [
            command.part
            for condition in self.conditions(env) or ()
            if isinstance(condition, Condition) and (pattern := condition.command) is not None
            for command in condition.commands(env)
            if pattern.may_match(command)
        ]

    def conditions(self, env: Environment) -> list[Test] | None:
        """None where the specifier means nothing for this tool."""
        if self.specifier is None:
            return self._conditions
        condition = specifier_condition(self.specifier, env.reading)
        return None if condition is None else [*self._conditions, condition]

    def _hold(self, conditions: list[Test], env: Environment) -> bool:
        is_allow = self.verdict is ALLOW
        for condition in conditions:
            if not (condition.covers(env) if is_allow else condition.may_match(env)):
                return False
        return True


def _conditions(tests: Tests, in_context: bool = False) -> list[Condition]:
    conditions = []
    for name, test in tests.items():
        try:
            conditions.append(Condition((name,), test, in_context=in_context))
        except ValueError as error:
            section = "context" if in_context else "when"
            raise WrongTest(f"in the test of {name!r}: {error}", section, name) from None
    return conditions


def _clauses(texts: Mapping[str, str | None]) -> tuple[Clause, ...]:
    clauses = []
    for keyword, text in texts.items():
        try:
            clauses += [] if text is None else [Clause(keyword, text)]
        except ValueError as error:
            raise WrongTest(f"in `{keyword}`: {error}", keyword) from None
    return tuple(clauses)


class WrongTest(ValueError):
    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def covering(allows: Sequence[CompiledRule], env: Environment) -> list[CompiledRule]:
    """The allow rules that cover the call alone, or else those that cover its commands between them."""
    alone, lines = _cover(allows, env)
    if alone or not lines:
        return alone
    shared = (covered_by for _, (parts, covered_by) in sorted(lines.items()) if parts and all(covered_by))
    return list(dict.fromkeys(rule for rules in next(shared, ()) for rule in rules))


def uncovered_commands(allows: Iterable[CompiledRule], env: Environment) -> list[Any]:
    """The commands of the call's shell lines that no allow rule covers."""
    covered = {
        id(command.part)
        for parts, covered_by in _cover(allows, env)[1].values()
        for command, rules in zip(parts, covered_by, strict=True)
        if rules
    }
    return [part for script in env.reading.scripts for part in script.parts if id(part) not in covered]


def _cover(allows: Iterable[CompiledRule], env: Environment) -> tuple[list[CompiledRule], _Lines]:
    """The rules that cover the whole call, and what the others cover of its shell lines."""
    alone: list[CompiledRule] = []
    lines: _Lines = {}
    for rule in allows:
        if not rule.tests_arguments:
            alone.append(rule)
            continue
        if (conditions := rule.conditions(env)) is None:
            continue
        if rule.only and len(names := env.reading.profile.command) == 1:
            # Its other tests hold for the whole call, and then each command is judged by its effect.
            if all(test.covers(env) for test in conditions if test is not rule.only):
                parts, covered_by = _line(lines, compile_specifier(names, "command", "*"), env)
                covered = rule.only.commands_covered(env)
                if _credit(rule, covered_by, [each.part in covered for each in parts]) and (
                    parts or (not env.reading.scripts and rule.only.covers(env))
                ):
                    alone.append(rule)
            continue
        # A policy may have hundreds of rules for one shell, so a rule with one test skips to its commands.
        if len(conditions) != 1 or conditions[0].command is None:
            conditions = [condition for condition in conditions if not condition.covers(env)]
        if not conditions:
            alone.append(rule)
        elif (
            len(conditions) == 1
            and isinstance(shell := conditions[0], Condition)
            and (pattern := shell.command)
        ):
            parts, covered_by = _line(lines, shell, env)
            if _credit(rule, covered_by, list(map(pattern.covers, parts))) and (parts or shell.covers(env)):
                alone.append(rule)
    return alone, lines


def _line(lines: _Lines, shell: Condition, env: Environment) -> _Line:
    if shell.names not in lines:
        parts = shell.commands(env)
        lines[shell.names] = parts, [[] for _ in parts]
    return lines[shell.names]


def _credit(rule: CompiledRule, covered_by: list[list[CompiledRule]], hits: list[bool]) -> bool:
    """Notes the commands that the rule covers, and says whether those are all."""
    for rules in compress(covered_by, hits):
        rules.append(rule)
    return all(hits)
