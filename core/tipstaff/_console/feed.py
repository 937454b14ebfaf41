"""Wakes the agents that are waiting for the next bundle."""

import asyncio
import logging
from contextlib import suppress

from tipstaff._console.publisher import Published, Publisher
from tipstaff._errors import TipstaffError

log = logging.getLogger("tipstaff.console")

_WATCH_SECONDS = 0.15


class Feed:
    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._changed = asyncio.Event()
        self._closing = False
        self._waiting = 0
        self.woken = 0
        """How many agents were waiting when the latest bundle came."""

    async def watch(self) -> None:
        """This console's changes wake agents at once. Another's are found by looking at the database."""
        loop, fault = asyncio.get_running_loop(), None
        self._publisher.on_change = lambda: loop.call_soon_threadsafe(self._wake)
        while True:
            try:
                await asyncio.to_thread(self._publisher.refresh)
                fault = None
            except Exception as error:
                if str(error) != fault:
                    log.warning("%s", fault := str(error), exc_info=not isinstance(error, TipstaffError))
            await asyncio.sleep(_WATCH_SECONDS)

    async def newer_than(self, serial: int, seconds: float) -> Published | None:
        """The latest bundle once its serial is higher, or None after that many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._publisher.latest.document.serial <= serial and not self._closing:
                    await self._wait()
        latest = self._publisher.latest
        return latest if latest.document.serial > serial else None

    def close(self) -> None:
        self._closing = True
        self._wake()

    async def _wait(self) -> None:
        self._waiting += 1
        try:
            await self._changed.wait()
        finally:
            self._waiting -= 1

    def _wake(self) -> None:
        self.woken = self._waiting
        self._changed.set()
        self._changed = asyncio.Event()
