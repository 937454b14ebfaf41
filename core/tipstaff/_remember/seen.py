"""One session's records, as one judgement sees them. Each is loaded when a rule first needs it."""

import json
from collections.abc import Mapping
from typing import Any

from tipstaff._base.session_state import SessionState
from tipstaff._remember.keeping import RECORD_BYTES
from tipstaff._remember.recipe import Recipe, key_digest
from tipstaff._rules.environment import Doubt
from tipstaff._state.shelves import Remembered, Shelves


class SessionRecords:
    def __init__(
        self, recipes: Mapping[str, Recipe], shelves: Shelves, session: str, state: SessionState, now: float
    ) -> None:
        self._recipes, self._shelves, self._session, self._state, self._now = (
            recipes,
            shelves,
            session,
            state,
            now,
        )
        self._found: dict[tuple[str, str], dict[str, Any] | None] = {}
        self._whole: dict[str, dict[Any, dict[str, Any]]] = {}

    def find(self, name: str, key: object) -> dict[str, Any] | None:
        if (digest := key_digest(key)) is None:
            raise Doubt(f"a key of `seen.{name}` is text or a number")
        if (name, digest) not in self._found:
            is_there = name not in self._whole and self._has_records(name)
            if is_there and (record := self._shelves.find(self._session, name, digest)):
                self._read(name, record)
            else:
                self._require_all(name)
                self._found[name, digest] = None
        return self._found[name, digest]

    def all(self, name: str) -> dict[Any, dict[str, Any]]:
        if name not in self._whole:
            self._require_all(name)
            records = self._shelves.all(self._session, name) if self._has_records(name) else ()
            read = (
                self._read(name, record)
                for record in sorted(records, key=lambda each: (each.number, each.key))
            )
            if len(whole := dict(read)) < len(records):
                raise Doubt(f"the keys of `seen.{name}` are redacted")
            self._whole[name] = whole
        return self._whole[name]

    def _has_records(self, name: str) -> bool:
        if name not in self._recipes:  # Only a provider's rule gets this far with a wrong name.
            raise Doubt(f"`remember` has no {name!r}")
        return self._state.shelves.get(name) == self._recipes[name].digest

    def _require_all(self, name: str) -> None:
        has_records = self._has_records(name)
        if name in self._state.incomplete or (name in self._state.shelves and not has_records):
            raise Doubt(f"a record of `seen.{name}` has been dropped, so what it lacks is not certain")
        if has_records and self._recipes[name].within:
            earliest = self._shelves.earliest(self._session, name)
            if earliest is not None and self._has_lapsed(name, earliest):
                raise Doubt(f"a record of `seen.{name}` has lapsed, so what it lacks is not certain")

    def _has_lapsed(self, name: str, time: float) -> bool:
        return (within := self._recipes[name].within) is not None and self._now - time >= within

    def _read(self, name: str, record: Remembered) -> tuple[Any, dict[str, Any]]:
        key, fields = json.loads(record.text)
        if self._has_lapsed(name, record.time):
            raise Doubt(f"this record of `seen.{name}` has lapsed")
        if fields is None:
            raise Doubt(
                f"a record of `seen.{name}` is past the limit of {RECORD_BYTES >> 10} KB; use `fields`"
            )
        self._found[name, record.key] = fields
        return key, fields
