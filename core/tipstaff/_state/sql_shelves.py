"""The shelves on SQLite or PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from tipstaff._state.database import Connection, Database, as_key
from tipstaff._state.shelves import SHELF_BYTES, SHELF_RECORDS, Remembered, Shelves, surplus

_SHELF = "FROM tipstaff_seen WHERE session = ? AND name = ?"
_RECORDS = f"SELECT key, number, time, text {_SHELF}"
_KEEP = """
INSERT INTO tipstaff_seen (session, name, size, key, number, time, text) VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (session, name, key) DO UPDATE
SET size = excluded.size, number = excluded.number, time = excluded.time, text = excluded.text
WHERE excluded.number >= tipstaff_seen.number"""


class SqlShelves(Shelves):
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, session: str, name: str, key: str) -> Remembered | None:
        rows = self._rows(f"{_RECORDS} AND key = ?", session, name, key)
        return Remembered(*rows[0]) if rows else None

    def all(self, session: str, name: str) -> Sequence[Remembered]:
        return [Remembered(*row) for row in self._rows(_RECORDS, session, name)]

    def earliest(self, session: str, name: str) -> float | None:
        return next((time for (time,) in self._rows(f"SELECT min(time) {_SHELF}", session, name)), None)

    def _rows(self, sql: str, *names: str) -> list[Any]:
        return self._database.rows(sql, list(map(as_key, names)), upgraded=True)


def keep(connection: Connection, session_key: str, name: str, records: Sequence[Remembered]) -> bool:
    shelf = session_key, as_key(name)
    connection.executemany(_KEEP, [(*shelf, len(record.text), *record) for record in records])
    count, size = connection.execute(f"SELECT count(*), sum(size) {_SHELF}", shelf).fetchone()
    if count <= SHELF_RECORDS and (size or 0) <= SHELF_BYTES:
        return True
    dropped = surplus(connection.execute(f"SELECT number, key, size {_SHELF}", shelf).fetchall())
    connection.executemany(f"DELETE {_SHELF} AND key = ?", [(*shelf, key) for key in dropped])
    return False


def forget(connection: Connection, session_key: str, name: str) -> None:
    connection.execute(f"DELETE {_SHELF}", (session_key, as_key(name)))
