"""The interface that every store implements. Any method may raise `StateError`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from tipstaff._audit.log import Log
from tipstaff._audit.record import Record
from tipstaff._base.session_state import Passage, SessionState, View, Wanted
from tipstaff._base.spending import Account, Ends, Spend
from tipstaff._state.ledger import Ledger
from tipstaff._state.shelves import Remembered, Shelves

EVERY_AGENT = "*"
STATE_FOLDER = ".tipstaff"


class Transaction(Protocol):
    """Locks one session and some accounts. Its writes land together on a clean exit, or not at all."""

    @property
    def view(self) -> View: ...
    def save(self, state: SessionState) -> None: ...
    def append(self, record: Record) -> None: ...
    def add_passages(self, passages: Sequence[Passage]) -> None: ...
    def ends(self, account: Account, after: float) -> Ends: ...
    def spend(self, spends: Sequence[Spend]) -> None: ...
    def forget(self, name: str) -> None: ...
    def keep(self, name: str, records: Sequence[Remembered]) -> bool:
        """Each replaces a record of its key that has no higher number. False if any had to make room."""


class Store(ABC):
    waits: bool
    """Whether a method may wait on a lock or a disk, so that async callers must use a thread."""
    files: tuple[str, ...] = ()
    """The store's own files, which no governed tool may write."""
    name: str
    """Where the store is, for messages. It holds no password."""
    log: Log
    ledger: Ledger
    shelves: Shelves

    @abstractmethod
    def view(self, agent: str, session: str) -> View:
        """A fresh snapshot. It writes nothing."""

    def last_view(self, session: str) -> View | None:
        """What this process last saw of the session, where that saves a read. It may be out of date."""
        return None

    @abstractmethod
    def holders(self, session: str, wanted: Sequence[Wanted], oldest: bool) -> Sequence[Passage]:
        """The passages that may hold one of the values, oldest first. For a value with no marks, all may.

        With `oldest`, it may leave out all but the oldest for each value that has marks.
        """

    @abstractmethod
    def transaction(
        self, agent: str, session: str, accounts: Sequence[Account] = ()
    ) -> "AbstractContextManager[Transaction, None]":
        """Only these accounts may be read or spent in it."""

    @abstractmethod
    def end_session(self, session: str) -> None: ...

    @abstractmethod
    def set_paused(self, agent: str, paused: bool, by: str) -> None:
        """Turn the kill switch for one agent or `EVERY_AGENT`, and record who did."""

    @abstractmethod
    def paused(self) -> list[str]: ...

    @abstractmethod
    def entry(self, kind: str, key: str) -> str | None:
        """A stored text, unless it has expired."""

    @abstractmethod
    def entries(self, kind: str) -> Iterator[tuple[str, str]]:
        """Each key and text of one kind, in no set order."""

    @abstractmethod
    def swap(
        self, kind: str, key: str, old: str | None, new: str | None, expires: float | None = None
    ) -> bool:
        """Replace an entry only if it still holds `old`. None stands for no entry."""

    @abstractmethod
    def close(self) -> None:
        """Give back connections. A store that is used again opens new ones."""
