"""Warnings and errors for the user, who sees nothing of a hook's standard error."""

import logging
import time
import warnings
from typing import TYPE_CHECKING, Self

from tipstaff._base.digest import digest
from tipstaff._base.printable import printable
from tipstaff._errors import PolicyWarning

if TYPE_CHECKING:
    from tipstaff._state.store import Store

_KIND = "hook-told"
_QUIET_SECONDS = 24 * 3600
_SHOWN = 10


class Notices(logging.Handler):
    """Inside `with`, it gathers what Tipstaff logs, which includes every policy warning."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._texts: dict[str, None] = {}
        self._filters = warnings.catch_warnings(action="ignore", category=PolicyWarning)

    def __enter__(self) -> Self:
        self._filters.__enter__()
        logging.getLogger("tipstaff").addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        logging.getLogger("tipstaff").removeHandler(self)
        self._filters.__exit__(None, None, None)

    def emit(self, record: logging.LogRecord) -> None:
        self.add(f"Tipstaff: {record.getMessage()}")

    def add(self, text: str) -> None:
        self._texts[printable(text)] = None

    def news(self, store: "Store | None", session: object) -> str:
        """What this session has not been told today. Without a store to say, that is everything."""
        fresh: list[str] = []
        for text in list(self._texts):
            try:
                key, until = digest(f"{session!r} {text}"), time.time() + _QUIET_SECONDS
                if store and (store.entry(_KIND, key) == "" or not store.swap(_KIND, key, None, "", until)):
                    continue
            except BaseException:  # The reply is ready, and not even a signal may lose it.
                store = None
            fresh.append(text)
            if len(fresh) == _SHOWN:
                break
        return "\n".join(fresh)
