"""The default session: one for all the gateways that one client has started.

Where the client cannot be told, the session is that of something which holds it. A wider session asks more
often, but a narrower one would let a page that was read through one server steer another.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tipstaff._base.digest import digest
from tipstaff._errors import StateError
from tipstaff._state.store import Store

_PROC = Path("/proc")
_KIND, _VERSION, _KEPT_SECONDS = "client", 1, 365 * 24 * 3600
_SHELLS = ("sh", "ash", "bash", "dash", "fish", "ksh", "zsh")
_PEER = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else (0, 2)  # LOCAL_PEERPID


class _Process(NamedTuple):
    pid: int
    parent: int
    started: str
    """A pid is used again, but not with the same start."""
    name: str = ""


def default_session(store: Store, source: int, sink: int) -> str:
    """`source` and `sink` are the descriptors that lead to the client."""
    client, is_exact = _by_proc(source, sink) if (_PROC / "self/stat").exists() else _by_ps(source)
    key = digest(f"{os.getuid()} {client}")[:16]
    if not is_exact:
        return f"client-{key}"
    # Claude Code's hook has this session too. The variable changes at /clear, so the first gateway decides.
    wanted = {"version": _VERSION, "session": os.environ.get("CLAUDE_CODE_SESSION_ID") or f"client-{key}"}
    store.swap(_KIND, key, None, json.dumps(wanted), time.time() + _KEPT_SECONDS)
    if (stored := json.loads(store.entry(_KIND, key) or "{}")).get("version") != _VERSION:
        raise StateError("another release of Tipstaff has stored this client's session; restart the client")
    return str(stored["session"])


def _by_proc(source: int, sink: int) -> tuple[str, bool]:
    """A launcher, such as `uvx` or `npx`, hands on its own input or output. The client does not."""
    boot = ""
    with suppress(OSError):
        boot = (_PROC / "sys/kernel/random/boot_id").read_text()
    with suppress(OSError):
        ours = {os.readlink(_PROC / f"self/fd/{number}") for number in (source, sink)}
        for process in _ancestors(_read_proc):
            theirs = [_PROC / f"{process.pid}/fd/{number}" for number in (0, 1)]
            is_launcher = any(os.readlink(each) in ours for each in theirs if each.is_symlink())
            if not is_launcher and process.name not in _SHELLS:
                return f"{boot} {process.pid} {process.started}", True
    return boot, False


def _read_proc(pid: int) -> _Process:
    name, _, rest = (_PROC / f"{pid}/stat").read_text(errors="replace").partition("(")[2].rpartition(")")
    return _Process(pid, int(rest.split()[1]), rest.split()[19], name)


def _by_ps(source: int) -> tuple[str, bool]:
    """A socket names the client. Otherwise it is the whole application, such as the editor or terminal."""
    with suppress(OSError, ValueError, KeyError, subprocess.SubprocessError):
        command = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "lstart="]
        table = subprocess.check_output(command, env={"PATH": os.defpath, "TZ": "UTC"}, text=True, timeout=10)
        rows = (line.split(maxsplit=2) for line in table.splitlines())
        ancestors = _ancestors({int(p): _Process(int(p), int(up), at) for p, up, at in rows}.__getitem__)
        peer = _peer(source)
        for process in ancestors:
            if process.pid == peer or process.parent <= 1:
                return f"{process.pid} {process.started.strip()}", process.pid == peer
    return "", False


def _peer(descriptor: int) -> int | None:
    with suppress(OSError):
        connection = socket.socket(fileno=descriptor)
        try:
            return int(struct.unpack("i", connection.getsockopt(*_PEER, 4))[0])
        finally:
            connection.detach()
    return None


def _ancestors(read: Callable[[int], _Process]) -> Iterator[_Process]:
    """The nearest first."""
    pid = os.getppid()
    while pid:
        yield (process := read(pid))
        pid = process.parent
