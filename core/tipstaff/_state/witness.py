"""Notices that the store which this process had is gone, or has gone back in time.

Its pauses and scopes went with it, so calls are refused until an operator accepts that. The process
remembers the last link that it saw of the log's chain, and each call's own statements look for that link.
A forked child inherits the memory.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from tipstaff._audit.chain import Link
from tipstaff._audit.record import event
from tipstaff._base.interrupts import Steps, sure_context
from tipstaff._errors import StateError
from tipstaff._state.database import Connection, Database, Missing
from tipstaff._state.sql_log import SqlLog, own_events

LOST, ACCEPTED = "state-lost", "accept-loss"
COMMAND = "`tipstaff state accept-loss`"

# Takes `Seen.parameters`. The link may be the chain's head, a pruned one, or any between.
HOLDS = """(? = '' OR EXISTS (
    SELECT 1 FROM tipstaff_chains AS known WHERE name = ? AND (hash = ? OR pruned_seq >= ? OR EXISTS (
        SELECT 1 FROM tipstaff_records WHERE chain = known.name AND seq = ? AND hash = ?))))"""
SELECT_HOLDS = f"SELECT {HOLDS}"
_LONGEST = "SELECT name, seq, hash FROM tipstaff_chains ORDER BY seq DESC LIMIT 1"


class Seen(NamedTuple):
    link: Link
    time: float

    @property
    def parameters(self) -> tuple[object, ...]:
        chain, seq, hash = self.link
        return chain, chain, hash, seq, seq, hash


NOTHING = Seen(Link("", 0, ""), 0)
# For the life of the process, since a program may make a new `Governor` for each request.
_seen: dict[str, Seen] = {}


class Witness:
    def __init__(self, database: Database, log: SqlLog) -> None:
        self._database, self._log = database, log

    @property
    def seen(self) -> Seen:
        return _seen.get(self._database.place, NOTHING)

    @sure_context
    def writing(
        self, locks: Sequence[str], sql: str = SELECT_HOLDS, *values: str, flush: bool = False
    ) -> Steps[tuple[Connection, Sequence[Any]]]:
        """A transaction on the store that this process had.

        `sql` selects `HOLDS`, and whatever else the caller would need another round trip for.
        """
        while True:
            seen = self.seen
            read = sql, (*seen.parameters, *values)
            try:
                with self._database.begin(locks, read, flush, seen is NOTHING) as (connection, row):
                    if not row[0]:
                        raise Missing  # Nothing is committed, since that would end `was_repaired`.
                    yield connection, row[1:]
                break
            except Missing:
                pass
            self.settle(seen)
        if seen is NOTHING:
            self.meet()

    def note(self, link: Link) -> None:
        """A committed link, of a store that has just been found to hold the last one."""
        _seen[self._database.place] = Seen(link, time.time())

    def meet(self) -> None:
        """Remember the store from its first use, even if that only reads."""
        if self.seen is NOTHING and (rows := self._database.rows(_LONGEST)):
            _seen.setdefault(self._database.place, Seen(Link(*rows[0]), time.time()))

    def settle(self, missed: Seen) -> None:
        """Raise, unless the loss has been accepted. Then go on with the store that is there now."""
        database = self._database
        if self.seen is not missed:
            return
        if database.was_repaired():
            self._log.append(event(ACCEPTED, "program", cause="a corrupt store was moved away"))
        # No store is made here, so that the old one can still be put back.
        if rows := database.rows(_LONGEST):
            if any(each["time"] > missed.time for each in own_events(database.rows, ACCEPTED)):
                self.note(Link(*rows[0]))
                return
            lost = {"chain": missed.link.chain, "seq": missed.link.seq, "seen": missed.time}
            if all(each["detail"] != lost for each in own_events(database.rows, LOST)):
                self._log.append(event(LOST, "program", **lost))
        raise StateError(
            f"{database.name} was {'replaced' if rows else 'deleted or moved'} while this process used it, "
            f"so pauses and scopes may be lost; put it back, or run {COMMAND}"
        )
