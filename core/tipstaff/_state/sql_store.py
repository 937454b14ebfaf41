"""The store on SQLite or PostgreSQL."""

import time
from collections.abc import Iterator, Sequence

from tipstaff._audit.chain import Link
from tipstaff._audit.record import Record, event
from tipstaff._base.interrupts import Steps, sure_context
from tipstaff._base.session_state import Passage, SessionState, View, Wanted
from tipstaff._base.spending import Account, Ends, Spend
from tipstaff._errors import StateError
from tipstaff._state import retention, sql_passages, sql_shelves
from tipstaff._state.database import Connection, Database, as_bytes, as_key, as_text
from tipstaff._state.session_json import dump_state, load_state
from tipstaff._state.shelves import Remembered
from tipstaff._state.sql_ledger import SqlLedger
from tipstaff._state.sql_log import SqlLog
from tipstaff._state.store import EVERY_AGENT, Store
from tipstaff._state.witness import HOLDS, NOTHING, SELECT_HOLDS, Witness

_PAUSE = "kill-switch"
_PARSED_SESSIONS = 1024
_SWEEP_SECONDS = 60
_SWEEP_SESSIONS, _SWEEP_ENTRIES = 50, 1000
# A session's time of use is indexed, so it is rewritten only this often.
_TOUCH_SECONDS = 60

_VIEW = f"""
SELECT {HOLDS}, EXISTS (SELECT 1 FROM tipstaff_entries WHERE kind = '{_PAUSE}' AND name = ?)
    OR EXISTS (SELECT 1 FROM tipstaff_entries WHERE kind = '{_PAUSE}' AND name = '{EVERY_AGENT}'),
    state, touched, passage_bytes, head.*
FROM (SELECT 1) AS one LEFT JOIN tipstaff_sessions AS own ON own.name = ?
LEFT JOIN ({{head}}) AS head ON TRUE"""
_SAVE = """
INSERT INTO tipstaff_sessions (state, passage_bytes, touched, name) VALUES (?, ?, ?, ?) ON CONFLICT (name)
DO UPDATE SET state = excluded.state, passage_bytes = excluded.passage_bytes, touched = excluded.touched"""
_LIVE = "(expires IS NULL OR expires > ?)"
_ENTRY = f"SELECT value FROM tipstaff_entries WHERE kind = ? AND name = ? AND {_LIVE}"
_EXPIRED = f"SELECT kind, name FROM tipstaff_entries WHERE expires <= ? LIMIT {_SWEEP_ENTRIES}"
_EXPIRE = "DELETE FROM tipstaff_entries WHERE kind = ? AND name = ? AND expires <= ?"

_NEW = View(False, SessionState())


class SqlStore(Store):
    waits = True
    log: SqlLog
    ledger: SqlLedger

    def __init__(self, database: Database) -> None:
        self.database = database
        self.name, self.files = database.name, database.files
        self.log = SqlLog(database)
        self.ledger, self.shelves = SqlLedger(database, self.log), sql_shelves.SqlShelves(database)
        self._witness = Witness(database, self.log)
        self._look, self._begin = _VIEW.format(head="SELECT 1"), _VIEW.format(head=self.log.claim)
        self._parsed: dict[str, tuple[str, View]] = {}
        self._next_sweep = 0.0

    def view(self, agent: str, session: str) -> View:
        key = as_key(session)
        while True:
            seen = self._witness.seen
            rows = self.database.rows(self._look, (*seen.parameters, as_key(agent), key))
            if rows and rows[0][0]:
                self._witness.meet()
                return self._view(key, rows[0][1], rows[0][2])
            if seen is NOTHING:
                return _NEW
            self._witness.settle(seen)

    def last_view(self, session: str) -> View | None:
        known = self._parsed.get(as_key(session))
        return known[1] if known else None

    def holders(self, session: str, wanted: Sequence[Wanted], oldest: bool) -> Sequence[Passage]:
        return sql_passages.holders(self.database, as_key(session), wanted, oldest)

    @sure_context
    def transaction(
        self, agent: str, session: str, accounts: Sequence[Account] = ()
    ) -> Steps["_Transaction"]:
        if (now := time.time()) > self._next_sweep:
            self._sweep(now)
        key = as_key(session)
        records: list[Record] = []
        locks = [f"session {key}"]
        for account in accounts:
            locks.append(f"account {account.key} {account.budget}")
        with self._witness.writing(locks, self._begin, as_key(agent), key) as (connection, row):
            if accounts:
                self.database.upgrade(connection)
            paused, text, touched, size, *claimed = row
            transaction = _Transaction(self, connection, key, self._view(key, paused, text), records)
            yield transaction
            stored = (text, size)
            if (state := transaction.state) is not transaction.view.session:
                text = dump_state(state)
                self._remember(key, text, state)
            size = size or 0
            if transaction.added:
                size = sql_passages.add(connection, key, transaction.added, size)
            if touched is not None and now - touched < _TOUCH_SECONDS:
                if (text, size) != stored:
                    connection.execute(
                        "UPDATE tipstaff_sessions SET state = ?, passage_bytes = ? WHERE name = ?",
                        (text, size, key),
                    )
            elif text or size:
                connection.execute(_SAVE, (text, size, now, key))
            head = self.log.write(connection, records, Link(*claimed) if claimed[0] else None)
        if head:
            self._witness.note(head)

    def end_session(self, session: str) -> None:
        key = as_key(session)
        with self._witness.writing([f"session {key}"]) as (connection, _):
            self._reduce_session(connection, key, _NEW.session)
            if self.database.is_upgraded(connection):
                connection.execute("DELETE FROM tipstaff_spending WHERE session = ?", (key,))
        self._parsed.pop(key, None)

    def set_paused(self, agent: str, paused: bool, by: str) -> None:
        """It works after a loss too, so that pauses can be put back before that is accepted."""
        with self.database.writing(f"entry {_PAUSE} {agent}", flush=True) as connection:
            (holds,) = connection.execute(SELECT_HOLDS, self._witness.seen.parameters).fetchone()
            _put_entry(connection, _PAUSE, agent, by if paused else None, None)
            head = self.log.write(connection, [event("pause" if paused else "resume", by, agent=agent)])
        if holds and head:
            self._witness.note(head)

    def paused(self) -> list[str]:
        return sorted(agent for agent, _ in self.entries(_PAUSE))

    def entry(self, kind: str, key: str) -> str | None:
        self._witness.meet()
        rows = self.database.rows(_ENTRY, (as_key(kind), as_key(key), time.time()))
        return as_text(rows[0][0]) if rows else None

    def entries(self, kind: str) -> Iterator[tuple[str, str]]:
        sql = f"SELECT key, value FROM tipstaff_entries WHERE kind = ? AND {_LIVE}"
        rows = self.database.rows(sql, (as_key(kind), time.time()))
        return ((as_text(key), as_text(value)) for key, value in rows)

    def swap(
        self, kind: str, key: str, old: str | None, new: str | None, expires: float | None = None
    ) -> bool:
        if (now := time.time()) > self._next_sweep:
            self._sweep(now)
        with self._witness.writing([f"entry {kind} {key}"], flush=True) as (connection, _):
            row = connection.execute(_ENTRY, (as_key(kind), as_key(key), time.time())).fetchone()
            if (row and as_text(row[0])) != old:
                return False
            _put_entry(connection, kind, key, new, expires)
            return True

    def close(self) -> None:
        self.database.close()

    def _view(self, key: str, paused: object, text: str | None) -> View:
        """The same text gives the same object, which saves parsing it and makes views quick to compare."""
        if text is None:
            view = _NEW
        elif (known := self._parsed.get(key)) and known[0] == text:
            view = known[1]
        else:
            view = self._remember(key, text, load_state(text))
        return View(True, view.session) if paused else view

    def _remember(self, key: str, text: str, state: SessionState) -> View:
        if len(self._parsed) >= _PARSED_SESSIONS:
            self._parsed.clear()
        self._parsed[key] = (text, view := View(False, state))
        return view

    def _sweep(self, now: float) -> None:
        """Drop what is idle or expired, a little at a time, so that no one call pays for a backlog."""
        idle_since = now - retention.IDLE_SECONDS
        idle = self.database.rows(
            f"SELECT name FROM tipstaff_sessions WHERE touched < ? LIMIT {_SWEEP_SESSIONS}", (idle_since,)
        )
        for (key,) in idle:
            with self.database.writing(f"session {key}") as connection:
                if row := connection.execute(
                    "SELECT state FROM tipstaff_sessions WHERE name = ? AND touched < ?", (key, idle_since)
                ).fetchone():
                    self._retire_session(connection, key, row[0])
        if expired := self.database.rows(_EXPIRED, (now,)):
            with self.database.writing("sweep") as connection:
                connection.executemany(_EXPIRE, [(*entry, now) for entry in expired])
        if len(idle) < _SWEEP_SESSIONS and len(expired) < _SWEEP_ENTRIES:
            self._next_sweep = now + _SWEEP_SECONDS

    def _retire_session(self, connection: Connection, key: str, text: str | None) -> None:
        try:
            state = load_state(text)
        except StateError:
            # Left as it is, it goes on refusing its own calls and no others.
            connection.execute("UPDATE tipstaff_sessions SET touched = NULL WHERE name = ?", (key,))
        else:
            self._reduce_session(connection, key, state.when_idle())

    def _reduce_session(self, connection: Connection, key: str, kept: SessionState) -> None:
        connection.execute("DELETE FROM tipstaff_passages WHERE session = ?", (key,))
        if self.database.is_upgraded(connection):
            connection.execute("DELETE FROM tipstaff_seen WHERE session = ?", (key,))
        if kept == _NEW.session:
            connection.execute("DELETE FROM tipstaff_sessions WHERE name = ?", (key,))
        else:
            connection.execute(_SAVE, (dump_state(kept), 0, None, key))


class _Transaction:
    __slots__ = ("_connection", "_key", "_records", "_store", "added", "state", "view")

    def __init__(
        self, store: SqlStore, connection: Connection, key: str, view: View, records: list[Record]
    ) -> None:
        self._store, self._connection, self._key, self._records = store, connection, key, records
        self.view, self.state = view, view.session
        self.added: list[Passage] = []

    def save(self, state: SessionState) -> None:
        self.state = state

    def append(self, record: Record) -> None:
        self._records.append(record)

    def add_passages(self, passages: Sequence[Passage]) -> None:
        self.added += passages

    def ends(self, account: Account, after: float) -> Ends:
        return self._store.ledger.ends(account, after, self._connection)

    def spend(self, spends: Sequence[Spend]) -> None:
        self._store.ledger.spend(self._connection, spends)

    def forget(self, name: str) -> None:
        if self._store.database.is_upgraded(self._connection):
            sql_shelves.forget(self._connection, self._key, name)

    def keep(self, name: str, records: Sequence[Remembered]) -> bool:
        self._store.database.upgrade(self._connection)
        return sql_shelves.keep(self._connection, self._key, name, records)


def _put_entry(connection: Connection, kind: str, key: str, text: str | None, expires: float | None) -> None:
    place = (as_key(kind), as_key(key))
    if text is None:
        connection.execute("DELETE FROM tipstaff_entries WHERE kind = ? AND name = ?", place)
    else:
        connection.execute(
            "INSERT INTO tipstaff_entries (kind, name, expires, key, value) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (kind, name) DO UPDATE SET expires = excluded.expires, value = excluded.value",
            (*place, expires, as_bytes(key), as_bytes(text)),
        )
