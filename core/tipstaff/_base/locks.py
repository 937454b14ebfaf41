"""A lock that no interrupt leaves held, and that a forked child can take, whichever thread held it."""

import os
from collections.abc import Callable
from threading import RLock
from typing import Any
from weakref import WeakSet

from tipstaff._base.interrupts import Exit, sure_exit


class ForkSafeLock:
    """Blocks may nest. With a `timeout`, `with` tells whether the lock was taken."""

    def __init__(self, timeout: float = -1) -> None:
        self._lock: Any = RLock()
        self._timeout = timeout
        _locks.add(self)

    def acquire(self) -> bool:
        return bool(self._lock._is_owned() or self._lock.acquire(True, self._timeout))

    def release(self) -> None:
        if self._lock._is_owned():
            self._lock.release()

    def releaser(self) -> Callable[[], None]:
        """For a block that takes the lock itself: what ends it. One inside another leaves the lock held."""
        return (lambda: None) if self._lock._is_owned() else self.release

    __enter__ = acquire

    @property
    def __exit__(self) -> Exit:
        return (lambda *_: None) if self._lock._is_owned() else sure_exit(self.release)


_locks: WeakSet[ForkSafeLock] = WeakSet()


def _renew() -> None:
    for lock in _locks:
        if lock._lock.acquire(blocking=False):
            lock._lock.release()
        else:
            lock._lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
