"""What the SQL store needs of a database. SQLite and PostgreSQL run the same statements."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from hashlib import sha256
from json.encoder import encode_basestring_ascii
from typing import Any, Protocol

from tipstaff._audit.chain import Link
from tipstaff._base.interrupts import Block
from tipstaff._errors import StateError

SCHEMA_VERSION = 1
LOCK_SECONDS = 5.0

_KEY_CHARACTERS = 400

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


class Missing(StateError):
    """There is no store, and the writer chose not to create one."""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """Statements mark their parameters with `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(ABC):
    """Every failure is a `StateError`. Reading creates nothing."""

    name: str
    place: str
    """Tells this store from others. It may hold a password."""
    files: tuple[str, ...] = ()
    order: str
    """The column that numbers records across the whole log."""
    like: str
    """The operator that matches a pattern without regard to case."""
    claim: str
    """Ends a SELECT so that it takes a row that no other writer holds."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One query's rows. There are none before the first write."""

    @abstractmethod
    def writing(
        self, lock: str | None = None, *, flush: bool = False, create: bool = True
    ) -> Block[Connection]:
        """A transaction that shuts out others with the same lock. With `flush` it outlasts a power cut."""

    @abstractmethod
    def snapshot(self) -> Block[Connection | None]:
        """Several reads of one moment's data. None before the first write."""

    @abstractmethod
    def close(self) -> None: ...

    def was_repaired(self) -> bool:
        """Whether this process reported a corrupt file, and someone has since moved it away as it advised."""
        return False

    def check_version(self, version: int) -> None:
        if version != SCHEMA_VERSION:
            raise StateError(
                f"{self.name} has schema version {version}, and this Tipstaff reads version "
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
    if len(key) <= _KEY_CHARACTERS:
        return key
    return key[:_KEY_CHARACTERS] + sha256(key.encode()).hexdigest()


def as_bytes(text: str) -> bytes:
    """Text columns refuse NULs and lone surrogates, which tools do return."""
    return text.encode("utf-8", "surrogatepass")


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
