"""Which answers of patterns cannot all be true of one value, and values for which they are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tipstaff._errors import LimitError
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._review.logic.examples import glob_examples, regex_examples
from tipstaff._review.logic.wildcards import CommandShape, PathShape, glob_within, path_examples
from tipstaff._rules.addresses import read_addresses
from tipstaff._rules.checks import Splitter, compile_checks, whole
from tipstaff._rules.values import COMPARISONS, as_number

_UNREADABLE: dict[str, Any] = {}
_STATEMENTS = ("SELECT 1", "DELETE FROM t", "DROP TABLE t")
_KINDS = ("read", "write", "schema")


class Leaf:
    """One operator with one operand. Its answers come from the pattern that the engine compiles."""

    def __init__(self, operator: str, operand: Any, split: Splitter, root: str, trees: bool) -> None:
        self.operator, self.operand, self.split, self.root, self._trees = (
            operator,
            operand,
            split,
            root,
            trees,
        )
        self.check = compile_checks({operator: operand})[0]._replace(split=split)

    @cached_property
    def shape(self) -> Any:
        return (PathShape if self.operator == "path" else CommandShape)(self.operand, self.root)

    def within(self, outer: Leaf, certainly: bool) -> bool:
        """Whether `outer` gives that answer for every value for which this one does."""
        if self is outer:
            return True
        if self.operator == "eq" and outer.operator == "glob" and not certainly:
            text = self.operand
            is_plain = isinstance(text, str) and as_number(text) is None and not set(text) & set("*?[")
            return is_plain and glob_within(text.strip().casefold(), outer.operand.casefold())
        if self.operator != outer.operator:
            return False
        if self.operator == "glob":
            inner, wider = self.operand, outer.operand
            return glob_within(inner, wider) and glob_within(inner.casefold(), wider.casefold())
        if self.operator not in ("path", "command"):
            return False
        if certainly:
            return bool(self.shape.covered_by(outer.shape))
        options = {"trees": self._trees} if self.operator == "path" else {}
        return bool(self.shape.met_by(outer.shape, **options))

    def examples(self) -> list[Any]:
        match self.operator:
            case "path":
                return path_examples(self.shape)
            case "command":
                return list(self.shape.examples())
            case "host":
                host = self.operand.strip()
                return [f"https://{'other.example' if host == '*' else host.replace('*', 'other')}/"]
            case "glob":
                return glob_examples(self.operand)
            case "regex":
                return regex_examples(self.operand)
        return []


class Literal(NamedTuple):
    leaf: Leaf
    certainly: bool
    """Whether it speaks of `covers`, and not of `may_match`."""
    truth: bool

    def holds(self, value: object, reading: Reading) -> bool:
        check = self.leaf.check
        parts = check.split([value], None, reading)
        return (check.covers if self.certainly else check.may_match)(parts) == self.truth


def is_possible(literals: Sequence[Literal]) -> bool:
    """False only where no value can give all these answers."""
    groups: dict[Splitter, list[Literal]] = {}
    for literal in literals:
        groups.setdefault(literal.leaf.split, []).append(literal)
    return all(map(_is_possible, groups.values())) and _address_fits(literals)


def _address_fits(literals: Sequence[Literal]) -> bool:
    """Where an `eq` leaves one mail address, the globs that read addresses can be put to it."""
    globs = [each for each in literals if each.leaf.operator == "glob" and each.leaf.split is not whole]
    match globs and _only_values([each for each in literals if each.truth]):
        case [str(text)] if read_addresses(text):
            reading = Reading({}, Profile(), root=globs[0].leaf.root)
            return all(each.holds(text, reading) for each in globs)
    return True


def _is_possible(literals: list[Literal]) -> bool:
    wanted = [literal for literal in literals if literal.truth]
    refused = [literal for literal in literals if not literal.truth]
    first = literals[0].leaf
    if first.operator == "sql":
        return _sql_is_possible(literals)
    if first.operator == "host":
        return _has_host(wanted, refused)
    if any(_implies(one, other) for one in wanted for other in refused):
        return False
    if first.split is not whole:
        return True
    reading = Reading({}, Profile(), root=first.root)
    if (values := _only_values(wanted)) is None:
        # Without its globs and regexes, a few values stand for all that the rest can tell apart.
        literals = [each for each in (*wanted, *refused) if each.leaf.operator in ("eq", *COMPARISONS)]
        values = list(_plain_values(literals))
    return any(all(literal.holds(value, reading) for literal in literals) for value in values)


def _implies(one: Literal, other: Literal) -> bool:
    if other.certainly:
        return one.certainly and one.leaf.within(other.leaf, True)
    return one.leaf.within(other.leaf, False) or (one.certainly and one.leaf.within(other.leaf, True))


def _has_host(wanted: list[Literal], refused: list[Literal]) -> bool:
    """A name that no pattern can spell stands for each `*`, and None for a host in doubt."""
    patterns: list[Any] = [literal.leaf.check.pattern for literal in wanted]
    hosts = [None, "?", *(pattern._host or f"?{pattern._suffix}" for pattern in patterns)]
    return any(all(_answer(literal, host) for literal in (*wanted, *refused)) for host in hosts)


def _answer(literal: Literal, part: object) -> bool:
    pattern = literal.leaf.check.pattern
    return (pattern.covers if literal.certainly else pattern.may_match)(part) == literal.truth


class _Statement(NamedTuple):
    kinds: frozenset[str]


def _sql_is_possible(literals: list[Literal]) -> bool:
    if all(literal.truth != literal.certainly for literal in literals):
        return True  # SQL that cannot be read does it.
    subsets = (frozenset(kind for n, kind in enumerate(_KINDS) if bits >> n & 1) for bits in range(1, 8))
    return any(all(_answer(literal, _Statement(kinds)) for literal in literals) for kinds in subsets)


def _only_values(wanted: list[Literal]) -> list[Any] | None:
    """Every value that there can be, where an `eq` leaves so few."""
    for leaf, certainly, _ in wanted:
        if certainly and leaf.operator == "eq" and isinstance(leaf.operand, str | bool):
            number = as_number(leaf.operand)
            return [leaf.operand] if number is None else [leaf.operand, number]
    return None


def _plain_values(literals: Sequence[Literal]) -> Iterator[Any]:
    """A value of each kind that `eq` and the bounds can tell apart, the most ordinary first."""
    is_pinned = any(
        truth and leaf.operator == "eq" and not isinstance(leaf.operand, bool) for leaf, _, truth in literals
    )
    operands = [
        leaf.operand for leaf, _, truth in literals if truth or leaf.operator != "eq" or not is_pinned
    ]
    texts = [operand for operand in operands if isinstance(operand, str)]
    limits = [number for operand in operands if (number := as_number(operand)) is not None]
    numbers = [near for limit in limits for near in (limit, limit + 1, limit - 1)]
    numbers += [near for limit in limits for near in _neighbours(limit)]
    taken = {leaf.operand.strip().casefold() for leaf, _, _ in literals if isinstance(leaf.operand, str)}
    longest = max(map(len, taken), default=0)
    yield from (text for text in texts if as_number(text) is None)
    yield from numbers
    yield "other" if "other" not in taken else "x" * (longest + 1)
    yield from (True, False, 0, *texts)
    for text in texts:
        yield from (text.swapcase(), " " * (len(text) + 1) + text, text.strip(), text.strip().casefold())
    for number in (*numbers, 0):
        written = repr(number)
        sign, digits = written[: written.startswith("-")], written.lstrip("-")
        yield from (written, f"{sign}{'0' * min(longest + 1, 99)}{digits}")
        if abs(number) < 2**53:
            yield from (float(number), int(number))
    yield _UNREADABLE


def _neighbours(number: float) -> list[float]:
    if abs(number) > 1e308:
        return []
    closest = [math.nextafter(number, math.inf), math.nextafter(number, -math.inf)]
    return [number + 0.5, number - 0.5, *closest, int(number) + 1, int(number) - 1]


def sample(literals: Sequence[Literal], root: str) -> list[Any]:
    """A value that gives all these answers, in a list. An empty list proves nothing."""
    ordered = sorted(literals, key=lambda literal: not literal.truth)
    reading = Reading({}, Profile(), root=root)
    for value in _candidates(ordered, root):
        try:
            if all(literal.holds(value, reading) for literal in ordered):
                return [value]
        except LimitError:
            continue
    return []


def _candidates(literals: Sequence[Literal], root: str) -> Iterator[Any]:
    operators = {literal.leaf.operator for literal in literals}
    examples = [example for literal in literals if literal.truth for example in literal.leaf.examples()]
    yield from examples
    if "path" in operators:
        folders = [each.leaf.shape.target for each in literals if each.truth and each.leaf.operator == "path"]
        yield from (f"{folder}/{name}" for folder in folders[:4] for name in examples[:8] if name[:1] != "/")
        yield from (f"{root}/other", "/other")
    if "host" in operators:
        yield from ("https://other.example/", "https://other.test/")
    if "sql" in operators:
        yield from _STATEMENTS
    if "glob" in operators:
        yield "other@other.example"
    yield from _plain_values([each for each in literals if each.leaf.operator in ("eq", *COMPARISONS)])
    # What a deny meets and an allow does not cover.
    near = [*examples, *(e for each in literals[:8] if not each.truth for e in each.leaf.examples())]
    yield from (text for example in near for text in (example, example.swapcase(), f"x{example}x"))
