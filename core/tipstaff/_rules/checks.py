"""Turns one operator of a `when` test into a way to split a value and a pattern for each part."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from tipstaff._errors import suggestion
from tipstaff._reading.branch import FEW, Found
from tipstaff._reading.hosts import HostPattern, read_host
from tipstaff._reading.paths import PathPattern, Place
from tipstaff._reading.reading import Reading
from tipstaff._reading.values import UNREADABLE
from tipstaff._rules import filing
from tipstaff._rules.addresses import read_addresses
from tipstaff._rules.values import COMPARISONS, Bound, Glob, OneOf, Regex, is_empty_range

OPERATORS = ("eq", "in", "glob", "regex", *COMPARISONS, "path", "host", "command", "sql", "not")
SQL_KINDS = ("read", "write", "schema")

_WRITTEN_BOUND = re.compile(r"[<>]=? ?-?[\d.]+")

_File = tuple[Place | None, bool, str]
"""A place, whether it is a folder that is touched whole, and the root of patterns."""
Splitter = Callable[[list[Any], str | None, Reading], Sequence[Any]]
"""Gives the parts of an argument's values. The name is None for a value from the session's context."""


class Pattern(Protocol):
    def covers(self, part: Any, /) -> bool: ...
    def may_match(self, part: Any, /) -> bool: ...


class Check(NamedTuple):
    split: Splitter
    pattern: Pattern

    def covers(self, parts: Sequence[Any]) -> bool:
        for part in parts:
            if part is UNREADABLE or not self.pattern.covers(part):
                return False
        return bool(parts)

    def may_match(self, parts: Sequence[Any]) -> bool:
        for part in parts:
            if part is UNREADABLE or self.pattern.may_match(part):
                return True
        return False


def whole(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    return values


class Command(NamedTuple):
    part: Any
    """One command or redirection of a shell line."""
    root: str


def commands(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    if argument is None or not all(isinstance(value, str) for value in values):
        parts = _texts(values, lambda text: reading.script(text).parts)
    else:  # A list may be lines or the words of one command, and the reading knows which.
        parts = [part for script in reading.scripts_of(argument) for part in script.parts]
    return [part if part is UNREADABLE else Command(part, reading.root) for part in parts]


def _addresses(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    return _texts(values, read_addresses)


def _places(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    profile = reading.profile
    if argument and (
        (argument in profile.writes and profile.folders)
        or (argument in profile.reads and (profile._globs or profile.mounts))
    ):
        # What is moved into a folder, listed by a glob or mounted lies at a path that no argument spells.
        return [(use.place, use.tree, reading.root) for use in reading.files_of(argument)] or [UNREADABLE]
    is_tree = argument in profile.folders
    return [
        (reading.place(value) if isinstance(value, str) else None, is_tree, reading.root) for value in values
    ]


def _hosts(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    return _texts(values, lambda text: None if (host := read_host(text)) is None else [host])


def _statements(values: list[Any], argument: str | None, reading: Reading) -> Sequence[Any]:
    return _texts(values, reading.statements)


def _texts(values: list[Any], split: Callable[[str], Sequence[Any] | None]) -> list[Any]:
    readings = (split(value) if isinstance(value, str) else None for value in values)
    return [part for parts in readings for part in ([UNREADABLE] if parts is None else parts)]


class _Path:
    """A folder that is moved or deleted whole also meets the patterns inside it."""

    def __init__(self, text: str) -> None:
        self._pattern = PathPattern(text)

    def covers(self, part: _File) -> bool:
        place, _, root = part
        return self._pattern.covers(place, root)

    def may_match(self, part: _File) -> bool:
        place, is_tree, root = part
        if place is None or self._pattern.may_match(place, root):
            return True
        return is_tree and self._pattern.may_lie_inside(place, root)


class _Command:
    def __init__(self, text: str) -> None:
        from tipstaff._reading.shell import CommandPattern

        self._pattern = CommandPattern(text)

    def covers(self, command: Command) -> bool:
        return self._pattern.covers(*command)

    def may_match(self, command: Command) -> bool:
        return self._pattern.may_match(*command)


class _Sql:
    def __init__(self, kinds: list[str]) -> None:
        self._kinds = {kind.lower() for kind in kinds}
        for kind in self._kinds.difference(SQL_KINDS):
            raise ValueError(f"'sql' is read, write or schema, not {kind!r}{suggestion(kind, SQL_KINDS)}")

    def covers(self, statement: Any) -> bool:
        return self._kinds.issuperset(statement.kinds)

    def may_match(self, statement: Any) -> bool:
        return not self._kinds.isdisjoint(statement.kinds)


class _Joined:
    def __init__(self, join: Callable[[Any], bool], patterns: Sequence[Pattern]) -> None:
        self._join, self._patterns = join, patterns

    def covers(self, part: object) -> bool:
        return self._join(pattern.covers(part) for pattern in self._patterns)

    def may_match(self, part: object) -> bool:
        return self._join(pattern.may_match(part) for pattern in self._patterns)


class _ManyOptions(_Joined):
    """A long list, of which only those that could match are tested."""

    def __init__(self, split: Splitter, patterns: Sequence[Pattern]) -> None:
        super().__init__(any, patterns)
        self._split = split

    def covers(self, part: object) -> bool:
        return any(self._patterns[n].covers(part) for each in self._index.find([part], False) for n in each)

    def may_match(self, part: object) -> bool:
        return any(self._patterns[n].may_match(part) for each in self._index.find([part], True) for n in each)

    @cached_property
    def _index(self) -> "CheckIndex":
        index = CheckIndex(self._split)
        for number, pattern in enumerate(self._patterns):
            index.add(pattern, number)
        return index


class _Not:
    """Swapping the two answers keeps doubt against the call."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern

    def covers(self, part: object) -> bool:
        return not self._pattern.may_match(part)

    def may_match(self, part: object) -> bool:
        return not self._pattern.covers(part)


class CheckIndex:
    """The patterns of many checks that split a value alike, each under a number."""

    def __init__(self, split: Splitter) -> None:
        self.split = split
        self.numbers: set[int] = set()
        self._unfiled: set[int] = set()
        self._filing = _FILINGS.get(split, filing.Values)()

    def add(self, pattern: Pattern, number: int) -> None:
        self.numbers.add(number)
        for each in (needed := _one_must_match(pattern)):
            self._filing.add(each, number)
        if not needed:
            self._unfiled.add(number)

    def find(self, parts: Sequence[Any], with_doubt: bool) -> Found:
        """Those that may match one of the parts, or without `with_doubt` those that may cover one."""
        readable = [part for part in parts if part is not UNREADABLE]
        if with_doubt and len(readable) < len(parts):
            return [self.numbers]
        return [self._unfiled, *self._filing.find(readable, with_doubt)] if readable else []


_FILINGS: dict[Splitter, Callable[[], filing.Filing]] = {
    commands: filing.Commands,
    _places: filing.Paths,
    _hosts: filing.Hosts,
}


def _one_must_match(pattern: Pattern) -> list[Pattern]:
    """Patterns that can be filed, of which one matches wherever this does. Empty where there are none."""
    if not isinstance(pattern, _Joined):
        return [pattern] if isinstance(pattern, OneOf | Glob | HostPattern | _Path | _Command) else []
    members = list(map(_one_must_match, pattern._patterns))
    if pattern._join is all:
        return next(filter(None, members), [])
    return [each for member in members for each in member] if all(members) else []


def _joined(join: Callable[[Any], bool], patterns: Sequence[Pattern]) -> Pattern:
    return patterns[0] if len(patterns) == 1 else _Joined(join, patterns)


def compile_checks(test: object) -> list[Check]:
    """Operators that split a value alike become one check, so that they are put to the same part."""
    if isinstance(test, str) and _WRITTEN_BOUND.fullmatch(test):
        raise ValueError(f"{test!r} would be compared as text; write a bound as {{gt: 100}}, or use eq")
    if not isinstance(test, dict):
        test = {"in" if isinstance(test, list | tuple) else "eq": test}
    if not test:
        raise ValueError(f"a test needs one of {', '.join(OPERATORS)}")
    patterns: dict[Splitter, list[Pattern]] = {}
    for name, operand in test.items():
        split, pattern = _compile_operator(name, operand)
        patterns.setdefault(split, []).append(pattern)
    if is_empty_range(test):
        raise ValueError("no number is within these bounds; for either side, write two rules")
    return [Check(split, _joined(all, group)) for split, group in patterns.items()]


def _compile_operator(name: str, operand: Any) -> Check:
    if name not in OPERATORS:
        hint = suggestion(name, (*OPERATORS, "optional")) or "; test a nested argument with a dotted name"
        if name == "optional":
            hint = "; put it beside 'not', not inside"
        elif str(name)[:1].isdigit():
            hint = "; write a number without commas"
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
    patterns = [make(option) for option in options]
    return Check(split, _ManyOptions(split, patterns) if len(patterns) > FEW else _joined(any, patterns))


def _text_operator(name: str, options: list[str]) -> tuple[Splitter, Callable[[str], Pattern]]:
    if name == "command":
        return commands, _Command
    if name == "glob":
        return _addresses if any("@" in option for option in options) else whole, Glob
    if name == "path":
        return _places, _Path
    return (_hosts, HostPattern) if name == "host" else (whole, Regex)
