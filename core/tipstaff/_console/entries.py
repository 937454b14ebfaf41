"""The console's data, as versioned JSON in the store's entries.

Every write is a compare-and-swap, so any number of consoles may share one database.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from tipstaff._audit.record import EventRecord
from tipstaff._errors import StateError
from tipstaff._state.store import Store

Data = dict[str, Any]

_VERSION = 1


class Entries:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._kind = store, f"console-{name}"

    def get(self, key: str) -> Data | None:
        text = self._store.entry(self._kind, key)
        return None if text is None else self._parse(text)

    def items(self) -> Iterator[tuple[str, Data]]:
        return ((key, self._parse(text)) for key, text in self._store.entries(self._kind))

    def update(self, key: str, change: Callable[[Data | None], Data | None]) -> Data | None:
        """Store what `change` makes of the entry. It runs again if another writer came between.

        None removes the entry, and the field `until` is when it expires.
        """
        while True:
            text = self._store.entry(self._kind, key)
            old = None if text is None else self._parse(text)
            new = change(old)
            if new is old:
                return old
            new_text = None if new is None else json.dumps({**new, "version": _VERSION})
            if self._store.swap(self._kind, key, text, new_text, new.get("until") if new else None):
                return new

    def update_audited(
        self, key: str, change: Callable[[Data | None], tuple[Data, EventRecord] | None]
    ) -> Data:
        """The same, for a change that must reach the audit log. `change` gives None to leave the entry alone.

        The event is stored within the entry and then copied to the log. If a crash comes between, the next
        update copies it before it does anything else, so no change goes unrecorded.
        """

        def with_event(old: Data | None) -> Data | None:
            if old and "event" in old:
                self._store.log.take_in([old["event"]])
            changed = change(old)
            return old if changed is None else {**changed[0], "event": changed[1]}

        data = self.update(key, with_event) or {}
        if "event" in data:
            self._store.log.take_in([data["event"]])
        return data

    def _parse(self, text: str) -> Data:
        try:
            data: Data = json.loads(text)
            if data["version"] == _VERSION:
                return data
        except (ValueError, TypeError, KeyError):
            raise StateError(f"{self._store.name}: an entry of kind {self._kind} is damaged") from None
        raise StateError(f"{self._store.name}: a newer console wrote this database; upgrade Tipstaff")
