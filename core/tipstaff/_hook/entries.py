"""The stored entry that joins a call's events, since each comes to a process of its own.

It holds no arguments but the masked ones of a deferred audit record. Later events repeat the real ones.
"""

import json
import os
import time
from collections.abc import Mapping
from typing import Any, Literal

from tipstaff._base.digest import digest
from tipstaff._base.session_state import NOTHING
from tipstaff._errors import StateError
from tipstaff._hook.event import BATCH, Event
from tipstaff._hook.options import Options
from tipstaff._state.store import Store

VERSION = 1
State = Literal["judging", "admitted", "unreported", "over"]
_HOUR = 3600
_SECONDS: dict[State, float] = {
    "judging": 600,
    "admitted": 7 * 24 * _HOUR,  # A prompt may wait over a holiday.
    "unreported": 24 * _HOUR,  # Its tool may be running after all.
    "over": _HOUR,  # Kept only to know a repeated event.
}


class Entry:
    def __init__(self, store: Store, kind: str, key: str, text: str | None) -> None:
        self._store, self._kind, self._key = store, kind, key
        self._hold(text)

    @classmethod
    def of(cls, store: Store, event: Event, options: Options) -> "Entry":
        kind, key = _kind(event, options), digest(event.fields["tool_use_id"])
        return cls(store, kind, key, store.entry(kind, key))

    @property
    def state(self) -> State | None:
        return self.fields.get("state")

    @property
    def is_started(self) -> bool:
        """Whether the log shows the call as started."""
        return self.state == "admitted" and not self.fields["deferred"]

    def become(self, state: State | None, fields: Mapping[str, Any] = NOTHING) -> bool:
        """False where another process has changed the entry since it was read. None deletes it."""
        text = state and json.dumps({**fields, "version": VERSION, "state": state})
        expires = time.time() + _SECONDS[state] if state else None
        if is_done := self._store.swap(self._kind, self._key, self._text, text, expires):
            self._hold(text)
        return is_done

    def _hold(self, text: str | None) -> None:
        self._text = text
        self.fields: dict[str, Any] = json.loads(text) if text else {"version": VERSION}
        if self.fields["version"] != VERSION:
            raise StateError(f"a hook's call was stored in format {self.fields['version']}; upgrade Tipstaff")


def entries_of(store: Store, event: Event, options: Options) -> list[Entry]:
    """Those of a batch, or else all of the session's."""
    kind = _kind(event, options)
    if event.name == BATCH:
        keys = [digest(call["tool_use_id"]) for call in event.fields["tool_calls"]]
        return [Entry(store, kind, key, store.entry(kind, key)) for key in keys]
    return [Entry(store, kind, key, text) for key, text in store.entries(kind)]


def _kind(event: Event, options: Options) -> str:
    """Two policies, or two agents of one, may each have a hook on the same call."""
    return (
        f"hook-call\t{digest(json.dumps([os.path.realpath(options.policy), options.agent, event.session]))}"
    )
