"""A store that lives and dies with one process."""

import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from tipstaff._audit.record import Record, event
from tipstaff._audit.trail import Trail
from tipstaff._base.interrupts import Exit, sure_exit
from tipstaff._base.limits import MB
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.session_state import Passage, SessionState, View, Wanted
from tipstaff._base.spending import Account, Ends, Spend
from tipstaff._state import retention
from tipstaff._state.ledger import MemoryLedger
from tipstaff._state.passages import Held, Passages
from tipstaff._state.shelves import MemoryShelves, Remembered, Shelf, with_records
from tipstaff._state.store import EVERY_AGENT, Store

# Past either of these, the session that was used longest ago counts as idle.
ACTIVE_SESSIONS = 10_000
ALL_SESSION_BYTES = 256 * MB

_NEW = View(False, SessionState())


class _Activity:
    """What a session holds only until it is idle."""

    __slots__ = ("passages", "record_bytes", "touched")

    def __init__(self) -> None:
        self.passages = Passages()
        self.record_bytes = 0
        self.touched = 0.0


class MemoryStore(Store):
    waits = False
    name = "memory"
    log: Trail
    ledger: MemoryLedger
    shelves: MemoryShelves

    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._views: dict[str, View] = {}
        self._active: OrderedDict[str, _Activity] = OrderedDict()
        self._bytes = 0
        self._next_sweep = 0.0
        self._paused: frozenset[str] = frozenset()
        self._entries: dict[str, dict[str, tuple[str, float | None]]] = {}
        self.log = Trail(self._lock)
        self.ledger, self.shelves = MemoryLedger(self._lock, self.log), MemoryShelves()

    def view(self, agent: str, session: str) -> View:
        view = self._views.get(session, _NEW)
        if (paused := self._paused) and (agent in paused or EVERY_AGENT in paused):
            return View(True, view.session)
        return view

    def holders(self, session: str, wanted: Sequence[Wanted], oldest: bool) -> Sequence[Passage]:
        with self._lock:
            activity = self._active.get(session)
            return activity.passages.holders(wanted, oldest) if activity else ()

    def transaction(self, agent: str, session: str, accounts: Sequence[Account] = ()) -> "_Transaction":
        return _Transaction(self, agent, session)

    def end_session(self, session: str) -> None:
        with self._lock:
            self._views.pop(session, None)
            self.ledger.end_session(session)
            if session in self._active:
                self._drop_activity(session)

    def set_paused(self, agent: str, paused: bool, by: str) -> None:
        with self._lock:
            self._paused = self._paused | {agent} if paused else self._paused - {agent}
            self.log.append(event("pause" if paused else "resume", by, agent=agent))

    def paused(self) -> list[str]:
        return sorted(self._paused)

    def entry(self, kind: str, key: str) -> str | None:
        text, expires = self._entries.get(kind, {}).get(key, (None, None))
        return text if expires is None or expires > time.time() else None

    def entries(self, kind: str) -> Iterator[tuple[str, str]]:
        with self._lock:
            keys = self._entries.get(kind, ())
            return iter([(key, text) for key in keys if (text := self.entry(kind, key)) is not None])

    def swap(
        self, kind: str, key: str, old: str | None, new: str | None, expires: float | None = None
    ) -> bool:
        with self._lock:
            if (now := time.time()) > self._next_sweep:
                self._sweep(now)
            if self.entry(kind, key) != old:
                return False
            if new is None:
                self._entries.get(kind, {}).pop(key, None)
            else:
                self._entries.setdefault(kind, {})[key] = (new, expires)
            return True

    def close(self) -> None:
        pass

    def _commit(self, session: str, transaction: "_Transaction") -> None:
        if transaction.spends:
            self.ledger.spend(transaction.spends)
        self.log.extend(transaction.records)
        active = self._active
        if transaction.state is not None:
            self._views[session] = View(False, transaction.state)
        elif not (transaction.added or session in active):
            return
        if (activity := active.get(session)) is None:
            activity = active[session] = _Activity()
        else:
            active.move_to_end(session)
        activity.touched = transaction.began
        if transaction.added:
            self._bytes -= activity.passages.size
            transaction.unindexed = activity.passages.add(transaction.added)
            self._bytes += activity.passages.size
        if (shelves := transaction.shelves) is not None:
            self.shelves.of_session[session] = shelves
            size = sum(len(record.text) for shelf in shelves.values() for record in shelf.values())
            self._bytes += size - activity.record_bytes
            activity.record_bytes = size
        while len(active) > ACTIVE_SESSIONS or self._bytes > ALL_SESSION_BYTES:
            self._retire_oldest()

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + 60
        while self._active and next(iter(self._active.values())).touched < now - retention.IDLE_SECONDS:
            self._retire_oldest()
        for kind, entries in list(self._entries.items()):
            for key in [key for key, (_, expires) in entries.items() if expires and expires <= now]:
                del entries[key]
            if not entries:
                del self._entries[kind]

    def _drop_activity(self, session: str) -> None:
        activity = self._active.pop(session)
        self._bytes -= activity.passages.size + activity.record_bytes
        self.shelves.of_session.pop(session, None)

    def _retire_oldest(self) -> None:
        session = next(iter(self._active))
        kept = self._views.get(session, _NEW).session.when_idle()
        if kept == _NEW.session:
            self._views.pop(session, None)
        else:
            self._views[session] = View(False, kept)
        self._drop_activity(session)


class _Transaction:
    """Its own `with` block, since every call makes two and `sure_context` would double their cost."""

    view: View
    began: float

    def __init__(self, store: MemoryStore, agent: str, session: str) -> None:
        self._store, self._agent, self._session = store, agent, session
        self._release = store._lock.releaser()
        self.state: SessionState | None = None
        self.records: list[Record] = []
        self.added: Sequence[Passage] = ()
        self.spends: Sequence[Spend] = ()
        self.unindexed: Sequence[Held] = ()
        self.shelves: Mapping[str, Shelf] | None = None
        """All of the session's, where any has changed."""

    def __enter__(self) -> Self:
        store = self._store
        store._lock.acquire()
        self.began = now = time.time()
        if now > store._next_sweep:
            store._sweep(now)
        self.view = store.view(self._agent, self._session)
        return self

    @property
    def __exit__(self) -> Exit:
        return sure_exit(self._release, self._finish)

    def _finish(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self._store._commit(self._session, self)
            for held in self.unindexed:
                self._release()  # No other call need wait for this.
                held.make_index()

    def save(self, state: SessionState) -> None:
        self.state = state

    def append(self, record: Record) -> None:
        self.records.append(record)

    def add_passages(self, passages: Sequence[Passage]) -> None:
        self.added = [*self.added, *passages]

    def ends(self, account: Account, after: float) -> Ends:
        return self._store.ledger.ends(account, after)

    def spend(self, spends: Sequence[Spend]) -> None:
        self.spends = [*self.spends, *spends]

    def forget(self, name: str) -> None:
        self.shelves = {other: shelf for other, shelf in self._shelves().items() if other != name}

    def keep(self, name: str, records: Sequence[Remembered]) -> bool:
        shelf, had_room = with_records(self._shelves().get(name, {}), records)
        self.shelves = {**self._shelves(), name: shelf}
        return had_room

    def _shelves(self) -> Mapping[str, Shelf]:
        return self._store.shelves.of_session.get(self._session, {}) if self.shelves is None else self.shelves
