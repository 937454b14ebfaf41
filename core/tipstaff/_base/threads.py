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
from collections import Counter, defaultdict, deque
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
_THREADS_OF_A_SESSION = 3
PATIENCE_SECONDS = 5.0


class Lane(NamedTuple):
    name: str
    threads: int
    session: str | None = None
    """Whose work it is. One session gets only a few of the threads, since all may wait for its lock."""


STORE = Lane("store", 10)
"""Judging and recording, on a store that may wait. More would mostly compete with the loop for the GIL."""
BULK = Lane("bulk", 2)
"""Large values, in work that never waits. More threads would make the event loop wait longer for the GIL."""
QUEUE = Lane("queue", 8)
"""Calls that wait for an approval, and look at the store or the console meanwhile."""
NOTES = Lane("notes", 1)
"""Writes that nobody waits for, in their order."""
SINKS = Lane("sinks", 1)
"""Records for the audit sinks alone, which must not wait behind a store that is stuck."""


class _Job(NamedTuple):
    work: Callable[[], Any]
    since: float
    session: str | None
    future: Future[Any]


class _Workers:
    """The threads and jobs of one owner's lane, while it has a thread."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.threads = self.unfinished = 0
        self._of_session: Counter[str] = Counter()
        self._held: defaultdict[str, deque[_Job]] = defaultdict(deque)

    def add(self, job: _Job) -> None:
        self.unfinished += 1
        if job.session is not None:
            self._of_session[job.session] += 1
            if self._of_session[job.session] > _THREADS_OF_A_SESSION:
                self._held[job.session].append(job)
                return
        self.jobs.put(job)

    def finished(self, session: str | None) -> None:
        self.unfinished -= 1
        if session is not None:
            self._of_session[session] -= 1
            if held := self._held.get(session):
                self.jobs.put(held.popleft())
            elif not self._of_session[session]:
                del self._of_session[session]
                self._held.pop(session, None)


class _Local(threading.local):
    since = float("inf")


_workers: dict[tuple[int, str], _Workers] = {}
_lock, _local = ForkSafeLock(), _Local()


def submit(owner: object, lane: Lane, work: Callable[..., T], *args: object) -> Future[T]:
    """Run `work` with the caller's context variables. It cannot be cancelled."""
    job = _Job(partial(copy_context().run, work, *args), time.monotonic(), lane.session, Future())
    job.future.set_running_or_notify_cancel()
    with _lock:
        workers = _workers.setdefault(key := (id(owner), lane.name), _Workers())
        if workers.threads <= workers.unfinished and workers.threads < lane.threads:
            threading.Thread(
                target=_serve, args=(key, workers), name=f"tipstaff-{lane.name}", daemon=True
            ).start()
            workers.threads += 1
        workers.add(job)
    return job.future


async def in_lane(owner: object, lane: Lane, work: Callable[..., T], *args: object) -> T:
    """The work finishes even if the task that awaits it is cancelled."""
    import asyncio

    return await asyncio.wrap_future(submit(owner, lane, work, *args))


def current_job_is_overdue(failed_at: float) -> bool:
    """Whether this thread's job is older than that failure, and too old to be worth a try of its own.

    Otherwise each job in a long line would wait out the store's timeout in its turn.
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
        each.unfinished for (whose, _), each in _workers.copy().items() if owner is None or whose == id(owner)
    ):
        time.sleep(0.002)


def _serve(key: tuple[int, str], workers: _Workers) -> None:
    while True:
        try:
            _do(workers, workers.jobs.get(timeout=_IDLE_SECONDS))
        except Empty:
            with _lock:
                if workers.unfinished < workers.threads:
                    workers.threads -= 1
                    if not workers.threads:
                        del _workers[key]
                    return


def _do(workers: _Workers, job: _Job) -> None:
    _local.since = job.since
    try:
        result = job.work()
    except StopIteration:  # asyncio cannot pass this one on.
        job.future.set_exception(RuntimeError("StopIteration"))
    except BaseException as error:
        job.future.set_exception(error)
    else:
        job.future.set_result(result)
    with _lock:
        workers.finished(job.session)


atexit.register(finish)
if hasattr(os, "register_at_fork"):  # A child has none of the threads, and their work is the parent's.
    os.register_at_fork(after_in_child=_workers.clear)
