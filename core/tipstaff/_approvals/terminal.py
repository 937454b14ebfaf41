"""Asks at the terminal, one question at a time."""

import getpass
import json
import os
import select
import sys
import threading
from contextlib import suppress

from tipstaff._approvals.quorum import Quorum, name_digest
from tipstaff._approvals.request import Answer, ApprovalRequest, Unanswered
from tipstaff._arguments.edits import with_changes
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.printable import printable
from tipstaff._errors import TipstaffError

_CHOICES = "Allow? [y] once  [s] this call, for the session  [n] no  [e] edit the arguments: "
_turn = ForkSafeLock()
_abandoned = threading.Event()


def is_available() -> bool:
    streams = (sys.stdin, sys.stderr)
    return os.name == "posix" and all(stream and not stream.closed and stream.isatty() for stream in streams)


def can_meet(quorum: Quorum) -> bool:
    """One person sits at a terminal. They are known by their login name, and are in no group."""
    login = _login()
    return not quorum or (quorum.takes_one_name and bool(login) and name_digest(login) != quorum.requester)


def ask(request: ApprovalRequest, stop: threading.Event) -> Answer:
    """Gives up once `stop` is set."""
    with _turn:
        if stop.is_set():
            raise Unanswered("timeout")
        if _abandoned.is_set():
            import termios

            # A late answer to the last question must not settle this one.
            termios.tcflush(sys.stdin.fileno(), termios.TCIFLUSH)
            _abandoned.clear()
        _show(request)
        while True:
            choice = _read(_CHOICES, stop).lower()
            if choice in ("y", "yes", "s", "session"):
                return Answer(True, for_session=choice.startswith("s"), by=_person())
            if choice in ("n", "no"):
                return Answer(False, note=_read("A note for the model, if any: ", stop) or None, by=_person())
            if choice in ("e", "edit") and (args := _read_edit(request, stop)) is not None:
                return Answer(True, args=args, by=_person())


def _show(request: ApprovalRequest) -> None:
    lines = ["", f"{request.agent} wants to run {request.tool} (session {request.session})"]
    lines += [f"    {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in request.args.items()]
    lines += [f"  why: {reason}" for reason in request.reasons]
    print("\n".join(map(printable, lines)), file=sys.stderr)


def _read_edit(request: ApprovalRequest, stop: threading.Event) -> dict[str, object] | None:
    text = _read('The arguments to change, as JSON, such as {"amount": 50}: ', stop)
    problem = "that is not a JSON object"
    try:
        with suppress(ValueError):
            if isinstance(changes := json.loads(text), dict):
                return with_changes(request.args, changes)
    except TipstaffError as error:
        problem = str(error)
    print(printable(f"Nothing was changed: {problem}"), file=sys.stderr)
    return None


def _read(prompt: str, stop: threading.Event) -> str:
    """`input` cannot be interrupted, and a buffered read would hide the next line from `select`."""
    print(prompt, end="", file=sys.stderr, flush=True)
    descriptor, line = sys.stdin.fileno(), b""
    while not line.endswith(b"\n"):
        if stop.is_set():
            _abandoned.set()
            print("\nThe call has stopped waiting, and is refused.", file=sys.stderr)
            raise Unanswered("timeout")
        if select.select([descriptor], [], [], 0.05)[0] and not stop.is_set():
            if not (byte := os.read(descriptor, 1)):
                raise Unanswered("unavailable")
            line += byte
    return line.decode(errors="replace").strip()


def _person() -> str:
    return f"{login} (terminal)" if (login := _login()) else "terminal"


def _login() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""
