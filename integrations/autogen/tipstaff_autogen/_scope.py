"""One call's ties to the run around it: its session and its cancellation token."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from autogen_core import CancellationToken, MessageHandlerContext

from tipstaff import TipstaffError

T = TypeVar("T")
_enclosing: ContextVar["Scope | None"] = ContextVar("tipstaff_enclosing_call", default=None)


def team_session() -> str | None:
    """The team's id. A team that runs inside a tool shares its caller's, as it shares what it has read."""
    if (enclosing := _enclosing.get()) is not None:
        return enclosing.session
    try:
        return MessageHandlerContext.agent_id().key
    except RuntimeError:
        return None


class Scope:
    """Ends a wait when the token is cancelled, with an ordinary error: `CancelledError` hangs the agent."""

    def __init__(self, tool: str, token: CancellationToken) -> None:
        self.session = team_session()
        self._tool, self._token = tool, token
        self._loop = asyncio.get_running_loop()
        self._waiting: asyncio.Task[Any] | None = None
        self._interrupted = False
        token.add_callback(self._on_cancel)

    def check(self) -> None:
        if self._token.is_cancelled():
            raise asyncio.CancelledError

    def starting(self, run: Callable[[Any, CancellationToken], T]) -> Callable[[Any], T]:
        """`run` with this call's token. It does not start once the token is cancelled."""

        def start(judged: Any) -> T:
            self.check()
            return run(judged, self._token)

        return start

    async def wait(self, start: Callable[[], Awaitable[T]]) -> T:
        task = self._waiting = asyncio.current_task()
        assert task is not None
        entered = _enclosing.set(self)
        try:
            self.check()
            return await start()
        except asyncio.CancelledError:
            if task.cancelling() and not self._token.is_cancelled():
                raise
            raise TipstaffError(f"The call to {self._tool} was cancelled.") from None
        finally:
            _enclosing.reset(entered)
            self._waiting = None
            if self._interrupted:
                self._interrupted = False
                task.uncancel()

    async def follow(self, stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        async with aclosing(stream):
            while True:
                try:
                    item = await self.wait(stream.__anext__)
                except StopAsyncIteration:
                    return
                yield item

    def _on_cancel(self) -> None:
        # Any thread may cancel a token, even after this call's loop has closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._interrupt)

    def _interrupt(self) -> None:
        if self._waiting is not None:
            self._interrupted = self._waiting.cancel()
