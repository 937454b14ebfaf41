"""A PostgreSQL database, shared by a fleet."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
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
    Cursor,
    Database,
    Missing,
    as_bytes,
    start_chain,
)
from tipstaff._state.pool import Pool

CONNECTIONS = 10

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

T = TypeVar("T")


class _Connection:
    def __init__(self, options: dict[str, Any]) -> None:
        self.raw = psycopg.connect(**options, autocommit=True, client_encoding="utf8")
        self.ready = False
        """Whether the tables are known to exist."""
        self.upgraded = False

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor:
        return self.raw.execute(sql.replace("?", "%s"), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.raw.cursor().executemany(sql.replace("?", "%s"), rows)

    def script(self, sql: str) -> psycopg.Cursor[Any]:
        """Several statements in one round trip. Gives the last one's result."""
        cursor = self.raw.execute(sql, prepare=False)
        while cursor.nextset():
            pass
        return cursor

    def close(self) -> None:
        # Not `raw.close`, which does nothing after an interrupt has cut it short.
        self.raw.pgconn.finish()


class Postgres(Database):
    order = "position"
    holds = "~ '{}'"
    items = "SELECT json_array_elements_text(CAST(? AS json))"
    claim = "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str) -> None:
        self._options = options = _DEFAULTS | _read_url(url)
        place = ":".join(str(options[part]) for part in ("host", "port") if part in options)
        self.name = f"the state database postgresql://{place}/{options.get('dbname', '')}"
        self.place = url
        self._pool: Pool[_Connection] = Pool(self.name, shares_locks=False, size=CONNECTIONS)

    def rows(self, sql: str, parameters: Sequence[Any] = (), *, upgraded: bool = False) -> list[Any]:
        def read(connection: _Connection) -> list[Any]:
            if not self._has_tables(connection) or (upgraded and not self.is_upgraded(connection)):
                return []
            return connection.execute(sql, parameters).fetchall()

        with self._started(read) as (_, found):
            return found

    @sure_context
    def writing(self, *locks: str, flush: bool = False, create: bool = True) -> Steps[Connection]:
        def begin(connection: _Connection) -> None:
            if not self._has_tables(connection):
                if not create:
                    raise Missing(f"{self.name} does not exist")
                self._create_tables(connection)
            # Every writer takes its locks in the same order, so none can deadlock.
            wait = "".join(f", {take}" for take in sorted(map(_take, locks)))
            row = connection.script(f"{_BEGIN}; SELECT version{wait} FROM tipstaff_schema").fetchone()
            self.check_version(row[0] if row else 0)

        with self._started(begin) as (connection, _):
            yield connection
            connection.script("COMMIT")

    @sure_context
    def snapshot(self) -> Steps[Connection | None]:
        with self._started(self._has_tables) as (connection, ready):
            connection.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection if ready else None
            connection.script("COMMIT")

    def version(self, connection: Connection) -> int:
        return int(connection.execute("SELECT coalesce(max(version), 0) FROM tipstaff_schema").fetchone()[0])

    def add_tables(self, connection: Connection) -> None:
        connection.execute(f"SELECT {_take('schema')}")
        if not self.is_upgraded(connection):
            for statement in ADDED_TABLES.format(bytes="BYTEA", clustered="").split(";"):
                connection.execute(statement)
            connection.execute(f"UPDATE tipstaff_schema SET version = {SCHEMA_VERSION}")

    def close(self) -> None:
        self._pool.close()

    @sure_context
    def _started(self, start: Callable[[_Connection], T]) -> Steps[tuple[_Connection, T]]:
        """A connection on which `start` has run. It must be safe to run twice."""
        try:
            with self._pool.loan() as slot:
                if connection := slot.connection:
                    try:
                        result = start(connection)
                    except psycopg.Error as error:
                        if not (connection.raw.broken or isinstance(error, psycopg.errors.UndefinedTable)):
                            raise
                        # Since this connection was last used, the server has restarted or lost the tables.
                        slot.empty()
                if (connection := slot.connection) is None:
                    connection = self._pool.open(slot, lambda: _Connection(self._options))
                    connection.script(
                        f"SET lock_timeout = {LOCK_SECONDS * 1000:.0f}; "
                        "SET idle_in_transaction_session_timeout = '60s'"
                    )
                    result = start(connection)
                yield connection, result
                slot.give_back()
        except psycopg.Error as error:
            # The original holds the connection's options, with the password.
            raise StateError(f"{self.name} {_cause(error)}") from None

    def _has_tables(self, connection: _Connection) -> bool:
        if not connection.ready and connection.script(_FIND_SCHEMA).fetchall():
            self.check_version(self.version(connection))
            connection.ready = True
        return connection.ready

    def _create_tables(self, connection: _Connection) -> None:
        connection.script(f"{_BEGIN}; SELECT {_take('schema')}")
        if not self._has_tables(connection):
            serial = "BIGINT GENERATED ALWAYS AS IDENTITY"
            key = f"position {serial}, seq BIGINT NOT NULL, PRIMARY KEY (chain, seq)"
            connection.script(TABLES.format(bytes="BYTEA", serial=serial, record_key=key, order=self.order))
            connection.script(f"CREATE TABLE tipstaff_schema AS SELECT {FIRST_VERSION} AS version")
            start_chain(connection)
        connection.script("COMMIT")


# A query of the catalog, since name look-ups are cached and may miss what another process has just made.
_FIND_SCHEMA = """
SELECT 1 FROM pg_tables WHERE tablename = 'tipstaff_schema' AND schemaname = ANY (current_schemas(false))"""


def _take(lock: str) -> str:
    return f"pg_advisory_xact_lock({int.from_bytes(sha256(as_bytes(lock)).digest()[:8]) >> 1})"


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
