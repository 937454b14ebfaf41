"""Each way of asking, in a form that blocks and a form that can be awaited."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from contextvars import copy_context
from functools import partial
from typing import NamedTuple, Protocol

from tipstaff._approvals import terminal
from tipstaff._approvals.queue import Queue
from tipstaff._approvals.quorum import Quorum
from tipstaff._approvals.request import ApprovalRequest, Approver, Unanswered
from tipstaff._approvals.suspension import Suspension
from tipstaff._approvals.waiting import CatchUp, Wait
from tipstaff._base.threads import loop_is_running


class Way(Protocol):
    name: str

    def ask(self, request: ApprovalRequest) -> object: ...
    async def aask(self, request: ApprovalRequest) -> object: ...


class Handover(NamedTuple):
    """Another program runs the admitted tool. It owns the terminal, and knows where its shell stands."""

    prompts: bool
    """It can ask a person first. Only a later report that the tool ran tells of their answer."""


def first_available(
    approver: Approver | None,
    suspension: Suspension | None,
    queue: "ByQueue",
    via: Sequence[str],
    handover: Handover | None = None,
) -> Way | None:
    """The program's approver function, or else the first way in `via` that can meet the quorum just now."""
    if approver is not None:
        return ByFunction("approver", lambda request, _: approver(request))
    for name in via:
        if name == "framework" and suspension is not None and queue.quorum.takes_one_name:
            return BySuspension(suspension.ask)
        # Such a prompt gives no name, so it can neither count as an approver nor rule out the requester.
        if name == "framework" and handover is not None and handover.prompts and not queue.quorum:
            return ByPrompt()
        if (
            name == "terminal"
            and not handover
            and terminal.is_available()
            and terminal.can_meet(queue.quorum)
        ):
            return ByFunction(name, terminal.ask)
        if name == "queue":
            return queue
    return None


class ByFunction:
    """Asks a function, in a thread of its own, so that the wait can end even if the function does not."""

    def __init__(self, name: str, ask: Callable[[ApprovalRequest, threading.Event], object]) -> None:
        self.name, self._ask = name, ask
        self._stop = threading.Event()

    def ask(self, request: ApprovalRequest) -> object:
        import asyncio

        def ask_and_wait() -> object:
            reply = self._ask(request, self._stop)
            return asyncio.run(_within(request.timeout, reply)) if inspect.isawaitable(reply) else reply

        try:
            if not futures.wait([reply := _in_thread(ask_and_wait)], request.timeout).done:
                raise Unanswered("timeout")
            return reply.result()
        finally:
            self._stop.set()

    async def aask(self, request: ApprovalRequest) -> object:
        import asyncio

        async def ask_and_wait() -> object:
            reply = await asyncio.wrap_future(_in_thread(lambda: self._ask(request, self._stop)))
            return await reply if inspect.isawaitable(reply) else reply

        try:
            return await _within(request.timeout, ask_and_wait())
        finally:
            self._stop.set()


class ByQueue:
    name = "queue"

    def __init__(self, queue: Queue, expires: float, quorum: Quorum, catch_up: CatchUp | None) -> None:
        self.quorum = quorum
        self._wait = partial(Wait, queue, keep=expires, quorum=quorum, catch_up=catch_up)

    def ask(self, request: ApprovalRequest) -> object:
        # Blocking an event loop's own thread would stall every other task, so that caller cannot wait.
        return self._wait(request, 0 if loop_is_running() else request.timeout).result()

    async def aask(self, request: ApprovalRequest) -> object:
        return await self._wait(request, request.timeout).aresult()


class BySuspension:
    name = "framework"

    def __init__(self, ask: Callable[[ApprovalRequest], object]) -> None:
        self._ask = ask

    def ask(self, request: ApprovalRequest) -> object:
        return self._ask(request)

    async def aask(self, request: ApprovalRequest) -> object:
        try:
            reply = self._ask(request)
            return await reply if inspect.isawaitable(reply) else reply
        except TimeoutError:
            raise Unanswered("timeout") from None


class ByPrompt:
    """The prompt of a `Handover`. The question goes out with the admission, so nothing waits for it here."""

    name = "framework"

    def ask(self, request: ApprovalRequest) -> object:
        raise Unanswered("unavailable")

    async def aask(self, request: ApprovalRequest) -> object:
        return self.ask(request)


async def _within(seconds: float, reply: Awaitable[object]) -> object:
    import asyncio

    try:
        async with asyncio.timeout(seconds) as clock:
            return await reply
    except TimeoutError:
        if clock.expired():
            raise Unanswered("timeout") from None
        raise


def _in_thread(work: Callable[[], object]) -> futures.Future[object]:
    """A daemon, unlike a pool's thread, does not keep the program alive for an answer that never comes."""
    future: futures.Future[object] = futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:  # asyncio cannot pass this one on, and would wait for the timeout.
            future.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="tipstaff-approval", daemon=True).start()
    return future
