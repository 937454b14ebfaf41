"""Lets a test wait for a store to change, rather than sleep or poll."""

import threading
import time

from tipstaff._errors import StateError

HANG = 20


class Watch:
    """Wraps one store object in place. Make it before the work that it watches begins."""

    def __init__(self, store):
        self.swapped, self.read_failed = threading.Event(), threading.Event()
        self._changed = threading.Event()
        swap, entry = store.swap, store.entry

        def watched_swap(*args, **options):
            if swapped := swap(*args, **options):
                self.swapped.set()
                self.wake()
            return swapped

        def watched_entry(*args):
            try:
                return entry(*args)
            except StateError:
                self.read_failed.set()
                raise

        store.swap, store.entry = watched_swap, watched_entry

    def wake(self, *_):
        """Have `until` try its condition again."""
        self._changed.set()

    def until(self, condition):
        """The first true value of `condition()`, which is tried now and after each swap."""
        deadline = time.monotonic() + HANG
        while True:
            self._changed.clear()
            if value := condition():
                return value
            left = deadline - time.monotonic()
            assert left > 0 and self._changed.wait(left), "it never came true"
