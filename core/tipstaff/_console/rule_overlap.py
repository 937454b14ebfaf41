"""How two of the org's rules bear on the same calls, as far as that is sure without a call."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tipstaff._base.names import NamePattern, split_entry
from tipstaff._console.rule_id import rule_id
from tipstaff._console.rule_words import spelt_out
from tipstaff._org.document import Row
from tipstaff._org.policy import reach
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.values import COMPARISONS, Bound


class Limits:
    """The denies and asks among some rules."""

    def __init__(self, rules: Iterable[Row]) -> None:
        self._rows = [row for row in rules if row.action != "allow"]

    @cached_property
    def _index(self) -> RuleIndex:
        """Each rule's source is its place in the list."""
        return RuleIndex(row.compile(str(place)) for place, row in enumerate(self._rows))

    def over(self, allow: Row) -> list[Row]:
        """Those that beat an allow for some of its calls. Only two names in one scope never share a call."""
        named = self._index.naming(NamePattern(split_entry(allow.tool)[0]).text, "").limits
        rows = (self._rows[int(rule.source)] for rule in named)
        shared = (row for row in rows if row.scope != allow.scope or _reaches(row, allow))
        return sorted(shared, key=lambda row: row.action != "deny")

    def always_over(self, allow: Row) -> Row | None:
        """The strictest that beats it for every call."""
        plain = (row for row in self.over(allow) if not (row.when or split_entry(row.tool)[1]))
        return next((row for row in plain if _reaches(row, allow)), None)


def includes(wide: Row, narrow: Row) -> bool:
    """Whether `wide` is sure to match every call that `narrow` does."""
    is_same_tool = rule_id(wide.model_copy(update={"tool": narrow.tool})) == rule_id(wide)
    return (is_same_tool and _reaches(wide, narrow)) and all(
        _follows(name, operand, spelt_out((narrow.when or {}).get(argument, {})))
        for argument, test in (wide.when or {}).items()
        for name, operand in spelt_out(test).items()
    )


def _reaches(wide: Row, narrow: Row) -> bool:
    return wide.scope == "org" or reach(wide.scope, wide.scopeId) == reach(narrow.scope, narrow.scopeId)


def _follows(name: str, operand: Any, tests: dict[str, Any]) -> bool:
    """Whether this test is among `tests`, or is a bound that one of them stays within."""
    alike = [limit for other, limit in tests.items() if other in COMPARISONS and other[0] == name[0]]
    is_within = name in COMPARISONS and any(map(Bound(name, operand).covers, alike))
    return is_within or json.dumps(operand) == json.dumps(tests.get(name))
