"""The ledger on SQLite or PostgreSQL."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from tipstaff._base.spending import Account, Ends, Entry, Spend
from tipstaff._state.database import Connection, Database, as_bytes, as_key, as_text
from tipstaff._state.ledger import SWEEP_SECONDS, Ledger, reset_event
from tipstaff._state.sql_log import SqlLog

_SWEEP_ENTRIES = 500

_ENTRIES = "SELECT time, total_before, total_after FROM tipstaff_spending WHERE budget = ? AND account = ?"
_ENDS = f"""
SELECT * FROM ({_ENTRIES} AND time > ? ORDER BY time LIMIT 1) AS earliest
UNION ALL SELECT * FROM ({_ENTRIES} ORDER BY time DESC LIMIT 1) AS latest"""
_REPLACE = """
UPDATE tipstaff_spending SET time = ?, total_after = ?, expires = ?
WHERE budget = ? AND account = ? AND time = ?"""
_INSERT = "INSERT INTO tipstaff_spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SWEEP = """
DELETE FROM tipstaff_spending WHERE (budget, account, time) IN (
    SELECT budget, account, time FROM tipstaff_spending WHERE budget = ? AND time < ? AND expires < ?
    ORDER BY time LIMIT {entries} {claim})"""
_RESET = "DELETE FROM tipstaff_spending WHERE budget = ? AND account = coalesce(?, account)"
_ACCOUNTS = "SELECT DISTINCT budget, account, name, label, session FROM tipstaff_spending"


class SqlLedger(Ledger):
    def __init__(self, database: Database, log: SqlLog) -> None:
        self._database, self._log = database, log
        self._sweep = _SWEEP.format(entries=_SWEEP_ENTRIES, claim=database.claim)
        self._next_sweep: dict[str, float] = {}

    def ends(self, account: Account, after: float, connection: Connection | None = None) -> Ends:
        place = as_key(account.budget), account.key
        values = (*place, after, *place)
        if connection is None:
            return _ends(self._database.rows(_ENDS, values, upgraded=True), after)
        return _ends(connection.execute(_ENDS, values).fetchall(), after)

    def accounts(self) -> list[Account]:
        rows = self._database.rows(_ACCOUNTS, upgraded=True, patient=True)
        # A key may have been spelt in several ways.
        found = {row[:2]: Account(as_text(row[2]), row[1], as_text(row[3]), row[4]) for row in rows}
        return list(found.values())

    def reset(self, budget: str, by: str, only: Account | None = None) -> None:
        with self._database.writing(flush=True, patient=True) as connection:
            if self._database.is_upgraded(connection):
                connection.execute(_RESET, (as_key(budget), only and only.key))
            self._log.write(connection, [reset_event(budget, by, only)])

    def spend(self, connection: Connection, spends: Sequence[Spend]) -> None:
        for account, (time, before, after), replaces, window in spends:
            place, expires = (as_key(account.budget), account.key), window and time + window
            session = None if account.session is None else as_key(account.session)
            names = session, as_bytes(account.budget), as_bytes(account.label)
            row = (*place, time, str(before), str(after), expires, *names)
            if replaces is None:
                connection.execute(_INSERT, row)
            else:
                connection.execute(_REPLACE, (time, str(after), expires, *place, replaces))
                # A sweep or a reset may have taken the entry that was to be replaced.
                connection.execute(f"{_INSERT} ON CONFLICT DO NOTHING", row)
        # This comes last and waits for no row, so it cannot deadlock.
        for account, entry, _, window in spends:
            if window and entry.time > self._next_sweep.get(account.budget, 0):
                past = entry.time - SWEEP_SECONDS
                swept = connection.execute(self._sweep, (as_key(account.budget), past - window, past))
                if swept.rowcount < _SWEEP_ENTRIES:
                    self._next_sweep[account.budget] = entry.time + SWEEP_SECONDS


def _ends(rows: list[Any], after: float) -> Ends:
    entries = sorted(Entry(time, Decimal(before), Decimal(after)) for time, before, after in rows)
    if not entries:
        return Ends(None, None)
    return Ends(entries[0] if entries[0].time > after else None, entries[-1])
