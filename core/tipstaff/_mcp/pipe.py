"""Lines in and out of a pair of descriptors.

The SDK's stdio transports read a line of any length, and one of them cannot be interrupted while it waits.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress

from tipstaff._mcp.messages import MESSAGE_BYTES, TOO_LARGE, Ended, Json, encode

_CHUNK = 65_536
_UNSENT_BYTES = 4 * MESSAGE_BYTES
_LAST_WORDS_SECONDS = 0.5


class Pipe:
    def __init__(self, peer: str, source: int, sink: int) -> None:
        self._peer, self._source, self._sink = peer, source, sink
        self._loop = asyncio.get_running_loop()
        self._unsent, self._ready = bytearray(), asyncio.Event()
        self._reads = self._writes = True
        os.set_blocking(sink, False)

    async def lines(self) -> AsyncIterator[bytes]:
        """Ends when the peer closes its side, or no longer reads ours."""
        line = bytearray()
        while chunk := await self._read():
            for piece in chunk.splitlines(keepends=True):
                line += piece
                if len(line) > MESSAGE_BYTES:
                    raise Ended(f"{self._peer} sent {TOO_LARGE}")
                if line.endswith(b"\n"):
                    if not line.isspace():
                        yield bytes(line)
                    line.clear()

    def send(self, message: Json) -> None:
        """Never waits, so that a peer which is slow to read holds up nothing else."""
        if self._writes:
            self._unsent += encode(message) + b"\n"
            self._write()

    def stop_reading(self) -> None:
        """End `lines` in a moment, in which what the peer has written is still read."""

        def stop() -> None:
            self._reads = False
            self._ready.set()

        self._loop.call_later(_LAST_WORDS_SECONDS, stop)

    async def finish(self, patience: float) -> None:
        """Write what is left, and close the way out."""
        deadline = self._loop.time() + patience
        while self._unsent and self._loop.time() < deadline:
            await asyncio.sleep(0.01)
        self._writes = False
        self._loop.remove_writer(self._sink)
        os.set_blocking(self._sink, True)  # A terminal is shared with the shell.
        os.close(self._sink)

    async def _read(self) -> bytes:
        while self._reads:
            self._ready.clear()
            with suppress(PermissionError):  # A plain file cannot be waited for, and is always ready.
                self._loop.add_reader(self._source, self._ready.set)
                try:
                    await self._ready.wait()
                finally:
                    self._loop.remove_reader(self._source)
            try:
                return os.read(self._source, _CHUNK) if self._reads else b""
            except BlockingIOError:
                continue
            except OSError:
                break
        return b""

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
        if self._unsent:
            self._loop.add_writer(self._sink, self._write)
        else:
            self._loop.remove_writer(self._sink)
