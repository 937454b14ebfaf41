"""Agents that ask for the bundle with a token that is no good. They may be running, and are in no list."""

import time

_REMEMBERED_SECONDS = 60
_ADDRESSES_KEPT = 100


class Strangers:
    def __init__(self) -> None:
        self._seen: dict[str, float] = {}

    def note(self, address: str) -> None:
        # Pages read it from other threads, so it is replaced and never changed.
        others = [(each, seen) for each, seen in self._seen.items() if each != address]
        self._seen = dict([*others[1 - _ADDRESSES_KEPT :], (address, time.monotonic())])

    def addresses(self) -> list[str]:
        now = time.monotonic()
        return sorted(address for address, seen in self._seen.items() if now - seen < _REMEMBERED_SECONDS)
