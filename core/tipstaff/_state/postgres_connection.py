"""One connection to PostgreSQL, which saves round trips and gives up on a server that has gone silent.

Statements go out in libpq's pipeline mode, and nobody waits for them until a result is read. So the writes of
a transaction travel with its COMMIT, and the server skips that COMMIT if one of them fails. psycopg's own
cursors are not used, since not every release can bound their wait.
"""

import selectors
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

ANSWER_SECONDS = 7.0
"""How long the server may stay silent. It is longer than the server waits for a lock."""

_PREPARED_STATEMENTS = 200
_UNREAD_RESULTS = 2000
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Silence(psycopg.OperationalError):
    """The server may or may not have done what it was sent."""


class Result:
    """What a statement gives. Reading it waits for all the statements that have been sent."""

    answer: PGresult | None = None

    def __init__(self, connection: "PostgresConnection") -> None:
        self._connection = connection

    @property
    def rowcount(self) -> int:
        return self._answered().command_tuples or 0

    def fetchall(self) -> list[Any]:
        answer, values = self._answered(), self._connection.values
        values.set_pgresult(answer)
        rows = values.load_rows(0, answer.ntuples, tuple)
        values.set_pgresult(None)
        return rows

    def fetchone(self) -> Any:
        """The first row, or None. Unlike a cursor, it does not move on."""
        return next(iter(self.fetchall()), None)

    def _answered(self) -> PGresult:
        if self.answer is None:
            self._connection.wait()
        assert self.answer is not None
        return self.answer


class PostgresConnection:
    """After any error it is closed, which rolls its transaction back."""

    ready = False
    """Whether the tables are known to exist."""
    upgraded = False
    patient = False
    """Whether the server may take as long as it needs."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._raw = psycopg.connect(**options, autocommit=True, client_encoding="utf8")
        self._wire, self.values = self._raw.pgconn, Transformer(self._raw)
        self._prepared: dict[tuple[str, object], bytes] = {}
        self._unread: list[Result] = []
        self._wire.enter_pipeline_mode()

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Result:
        if len(self._unread) >= _UNREAD_RESULTS:
            self.wait()
        values = self.values.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        types, formats = self.values.types, self.values.formats
        name = self._prepared.get((sql, types))
        if name is None and len(self._prepared) < _PREPARED_STATEMENTS:
            name = self._prepared[sql, types] = b"tipstaff_%d" % len(self._prepared)
            self._wire.send_prepare(name, _numbered(sql), types)
            self._unread.append(Result(self))
        if name is None:
            self._wire.send_query_params(_numbered(sql), values, types, formats)
        else:
            self._wire.send_query_prepared(name, values, formats)
        self._unread.append(result := Result(self))
        return result

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        for row in rows:
            self.execute(sql, row)

    def commit(self) -> None:
        self.execute("COMMIT")
        self.wait()

    def wait(self) -> None:
        """One round trip, for all that has been sent."""
        unread, self._unread = self._unread, []
        try:
            self._wire.pipeline_sync()
            for result in unread:
                result.answer = self._next_answer()
                self._next_answer()  # None, which ends each statement's answers.
            if (last := self._next_answer()) is None or last.status != ExecStatus.PIPELINE_SYNC:
                raise psycopg.OperationalError("the server's answers do not match the statements")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # Not psycopg's `close`, which does nothing after an interrupt has cut it short.
        self._wire.finish()

    def _next_answer(self) -> PGresult | None:
        while self._wire.is_busy():
            has_more_to_send = self._wire.flush()
            if not self._wire.is_busy():  # Sending also reads.
                break
            with _Selector() as selector:
                events = selectors.EVENT_READ | (selectors.EVENT_WRITE if has_more_to_send else 0)
                selector.register(self._wire.socket, events)
                if not selector.select(None if self.patient else ANSWER_SECONDS):
                    raise Silence(f"no answer for {ANSWER_SECONDS:g} seconds")
            self._wire.consume_input()
        answer = self._wire.get_result()
        if answer is not None and answer.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(answer)
        return answer


@lru_cache(maxsize=_PREPARED_STATEMENTS)
def _numbered(sql: str) -> bytes:
    """PostgreSQL writes each `?` as `$1`, `$2` and so on."""
    start, *parts = sql.split("?")
    return (start + "".join(f"${number}{part}" for number, part in enumerate(parts, 1))).encode()
