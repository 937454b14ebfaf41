"""Connections that threads share and that never cross a fork.

It connects in the caller's thread, so that a refusal can name the cause and the next call can recover.
"""

import os
import time
from collections.abc import Callable
from threading import Lock, Semaphore
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

from tipstaff._errors import StateError
from tipstaff._state.database import LOCK_SECONDS


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Pool(Generic[C]):
    def __init__(self, name: str, *, shares_locks: bool, size: int = 1) -> None:
        """With `shares_locks`, a process's connections share state that a forked child must not inherit."""
        self._name, self._shares_locks = name, shares_locks
        self._gate = Lock()  # Held to stop connections from being lent.
        self._lists = Lock()
        self._idle: list[C] = []
        self._busy: set[C] = set()
        self._inherited: set[C] = set()
        self._size = size
        self.turns = self._new_turns()
        """Callers that must limit their number hold one of `size` turns."""
        with _registry:
            _pools.add(self)

    def reuse(self) -> C | None:
        with self._gate, self._lists:
            if not self._idle:
                return None
            self._busy.add(connection := self._idle.pop())
            return connection

    def open(self, connect: Callable[[], C]) -> C:
        if self._shares_locks and self._inherited:
            raise StateError(f"{self._name} was in use when this process was forked; start it with `spawn`")
        if not self._shares_locks:
            self._busy.add(connection := connect())
            return connection
        with self._gate:
            self._busy.add(connection := connect())
            return connection

    def give_back(self, connection: C) -> None:
        with self._lists:
            self._idle.append(connection)
            self._busy.remove(connection)

    def discard(self, connection: C) -> None:
        connection.close()
        self._busy.remove(connection)

    def close(self) -> None:
        """Close the connections that are not in use."""
        for _ in range(len(self._idle)):
            if connection := self.reuse():
                self.discard(connection)

    def reset(self) -> None:
        """Wait for the connections that are in use, and close all."""
        with self._gate:
            self._drain()

    def _new_turns(self) -> "Lock | Semaphore":
        return Lock() if self._size == 1 else Semaphore(self._size)

    def _drain(self) -> None:
        deadline = time.monotonic() + 2 * LOCK_SECONDS
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.001)
        while self._idle:
            self._idle.pop().close()

    def __del__(self) -> None:
        for connection in self._idle:
            connection.close()


_pools: WeakSet[Pool[Any]] = WeakSet()
_registry = Lock()
_held: list[Pool[Any]] = []


def _before_fork() -> None:
    _registry.acquire()
    for pool in list(_pools):
        pool._gate.acquire()
        _held.append(pool)
        if pool._shares_locks:
            pool._drain()


def _after_fork() -> None:
    while _held:
        _held.pop()._gate.release()
    _registry.release()


def _in_child() -> None:
    for pool in _held:
        # Closing the parent's connections here would close them for the parent too.
        pool._inherited |= {*pool._busy, *pool._idle}
        pool._busy, pool._idle = set(), []
        pool._lists, pool.turns = Lock(), pool._new_turns()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
