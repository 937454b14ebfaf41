"""Lets one worker send an event to a target, however many announce it.

    (none) --take--> sending --finish--> done
                     sending --give_back, or a minute passes--> (none)

A store that fails never holds an event back: twice is better than not at all.
"""

import time
from contextlib import suppress

from tipstaff._errors import StateError
from tipstaff._notify.target import REQUESTED, RESOLVED, Event, Target
from tipstaff._state.store import Store

KIND = "notified"

_SENDING, _DONE = "sending", ""
_SENDING_SECONDS = 60
# An identical call extends an open request, so a claim outlives it by a wide margin.
_MARGIN_SECONDS = 7 * 86_400


class Claim:
    def __init__(self, store: Store, target: Target, event: Event) -> None:
        self._store, self._type, self._expires = store, event["type"], event["data"]["expires"]
        self._keys = {type: f"{event['data']['id']} {type} {target.key}" for type in (REQUESTED, RESOLVED)}
        self.key = self._keys[self._type]

    def is_early(self) -> bool:
        """Whether this is the outcome of a request that the target has not been sent."""
        with suppress(StateError):
            return self._type == RESOLVED and self._store.entry(KIND, self._keys[REQUESTED]) != _DONE
        return False

    def take(self) -> bool:
        """False if another worker has it, or if the target already knows how the request ended."""
        with suppress(StateError):
            if any(self._store.entry(KIND, key) is not None for key in {self.key, self._keys[RESOLVED]}):
                return False
            return self._store.swap(KIND, self.key, None, _SENDING, time.time() + _SENDING_SECONDS)
        return True

    def give_back(self) -> None:
        """After a failed attempt, so that the event is not lost if this process ends before the next."""
        with suppress(StateError):
            self._store.swap(KIND, self.key, _SENDING, None)

    def finish(self) -> None:
        until = max(self._expires, time.time()) + _MARGIN_SECONDS
        with suppress(StateError):
            if not self._store.swap(KIND, self.key, _SENDING, _DONE, until):
                self._store.swap(KIND, self.key, None, _DONE, until)
