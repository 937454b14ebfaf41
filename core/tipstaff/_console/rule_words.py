"""The org's rules in plain words."""

import json
from collections.abc import Mapping
from typing import Any

from tipstaff._org.document import Row

TESTS = {
    "eq": ("is", "is not"),
    "in": ("is one of", "is none of"),
    "gt": ("is more than", "is not more than"),
    "gte": ("is at least", "is not at least"),
    "lt": ("is less than", "is not less than"),
    "lte": ("is at most", "is not at most"),
    "glob": ("matches", "does not match"),
    "regex": ("matches the regex", "does not match the regex"),
    "path": ("is a path in", "is a path outside"),
    "host": ("is a URL on", "is a URL not on"),
    "command": ("runs the command", "runs a command other than"),
    "sql": ("is SQL of the kind", "is SQL of a kind other than"),
}
"""What each test says, and what it says under `not`."""


def described(row: Row) -> str:
    """The whole rule, to stand in a sentence."""
    when = f" when {conditions(row.when)}" if row.when else ""
    reason = f" (reason: {row.reason})" if row.reason else ""
    return f"{row.action} {row.tool} for {whom(row)}{when}{reason}"


def whom(row: Row) -> str:
    return "the whole org" if row.scope == "org" else f"{row.scope} {row.scopeId}"


def conditions(when: Mapping[str, Any]) -> str:
    return " and ".join(
        f"{name}{', if given,' if spelt_out(test).get('optional') else ''} {_test(test)}"
        for name, test in when.items()
    )


def reported(rule: str) -> str:
    """A rule as an agent words it, with its `when` in plain words. Any other text stays as it is."""
    start, found, rest = rule.partition(" when {")
    try:
        when, end = json.JSONDecoder().raw_decode("{" + rest)
        return f"{start} when {conditions(when)}{rest[end - 1 :]}" if found else rule
    except (ValueError, KeyError, RecursionError):
        return rule


def spelt_out(test: Any) -> dict[str, Any]:
    """A bare value or list as the test that it stands for."""
    return test if isinstance(test, dict) else {"in" if isinstance(test, list) else "eq": test}


def _test(test: Any, negated: bool = False) -> str:
    said = [
        _test(operand, not negated) if name == "not" else f"{TESTS[name][negated]} {_values(name, operand)}"
        for name, operand in spelt_out(test).items()
        if name != "optional"
    ]
    text = (" or " if negated else " and ").join(said)
    return f"({text})" if said[1:] else text


def _values(name: str, operand: Any) -> str:
    values = operand if isinstance(operand, list) else [operand]
    return (", " if name == "in" else " or ").join(json.dumps(each, ensure_ascii=False) for each in values)
