"""A test on a named argument or on the session's context, with the doubt rule."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from tipstaff._call import Call
from tipstaff._reading.reading import MISSING, Reading
from tipstaff._rules.checks import Pattern, commands, compile_checks


class Condition:
    __slots__ = ("_checks", "_in_context", "_names", "_optional")

    def __init__(self, names: Sequence[str], test: object, *, in_context: bool = False) -> None:
        self._optional = False
        if isinstance(test, Mapping):
            test = dict(test)
            self._optional = test.pop("optional", False)
            if not isinstance(self._optional, bool):
                raise ValueError("'optional' needs true or false")
        self._checks = compile_checks(test)
        self._names = names
        self._in_context = in_context

    def covers(self, call: Call, reading: Reading) -> bool:
        if not (values := self._values(call, reading)):
            return self._optional
        return all(check.covers(value, name, reading) for name, value in values for check in self._checks)

    def may_match(self, call: Call, reading: Reading) -> bool:
        if not (values := self._values(call, reading)):
            return not self._optional
        return any(
            all(check.may_match(value, name, reading) for check in self._checks) for name, value in values
        )

    def shell_parts(self, call: Call, reading: Reading) -> tuple[Pattern, Sequence[str], list[Any]] | None:
        """For a plain `command` test on readable lines: its pattern, its arguments and their commands."""
        if len(self._checks) > 1 or self._checks[0].split is not commands or self._in_context:
            return None
        lines = [commands(value, name, reading) for name, value in self._values(call, reading)]
        if None in lines:
            return None
        return self._checks[0].pattern, self._names, [part for line in lines for part in line or ()]

    def _values(self, call: Call, reading: Reading) -> list[tuple[str, Any]]:
        values: list[tuple[str, Any]] = []
        for name in self._names:
            value = _context_value(call.context, name) if self._in_context else reading.value(name)
            if isinstance(value, list | tuple):
                # A gap in a list is an unreadable part, unless the test is optional.
                items = _flat(value)
                values += [(name, item) for item in items if not (self._optional and _is_absent(item))]
            elif not _is_absent(value):
                values.append((name, value))
        return values


def _is_absent(value: object) -> bool:
    return value is None or value is MISSING


def _flat(items: Sequence[Any]) -> list[Any]:
    return [leaf for item in items for leaf in (_flat(item) if isinstance(item, list | tuple) else (item,))]


def _context_value(context: Mapping[str, Any], name: str) -> Any:
    if name in context:
        return context[name]
    value: Any = context
    for key in name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def specifier_condition(specifier: str, reading: Reading) -> Condition | None:
    """What `Tool(specifier)` tests for this tool. None where its profile names nothing to test."""
    meaning = reading.profile.specifier_test(specifier)
    return meaning and compile_specifier(tuple(meaning[0]), meaning[1], meaning[2])


@lru_cache(maxsize=65536)
def compile_specifier(names: tuple[str, ...], operator: str, operand: str) -> Condition:
    return Condition(names, {operator: operand})
