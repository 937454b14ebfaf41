"""Turns one operator of a `when` test into a way to split a value and a pattern for each part."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from tipstaff._errors import suggestion
from tipstaff._reading.hosts import HostPattern, read_host
from tipstaff._reading.paths import PathPattern, Place
from tipstaff._reading.reading import Reading
from tipstaff._rules.addresses import read_addresses
from tipstaff._rules.values import COMPARISONS, Bound, Glob, OneOf, Regex

OPERATORS = ("eq", "in", "glob", "regex", *COMPARISONS, "path", "host", "command", "sql", "not")
SQL_KINDS = ("read", "write", "schema")

Splitter = Callable[[Any, str, Reading], Sequence[Any] | None]
"""Gives the parts of one value of the named argument, or None where it is unreadable."""


class Pattern(Protocol):
    def covers(self, part: Any, root: str, /) -> bool: ...
    def may_match(self, part: Any, root: str, /) -> bool: ...


class Check(NamedTuple):
    split: Splitter
    pattern: Pattern

    def covers(self, value: object, argument: str, reading: Reading) -> bool:
        parts = self.split(value, argument, reading)
        return bool(parts) and all(self.pattern.covers(part, reading.root) for part in parts or ())

    def may_match(self, value: object, argument: str, reading: Reading) -> bool:
        parts = self.split(value, argument, reading)
        return parts is None or any(self.pattern.may_match(part, reading.root) for part in parts)


def whole(value: object, argument: str, reading: Reading) -> Sequence[Any]:
    return (value,)


def commands(value: object, argument: str, reading: Reading) -> Sequence[Any] | None:
    return reading.script(value).parts if isinstance(value, str) else None


def _addresses(value: object, argument: str, reading: Reading) -> Sequence[Any] | None:
    return read_addresses(value) if isinstance(value, str) else None


def _places(value: object, argument: str, reading: Reading) -> Sequence[Any] | None:
    place = reading.place(value) if isinstance(value, str) else None
    return place and ((place, reading.moves_folder(argument, place)),)


def _hosts(value: object, argument: str, reading: Reading) -> Sequence[Any] | None:
    host = read_host(value) if isinstance(value, str) else None
    return None if host is None else (host,)


def _statements(value: object, argument: str, reading: Reading) -> Sequence[Any] | None:
    return reading.statements(value) if isinstance(value, str) else None


class _Path:
    """A folder that is moved or deleted whole also meets the patterns inside it."""

    def __init__(self, text: str) -> None:
        self._pattern = PathPattern(text)

    def covers(self, part: tuple[Place, bool], root: str) -> bool:
        return self._pattern.covers(part[0], root)

    def may_match(self, part: tuple[Place, bool], root: str) -> bool:
        place, is_tree = part
        return self._pattern.may_match(place, root) or (is_tree and self._pattern.may_lie_inside(place, root))


class _Sql:
    def __init__(self, kinds: list[str]) -> None:
        self._kinds = {kind.lower() for kind in kinds}
        for kind in self._kinds.difference(SQL_KINDS):
            raise ValueError(f"'sql' is read, write or schema, not {kind!r}{suggestion(kind, SQL_KINDS)}")

    def covers(self, statement: Any, root: str) -> bool:
        return self._kinds.issuperset(statement.kinds)

    def may_match(self, statement: Any, root: str) -> bool:
        return not self._kinds.isdisjoint(statement.kinds)


class _Joined:
    def __init__(self, join: Callable[[Any], bool], patterns: Sequence[Pattern]) -> None:
        self._join, self._patterns = join, patterns

    def covers(self, part: object, root: str) -> bool:
        return self._join(pattern.covers(part, root) for pattern in self._patterns)

    def may_match(self, part: object, root: str) -> bool:
        return self._join(pattern.may_match(part, root) for pattern in self._patterns)


class _Not:
    """Swapping the two answers keeps doubt against the call."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern

    def covers(self, part: object, root: str) -> bool:
        return not self._pattern.may_match(part, root)

    def may_match(self, part: object, root: str) -> bool:
        return not self._pattern.covers(part, root)


def _joined(join: Callable[[Any], bool], patterns: Sequence[Pattern]) -> Pattern:
    return patterns[0] if len(patterns) == 1 else _Joined(join, patterns)


def compile_checks(test: object) -> list[Check]:
    """Operators that split a value alike become one check, so that they are put to the same part."""
    if not isinstance(test, dict):
        test = {"in" if isinstance(test, list | tuple) else "eq": test}
    if not test:
        raise ValueError(f"a test needs one of {', '.join(OPERATORS)}")
    patterns: dict[Splitter, list[Pattern]] = {}
    for name, operand in test.items():
        split, pattern = _compile_operator(name, operand)
        patterns.setdefault(split, []).append(pattern)
    return [Check(split, _joined(all, group)) for split, group in patterns.items()]


def _compile_operator(name: str, operand: Any) -> Check:
    if name not in OPERATORS:
        hint = suggestion(name, (*OPERATORS, "optional")) or "; test a nested argument with a dotted name"
        if name == "optional":
            hint = "; put it beside 'not', not inside"
        raise ValueError(f"unknown test {name!r}{hint}")
    if name == "not":
        (split, pattern), *others = compile_checks(operand)
        if others:
            raise ValueError("'not' cannot hold tests that read the value in different ways; use two rules")
        return Check(split, _Not(pattern))
    if name in COMPARISONS:
        return Check(whole, Bound(name, operand))
    options = list(operand) if isinstance(operand, list | tuple) and name != "eq" else [operand]
    if not options:
        raise ValueError(f"{name!r} has an empty list, which nothing can match")
    if name in ("eq", "in"):
        return Check(whole, OneOf(options))
    if not all(isinstance(option, str) and option for option in options):
        raise ValueError(f"{name!r} needs text, or a list of texts")
    if name == "sql":
        return Check(_statements, _Sql(options))
    split, make = _text_operator(name, options)
    return Check(split, _joined(any, [make(option) for option in options]))


def _text_operator(name: str, options: list[str]) -> tuple[Splitter, Callable[[str], Pattern]]:
    if name == "command":
        from tipstaff._reading.shell import CommandPattern

        return commands, CommandPattern
    if name == "glob":
        return _addresses if any("@" in option for option in options) else whole, Glob
    if name == "path":
        return _places, _Path
    return (_hosts, HostPattern) if name == "host" else (whole, Regex)
