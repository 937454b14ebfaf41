"""Where an account stands at one moment, and whether a charge fits."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from math import inf, nextafter
from typing import NamedTuple

from tipstaff._base.spending import EXACT, Account, Ends, Entry, Spend
from tipstaff._budgets.charges import Budget, Charge

ReadEnds = Callable[[Account, float], Ends]
_HALVINGS = 64


class Tally(NamedTuple):
    charge: Charge
    total: Decimal
    """What is spent within the window, without this charge."""
    last: Entry | None
    is_over: bool
    frees_at: float
    """When a charge that is over would fit. Infinity where waiting does not help."""


def window_start(budget: Budget, now: float) -> float:
    return -inf if budget.within is None else now - budget.within


def tally(charge: Charge, read: ReadEnds | None, now: float) -> Tally:
    budget, account, amount, problem = charge
    ends = read(account, window_start(budget, now)) if account and read else Ends(None, None)
    total = ends.total
    is_over, frees_at = problem is not None or EXACT.add(total, amount) > budget.max, inf
    if is_over and not problem and budget.within and amount <= budget.max:
        assert account and read and ends.first and ends.last
        must_lapse = EXACT.subtract(EXACT.add(ends.last.after, amount), budget.max)
        frees_at = _reaching(must_lapse, ends.first, ends.last, lambda time: read(account, time).first)
        frees_at += budget.within
    return Tally(charge, total, ends.last, is_over, frees_at)


def spends(tallies: Sequence[Tally], now: float) -> list[Spend]:
    """Without a window one entry is enough. A clock that has not moved on adds to the last one too."""
    made = []
    for (budget, account, amount, _), _, last, _, _ in tallies:
        if account is None or not amount:
            continue
        before = last.after if last else Decimal(0)
        entry, replaces = Entry(now, before, EXACT.add(before, amount)), None
        if last and (budget.within is None or now <= last.time):
            entry, replaces = Entry(max(now, last.time), last.before, entry.after), last.time
        made.append(Spend(account, entry, replaces, budget.within))
    return made


def _reaching(total: Decimal, first: Entry, last: Entry, following: Callable[[float], Entry | None]) -> float:
    """The time of the entry at which the running total reaches `total`, found by halving."""
    found, low, high = first if first.after >= total else last, first.time, last.time
    for _ in range(_HALVINGS):
        if found is first or found.before < total:
            break
        entry = following(middle := min((low + high) / 2, nextafter(high, low))) or found
        if entry.after >= total:
            found, high = entry, middle
        else:
            low = entry.time
    return found.time
