"""Keeps work on a store away from an event loop, where the store may wait or a value is large."""

from collections.abc import Callable
from typing import TypeVar

from tipstaff._base.bulk import LARGE, weight
from tipstaff._base.threads import (
    BULK,
    NOTES,
    STORE,
    Lane,
    current_job_is_overdue,
    in_lane,
    loop_is_running,
    submit,
)
from tipstaff._errors import StateError
from tipstaff._state.store import Store

T = TypeVar("T")


def lane_for(store: Store, value: object, session: str | None) -> Lane | None:
    """Where to do work on this value. None where it is quick enough to stay on the event loop."""
    if store.waits:
        return STORE._replace(session=session)
    return BULK if weight(value) > LARGE else None


async def off_loop(store: Store, lane: Lane | None, work: Callable[..., T], *args: object) -> T:
    return work(*args) if lane is None else await in_lane(store, lane, work, *args)


def refuse_if_overdue(name: str, failed_at: float) -> None:
    """For a store to call before each use. `failed_at` is its last failure, by the monotonic clock."""
    if current_job_is_overdue(failed_at):
        raise StateError(f"{name} is not answering, so this call did not try it again")


def write_soon(store: Store, write: Callable[..., object], *args: object) -> None:
    """For sync code that may be called on an event loop, and a write that no verdict depends on."""
    if store.waits and loop_is_running():
        submit(store, NOTES, write, *args)
    else:
        write(*args)
