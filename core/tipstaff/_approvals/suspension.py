"""A framework's own way to wait for a person, and the journal that makes its replays safe.

A framework suspends a call by raising out of the tool, and runs the whole call again once it has an answer.
The journal lists the questions that the call has asked. Every replay asks them again, even where the policy
has changed: otherwise a rejected call could run, or its answer could fall to another call.
An approved call runs once. Where its suspension has `keeps_result`, later replays get its result.

When its session ends, an unanswered journal is withdrawn. That rejects every replay until it expires.
"""

import json
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from tipstaff._approvals.kept_result import KeptResult, forget_results
from tipstaff._approvals.request import Answer, ApprovalRequest, Reply
from tipstaff._base.digest import digest
from tipstaff._errors import StateError
from tipstaff._state.store import Store

_KIND, _VERSION = "pause", 1
_ENDED_SECONDS = 90 * 24 * 3600
RAN, REFUSED, WITHDRAWN = "ran", "refused", "withdrawn"
SESSION_ENDED = Answer(False, note="The session has ended.", by="program")


class Suspension(Protocol):
    @property
    def key(self) -> str:
        """The same on every replay of this call. Tipstaff adds the session, agent, tool and arguments."""

    @property
    def unique(self) -> bool:
        """Whether `key` differs for every other call, so that a replay of a finished one can be refused."""

    def ask(self, request: ApprovalRequest) -> Reply | Awaitable[Reply]:
        """Raise the framework's signal that suspends the call, or on a replay give the answer.

        The framework keeps the answers. It must give one only to a request with the same `digest`.
        """


def replays(suspension: Suspension) -> bool:
    """One that says `replays = False` waits in place, as the terminal does, and needs no journal."""
    return getattr(suspension, "replays", True)


class Round(NamedTuple):
    """One question that a person was shown."""

    reasons: list[str]
    keys: list[str]


class Journal:
    def __init__(self, store: Store, session: str, key: str, unique: bool, keeps: bool = False) -> None:
        self._store, self._index, self._key, self._unique = store, _index(session), key, unique
        self._claimed, self._keeps = False, keeps
        self.result = KeptResult(store, session, key)
        self._load()

    @classmethod
    def of(cls, store: Store, session: str, suspension: Suspension, call: str) -> "Journal":
        """The journal of the call with this digest. It is empty unless this is a replay."""
        key = digest(f"{suspension.key!r} {session!r} {call}")
        return cls(store, session, key, suspension.unique, getattr(suspension, "keeps_result", False))

    @property
    def is_spent(self) -> bool:
        """Whether another replay has run the call."""
        return self.ended == RAN and not self._claimed

    def add(self, shown: Round, about: str | None = None) -> None:
        """`about` is the request's digest, where the framework cannot file an answer under that."""
        self.about = about
        self._claimed = False  # A claim that did not lead to a run is given up.
        self.result.release()
        if not self._write([*self.rounds, shown], None):
            self._load()

    def claim(self, runs: bool, note: str | None = None, needs_approvers: bool = False) -> str | None:
        """Take the one run that an approval is good for. Where the call is over already, says how it ended.

        A refusal spends no approval. Nor does a run whose key is not unique, since other calls share that.
        A call that `needs_approvers` may be asked about in the queue, and replayed for a sibling's sake.
        """
        if self._claimed or not (self.rounds or self.ended or needs_approvers):
            return None
        if self.ended == RAN or (self.ended == REFUSED and not runs):
            return self.ended
        if runs and self._unique:
            if self._keeps:  # First, so that a replay which loses the claim finds something to wait for.
                self.result.reserve(note)
            if not self._write(self.rounds, RAN):
                return RAN
        self._claimed = runs
        return None

    def refused(self) -> None:
        """The call has ended without running."""
        self.result.release()
        with suppress(StateError):
            if self._text and (self._claimed or self.ended is None):
                self._write(self.rounds, REFUSED)
            self._close()

    def finished(self, *, is_suspended: bool) -> None:
        """The tool has ended. If it suspended the call itself, the next replay may use the approval."""
        with suppress(StateError):
            if self._claimed and is_suspended:
                self.result.release()
                self._write(self.rounds, None)
            elif self._claimed:
                self._close()

    def withdraw(self) -> None:
        while self.rounds and not self.ended and not self._write(self.rounds, WITHDRAWN):
            self._load()
        self._store.swap(self._index, self._key, "", None)

    def _close(self) -> None:
        """Delete the journal if later calls share its key, so that they do not inherit its answers."""
        if self.rounds and not self._unique and self._store.swap(_KIND, self._key, self._text, None):
            self._store.swap(self._index, self._key, "", None)

    def _load(self) -> None:
        self._text = self._store.entry(_KIND, self._key)
        stored: Any = (
            json.loads(self._text) if self._text else {"version": _VERSION, "rounds": [], "ended": None}
        )
        if stored["version"] != _VERSION:
            raise StateError(f"a suspended call was stored in format {stored['version']}; upgrade Tipstaff")
        self.rounds = [Round(*shown) for shown in stored["rounds"]]
        self.ended: str | None = stored["ended"]
        self.about = stored.get("about")

    def _write(self, rounds: list[Round], ended: str | None) -> bool:
        about = {"about": self.about} if self.about else {}
        text = json.dumps({"version": _VERSION, "rounds": rounds, "ended": ended, **about})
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
    forget_results(store, session)


def _index(session: str) -> str:
    """The kind of entry that lists a session's open journals, so that ending it reads no others."""
    return f"{_KIND}\t{session}"
