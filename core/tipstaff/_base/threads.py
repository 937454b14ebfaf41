"""Tipstaff's own threads, which do its blocking work for async callers.

asyncio's default executor belongs to the application, and the threads of any executor are joined at exit.
These are daemons. They start when they are needed and end when they are idle.

Work waits in a lane. Each owner, such as a store, has its own lanes, so one that is stuck holds up no other.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from tipstaff._base.locks import ForkSafeLock

T = TypeVar("T")
_IDLE_SECONDS = 2.0
_GRACE_SECONDS = 1.0
PATIENCE_SECONDS = 5.0


class Lane(NamedTuple):
    name: str
    threads: int


STORE = Lane("store", 10)
"""Judging and recording, on a store that may wait. More would mostly compete with the loop for the GIL."""
BULK = Lane("bulk", 2)
"""Large values. Each further thread that computes would make the event loop wait longer for the GIL."""
QUEUE = Lane("queue", 8)
"""Calls that wait for an approval, and look at the store or the console meanwhile."""
NOTES = Lane("notes", 1)
"""Writes that nobody waits for, in their order."""


class _Job(NamedTuple):
    work: Callable[[], Any]
    since: float
    future: Future[Any]


class _Line:
    """One owner's lane, while it has a thread."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.threads = self.unfinished = 0


class _Local(threading.local):
    since = float("inf")


_lines: dict[tuple[int, Lane], _Line] = {}
_lock, _local = ForkSafeLock(), _Local()


def submit(owner: object, lane: Lane, work: Callable[..., T], *args: object) -> Future[T]:
    """Run `work` with the caller's context variables. It cannot be cancelled."""
    job = _Job(partial(copy_context().run, work, *args), time.monotonic(), Future())
    job.future.set_running_or_notify_cancel()
    with _lock:
        line = _lines.setdefault(key := (id(owner), lane), _Line())
        if line.threads <= line.unfinished and line.threads < lane.threads:
            threading.Thread(
                target=_serve, args=(key, line), name=f"tipstaff-{lane.name}", daemon=True
            ).start()
            line.threads += 1
        line.unfinished += 1
        line.jobs.put(job)
    return job.future


async def in_lane(owner: object, lane: Lane, work: Callable[..., T], *args: object) -> T:
    """The work finishes even if the task that awaits it is cancelled."""
    import asyncio

    return await asyncio.wrap_future(submit(owner, lane, work, *args))


def is_overdue(failed_at: float) -> bool:
    """Whether a store that last failed at that time should refuse this thread's work without trying.

    Otherwise each piece in a long line would wait out the store's timeout in its turn.
    """
    return _local.since < failed_at and time.monotonic() > _local.since + PATIENCE_SECONDS


def loop_is_running() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio is not None and asyncio.get_running_loop() is not None
    except (RuntimeError, AttributeError):  # The latter while another thread is importing it.
        return False


def finish(owner: object = None) -> None:
    """Give the work of one owner, or of all, a moment to end. It may hold the outcome of a cancelled call."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline and any(
        line.unfinished for (whose, _), line in _lines.copy().items() if owner is None or whose == id(owner)
    ):
        time.sleep(0.002)


def _serve(key: tuple[int, Lane], line: _Line) -> None:
    while True:
        try:
            _do(line.jobs.get(timeout=_IDLE_SECONDS))
        except Empty:
            with _lock:
                if line.unfinished < line.threads:
                    line.threads -= 1
                    if not line.threads:
                        del _lines[key]
                    return
        else:
            with _lock:
                line.unfinished -= 1


def _do(job: _Job) -> None:
    _local.since = job.since
    try:
        result = job.work()
    except StopIteration:  # asyncio cannot pass this one on.
        job.future.set_exception(RuntimeError("StopIteration"))
    except BaseException as error:
        job.future.set_exception(error)
    else:
        job.future.set_result(result)


atexit.register(finish)
if hasattr(os, "register_at_fork"):  # A child has none of the threads, and their work is the parent's.
    os.register_at_fork(after_in_child=_lines.clear)
