"""Options and helpers of the commands that work on stored state."""

import getpass
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tipstaff._cli.opening import open_policy_store
from tipstaff._errors import TipstaffError
from tipstaff._files.durations import read_duration
from tipstaff._state.opening import open_store
from tipstaff._state.sql_store import SqlStore
from tipstaff._state.store import Store

if TYPE_CHECKING:
    from tipstaff._approvals.ticket import Ticket

StateOption = Annotated[
    str | None, typer.Option("--state", metavar="URL", help="The store, if it is not the policy's own.")
]
ByOption = Annotated[
    str | None,
    typer.Option("--by", metavar="NAME", help="Who acts, for the log. Defaults to your login name."),
]


def open_shared_store(policy: Path, state: str | None) -> SqlStore:
    store = open_policy_store(policy) if state is None else open_store(state)
    if not isinstance(store, SqlStore):
        raise TipstaffError(
            "the state is 'memory', which no other process can reach; use SQLite or PostgreSQL"
        )
    return store


def announcer_of_file(policy: Path, store: Store) -> "Callable[[Ticket], None]":
    """Tells the policy's `notify` targets of an answer, since no agent may be running to do it."""
    from tipstaff._approvals.standing import notification
    from tipstaff._policy.notifying import notifier_of_file

    return lambda ticket: notifier_of_file(policy).announce(store, notification(ticket, None))


def pass_on(context: typer.Context) -> None:
    """Have a group's options count the same before its subcommand as after it."""
    context.default_map = {str(context.invoked_subcommand): context.params}


def person(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


def read_time(text: str, option: str) -> float:
    """An age such as `90m`, or an ISO date or time, which is local unless it names a zone."""
    if (age := read_duration(text)) is not None:
        return time.time() - age
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise TipstaffError(
            f"{option}: {text[:40]!r} is not a time; write an age (30m, 12h, 7d) or a date (2030-01-31T09:00)"
        ) from None


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
