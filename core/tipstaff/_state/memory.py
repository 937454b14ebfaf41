"""A store that lives and dies with one process."""

import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence

from tipstaff._audit.record import Record, event
from tipstaff._audit.trail import Trail
from tipstaff._base.interrupts import Steps, sure_context
from tipstaff._base.limits import MB
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.session_state import Passage, SessionState, View
from tipstaff._state import retention
from tipstaff._state.store import EVERY_AGENT, Store

# Past either of these, the session that was used longest ago counts as idle.
ACTIVE_SESSIONS = 10_000
ALL_PASSAGE_BYTES = 256 * MB

_NEW = View(False, SessionState())


class _Activity:
    """What a session holds only until it is idle."""

    __slots__ = ("passages", "size", "touched")

    def __init__(self) -> None:
        self.passages: dict[Passage, int] = {}
        self.size = 0
        self.touched = 0.0

    def add(self, passages: Sequence[Passage]) -> None:
        for passage in passages:
            if passage not in self.passages and retention.fits(size := retention.size_of(passage)):
                self.passages[passage] = size
                self.size += size
        if self.size > retention.PASSAGE_BYTES:
            held = ((passage, passage.kind, size) for passage, size in self.passages.items())
            for passage, size in retention.evicted(held, self.size):
                del self.passages[passage]
                self.size -= size


class MemoryStore(Store):
    waits = False
    name = "memory"
    log: Trail

    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._views: dict[str, View] = {}
        self._active: OrderedDict[str, _Activity] = OrderedDict()
        self._passage_bytes = 0
        self._next_sweep = 0.0
        self._paused: frozenset[str] = frozenset()
        self._entries: dict[str, dict[str, tuple[str, float | None]]] = {}
        self.log = Trail(self._lock)

    def view(self, agent: str, session: str) -> View:
        view = self._views.get(session, _NEW)
        if (paused := self._paused) and (agent in paused or EVERY_AGENT in paused):
            return View(True, view.session)
        return view

    def passages(self, session: str) -> Sequence[Passage]:
        with self._lock:
            activity = self._active.get(session)
            return tuple(activity.passages) if activity else ()

    @sure_context
    def transaction(self, agent: str, session: str) -> Steps["_Transaction"]:
        with self._lock:
            if (now := time.time()) > self._next_sweep:
                self._sweep(now)
            yield (transaction := _Transaction(self, session, self.view(agent, session)))
            self.log.extend(transaction.records)
            if transaction.state is not None:
                self._views[session] = View(False, transaction.state)
            if transaction.state is not None or transaction.added or session in self._active:
                self._touch(session, transaction.added, now)

    def end_session(self, session: str) -> None:
        with self._lock:
            self._views.pop(session, None)
            if activity := self._active.pop(session, None):
                self._passage_bytes -= activity.size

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

    def _touch(self, session: str, passages: Sequence[Passage], now: float) -> None:
        active = self._active
        if (activity := active.get(session)) is None:
            activity = active[session] = _Activity()
        else:
            active.move_to_end(session)
        activity.touched = now
        if passages:
            self._passage_bytes -= activity.size
            activity.add(passages)
            self._passage_bytes += activity.size
        while len(active) > ACTIVE_SESSIONS or self._passage_bytes > ALL_PASSAGE_BYTES:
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

    def _retire_oldest(self) -> None:
        session, activity = self._active.popitem(last=False)
        self._passage_bytes -= activity.size
        kept = self._views.get(session, _NEW).session.when_idle()
        if kept == _NEW.session:
            self._views.pop(session, None)
        else:
            self._views[session] = View(False, kept)


class _Transaction:
    __slots__ = ("_session", "_store", "added", "records", "state", "view")

    def __init__(self, store: MemoryStore, session: str, view: View) -> None:
        self._store, self._session, self.view = store, session, view
        self.state: SessionState | None = None
        self.records: list[Record] = []
        self.added: list[Passage] = []

    def passages(self) -> Sequence[Passage]:
        return self._store.passages(self._session)

    def save(self, state: SessionState) -> None:
        self.state = state

    def append(self, record: Record) -> None:
        self.records.append(record)

    def add_passages(self, passages: Sequence[Passage]) -> None:
        self.added += passages
