"""What the SQL store needs of a database. SQLite and PostgreSQL run the same statements."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from hashlib import sha256
from json.encoder import encode_basestring_ascii
from math import inf
from typing import Any, Protocol

from tipstaff._audit.chain import Link
from tipstaff._base.interrupts import Block, Steps, sure_context
from tipstaff._errors import StateError

FIRST_VERSION, SCHEMA_VERSION = 1, 2
"""A store starts at the first, which older workers can share, and is upgraded once it needs to be."""
LOCK_SECONDS = 5.0

KEY_CHARACTERS = 400

# `{bytes}` and the like are filled in by each database.
TABLES = """
CREATE TABLE tipstaff_sessions (
    name TEXT PRIMARY KEY, state TEXT, touched DOUBLE PRECISION, passage_bytes INTEGER NOT NULL);
CREATE INDEX tipstaff_sessions_active ON tipstaff_sessions (touched) WHERE touched IS NOT NULL;
CREATE TABLE tipstaff_passages (
    position {serial} PRIMARY KEY, session TEXT NOT NULL, digest TEXT NOT NULL, size INTEGER NOT NULL,
    kind TEXT NOT NULL, tool {bytes} NOT NULL, text {bytes} NOT NULL, UNIQUE (session, digest));
CREATE TABLE tipstaff_entries (
    kind TEXT NOT NULL, name TEXT NOT NULL, expires DOUBLE PRECISION, key {bytes} NOT NULL,
    value {bytes} NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE tipstaff_chains (
    name TEXT PRIMARY KEY, seq BIGINT NOT NULL, hash TEXT NOT NULL,
    pruned_seq BIGINT NOT NULL, pruned_hash TEXT NOT NULL, moved INTEGER NOT NULL DEFAULT 0);
CREATE TABLE tipstaff_records (
    {record_key}, chain TEXT NOT NULL, hash TEXT NOT NULL, moved INTEGER NOT NULL DEFAULT 0,
    id TEXT NOT NULL, subject TEXT NOT NULL, label TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
    agent TEXT, tool TEXT, session TEXT, body TEXT NOT NULL);
CREATE UNIQUE INDEX tipstaff_records_subject ON tipstaff_records (subject, id, moved);
CREATE INDEX tipstaff_records_search ON tipstaff_records (label, time, {order}, agent, tool, session)
    WHERE label <> 'outcome'
"""
ADDED_TABLES = """
CREATE TABLE tipstaff_spending (
    budget TEXT NOT NULL, account TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, total_before TEXT NOT NULL,
    total_after TEXT NOT NULL, expires DOUBLE PRECISION, session TEXT, name {bytes} NOT NULL,
    label {bytes} NOT NULL, PRIMARY KEY (budget, account, time)) {clustered};
CREATE INDEX tipstaff_spending_age ON tipstaff_spending (budget, time) WHERE expires IS NOT NULL;
CREATE INDEX tipstaff_spending_session ON tipstaff_spending (session) WHERE session IS NOT NULL;
CREATE TABLE tipstaff_seen (
    session TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, number BIGINT NOT NULL,
    time DOUBLE PRECISION NOT NULL, size INTEGER NOT NULL, text TEXT NOT NULL,
    PRIMARY KEY (session, name, key))
"""


Statement = tuple[str, Sequence[Any]]
"""SQL and its parameters."""


class Missing(StateError):
    """The store that the writer wants is not there, and it chose not to create one."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """Statements mark their parameters with `?`.

    On PostgreSQL a statement is awaited, and may fail, only when some result is read or at the commit. Each
    such wait is a round trip, so execute all that you can before you read a result.
    """

    upgraded: bool
    """Whether the `ADDED_TABLES` are known to exist."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(ABC):
    """Every failure is a `StateError`. Reading creates nothing.

    A server that stays silent for some seconds is a failure too. Work that grows with the whole store, and
    that no call waits for, is `patient`: it waits for as long as the server takes.
    """

    name: str
    place: str
    """Tells this store from others. It may hold a password."""
    files: tuple[str, ...] = ()
    order: str
    """The column that numbers records across the whole log."""
    holds: str
    """Follows a column, to test it for the pattern at `{}`, whose only special parts are `[...]`."""
    items: str
    """Selects the texts in a parameter that is a JSON array."""
    locate: str
    """Gives where the bytes `{part}` start within the bytes `{whole}`, or 0."""
    claim: str
    """Ends a SELECT so that it takes a row that no other writer holds."""
    failed_at = -inf
    """By the monotonic clock."""

    @abstractmethod
    def rows(
        self, sql: str, parameters: Sequence[Any] = (), *, upgraded: bool = False, patient: bool = False
    ) -> list[Any]:
        """One query's rows. There are none before the first write, or with `upgraded` before the upgrade."""

    @abstractmethod
    def begin(
        self, locks: Sequence[str], read: Statement, flush: bool, create: bool, patient: bool = False
    ) -> Block[tuple[Connection, Any]]:
        """A transaction that shuts out others with any of its locks, and the row of `read` under them.

        With `flush` it outlasts a power cut. The first lock is taken first, so it must never be a later one.
        """

    @abstractmethod
    def version(self, connection: Connection) -> int: ...

    @abstractmethod
    def add_tables(self, connection: Connection) -> None:
        """Add the `ADDED_TABLES` and set the version, unless another writer has just done so."""

    @abstractmethod
    def snapshot(self) -> Block[Connection | None]:
        """Several reads of one moment's data, all `patient`. None before the first write."""

    @abstractmethod
    def close(self) -> None: ...

    @sure_context
    def writing(
        self, *locks: str, flush: bool = False, create: bool = True, patient: bool = False
    ) -> Steps[Connection]:
        """As `begin`, where there is nothing to read first."""
        with self.begin(locks, ("SELECT 1", ()), flush, create, patient) as (connection, _):
            yield connection

    def failure(self, cause: str) -> StateError:
        """The error to raise. Its time is noted, so that the work in line behind it can give up."""
        self.failed_at = time.monotonic()
        return StateError(f"{self.name} {cause}")

    def was_repaired(self) -> bool:
        """Whether this process reported a corrupt file, and someone has since moved it away as it advised."""
        return False

    def is_upgraded(self, connection: Connection) -> bool:
        connection.upgraded = connection.upgraded or self.version(connection) >= SCHEMA_VERSION
        return connection.upgraded

    def upgrade(self, connection: Connection) -> None:
        """It is part of the caller's transaction, so it lands whole or not at all."""
        if not self.is_upgraded(connection):
            self.add_tables(connection)

    def check_version(self, version: int) -> None:
        if not FIRST_VERSION <= version <= SCHEMA_VERSION:
            raise StateError(
                f"{self.name} has schema version {version}, and this Tipstaff reads up to version "
                f"{SCHEMA_VERSION}; upgrade Tipstaff"
            )


def start_chain(connection: Connection) -> Link:
    """A store has one from its creation, by which a process knows it again."""
    name = os.urandom(8).hex()
    connection.execute("INSERT INTO tipstaff_chains VALUES (?, 0, ?, 0, ?, 0)", (name, name, name))
    return Link(name, 0, name)


def as_key(text: str) -> str:
    """Any text as ASCII that is short enough to index. Different texts give different keys."""
    key = encode_basestring_ascii(text)[1:-1]
    if len(key) <= KEY_CHARACTERS:
        return key
    return key[:KEY_CHARACTERS] + sha256(key.encode()).hexdigest()


def as_bytes(text: str) -> bytes:
    """Text columns refuse NULs and lone surrogates, which tools do return."""
    return text.encode("utf-8", "surrogatepass")


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
