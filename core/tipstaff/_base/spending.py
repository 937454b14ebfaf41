"""What a store keeps of a budget."""

from decimal import MAX_PREC, Context, Decimal
from typing import NamedTuple

EXACT = Context(prec=MAX_PREC)
"""Adds and subtracts without rounding, whatever the program's own decimal context is."""


class Account(NamedTuple):
    """One total of one budget, such as a customer's."""

    budget: str
    key: str
    """A digest of the values that `per` names."""
    label: str
    """The same for people, with secrets masked."""
    session: str | None
    """The session with which the account ends, if it is per session."""


class Entry(NamedTuple):
    """A step in an account's running total. Any window's total follows from its first and last entry."""

    time: float
    before: Decimal
    after: Decimal


class Ends(NamedTuple):
    first: Entry | None
    """The first entry after some moment."""
    last: Entry | None
    """The latest entry, however old."""

    @property
    def total(self) -> Decimal:
        return EXACT.subtract(self.last.after, self.first.before) if self.first and self.last else Decimal(0)


class Spend(NamedTuple):
    account: Account
    entry: Entry
    replaces: float | None
    """The time of the entry that this one takes in, if it does."""
    window: float | None
    """For how many seconds it counts."""
