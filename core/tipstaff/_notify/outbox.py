"""The events that wait for one target, and the thread that sends them. It runs only while there are some."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.printable import printable
from tipstaff._notify.claim import Claim
from tipstaff._notify.target import Event, NotSent, Target

BACKLOG = 1000
RETRY_SECONDS = (1, 5, 30, 120, 300, 600)
"""The wait after each failed attempt. The last one repeats."""
GIVE_UP_SECONDS = 3600

_ORDER_SECONDS = 1.5
"""How long an outcome waits for another process to send its request."""
_STUCK_SECONDS = 60
_CROWD = 5
"""Past this many due events, they share messages where the target allows it."""

_log = logging.getLogger("tipstaff")


@dataclass(eq=False)
class Letter:
    target: Target
    claim: Claim
    request: str
    type: str
    event: Callable[[], Event]
    """Gives a masked copy."""
    made: float = field(default_factory=time.monotonic)
    due: float = 0
    failures: int = 0

    def log(self, what: str) -> None:
        _log.warning("%s", printable(f"{self.type} of request {self.request} for {self.target.name} {what}"))


class Outbox:
    def __init__(self) -> None:
        self._lock, self._wake = ForkSafeLock(), threading.Event()
        self._letters: dict[str, Letter] = {}
        self._finished: deque[str] = deque(maxlen=BACKLOG)
        self._thread: threading.Thread | None = None
        self._sending_since: float | None = None
        self._quiet_until = 0.0
        self._is_gone = False
        self.is_closing = False

    def add(self, letter: Letter) -> None:
        key = letter.claim.key
        with self._lock:
            if self._is_gone or key in self._letters or key in self._finished:
                return
            if not (is_full := len(self._letters) >= BACKLOG):
                for earlier in self._letters.values():
                    if earlier.request == letter.request:
                        earlier.due = 0  # Or the outcome would wait for its next retry.
                self._letters[key] = letter
                self._wake.set()
                if self._thread is None or not self._thread.is_alive():
                    self._thread = threading.Thread(target=self._run, name="tipstaff-notify", daemon=True)
                    self._thread.start()
        if is_full:
            letter.log(f"is dropped: {BACKLOG:,} events are already waiting")
        elif (since := self._sending_since) and letter.made - since > _STUCK_SECONDS:
            letter.log(f"is held up: an earlier one has taken {letter.made - since:.0f} s so far")

    def close(self, deadline: float) -> None:
        """Wait for what can still be sent by the deadline, and drop the rest."""
        while time.monotonic() < deadline:
            with self._lock:
                if not self._letters or (self._sending_since is None and self._next_turn() > deadline):
                    break
            time.sleep(0.01)
        self._drop("the Governor was closed or the process is ending")

    def _drop(self, why: str) -> None:
        with self._lock:
            left, self._letters = self._letters, {}
            self._wake.set()
        for letter in left.values():
            letter.log(f"may not have arrived: {why}")

    def _first_of_each(self) -> list[Letter]:
        """A request's outcome waits behind its announcement."""
        first: dict[str, Letter] = {}
        for letter in self._letters.values():
            first.setdefault(letter.request, letter)
        return list(first.values())

    def _next_turn(self) -> float:
        return max(self._quiet_until, min(letter.due for letter in self._first_of_each()))

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._letters:
                    self._thread = None
                    return
                self._wake.clear()
                now = time.monotonic()
                wait = self._next_turn() - now
                due = [letter for letter in self._first_of_each() if letter.due <= now]
                self._sending_since = None if wait > 0 else now
            if wait > 0:
                self._wake.wait(wait)
                continue
            try:
                self._send(due)
            except Exception as error:  # A fault of ours must not end the thread.
                self._drop(f"sending failed with {type(error).__name__}")
            self._sending_since = None

    def _send(self, due: list[Letter]) -> None:
        target = due[0].target
        size = target.batch if len(due) > _CROWD or self.is_closing else 1
        if not (letters := [letter for letter in due[:size] if self._take(letter)]):
            return
        try:
            target.send([letter.event() for letter in letters])
        except Exception as error:
            failure = error if isinstance(error, NotSent) else NotSent(type(error).__name__, retry=False)
            self._quiet_until = time.monotonic() + min(max(failure.pause, target.interval), GIVE_UP_SECONDS)
            for letter in letters:
                self._after_failure(letter, failure)
            if failure.is_gone:
                self._is_gone = True
                self._drop("the receiver is gone")
        else:
            self._quiet_until = time.monotonic() + target.interval
            for letter in letters:
                self._finish(letter)

    def _take(self, letter: Letter) -> bool:
        if time.monotonic() < letter.made + _ORDER_SECONDS and letter.claim.is_early():
            letter.due = time.monotonic() + 0.1
            return False
        if not (is_ours := letter.claim.take()):
            self._forget(letter)
        return is_ours

    def _after_failure(self, letter: Letter, failure: NotSent) -> None:
        backoff = RETRY_SECONDS[min(letter.failures, len(RETRY_SECONDS) - 1)] * random.uniform(0.8, 1.2)
        wait = max(failure.pause, backoff)
        letter.due, letter.failures = time.monotonic() + wait, letter.failures + 1
        if failure.retry and letter.due < letter.made + GIVE_UP_SECONDS:
            letter.claim.give_back()
            letter.log(f"failed, and is tried again in {wait:.0f} s: {failure}")
        else:
            letter.log(f"failed, and is not tried again: {failure}")
            self._finish(letter)

    def _finish(self, letter: Letter) -> None:
        letter.claim.finish()
        with self._lock:
            self._finished.append(letter.claim.key)  # Even where the store could not note it.
            self._forget(letter)

    def _forget(self, letter: Letter) -> None:
        with self._lock:
            self._letters.pop(letter.claim.key, None)
