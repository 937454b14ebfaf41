"""Lines in and out of a pair of descriptors.

The SDK's stdio transports read a line of any length, and one of them cannot be interrupted while it waits.
"""

import asyncio
import os
from collections.abc import Callable

from tipstaff._mcp.messages import MESSAGE_BYTES, TOO_LARGE, Ended, Json, encode

_CHUNK = 65_536
_UNSENT_BYTES = 4 * MESSAGE_BYTES
_LAST_WORDS_SECONDS = 0.5


class Pipe:
    def __init__(self, peer: str, source: int, sink: int) -> None:
        self._peer, self._source, self._sink = peer, source, sink
        self._loop = asyncio.get_running_loop()
        self._line, self._unsent, self._writes = bytearray(), bytearray(), True
        self._end: asyncio.Future[None] = self._loop.create_future()
        os.set_blocking(sink, False)

    async def read(self, take: Callable[[bytes], None]) -> None:
        """Hand on each line, until the peer closes its side or no longer reads ours."""
        try:
            self._loop.add_reader(self._source, self._read, take)
        except PermissionError:  # A plain file, or /dev/null, cannot be waited for and is always ready.
            while not self._end.done():
                self._read(take)
                await asyncio.sleep(0)
        try:
            await self._end
        finally:
            self._loop.remove_reader(self._source)

    def send(self, message: Json) -> None:
        """Never waits, so that a peer which is slow to read holds up nothing else."""
        if self._writes:
            was_behind = bool(self._unsent)
            self._unsent += encode(message) + b"\n"
            self._write()
            if self._unsent and not was_behind:
                self._loop.add_writer(self._sink, self._catch_up)

    def stop_reading(self) -> None:
        """End `read` in a moment, in which what the peer has written is still taken."""
        self._loop.call_later(_LAST_WORDS_SECONDS, self._stop)

    async def finish(self, patience: float) -> None:
        """Write what is left, and close the way out."""
        deadline = self._loop.time() + patience
        while self._unsent and self._loop.time() < deadline:
            await asyncio.sleep(0.01)
        self._writes = False
        self._loop.remove_writer(self._sink)
        os.set_blocking(self._sink, True)  # A terminal is shared with the shell.
        os.close(self._sink)

    def _read(self, take: Callable[[bytes], None]) -> None:
        try:
            chunk = b"" if self._end.done() else os.read(self._source, _CHUNK)
            for piece in chunk.splitlines(keepends=True):
                self._line += piece
                if len(self._line) > MESSAGE_BYTES:
                    raise Ended(f"{self._peer} sent {TOO_LARGE}")
                if piece.endswith(b"\n"):
                    line, self._line = bytes(self._line), bytearray()
                    if not line.isspace():
                        take(line)
            if not chunk:
                self._stop()
        except BlockingIOError:
            pass
        except OSError:
            self._stop()
        except Exception as error:
            self._end.set_exception(error)

    def _stop(self) -> None:
        if not self._end.done():
            self._end.set_result(None)

    def _catch_up(self) -> None:
        self._write()
        if not self._unsent:
            self._loop.remove_writer(self._sink)

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._sink, self._unsent)]
        except BlockingIOError:
            self._writes = len(self._unsent) <= _UNSENT_BYTES
        except OSError:
            self._writes = False
        if not self._writes:
            self._unsent.clear()
            self.stop_reading()
