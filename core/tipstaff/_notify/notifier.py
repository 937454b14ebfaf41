"""Hands each event to the outbox of every target.

Outboxes belong to a store and not to a policy, so a reload neither loses nor doubles them.
"""

import atexit
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from weakref import WeakKeyDictionary

from tipstaff._base.locks import ForkSafeLock
from tipstaff._notify.claim import Claim
from tipstaff._notify.outbox import Letter, Outbox
from tipstaff._notify.target import Event, Target
from tipstaff._state.store import Store

CLOSE_SECONDS = 3

_outboxes: WeakKeyDictionary[Store, dict[str, Outbox]] = WeakKeyDictionary()
_lock = ForkSafeLock()


class Notifier:
    def __init__(
        self,
        targets: Sequence[Target] = (),
        mask: Callable[[object], object] = lambda args: args,
        problems: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._targets, self._mask = targets, mask
        self.problems = list(problems)
        """The place and the fault of each target that is left out for want of its variable."""

    def __bool__(self) -> bool:
        return bool(self._targets)

    def announce(self, store: Store, event: Event) -> None:
        """Send the event in the background, once for all who share the store. Never waits or raises."""
        copy = partial(self._masked_copy, event, datetime.now(UTC))
        for target in self._targets:
            try:
                letter = Letter(target, Claim(store, target, event), event["data"]["id"], event["type"], copy)
                _outbox(store, target).add(letter)
            except Exception as error:
                logging.getLogger("tipstaff").warning("an event for %s is not sent: %r", target.name, error)

    def _masked_copy(self, event: Event, when: datetime) -> Event:
        data = event["data"] | {"args": self._mask(event["data"]["args"])}
        return {
            "type": event["type"],
            "timestamp": when.isoformat().replace("+00:00", "Z"),
            "data": json.loads(json.dumps(data), parse_constant=str),  # JSON has no NaN.
        }


def _outbox(store: Store, target: Target) -> Outbox:
    with _lock:
        outboxes = _outboxes.setdefault(store, {})
        if target.key not in outboxes:
            outboxes[target.key] = Outbox()
            _close_with_worker(os.getpid())
        return outboxes[target.key]


@cache
def _close_with_worker(process: int) -> None:
    """A worker of `multiprocessing` may end without running `atexit`."""
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, _close_all, exitpriority=0)


def finish_sending(*stores: Store) -> None:
    """Give these stores' unsent events a few seconds, and drop the rest."""
    deadline = time.monotonic() + CLOSE_SECONDS
    with _lock:
        outboxes = [outbox for store in stores for outbox in _outboxes.pop(store, {}).values()]
    for outbox in outboxes:
        outbox.is_closing = True
    for outbox in outboxes:
        outbox.close(deadline)


@atexit.register
def _close_all() -> None:
    finish_sending(*list(_outboxes))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_outboxes.clear)  # The parent sends what it had queued.
