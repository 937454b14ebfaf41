"""One thread looks at the store for all of a process's waiting calls, and shows others that it is alive."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from tipstaff._base.locks import ForkSafeLock
from tipstaff._errors import StateError
from tipstaff._state.store import Store

POLL_SECONDS = 0.2
_ALIVE = "approval-waiter"
_RENEW_SECONDS, _ALIVE_SECONDS = 2, 10
# Up to this many are read one by one, so that a process with few need not read a whole fleet's.
_FEW = 8

Listener = Callable[[str | None], None]


class Lookout:
    def __init__(self, store: Store, kind: str) -> None:
        self.pid, self._name = os.getpid(), secrets.token_hex(8)
        self._store, self._kind = store, kind
        self._listeners: dict[Listener, str] = {}
        self._is_running, self._renewed = False, float("-inf")
        self._lock, self._renewing = ForkSafeLock(), ForkSafeLock()

    def new_waiter(self) -> str:
        return f"{self._name} {secrets.token_hex(4)}"

    def watch(self, key: str, listener: Listener) -> None:
        """Until `unwatch`, the listener gets the entry's text at each look."""
        self._renew()
        with self._lock:
            self._listeners[listener] = key
            if not self._is_running:
                threading.Thread(target=self._run, name="tipstaff-lookout", daemon=True).start()
                self._is_running = True

    def unwatch(self, listener: Listener) -> None:
        with self._lock:
            self._listeners.pop(listener, None)

    def _run(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not (listeners := dict(self._listeners)):
                    self._is_running = False
                    return
            with suppress(StateError):
                self._renew()
                if len(keys := set(listeners.values())) > _FEW:
                    texts: dict[str, str | None] = dict(self._store.entries(self._kind))
                else:
                    texts = {key: self._store.entry(self._kind, key) for key in keys}
                for listener, key in listeners.items():
                    listener(texts.get(key))

    def _renew(self) -> None:
        with self._renewing:
            if (now := time.monotonic()) - self._renewed >= _RENEW_SECONDS:
                old, text = self._store.entry(_ALIVE, self._name), f"{self.pid} {_machine()}"
                if self._store.swap(_ALIVE, self._name, old, text, time.time() + _ALIVE_SECONDS):
                    self._renewed = now


def liveness(store: Store) -> Callable[[str], bool]:
    """Tells whether a waiter's process is alive. It asks the store once for each process."""

    @cache
    def is_alive(process: str) -> bool:
        if (text := store.entry(_ALIVE, process)) is None:
            return False
        pid, _, machine = text.partition(" ")
        # A store in a file is shared on one machine, where a process that was killed is known at once.
        return not (store.files and machine and machine == _machine() and _has_ended(int(pid)))

    return lambda waiter: is_alive(waiter.partition(" ")[0])


def _machine() -> str:
    """Where a process id means the same process. Empty where that cannot be known."""
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
