"""The audit log as an outbox: which records the console has yet to get.

The cursor moves only once the console has a batch, so nothing is lost, and the console skips ids that it has,
so nothing is doubled. Earlier cursors are kept, each with a record that the console had by then, so that a
console which was restored from a backup can be sent what it lost.
"""

import json
from typing import Any, NamedTuple

from tipstaff._state.store import Store

_KIND, _FIRST_RELEASE_KIND = "org-sent", "org-report"
_BATCH = 500


class _Sent(NamedTuple):
    number: int
    cursor: str | None
    mark: Any


class Outbox:
    def __init__(self, store: Store, key: str, room: int) -> None:
        """A batch takes at most `room` bytes, unless it is one record."""
        self._store, self._key, self._room = store, key, room
        self._stored: str | None = None
        self._sent: list[_Sent] = []
        self._next: _Sent | None = None
        self._is_full = False

    def news(self) -> dict[str, Any]:
        """The part of a report that is about records."""
        self._stored = self._store.entry(_KIND, self._key)
        if self._stored is None:
            self._sent = [_Sent(0, self._store.entry(_FIRST_RELEASE_KIND, self._key), None)]
        else:
            self._sent = [_Sent(*each) for each in json.loads(self._stored)["sent"]]
        last, limit = self._sent[-1], _BATCH
        while True:
            records, cursor = self._store.log.after(last.cursor, limit)
            if len(records) <= 1 or len(json.dumps(records)) <= self._room:
                break
            limit = len(records) // 2
        self._next = _Sent(last.number + 1, cursor, last.mark) if records else None
        self._is_full = len(records) >= limit
        return {"records": records, "follows": last.mark}

    def take(self, receipt: dict[str, Any]) -> bool:
        """The console's reply to the latest `news`. True if more records may be waiting."""
        if receipt.get("lost") and self._sent[-1].mark:
            # The first place is the log's start from now on, also where the first release had got further.
            self._save([_Sent(0, None, None), *self._sent[1:-1]])
            return True
        if self._next:
            newest = self._next._replace(mark=receipt.get("last") or self._next.mark)
            self._save([each for each in self._sent if _is_kept(each.number, newest.number)] + [newest])
        return self._is_full

    def _save(self, sent: list[_Sent]) -> None:
        self._store.swap(_KIND, self._key, self._stored, json.dumps({"version": 1, "sent": sent}))


def _is_kept(number: int, newest: int) -> bool:
    """About one place stays for each doubling of age, so a rewind repeats a few times what was lost."""
    return number % (1 << (newest - number).bit_length() - 1) == 0
