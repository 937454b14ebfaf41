"""A PostgreSQL database, shared by a fleet."""

import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from math import inf
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tipstaff._base.interrupts import Steps, sure_context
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
    as_bytes,
    start_chain,
)
from tipstaff._state.off_loop import refuse_if_overdue
from tipstaff._state.pool import Pool
from tipstaff._state.postgres_connection import PostgresConnection, Result, Silence
from tipstaff._state.queues import Queues, Stalled

CONNECTIONS = 10
# Threads that wait for one lock at the server each take a connection, so the others wait here. A budget's
# lock lets in a few, so that one of them who is stuck at its session's lock holds up no other session.
_AT_FIRST_LOCK, _AT_LATER_LOCK = 1, 3
_ANY_CONNECTION = ""

# A server that vanishes without a word must end in a refusal, not in a call that hangs.
_DEFAULTS = {
    "application_name": "tipstaff",
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_TAKE = "SELECT pg_advisory_xact_lock(?)"
# `now()` is when the transaction began. A timeout of 0 would mean none.
_SHORTEN_WAIT = """
SELECT set_config('lock_timeout', CAST(CAST(
    greatest(1, ? - 1000 * extract(epoch FROM clock_timestamp() - now())) AS integer) AS text), true)"""
_TIMEOUTS_KEPT_SECONDS = 60
_VERSION = "SELECT coalesce(max(version), 0) FROM tipstaff_schema"
# The starts of the error codes for a broken connection, a server that has shut down, and a missing table.
_OUTDATED = ("08", "57P", "42P01")

T = TypeVar("T")


class Postgres(Database):
    order = "position"
    holds = "~ '{}'"
    items = "SELECT json_array_elements_text(CAST(? AS json))"
    locate = "position({part} IN {whole})"
    claim = "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str) -> None:
        self._options = options = _DEFAULTS | _read_url(url)
        place = ":".join(str(options[part]) for part in ("host", "port") if part in options)
        self.name = f"the state database postgresql://{place}/{options.get('dbname', '')}"
        self.place = url
        self._pool: Pool[PostgresConnection] = Pool(self.name, shares_locks=False)
        self._queues = Queues()
        self._timeouts: dict[str, float] = {}
        """When a wait for each lock last ran out. That holds up only the work that needs the same lock."""

    def rows(
        self, sql: str, parameters: Sequence[Any] = (), *, upgraded: bool = False, patient: bool = False
    ) -> list[Any]:
        def read(connection: PostgresConnection) -> list[Any]:
            if not self._has_tables(connection) or (upgraded and not self.is_upgraded(connection)):
                return []
            return connection.execute(sql, parameters).fetchall()

        with self._started(read, patient) as (_, found):
            return found

    @sure_context
    def begin(
        self, locks: Sequence[str], read: Statement, flush: bool, create: bool, patient: bool = False
    ) -> Steps[tuple[Connection, Any]]:
        # Every writer takes its locks in the same order, so none can deadlock.
        locks = [*locks[:1], *sorted(locks[1:])]

        def start(connection: PostgresConnection) -> Any:
            if not self._has_tables(connection):
                if not create:
                    raise Missing(f"{self.name} does not exist")
                self._create_tables(connection)
            connection.execute(_BEGIN)
            taken = _take(connection, locks)
            # These are statements of their own, so they see what the locks' last holders wrote.
            version, found = connection.execute(_VERSION), connection.execute(*read)
            try:
                self.check_version(version.fetchone()[0])
            except psycopg.errors.LockNotAvailable:
                if missed := [lock for lock, result in taken.items() if result.answer is None]:
                    raise Stalled(missed[0]) from None
                raise
            return found.fetchone()

        with self._started(start, patient, locks) as (connection, row):
            yield connection, row
            connection.commit()

    @sure_context
    def snapshot(self) -> Steps[Connection | None]:
        with self._started(self._has_tables, patient=True) as (connection, ready):
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection if ready else None
            connection.commit()

    def version(self, connection: Connection) -> int:
        return int(connection.execute(_VERSION).fetchone()[0])

    def add_tables(self, connection: Connection) -> None:
        connection.execute(_TAKE, _number("schema"))
        if not self.is_upgraded(connection):
            for statement in ADDED_TABLES.format(bytes="BYTEA", clustered="").split(";"):
                connection.execute(statement)
            connection.execute(f"UPDATE tipstaff_schema SET version = {SCHEMA_VERSION}")

    def close(self) -> None:
        self._pool.close()

    @sure_context
    def _started(
        self, start: Callable[[PostgresConnection], T], patient: bool, locks: Sequence[str] = ()
    ) -> Steps[tuple[PostgresConnection, T]]:
        """A connection on which `start` has run. It must be safe to run twice, so it commits no call."""
        refuse_if_overdue(
            self.name, max([self.failed_at, *(self._timeouts.get(lock, -inf) for lock in locks)])
        )
        room = {lock: _AT_LATER_LOCK if place else _AT_FIRST_LOCK for place, lock in enumerate(locks)}
        room[_ANY_CONNECTION] = CONNECTIONS
        try:
            with self._queues.turn(room, LOCK_SECONDS), self._pool.loan() as slot:
                if connection := slot.connection:
                    connection.patient = patient
                    try:
                        result = start(connection)
                    except psycopg.Error as error:
                        if isinstance(error, Silence) or not (error.sqlstate or "08").startswith(_OUTDATED):
                            raise
                        # Since this connection was last used, the server has restarted or lost the tables.
                        slot.empty()
                if (connection := slot.connection) is None:
                    connection = self._pool.open(slot, lambda: PostgresConnection(self._options))
                    connection.patient = patient
                    connection.execute(f"SET lock_timeout = {LOCK_SECONDS * 1000:.0f}")
                    connection.execute("SET idle_in_transaction_session_timeout = '60s'")
                    result = start(connection)
                yield connection, result
                slot.give_back()
        except Stalled as stalled:
            raise self._stalled_at(stalled.args[0]) from None
        except psycopg.Error as error:
            if isinstance(error, Silence):
                self._pool.close()  # The idle connections may lead nowhere too, and each would cost a call.
            # The original holds the connection's options, with the password.
            raise self.failure(_cause(error)) from None

    def _stalled_at(self, lock: str) -> StateError:
        if lock == _ANY_CONNECTION:
            return self.failure(f"is slow to answer: all {CONNECTIONS} connections are in use")
        now = time.monotonic()
        recent = {name: at for name, at in self._timeouts.items() if now - at < _TIMEOUTS_KEPT_SECONDS}
        self._timeouts = recent | {lock: now}  # A new one, since other threads are reading it.
        return StateError(f"{self.name} is locked by another writer, or is slow to answer")

    def _has_tables(self, connection: PostgresConnection) -> bool:
        if not connection.ready and connection.execute(_FIND_SCHEMA).fetchall():
            self.check_version(self.version(connection))
            connection.ready = True
        return connection.ready

    def _create_tables(self, connection: PostgresConnection) -> None:
        connection.execute(_BEGIN)
        connection.execute(_TAKE, _number("schema"))
        if not self._has_tables(connection):
            serial = "BIGINT GENERATED ALWAYS AS IDENTITY"
            key = f"position {serial}, seq BIGINT NOT NULL, PRIMARY KEY (chain, seq)"
            script = TABLES.format(bytes="BYTEA", serial=serial, record_key=key, order=self.order)
            for statement in script.split(";"):
                connection.execute(statement)
            connection.execute(f"CREATE TABLE tipstaff_schema AS SELECT {FIRST_VERSION} AS version")
            start_chain(connection)
        connection.commit()


# A query of the catalog, since name look-ups are cached and may miss what another process has just made.
_FIND_SCHEMA = """
SELECT 1 FROM pg_tables WHERE tablename = 'tipstaff_schema' AND schemaname = ANY (current_schemas(false))"""


def _take(connection: PostgresConnection, locks: Sequence[str]) -> dict[str, Result]:
    """The waits share one timeout. The server is silent meanwhile, and must not seem to be gone."""
    taken: dict[str, Result] = {}
    milliseconds = round(LOCK_SECONDS * 1000)
    for lock in locks:
        if taken:
            connection.execute(_SHORTEN_WAIT, (milliseconds,))
        taken[lock] = connection.execute(_TAKE, _number(lock))
    if len(locks) > 1:
        connection.execute(f"SET LOCAL lock_timeout = {milliseconds}")
    return taken


def _number(lock: str) -> tuple[int]:
    """The parameters of `_TAKE`."""
    return (int.from_bytes(sha256(as_bytes(lock)).digest()[:8]) >> 1,)


def _cause(error: psycopg.Error) -> str:
    detail = str(error).strip().partition("\n")[0]
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return f"is locked by another writer ({detail})"
    return f"failed ({detail})" if error.sqlstate else f"cannot be reached ({detail})"


def _read_url(url: str) -> dict[str, Any]:
    """A URL that is misread puts part of its password where errors would print it, so none is quoted."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    try:
        options: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        pass
    else:
        if not set(credentials) & set("@/?") and set(options.get("port", "")) <= set("0123456789,"):
            options.pop("client_encoding", None)
            return options
    raise StateError(
        "the PostgreSQL URL cannot be read; write postgresql://user:password@host:port/database, "
        "and percent-encode any @ / ? % or space in its values"
    )
