"""A framework's own pause, and the journal that makes its replays safe.

A framework waits for a person by raising out of the tool, and runs the whole call again once it has an
answer. A call that has paused must pause in the same way on every replay, even where the policy has
changed meanwhile: otherwise a rejected call could run, or its answer could fall to another call.

So when its session ends, an unanswered journal is not deleted. It is withdrawn, which rejects every replay,
and then expires like any other that has ended.
"""

import json
import time
from collections.abc import Awaitable
from typing import Any, NamedTuple, Protocol

from tipstaff._approvals.request import Answer, ApprovalRequest
from tipstaff._errors import StateError
from tipstaff._state.store import Store

_KIND, _VERSION = "pause", 1
_ENDED_SECONDS = 90 * 24 * 3600
RAN, REFUSED, WITHDRAWN = "ran", "refused", "withdrawn"
SESSION_ENDED = Answer(False, note="The session has ended.", by="program")


class Pause(Protocol):
    @property
    def key(self) -> str:
        """The same on every replay of this call. Tipstaff adds the session, agent, tool and arguments."""

    @property
    def unique(self) -> bool:
        """Whether `key` differs for every other call, so that a replay of a finished one can be refused."""

    def ask(self, request: ApprovalRequest) -> Answer | bool | Awaitable[Answer | bool]:
        """Raise the framework's own signal to pause, or on a replay give the answer to this request."""


class Round(NamedTuple):
    """One question that a person was shown."""

    reasons: list[str]
    keys: list[str]


class Journal:
    def __init__(self, store: Store, session: str, key: str, unique: bool) -> None:
        self._store, self._index, self._key, self._unique = store, _index(session), key, unique
        self._load()

    def add(self, shown: Round) -> None:
        if not self._write([*self.rounds, shown], None):
            self._load()

    def end(self, how: str | None) -> bool:
        """False where another replay of this call got there first."""
        if how == RAN and not self._unique:
            return True
        return self._write(self.rounds, how)

    def close(self) -> None:
        """Once the call is over. A key that later calls share must not keep the answer for them."""
        if not self._unique and self._store.swap(_KIND, self._key, self._text, None):
            self._store.swap(self._index, self._key, "", None)

    def withdraw(self) -> None:
        while self.rounds and not self.ended and not self.end(WITHDRAWN):
            self._load()
        self._store.swap(self._index, self._key, "", None)

    def _load(self) -> None:
        self._text = self._store.entry(_KIND, self._key)
        stored: Any = (
            json.loads(self._text) if self._text else {"version": _VERSION, "rounds": [], "ended": None}
        )
        if stored["version"] != _VERSION:
            raise StateError(f"a paused call was stored in format {stored['version']}; upgrade Tipstaff")
        self.rounds = [Round(*shown) for shown in stored["rounds"]]
        self.ended: str | None = stored["ended"]

    def _write(self, rounds: list[Round], ended: str | None) -> bool:
        text = json.dumps({"version": _VERSION, "rounds": rounds, "ended": ended})
        expires = time.time() + _ENDED_SECONDS if ended else None
        if not ended:
            self._store.swap(self._index, self._key, None, "")
        if not self._store.swap(_KIND, self._key, self._text, text, expires):
            return False
        if ended:
            self._store.swap(self._index, self._key, "", None)
        self._text, self.rounds, self.ended = text, rounds, ended
        return True


def withdraw_journals(store: Store, session: str) -> None:
    for key, _ in store.entries(_index(session)):
        Journal(store, session, key, unique=True).withdraw()


def _index(session: str) -> str:
    """The kind of entry that lists a session's open journals, so that ending it reads no others."""
    return f"{_KIND}\t{session}"
