"""A call's wait in the queue. The sync and async forms differ only in how they pass the time."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tipstaff._approvals.lookout import POLL_SECONDS, liveness
from tipstaff._approvals.queue import Queue, with_live_waiters
from tipstaff._approvals.quorum import ANYONE, Quorum
from tipstaff._approvals.request import ApprovalRequest, Heard, Unanswered
from tipstaff._approvals.ticket import Ending, Ticket, key_of
from tipstaff._base.threads import QUEUE, in_lane
from tipstaff._errors import StateError

CatchUp = Callable[[float], None]
"""Brings in the answers that a console held at that time of the monotonic clock."""


class Wait:
    def __init__(
        self,
        queue: Queue,
        request: ApprovalRequest,
        timeout: float,
        keep: float,
        quorum: Quorum = ANYONE,
        catch_up: CatchUp | None = None,
    ) -> None:
        """With no `timeout`, the request stays for `keep` seconds, for a later identical call."""
        self._queue, self._catch_up, self._key = queue, catch_up, key_of(request)
        self._new = partial(Ticket.new, request, keep, quorum)
        self._lookout = queue.lookout
        self._name, self._waits = self._lookout.new_waiter(), timeout > 0
        self._deadline, self._until = time.monotonic() + timeout, time.time() + (timeout or keep)
        self._seen: str | None = None
        self._has_joined = self._abandoned = False
        self._wake: Callable[[], object] = lambda: None
        self._lock = threading.Lock()

    def result(self) -> Heard:
        """The answers that settle the request. Otherwise raises `Unanswered`."""
        changed = threading.Event()
        self._wake = changed.set
        try:
            while (heard := self._poll()) is None:
                changed.wait(self._delay())
                changed.clear()
        except (KeyboardInterrupt, SystemExit):
            self._abandon()
            raise
        finally:
            self._lookout.unwatch(self._notice)
        return heard

    async def aresult(self) -> Heard:
        import asyncio

        changed, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: loop.call_soon_threadsafe(changed.set)
        try:
            while (heard := await in_lane(self._queue.store, QUEUE, self._poll)) is None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._delay()):
                        await changed.wait()
                changed.clear()
        except asyncio.CancelledError:
            await in_lane(self._queue.store, QUEUE, self._abandon)
            raise
        finally:
            self._lookout.unwatch(self._notice)
        return heard

    def _notice(self, text: str | None) -> None:
        if text != self._seen:
            try:
                self._wake()
            except RuntimeError:  # Its event loop was closed under it.
                self._abandon()

    def _delay(self) -> float:
        left = max(0, self._deadline - time.monotonic())
        return left if self._seen else min(left, POLL_SECONDS)

    def _poll(self) -> Heard | None:
        with self._lock:
            if self._abandoned:
                return None
            late = self._waits and time.monotonic() >= self._deadline
            try:
                if self._waits and not self._has_joined:
                    self._lookout.watch(self._key, self._notice)
                if self._catch_up and (late or not self._waits) and self._read()[1]:
                    self._catch_up(self._deadline)
                return self._advance(late)
            except StateError:
                # A request that is already queued rides out a store's restart.
                if late or not self._has_joined:
                    raise
                self._seen = None
                return None

    def _abandon(self) -> None:
        with self._lock, suppress(StateError):
            self._abandoned = True
            self._lookout.unwatch(self._notice)
            while self._waits and not self._leave(*self._read(), "withdrawn"):
                pass

    def _advance(self, late: bool) -> Heard | None:
        catch_up = self._catch_up
        while True:
            text, ticket = self._read()
            is_ours = ticket is not None and self._name in ticket.waiters
            if text and ticket and ticket.ending:
                self._queue.move_aside(self._key, text, ticket)
            elif text and ticket and ticket.lapse and not is_ours:
                self._queue.end(self._key, text, ticket, ticket.lapse)
            elif catch_up and ticket and ticket.status == "approved":
                catch_up(time.monotonic())  # Someone may have rejected it at the console meanwhile.
                catch_up = None
            elif text and ticket and ticket.answer and (is_ours or ticket.is_kept):
                if self._queue.end(self._key, text, ticket, "used"):
                    return ticket.heard
            elif late:
                if self._leave(text, ticket, "expired"):
                    raise Unanswered("timeout", ticket.heard if ticket and is_ours else Heard())
            elif ticket := self._join(text, ticket or self._new()):
                if not self._waits:
                    raise Unanswered("pending", ticket.heard)
                return None

    def _read(self) -> tuple[str | None, Ticket | None]:
        if (text := self._queue.read(self._key)) is None:
            return None, None
        is_alive = liveness(self._queue.store)
        return text, with_live_waiters(Ticket.loads(text), lambda name: name == self._name or is_alive(name))

    def _join(self, text: str | None, ticket: Ticket) -> Ticket | None:
        """Open the request, or add this call to it. None if another got there first."""
        self._seen = None
        if ticket.answer:  # It was given for the calls that were waiting then, so this one comes next.
            return ticket
        if self._name not in ticket.waiters:
            if self._waits:
                ticket = replace(ticket, waiters={**ticket.waiters, self._name: self._until})
            else:
                ticket = replace(ticket, kept_until=max(ticket.kept_until, self._until))
            if not self._queue.put(self._key, text, ticket):
                return None
            text = ticket.dumps()
        self._seen, self._has_joined = text, True
        self._queue.announce(ticket)
        return ticket

    def _leave(self, text: str | None, ticket: Ticket | None, ending: Ending) -> bool:
        """End the request, unless another call still needs it. False if it changed meanwhile."""
        if text is None or ticket is None or ticket.ending or self._name not in ticket.waiters:
            return True
        rest = replace(ticket, waiters={n: until for n, until in ticket.waiters.items() if n != self._name})
        if not rest.lapse:
            return self._queue.put(self._key, text, rest)
        return self._queue.end(self._key, text, ticket, ending)
