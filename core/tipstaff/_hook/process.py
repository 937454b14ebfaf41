"""The hook as a process: its standard streams, its signals and where it imports from."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import tipstaff

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGALRM)


def serve(argv: Sequence[str]) -> NoReturn:
    """Claude Code carries on after any exit code but 2, and after output that it cannot read."""
    code = 2
    try:
        for number in _SIGNALS:
            signal.signal(number, _interrupt)
        # These three save a tenth of the time. The exit comes after every other library's own tidying up.
        atexit.register(lambda: _exit(code))
        gc.set_threshold(1_000_000)
        os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
        # Whatever a provider prints goes to standard error, where it cannot spoil the reply.
        replies = os.dup(1)
        os.dup2(2, 1)
        _leave_out_the_project()
        from tipstaff._hook.respond import respond

        def send(text: str, status: int) -> None:
            nonlocal code
            with open(replies, "w", encoding="ascii", closefd=False) as stream:
                stream.write(text)
            code = status
            for number in _SIGNALS:  # Tidying up must not change the answer, or hold it up for long.
                signal.signal(number, lambda *_: os._exit(status))

        respond(argv, sys.stdin.buffer.read, send, signal.alarm)
    except BaseException as error:
        with suppress(Exception):
            print(f"Tipstaff's hook failed: {type(error).__name__}: {error}", file=sys.stderr)
    sys.exit(code)


def _exit(code: int) -> NoReturn:
    with suppress(Exception):
        sys.stdout.flush()
    os._exit(code)


def _interrupt(number: int, frame: object) -> NoReturn:
    """As Ctrl-C, which the engine knows: it withdraws a queued request, and logs the call as cancelled."""
    name = signal.Signals(number).name
    raise KeyboardInterrupt("it ran out of time" if number == signal.SIGALRM else f"it was stopped by {name}")


def _leave_out_the_project() -> None:
    """The agent writes there, and `python -m` or PYTHONPATH would let its `yaml.py` stand in for ours."""
    folders = {os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or "/")}
    with suppress(OSError):  # The agent may have deleted the folder that it stands in.
        folders.add(os.getcwd())
    folders.discard(os.path.realpath(os.path.dirname(tipstaff.__path__[0])))
    sys.path[:] = [each for each in sys.path if os.path.isabs(each) and os.path.realpath(each) not in folders]
