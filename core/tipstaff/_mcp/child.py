"""A server that runs as a child process. Neither it nor what it starts outlives the gateway."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from tipstaff._mcp.messages import Ended, Json, Malformed, parse
from tipstaff._mcp.pipe import Pipe

_GRACE_SECONDS = 0.7
# Its input ends when the gateway does, even by SIGKILL, and it then kills the server's process group.
_WATCHDOG = ("/bin/sh", "-c", 'read _; kill -s KILL -- "-$1" 2>/dev/null', "tipstaff-watchdog")


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        (its_input, sink), (self._source, its_output) = os.pipe(), os.pipe()
        try:
            self._process = subprocess.Popen(
                command, stdin=its_input, stdout=its_output, env=environment, start_new_session=True
            )
        except OSError as error:
            os.close(sink)
            os.close(self._source)
            raise Ended(
                f"the server's command {command[0]!r} cannot be started: {error.strerror}; "
                "give its absolute path, since a client may set a bare PATH"
            ) from None
        finally:
            os.close(its_input)
            os.close(its_output)
        self._watchdog = subprocess.Popen(
            [*_WATCHDOG, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )
        self._pipe = Pipe("the server", self._source, sink)

    def send(self, message: Json, schema: Json | None = None) -> None:
        self._pipe.send(message)

    async def run(self, receive: Callable[[Json | Malformed], None]) -> NoReturn:
        def take(line: bytes) -> None:
            try:
                message = parse(line)
            except Malformed as problem:
                if b'"jsonrpc"' in line:  # Many servers print a banner, which clients pass over too.
                    receive(problem)
            else:
                receive(message)

        watch = asyncio.create_task(self._watch())
        try:
            await self._pipe.read(take)
        finally:
            watch.cancel()
            await self._stop()
        raise Ended(f"the server has stopped, with status {self._process.returncode}")

    async def _watch(self) -> None:
        """What a dead server has started may hold its output open."""
        while self._process.poll() is None:
            await asyncio.sleep(0.5)
        self._signal(signal.SIGKILL)
        self._pipe.stop_reading()

    async def _stop(self) -> None:
        try:
            await self._pipe.finish(patience=0)
            if not await self._exits():
                self._signal(signal.SIGTERM)
                await self._exits()
        finally:
            self._signal(signal.SIGKILL)
            self._watchdog.kill()
            self._watchdog.communicate()
            self._process.wait()
            os.close(self._source)

    async def _exits(self) -> bool:
        for _ in range(int(_GRACE_SECONDS / 0.01)):
            if self._process.poll() is not None:
                return True
            await asyncio.sleep(0.01)
        return False

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
