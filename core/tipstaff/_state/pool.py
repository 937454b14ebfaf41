"""Connections that threads share and that never cross a fork.

It connects in the caller's thread, so that a refusal can name the cause and the next call can recover.
"""

import os
import time
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet

from tipstaff._base.interrupts import Exit, sure_exit
from tipstaff._base.locks import ForkSafeLock
from tipstaff._errors import StateError
from tipstaff._state.database import LOCK_SECONDS

_POLL_SECONDS = 0.0005


class Closable(Protocol):
    def close(self) -> None:
        """Ends any transaction. It is safe to run twice."""


C = TypeVar("C", bound=Closable)


class Slot(Generic[C]):
    """A connection never leaves its slot. Lending is one assignment, which an interrupt cannot split."""

    connection: C | None = None
    holder: object = None

    def give_back(self) -> None:
        self.holder = None

    def empty(self) -> None:
        if self.connection is not None:
            self.connection.close()
            self.connection = None


class Pool(Generic[C]):
    def __init__(self, name: str, *, shares_locks: bool) -> None:
        """With `shares_locks`, a process's connections share state that a forked child must not inherit."""
        self._name, self._shares_locks = name, shares_locks
        self._lending = ForkSafeLock()  # Held to stop connections from being lent.
        self._slots: list[Slot[C]] = []
        self._inherited: list[C] = []
        with _registry:
            _pools.add(self)

    def loan(self) -> "_Loan[C]":
        """Unless the block gives its slot back, the connection is closed, and so rolled back."""
        return _Loan(self)

    def open(self, slot: Slot[C], connect: Callable[[], C]) -> C:
        if not self._shares_locks:
            slot.connection = connect()
        elif self._inherited:
            raise StateError(f"{self._name} was in use when this process was forked; start it with `spawn`")
        else:
            with self._lending:
                slot.connection = connect()
        return slot.connection

    def close(self) -> None:
        """Close the connections that are not in use."""
        with self._lending:
            for slot in self._slots:
                if slot.holder is None:
                    slot.empty()

    def reset(self) -> None:
        """Wait for the connections that are in use, and close all."""
        with self._lending:
            deadline = time.monotonic() + 2 * LOCK_SECONDS
            while any(slot.holder and slot.connection for slot in self._slots):
                if time.monotonic() > deadline:
                    break
                time.sleep(_POLL_SECONDS)
            self.close()

    def _lend(self, holder: object) -> Slot[C]:
        with self._lending:
            for slot in self._slots:
                if slot.holder is None:
                    break
            else:
                self._slots.append(slot := Slot())
            slot.holder = holder
            return slot

    def __del__(self) -> None:
        for slot in self._slots:
            slot.empty()


class _Loan(Generic[C]):
    def __init__(self, pool: Pool[C]) -> None:
        self._pool = pool

    def __enter__(self) -> Slot[C]:
        return self._pool._lend(self)

    @property
    def __exit__(self) -> Exit:
        return sure_exit(self._take_back)

    def _take_back(self) -> None:
        for slot in self._pool._slots:
            if slot.holder is self:
                slot.empty()
                slot.give_back()


_pools: WeakSet[Pool[Any]] = WeakSet()
_registry = ForkSafeLock()
_held: list[Pool[Any]] = []


def _before_fork() -> None:
    _registry.acquire()
    _held.extend(_pools)
    for pool in _held:
        pool._lending.acquire()
        if pool._shares_locks:
            pool.reset()


def _after_fork() -> None:
    while _held:
        _held.pop()._lending.release()
    _registry.release()


def _in_child() -> None:
    for pool in _held:
        # Closing the parent's connections here would close them for the parent too.
        pool._inherited += [slot.connection for slot in pool._slots if slot.connection]
        pool._slots = []
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
