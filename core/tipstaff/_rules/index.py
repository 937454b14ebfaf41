"""Finds the rules that name a tool, at a cost that does not grow with the number of rules."""

from collections.abc import Iterable
from typing import NamedTuple

from tipstaff._base.names import full_names, limiting_names
from tipstaff._finding import ALLOW
from tipstaff._rules.rule import CompiledRule
from tipstaff._rules.sieve import sieved

_NAMES_KEPT = 4096


class Named(NamedTuple):
    allows: tuple[CompiledRule, ...]
    limits: tuple[CompiledRule, ...]
    """The denies and asks."""


class RuleIndex:
    def __init__(self, rules: Iterable[CompiledRule]) -> None:
        self.rules = tuple(rules)
        self.is_reused = True
        """False where it serves one call, which tests its rules faster than it could file them."""
        self._by_name: dict[str, list[CompiledRule]] = {}
        self._by_prefix: dict[str, list[CompiledRule]] = {}
        self._by_sibling: dict[str, list[CompiledRule]] = {}
        for rule in self.rules:
            if rule.name.exact is not None:
                self._by_name.setdefault(rule.name.exact, []).append(rule)
            if rule.name.prefix is not None:
                self._by_prefix.setdefault(rule.name.prefix, []).append(rule)
            for sibling in rule.siblings:
                self._by_sibling.setdefault(sibling.casefold(), []).append(rule)
        self._prefix_lengths = sorted(set(map(len, self._by_prefix)))
        self._found: dict[tuple[str, str, tuple[str, ...]], Named] = {}
        self._sieves: dict[tuple[CompiledRule, ...], tuple[CompiledRule, ...]] = {}

    def naming(self, tool: str, agent: str, aliases: tuple[str, ...] = ()) -> Named:
        """A server chooses its tools' bare names, so a rule on a bare name may limit them but not allow."""
        if (named := self._found.get((tool, agent, aliases))) is None:
            rules = [rule for name in full_names(tool, aliases) for rule in self._matching(name)]
            others = limiting_names(tool, *aliases)[1:]
            rules += [rule for name in others for rule in self._matching(name) if rule.verdict is not ALLOW]
            # With no specifier to tell them apart, someone's own `monitor` is not taken for `Monitor`.
            rules += [
                r for r in self._by_sibling.get(tool.casefold(), ()) if r.specifier or tool in r.siblings
            ]
            rules = [rule for rule in dict.fromkeys(rules) if rule.is_for(agent)]
            if len(self._found) >= _NAMES_KEPT:
                self._found.clear()
                self._sieves.clear()
            named = Named(
                self._sieved(tuple(rule for rule in rules if rule.verdict is ALLOW)),
                self._sieved(tuple(rule for rule in rules if rule.verdict is not ALLOW)),
            )
            self._found[tool, agent, aliases] = named
        return named

    def _sieved(self, rules: tuple[CompiledRule, ...]) -> tuple[CompiledRule, ...]:
        """Tools and agents that have the same rules share one sieve."""
        return self._sieves.setdefault(rules, sieved(rules)) if self.is_reused else rules

    def _matching(self, name: str) -> list[CompiledRule]:
        globs = (rule for length in self._prefix_lengths for rule in self._by_prefix.get(name[:length], ()))
        return [*self._by_name.get(name, ()), *(rule for rule in globs if rule.name.matches(name))]
