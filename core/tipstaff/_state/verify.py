"""Checks a SQL store's log against its hash chains."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from tipstaff._audit.chain import Link
from tipstaff._state.database import Connection, Database
from tipstaff._state.sql_log import FILING, filing, own_events
from tipstaff._state.witness import ACCEPTED, COMMAND, LOST

PRUNE_EVENT = "prune"

_BATCH = 1000


class Break(NamedTuple):
    """The first record of a chain that cannot be trusted."""

    chain: str
    seq: int
    problem: str

    def __str__(self) -> str:
        return f"record {self.seq} of chain {self.chain} {self.problem}"


class Verification(NamedTuple):
    records: int
    pruned: int
    heads: list[Link]
    breaks: list[Break]
    accepted: Sequence[Any] = ()
    """The events by which someone accepted that an earlier store was lost."""


def verify(database: Database, kept: Sequence[Link] = ()) -> Verification:
    """`kept` is a head digest from an earlier time, which the log must still contain."""
    with database.snapshot() as connection:
        chains = connection.execute(_CHAINS).fetchall() if connection else []
        heads = [Link(name, seq, hash) for name, seq, hash, _, _ in chains]
        starts = [Link(name, seq, hash) for name, _, _, seq, hash in chains]
        breaks = [Break(link.chain, 1, "was removed, with its whole chain") for link in _lost(kept, heads)]
        if connection is None:
            return Verification(0, 0, [], breaks)
        for start, head in zip(starts, heads, strict=True):
            witness = next((link for link in kept if link.chain == head.chain), None)
            if found := _first_break(connection, start, head, witness):
                breaks.append(found)
        events = partial(own_events, lambda sql, values: connection.execute(sql, values).fetchall())
        accepted = [] if breaks else events(ACCEPTED)
        breaks = breaks or [
            *_unrecorded_pruning(events(PRUNE_EVENT), starts),
            *_open_losses(events(LOST), accepted),
        ]
        strays = connection.execute(_STRAYS).fetchall()
        breaks += [Break(chain, seq, "belongs to no known chain") for chain, seq in strays]
    heads = [head for head in heads if head.seq]
    if breaks:
        return Verification(0, 0, heads, breaks)
    pruned = sum(start.seq for start in starts)
    return Verification(sum(head.seq for head in heads) - pruned, pruned, heads, [], accepted)


_CHAINS = "SELECT name, seq, hash, pruned_seq, pruned_hash FROM tipstaff_chains ORDER BY name"
_STRAYS = """
SELECT chain, min(seq) FROM tipstaff_records WHERE chain NOT IN (SELECT name FROM tipstaff_chains)
GROUP BY chain"""


def chain_rows(connection: Connection, chain: str) -> Iterator[list[Any]]:
    """Batches of a chain's rows, in order: seq, hash, the filing columns, body."""
    sql = f"SELECT seq, hash, {FILING}, body FROM tipstaff_records WHERE chain = ? AND seq >= ? ORDER BY seq"
    first = -(2**63)
    while rows := connection.execute(f"{sql} LIMIT {_BATCH}", (chain, first)).fetchall():
        yield rows
        first = rows[-1][0] + 1


def _lost(kept: Sequence[Link], heads: Sequence[Link]) -> list[Link]:
    return [link for link in kept if link.chain not in {head.chain for head in heads}]


def _first_break(connection: Connection, start: Link, head: Link, witness: Link | None) -> Break | None:
    link, chain = start, start.chain
    rewritten = "differs from the head digest, so it or an earlier record was rewritten"
    if not all(isinstance(seq, int) for seq in (start.seq, head.seq)) or start.seq < 0:
        return Break(chain, 1, "is in a chain whose bounds were edited")
    if start.seq == 0 and start.hash != chain:
        return Break(chain, 1, "does not follow from the start of its chain")
    if witness and witness.seq < start.seq:
        return Break(chain, witness.seq, "was pruned, so the head digest that names it cannot be checked")
    if witness and witness.seq == start.seq and witness != start:
        return Break(chain, witness.seq, rewritten)
    for rows in chain_rows(connection, chain):
        for seq, hash, *filed, body in rows:
            if seq <= link.seq or link.seq == head.seq:
                return Break(chain, seq, "was added outside its chain")
            if seq > link.seq + 1:
                return Break(chain, link.seq + 1, "was removed")
            link = link.then(body)
            if link.hash != hash or not _is_filed_as(body, filed):
                return Break(chain, seq, f"was edited or reordered (its id reads {filed[0]})")
            if witness and witness.seq == seq and witness != link:
                return Break(chain, seq, rewritten)
    if link.seq < max(head.seq, witness.seq if witness else 0):
        return Break(chain, link.seq + 1, "was removed, with all after it")
    return None if link == head else Break(chain, link.seq, "is not the record that its chain ends with")


def _is_filed_as(body: str, filed: list[Any]) -> bool:
    try:
        return list(filing(json.loads(body))) == filed
    except (ValueError, TypeError, KeyError, AttributeError):
        return False


def _unrecorded_pruning(prunes: Sequence[Any], starts: Sequence[Link]) -> list[Break]:
    """Pruning leaves an event in the chain, so a log whose start was cut off without one does not pass."""
    allowed: dict[str, int] = {}
    for record in prunes:
        for chain, seq in record["detail"]["through"].items():
            allowed[chain] = max(seq, allowed.get(chain, 0))
    return [
        Break(chain, allowed.get(chain, 0) + 1, "was removed, and no prune event accounts for it")
        for chain, seq, _ in starts
        if seq > allowed.get(chain, 0)
    ]


def _open_losses(losses: Sequence[Any], accepted: Sequence[Any]) -> list[Break]:
    """What running processes missed in this log, and nobody has accepted since."""
    since = max((record["time"] for record in accepted), default=0)
    details = [record["detail"] for record in losses]
    missed = {lost["chain"]: max(lost["seq"], 1) for lost in details if lost["seen"] >= since}
    problem = f"was lost with an earlier store; put that back, or run {COMMAND}"
    return [Break(chain, seq, problem) for chain, seq in missed.items()]
