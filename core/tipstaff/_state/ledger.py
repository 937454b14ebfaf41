"""The budgets' entries. A total costs two look-ups in an index, however many entries it covers."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from tipstaff._audit.record import EventRecord, event
from tipstaff._audit.trail import Trail
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.spending import Account, Ends, Entry, Spend

SWEEP_SECONDS = 60
"""How often a budget's old entries are swept, and how long they outlast their window, as clocks differ."""
_TIME = attrgetter("time")


def reset_event(budget: str, by: str, only: Account | None) -> EventRecord:
    return event("budget-reset", by, budget=budget, only=only and only.label)


class Ledger(ABC):
    """Entries are added by a store's transaction.

    One is swept only when both the window that it was spent under and the present one have passed it.
    """

    @abstractmethod
    def ends(self, account: Account, after: float) -> Ends: ...

    @abstractmethod
    def accounts(self) -> list[Account]:
        """Those that have entries, in no set order."""

    @abstractmethod
    def reset(self, budget: str, by: str, only: Account | None = None) -> None:
        """Drop a budget's entries, or `only` those of one account, and record who did."""


class _Book:
    """One budget's accounts."""

    def __init__(self) -> None:
        self.entries: dict[str, list[Entry]] = {}
        self.accounts: dict[str, Account] = {}
        self.longest = self.next_sweep = 0.0
        self.spends_before_sweep = 0


class MemoryLedger(Ledger):
    def __init__(self, lock: ForkSafeLock, log: Trail) -> None:
        self._lock, self._log = lock, log
        self._books: dict[str, _Book] = {}
        self._of_session: dict[str, set[tuple[str, str]]] = {}

    def ends(self, account: Account, after: float) -> Ends:
        with self._lock:
            book = self._books.get(account.budget)
            if book is None or not (entries := book.entries.get(account.key)):
                return Ends(None, None)
            place = bisect_right(entries, after, key=_TIME)
            return Ends(entries[place] if place < len(entries) else None, entries[-1])

    def accounts(self) -> list[Account]:
        with self._lock:
            return [account for book in self._books.values() for account in book.accounts.values()]

    def reset(self, budget: str, by: str, only: Account | None = None) -> None:
        with self._lock:
            book = self._books.get(budget) or _Book()
            for account in list(book.accounts.values()):
                if only is None or only.key == account.key:
                    self._close(book, account)
            self._log.append(reset_event(budget, by, only))

    def spend(self, spends: Sequence[Spend]) -> None:
        for account, entry, replaces, window in spends:
            book = self._books.get(account.budget) or self._books.setdefault(account.budget, _Book())
            book.accounts[account.key] = account
            entries = book.entries.setdefault(account.key, [])
            if replaces is not None and entries:
                entries[-1] = entry
            else:
                entries.append(entry)
            if account.session is not None:
                self._of_session.setdefault(account.session, set()).add(account[:2])
            book.longest = max(book.longest, window or float("inf"))
            book.spends_before_sweep -= 1
            if entry.time > book.next_sweep and book.spends_before_sweep <= 0:
                self._sweep(book, entry.time)

    def end_session(self, session: str) -> None:
        for budget, key in list(self._of_session.get(session, ())):
            self._close(book := self._books[budget], book.accounts[key])

    def _sweep(self, book: _Book, now: float) -> None:
        for key, entries in list(book.entries.items()):
            del entries[: bisect_right(entries, now - book.longest - SWEEP_SECONDS, key=_TIME)]
            if not entries:
                self._close(book, book.accounts[key])
        # A sweep visits every account, so there are at least half as many spends between two.
        book.next_sweep, book.spends_before_sweep = now + SWEEP_SECONDS, len(book.entries) // 2

    def _close(self, book: _Book, account: Account) -> None:
        del book.entries[account.key], book.accounts[account.key]
        if account.session is not None:
            self._of_session[account.session].discard(account[:2])
            if not self._of_session[account.session]:
                del self._of_session[account.session]
