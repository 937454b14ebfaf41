"""Where threads wait for their turn at a lock or a connection: in order, and without holding a connection."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue

from tipstaff._base.interrupts import Exit, sure_exit
from tipstaff._base.locks import ForkSafeLock


class Stalled(Exception):
    """A queue has not moved in time. The argument is its name."""


class Queues:
    def __init__(self) -> None:
        self.lock = ForkSafeLock()
        self.by_name: dict[str, list[Turn]] = {}
        self._process = os.getpid()

    def turn(self, room: Mapping[str, int], seconds: float) -> "Turn":
        """A block that has a turn in each of the named queues, which let in this many threads at once.

        They are joined in order. A thread waits as long as those ahead succeed, and otherwise for `seconds`.
        """
        with self.lock:
            if self._process != os.getpid():  # A forked child has none of the threads that were waiting.
                self.by_name, self._process = {}, os.getpid()
        return Turn(self, room, seconds)


class Turn:
    def __init__(self, queues: Queues, room: Mapping[str, int], seconds: float) -> None:
        self._queues, self._room, self._seconds = queues, room, seconds
        self._calls: SimpleQueue[None] = SimpleQueue()
        self._deadline = time.monotonic() + seconds

    def __enter__(self) -> None:
        for name, room in self._room.items():
            with self._queues.lock:
                (queue := self._queues.by_name.setdefault(name, [])).append(self)
            while self not in queue[:room]:
                if (left := self._deadline - time.monotonic()) <= 0:
                    raise Stalled(name)
                with suppress(Empty):
                    self._calls.get(timeout=left)

    @property
    def __exit__(self) -> Exit:
        return sure_exit(self._leave, self._finish)

    def _finish(self, kind: object, *_: object) -> None:
        if kind is None:
            for name, room in self._room.items():
                for waiting in self._queues.by_name.get(name, [])[room:]:
                    waiting._deadline = time.monotonic() + waiting._seconds

    def _leave(self) -> None:
        by_name = self._queues.by_name
        with self._queues.lock:
            for name, room in self._room.items():
                if self in (queue := by_name.get(name, [])):
                    queue.remove(self)
                if not queue:
                    by_name.pop(name, None)
                elif len(queue) >= room:
                    queue[room - 1]._calls.put(None)
