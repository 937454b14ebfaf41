"""A SQLite file in WAL mode, shared by threads and processes."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from tipstaff._base.interrupts import Steps, sure_context
from tipstaff._base.locks import ForkSafeLock
from tipstaff._errors import StateError
from tipstaff._state.database import (
    ADDED_TABLES,
    FIRST_VERSION,
    LOCK_SECONDS,
    SCHEMA_VERSION,
    TABLES,
    Connection,
    Database,
    Missing,
    Statement,
    start_chain,
)
from tipstaff._state.off_loop import refuse_if_overdue
from tipstaff._state.pool import Pool, Slot
from tipstaff._state.sqlite_files import (
    SqliteConnection,
    create_private,
    error_code,
    exists,
    header_is_damaged,
    inode,
    may_write,
    still_in_place,
    uri,
)

_APPLICATION_ID = int.from_bytes(b"Tips")
# SQLite's own wait backs off to 100 ms, which lets busy writers starve one. Short waits are repeated instead.
_ATTEMPT_SECONDS = 0.02
_ELSEWHERE = "fix its permissions, or set TIPSTAFF_STATE to a place that can be written"
_DAMAGED = "is corrupt; restore it, or move it away with its -wal and -shm files"
_MIXED = "was replaced or deleted without its -wal and -shm files; move those away too"
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another writer",
    sqlite3.SQLITE_FULL: "cannot grow because the disk is full",
    sqlite3.SQLITE_IOERR: "is on a disk that is full or failing",
    sqlite3.SQLITE_READONLY: f"is read-only; {_ELSEWHERE}",
    sqlite3.SQLITE_CANTOPEN: f"cannot be opened; {_ELSEWHERE}",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}

T = TypeVar("T")


class Sqlite(Database):
    order = "seq"
    holds = "GLOB '*{}*'"
    items = "SELECT value FROM json_each(?)"
    locate = "instr({whole}, {part})"
    claim = ""

    def __init__(self, path: str) -> None:
        self.name = f"the state database {path}"
        self.files = (path, f"{path}-wal", f"{path}-shm", f"{path}-journal")
        self.place = self._path = path
        self._corrupt: int | None = None
        """The inode of the file that was found corrupt, until a write succeeds."""
        self._pool: Pool[SqliteConnection] = Pool(self.name, shares_locks=True)
        # There is one lock, the file's. This process's threads line up for it here, which is faster.
        self._turn = ForkSafeLock(LOCK_SECONDS)

    def rows(
        self, sql: str, parameters: Sequence[Any] = (), *, upgraded: bool = False, patient: bool = False
    ) -> list[Any]:
        refuse_if_overdue(self.name, self.failed_at)
        try:
            with self._pool.loan() as slot:
                connection, found = self._connection(slot, create=False), []
                if connection and (not upgraded or self.is_upgraded(connection)):
                    found = _patiently(lambda: connection.execute(sql, parameters).fetchall())
                if connection and connection.reusable:
                    slot.give_back()
                return found
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @sure_context
    def begin(
        self, locks: Sequence[str], read: Statement, flush: bool, create: bool, patient: bool = False
    ) -> Steps[tuple[Connection, Any]]:
        refuse_if_overdue(self.name, self.failed_at)
        deadline = time.monotonic() + LOCK_SECONDS
        with self._turn as is_taken:
            if not is_taken:
                raise self.failure(_CAUSES[sqlite3.SQLITE_BUSY])
            try:
                with self._pool.loan() as slot:
                    if (connection := self._connection(slot, create)) is None:
                        raise Missing(f"{self.name} does not exist")
                    if flush:
                        connection.execute("PRAGMA synchronous = FULL")
                    _patiently(partial(connection.execute, "BEGIN IMMEDIATE"), deadline)
                    self.check_version(connection.execute("PRAGMA user_version").fetchone()[0])
                    yield connection, connection.execute(*read).fetchone()
                    connection.execute("COMMIT")
                    self._corrupt = None
                    if flush:
                        connection.execute("PRAGMA synchronous = NORMAL")
                    if connection.reusable:
                        slot.give_back()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    @sure_context
    def snapshot(self) -> Steps[Connection | None]:
        """Its connection is not given back."""
        try:
            with self._pool.loan() as slot:
                if connection := self._connection(slot, create=False):
                    # A record that was edited into bad UTF-8 is a finding, not a failure to read.
                    connection.text_factory = lambda data: data.decode(errors="replace")
                    connection.execute("BEGIN")
                    self.version(connection)
                yield connection
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def version(self, connection: Connection) -> int:
        return int(_patiently(lambda: connection.execute("PRAGMA user_version").fetchall())[0][0])

    def add_tables(self, connection: Connection) -> None:
        for statement in ADDED_TABLES.format(bytes="BLOB", clustered="WITHOUT ROWID").split(";"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def close(self) -> None:
        self._pool.close()

    def was_repaired(self) -> bool:
        return self._corrupt is not None and self._corrupt != inode(self._path)

    def _explained(self, error: sqlite3.Error) -> StateError:
        # After a fault, start afresh, since the repair may replace the file.
        if error_code(error) != sqlite3.SQLITE_BUSY:
            self._pool.reset()
        # The -shm file of a deleted store lists pages that are not there, while any process has it open.
        is_mixed = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ
        return self._fault(_MIXED if is_mixed else _CAUSES.get(error_code(error), "failed"), f" ({error})")

    def _fault(self, cause: str, detail: str = "") -> StateError:
        if cause == _DAMAGED:
            self._corrupt = inode(self._path)
        return self.failure(cause + detail)

    def _connection(self, slot: Slot[SqliteConnection], create: bool) -> SqliteConnection | None:
        """None where there is no store, and none is to be created."""
        if slot.connection and not still_in_place(slot.connection, self._path):
            main, wal = slot.connection.inodes
            # SQLite would lay the old store's latest pages over the new file, and call the mixture sound.
            is_mixed = inode(self._path) not in (main, None) and inode(self.files[1]) == wal
            if is_mixed or header_is_damaged(self._path):
                # It stays open, since closing would write a sound header over the damage and hide it.
                slot.give_back()
                raise self._fault(_MIXED if is_mixed else _DAMAGED)
            slot.empty()
            self._pool.reset()
        return slot.connection or self._open(slot, create)

    def _open(self, slot: Slot[SqliteConnection], create: bool) -> SqliteConnection | None:
        try:
            if not create and not exists(self._path):
                return None
            connection = self._pool.open(slot, lambda: self._connect(create))
        except OSError as error:
            raise StateError(f"{self.name} cannot be opened ({error.strerror}); {_ELSEWHERE}") from error
        _patiently(lambda: self._prepare(connection, create))
        return connection if connection.ready else None

    def _connect(self, create: bool) -> SqliteConnection:
        if create and not exists(self._path):
            create_private(Path(self._path))
        if header_is_damaged(self._path):
            raise self._fault(_DAMAGED)
        has_wal = os.path.exists(self.files[1])
        writable = may_write(self._path) and (has_wal or may_write(os.path.dirname(self._path)))
        if create and not writable:
            raise StateError(f"{self.name} {_CAUSES[sqlite3.SQLITE_READONLY]}")
        # A plain reader of a read-only file would leave read-only side files, which outlast the repair.
        mode = "mode=rw" if writable else "mode=ro" if has_wal else "immutable=1"
        connection = sqlite3.connect(
            uri(self._path, mode),
            uri=True,
            timeout=_ATTEMPT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=SqliteConnection,
        )
        connection.reusable = writable
        return connection

    def _prepare(self, connection: SqliteConnection, create: bool) -> None:
        connection.rollback()
        connection.ready = self._has_tables(connection)
        if not connection.reusable or not (connection.ready or create):
            return
        if connection.execute("PRAGMA journal_mode = WAL").fetchone()[0] != "wal":
            raise StateError(
                f"{self.name} is on a file system without WAL; set TIPSTAFF_STATE to a local disk"
            )
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 16777216")
        if not connection.ready:
            connection.execute("BEGIN IMMEDIATE")
            if not self._has_tables(connection):
                _create_tables(connection)
            connection.execute("COMMIT")
            connection.ready = True
        with suppress(OSError):
            main, wal = os.stat(self._path), os.stat(self.files[1])
            connection.inodes, connection.checked = (main.st_ino, wal.st_ino), (main.st_size, 0)

    def _has_tables(self, connection: SqliteConnection) -> bool:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return False
        if application != _APPLICATION_ID:
            raise StateError(
                f"{self.name} belongs to another program; set TIPSTAFF_STATE to a file of its own"
            )
        self.check_version(version)
        return True


_files: WeakValueDictionary[str, Sqlite] = WeakValueDictionary()


def sqlite_file(path: str) -> Sqlite:
    """One for each file, since SQLite lets go of a file only when all of a process's connections do."""
    return _files.setdefault(path, Sqlite(path))


def _patiently(attempt: Callable[[], T], deadline: float | None = None) -> T:
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            deadline = deadline or time.monotonic() + LOCK_SECONDS
            if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def _create_tables(connection: SqliteConnection) -> None:
    script = TABLES.format(bytes="BLOB", serial="INTEGER", record_key="seq INTEGER PRIMARY KEY", order="seq")
    for statement in script.split(";"):
        connection.execute(statement)
    start_chain(connection)
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FIRST_VERSION}")
