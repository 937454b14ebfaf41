"""Tells a value that is quick to check from one that would hold up an event loop."""

import gc
import time
from collections import deque
from collections.abc import Callable
from types import FrameType, FunctionType, GeneratorType, MethodType, ModuleType, TracebackType
from typing import Any, TypeVar

from tipstaff._base.threads import BULK, in_lane

T = TypeVar("T")
LARGE = 16_384
"""A value that weighs more than this may take several milliseconds to check."""
_ITEM = 16
_TURN_SECONDS = 0.005
_TEXTS = (str, bytes, bytearray, memoryview)
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_NO_DATA = (type, ModuleType, FunctionType, MethodType, GeneratorType, FrameType, TracebackType)


def weight(whole: Any) -> int:
    """About its size in bytes. Counting stops once it is over `LARGE`, so it is quick for any value."""
    if type(whole) is str:
        return len(whole)
    total, pending = 0, [whole]
    for value in pending:  # It grows on the way.
        if total > LARGE:
            break
        if (kind := type(value)) is int:
            continue
        if kind is str or issubclass(kind, _TEXTS):
            total += len(value)
        elif issubclass(kind, dict):
            if (total := total + 2 * _ITEM * dict.__len__(value)) <= LARGE:
                pending += dict.keys(value)
                pending += dict.values(value)
        elif (issubclass(kind, _COLLECTIONS) and _ITEM * len(value) > LARGE) or hasattr(kind, "shape"):
            return LARGE + 1
        elif not issubclass(kind, _NO_DATA):
            # Unlike iterating or reading attributes, this runs none of the value's own code.
            pending += (parts := gc.get_referents(value))
            total += _ITEM * len(parts)
    return total


class Pace:
    """Feeds one stream's chunks to its redactor, and lets the event loop turn meanwhile."""

    def __init__(self) -> None:
        self._held = 0
        self._turn_ends = time.monotonic() + _TURN_SECONDS

    async def feed(self, feed: Callable[[Any], list[T]], chunk: object) -> list[T]:
        import asyncio

        if time.monotonic() > self._turn_ends:  # A tool may yield for a long time without ever waiting.
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN_SECONDS
        self._held += (size := weight(chunk))
        if released := await self.run(feed, chunk):
            self._held = size
        return released

    async def run(self, work: Callable[..., T], *args: object) -> T:
        """Do work that may scan all the chunks which the redactor still holds."""
        return await in_lane(None, BULK, work, *args) if self._held > LARGE else work(*args)
