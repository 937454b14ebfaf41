"""Deletes the start of each chain, and leaves the rest verifiable."""

import time
from collections.abc import Sequence

from tipstaff._audit.record import event
from tipstaff._state.sql_store import SqlStore
from tipstaff._state.verify import PRUNE_EVENT

_BATCH = 2000


def prune(store: SqlStore, before: float, by: str, breaks: Sequence[str] = ()) -> int:
    """Delete records up to each chain's first call or event at or after `before`. Gives how many went.

    The event is written first and each batch commits alone, so agents keep running and a crash does no harm.
    The event also keeps what `verify` had found, as `breaks`.
    """
    database = store.database
    chains = database.rows("SELECT name, pruned_seq, seq FROM tipstaff_chains")
    through = {}
    for chain, pruned, last in chains:
        first_kept = database.rows(
            "SELECT seq FROM tipstaff_records WHERE chain = ? AND label <> 'outcome' AND time >= ? "
            "ORDER BY seq LIMIT 1",
            (chain, before),
            patient=True,
        )
        through[chain] = max(pruned, min(last, first_kept[0][0] - 1) if first_kept else last)
    count: int = sum(through[chain] - pruned for chain, pruned, _ in chains)
    if count:
        store.log.append(
            event(PRUNE_EVENT, by, before=before, records=count, through=through, breaks=list(breaks))
        )
    for chain, pruned, _ in chains:
        while pruned < through[chain]:
            pruned = min(pruned + _BATCH, through[chain])
            _cut(store, chain, pruned)
            time.sleep(0.005)  # Lets waiting writers in.
    return count


def _cut(store: SqlStore, chain: str, seq: int) -> None:
    with store.database.writing("prune", patient=True) as connection:
        place = (chain, seq)
        last = "SELECT hash FROM tipstaff_records WHERE chain = ? AND seq = ?"
        if row := connection.execute(last, place).fetchone():
            connection.execute("DELETE FROM tipstaff_records WHERE chain = ? AND seq <= ?", place)
            connection.execute(
                "UPDATE tipstaff_chains SET pruned_seq = ?, pruned_hash = ? WHERE name = ?",
                (seq, row[0], chain),
            )
