"""Copies a whole store into another database, in one transaction. The source is left as it was."""

from itertools import islice
from typing import NamedTuple

from tipstaff._audit.record import event
from tipstaff._errors import StateError
from tipstaff._state.database import Connection
from tipstaff._state.sql_log import FILING
from tipstaff._state.sql_store import SqlStore
from tipstaff._state.verify import chain_rows

_BATCH = 250


class Moved(NamedTuple):
    records: int
    sessions: int
    entries: int
    entries_kept: list[str]
    """Entries that the target already had under the same key, and keeps."""


def move(source: SqlStore, target: SqlStore, by: str) -> Moved:
    with source.database.snapshot() as old:
        if old is None:
            raise StateError(f"{source.name} does not exist, so there is nothing to move")
        with target.database.writing("move", flush=True, patient=True) as new:
            records = _copy_chains(old, new, target.name)
            sessions = _copy_sessions(old, new, target.name)
            if source.database.is_upgraded(old):
                target.database.upgrade(new)
                _copy_budgets_and_records(old, new, target.name)
            moved = Moved(records, sessions, *_copy_entries(old, new))
            target.log.write(new, [event("move", by, source=source.files[0], records=records)])
    return moved


def _copy_chains(old: Connection, new: Connection, target: str) -> int:
    """Chains arrive as they are, so head digests still hold. A moved chain is never extended."""
    count = 0
    for chain in old.execute(
        "SELECT name, seq, hash, pruned_seq, pruned_hash FROM tipstaff_chains"
    ).fetchall():
        sql = "INSERT INTO tipstaff_chains VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT DO NOTHING"
        if not new.execute(sql, chain).rowcount:
            raise StateError(f"this store was already moved to {target}")
        copied = 0
        for rows in chain_rows(old, chain[0]):
            new.executemany(
                f"INSERT INTO tipstaff_records (moved, chain, seq, hash, {FILING}, body) "
                f"VALUES (1, {', '.join('?' * 11)}) ON CONFLICT DO NOTHING",
                [(chain[0], *row) for row in rows],
            )
            copied += len(rows)
        arrived = new.execute("SELECT count(*) FROM tipstaff_records WHERE chain = ?", chain[:1]).fetchone()
        if arrived[0] < copied:
            raise StateError(
                f"{target} already has some of these records from another store; "
                "give a console and its agents separate databases"
            )
        count += copied
    return count


def _copy_sessions(old: Connection, new: Connection, target: str) -> int:
    count = 0
    sessions = old.execute("SELECT name, state, touched, passage_bytes FROM tipstaff_sessions")
    while session := sessions.fetchone():
        # Either side's scope or mark of untrusted content would be lost, which could loosen a verdict.
        sql = "INSERT INTO tipstaff_sessions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        if not new.execute(sql, session).rowcount:
            raise StateError(
                f"{target} already has a session {session[0]!r}; end it in one of the two stores"
            )
        columns = "session, digest, size, kind, tool, text"
        passages = old.execute(
            f"SELECT {columns} FROM tipstaff_passages WHERE session = ? ORDER BY position", session[:1]
        )
        if rows := passages.fetchall():
            new.executemany(f"INSERT INTO tipstaff_passages ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)
        count += 1
    return count


def _copy_budgets_and_records(old: Connection, new: Connection, target: str) -> None:
    accounts = "SELECT DISTINCT budget, account FROM tipstaff_spending"
    # Two running totals cannot be made one, and dropping either would refill the budget.
    for budget, _ in set(old.execute(accounts).fetchall()) & set(new.execute(accounts).fetchall()):
        raise StateError(
            f"{target} already has totals of the budget {budget!r}; reset it in one of the stores"
        )
    for table in "tipstaff_spending", "tipstaff_seen":
        rows = old.execute(f"SELECT * FROM {table}")
        while batch := list(islice(iter(rows.fetchone, None), _BATCH)):
            new.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(batch[0]))})", batch)


def _copy_entries(old: Connection, new: Connection) -> tuple[int, list[str]]:
    count, kept = 0, []
    entries = old.execute("SELECT kind, name, expires, key, value FROM tipstaff_entries")
    while entry := entries.fetchone():
        if new.execute(
            "INSERT INTO tipstaff_entries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", entry
        ).rowcount:
            count += 1
        else:
            kept.append(f"{entry[0]} {entry[1]}")
    return count, kept
