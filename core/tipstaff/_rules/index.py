"""Finds the rules that name a tool, at a cost that does not grow with the number of rules."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from tipstaff._finding import ALLOW
from tipstaff._names import bare_name
from tipstaff._reading.hosts import HostPattern
from tipstaff._rules.rule import CompiledRule

_NAMES_KEPT = 4096


class Named(NamedTuple):
    allows: tuple[CompiledRule, ...]
    limits: tuple[CompiledRule, ...]
    """The denies and asks."""


class RuleIndex:
    def __init__(self, rules: Iterable[CompiledRule]) -> None:
        self.rules = tuple(rules)
        self._by_name: dict[str, list[CompiledRule]] = {}
        self._by_prefix: dict[str, list[CompiledRule]] = {}
        for rule in self.rules:
            if rule.name.exact is not None:
                self._by_name.setdefault(rule.name.exact, []).append(rule)
            if rule.name.prefix is not None:
                self._by_prefix.setdefault(rule.name.prefix, []).append(rule)
        self._prefix_lengths = sorted(set(map(len, self._by_prefix)))
        self._found: dict[tuple[str, str], Named] = {}

    def naming(self, tool: str, agent: str) -> Named:
        """A server chooses its tools' bare names, so a rule on a bare name may limit them but not allow."""
        if (named := self._found.get((tool, agent))) is None:
            name = tool.casefold()
            rules = self._matching(name)
            if bare := bare_name(name):
                rules += [rule for rule in self._matching(bare) if rule.verdict is not ALLOW]
            rules = [rule for rule in dict.fromkeys(rules) if rule.is_for(agent)]
            named = Named(
                tuple(rule for rule in rules if rule.verdict is ALLOW),
                tuple(rule for rule in rules if rule.verdict is not ALLOW),
            )
            if len(self._found) >= _NAMES_KEPT:
                self._found.clear()
            self._found[tool, agent] = named
        return named

    def names_host(self, host: str, agent: str) -> bool:
        """Whether an allow rule names this host. `*` names none."""
        return any(pattern.covers(host, "") and rule.is_for(agent) for pattern, rule in self._hosts)

    @cached_property
    def _hosts(self) -> list[tuple[HostPattern, CompiledRule]]:
        allows = [rule for rule in self.rules if rule.verdict is ALLOW]
        return [(HostPattern(host), rule) for rule in allows for host in _hosts_of(rule) if host != "*"]

    def _matching(self, name: str) -> list[CompiledRule]:
        globs = (rule for length in self._prefix_lengths for rule in self._by_prefix.get(name[:length], ()))
        return [*self._by_name.get(name, ()), *(rule for rule in globs if rule.name.matches(name))]


def _hosts_of(rule: CompiledRule) -> Iterator[str]:
    if rule.specifier and rule.specifier.startswith("domain:"):
        yield rule.specifier.removeprefix("domain:").strip()
    for test in rule.when.values():
        if isinstance(test, dict) and (hosts := test.get("host")):
            yield from [hosts] if isinstance(hosts, str) else hosts
