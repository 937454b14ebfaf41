"""A test on a named argument or on the session's context, with the doubt rule."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tipstaff._reading.reading import MISSING, Reading
from tipstaff._reading.values import LISTS, UNREADABLE, value_at
from tipstaff._rules.checks import Pattern, commands, compile_checks
from tipstaff._rules.environment import Environment


class Condition:
    __slots__ = ("_in_context", "_test", "checks", "command", "names", "optional")

    def __init__(self, names: Sequence[str], test: object, *, in_context: bool = False) -> None:
        self._test, self.optional = test, False
        if isinstance(test, Mapping):
            test = dict(test)
            self.optional = test.pop("optional", False)
            if not isinstance(self.optional, bool):
                raise ValueError("'optional' needs true or false")
        self.checks = compile_checks(test)
        self._in_context = in_context
        is_plain_command = len(self.checks) == 1 and self.checks[0].split is commands and not in_context
        self.command: Pattern | None = self.checks[0].pattern if is_plain_command else None
        """The pattern, where this is a plain `command` test that other rules may share a line with."""
        self.names = tuple(names)

    @property
    def shape(self) -> Hashable:
        """The same for tests that differ only in their patterns."""
        return self.names, self._in_context, self.optional, *(check.split for check in self.checks)

    @property
    def text(self) -> str:
        """The same for tests that are written alike."""
        return repr((self.names, self._in_context, self._test))

    def covers(self, env: Environment) -> bool:
        if not (given := self.given(env)):
            return self.optional
        for check in self.checks:
            for name, values in given:
                if not check.covers(check.split(values, name, env.reading)):
                    return False
        return True

    def may_match(self, env: Environment) -> bool:
        if not (given := self.given(env)):
            return not self.optional
        for name, values in given:
            for check in self.checks:
                if not check.may_match(check.split(values, name, env.reading)):
                    break
            else:
                return True
        return False

    def is_missing(self, env: Environment) -> bool:
        return not self.given(env)

    def commands(self, env: Environment) -> list[Any]:
        """What rules may share, whether or not their tests are optional. Empty where a line is unreadable."""
        parts = [
            part
            for name, values in self.given(env, gaps=True)
            for part in commands(values, name, env.reading)
        ]
        return [] if any(part is UNREADABLE for part in parts) else parts

    def given(self, env: Environment, gaps: bool = False) -> list[tuple[str | None, list[Any]]]:
        """Each argument that is present, with its values."""
        given: list[tuple[str | None, list[Any]]] = []
        for name in self.names:
            value = value_at(env.call.context, name) if self._in_context else env.reading.value(name)
            if isinstance(value, LISTS):
                # A gap in a list is an unreadable part, unless the test is optional.
                values = [item for item in _flat(value) if gaps or not (self.optional and _is_absent(item))]
            else:
                values = [] if value is None or value is MISSING else [value]
            if values:
                given.append((None if self._in_context else name, values))
        return given


def _is_absent(value: object) -> bool:
    return value is None or value is MISSING


def _flat(items: Iterable[Any]) -> list[Any]:
    return [leaf for item in items for leaf in (_flat(item) if isinstance(item, LISTS) else (item,))]


def specifier_condition(specifier: str, reading: Reading) -> Condition | None:
    """What `Tool(specifier)` tests for this tool. None where its profile names nothing to test."""
    meaning = reading.profile._specifier_test(specifier)
    return meaning and compile_specifier(tuple(meaning[0]), meaning[1], meaning[2])


@lru_cache(maxsize=65536)
def compile_specifier(names: tuple[str, ...], operator: str, operand: str) -> Condition:
    return Condition(names, {operator: operand})
