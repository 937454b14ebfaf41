"""Statements about a call. Equal formulas are one object, so comparing them costs nothing."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple
from weakref import WeakValueDictionary


class Argument(NamedTuple):
    """What a condition tests. Its members are the items of a list, or the commands of a shell line."""

    section: str
    """`when`, `context`, or `any of` for a specifier that tests several arguments, one to a line."""
    name: str


class Kind(Enum):
    ALL = auto()
    ANY = auto()
    EACH = auto()
    """The body holds of every member of an argument."""
    SOME = auto()
    FACT = auto()
    """Something true or false of the whole call."""
    TEST = auto()
    """One answer of one pattern about the member at hand."""


_DUAL = {Kind.ALL: Kind.ANY, Kind.ANY: Kind.ALL, Kind.EACH: Kind.SOME, Kind.SOME: Kind.EACH}
_made: WeakValueDictionary[Hashable, Formula] = WeakValueDictionary()


class Formula:
    __slots__ = ("__weakref__", "_negation", "about", "demands", "kind", "needs_member", "parts", "truth")

    def __init__(self, kind: Kind, parts: tuple[Formula, ...], about: Any, truth: bool) -> None:
        self.kind, self.parts, self.about, self.truth = kind, parts, about, truth
        self.needs_member: bool = kind is Kind.TEST or (
            kind in (Kind.ALL, Kind.ANY) and any(part.needs_member for part in parts)
        )
        self.demands: bool = (kind is Kind.TEST and truth) or any(part.demands for part in parts)
        """Whether it asks for something to match, and does not only rule things out."""
        self._negation: Formula | None = None

    def __invert__(self) -> Formula:
        if self._negation is None:
            if self.kind in _DUAL:
                negation = _make(_DUAL[self.kind], tuple(~part for part in self.parts), self.about)
            else:
                negation = _make(self.kind, (), self.about, not self.truth)
            self._negation, negation._negation = negation, self
        return self._negation

    def __and__(self, other: Formula) -> Formula:
        return all_of((self, other))

    def __or__(self, other: Formula) -> Formula:
        return any_of((self, other))


def _make(kind: Kind, parts: tuple[Formula, ...] = (), about: Hashable = None, truth: bool = True) -> Formula:
    # Parts go by id, since a key that held them would keep a formula and its negation alive for good.
    key = (kind.value, tuple(map(id, parts)), about, truth)
    if (formula := _made.get(key)) is None:
        formula = _made[key] = Formula(kind, parts, about, truth)
    return formula


TRUE, FALSE = _make(Kind.ALL), _make(Kind.ANY)


def _joined(kind: Kind, parts: Iterable[Formula], neutral: Formula) -> Formula:
    kept = dict.fromkeys(part for part in parts if part is not neutral)
    if ~neutral in kept:
        return ~neutral
    return next(iter(kept)) if len(kept) == 1 else _make(kind, tuple(kept))


def all_of(parts: Iterable[Formula]) -> Formula:
    return _joined(Kind.ALL, parts, TRUE)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _joined(Kind.ANY, parts, FALSE)


def each(argument: Argument, body: Formula) -> Formula:
    return _make(Kind.EACH, (body,), argument)


def some(argument: Argument, body: Formula) -> Formula:
    return _make(Kind.SOME, (body,), argument)


def gap(argument: Argument) -> Formula:
    """The argument is missing, or is a list with a null in it. Without a gap it has a member."""
    return _make(Kind.FACT, about=argument)


def fact(about: Hashable) -> Formula:
    """Something of which nothing is known, except that it is the same wherever it stands."""
    return _make(Kind.FACT, about=("fact", about))


def is_in_doubt(expression: str) -> Formula:
    """Nothing is known of an expression but its text. Two facts tell true, false and doubt apart."""
    return _make(Kind.FACT, about=("in doubt", expression))


def is_true(expression: str) -> Formula:
    """It means nothing where the expression is in doubt."""
    return _make(Kind.FACT, about=("true", expression))


def answers(pattern: Hashable, certainly: bool) -> Formula:
    """The pattern's `covers` where `certainly`, and else its `may_match`."""
    return _make(Kind.TEST, about=(pattern, certainly))
