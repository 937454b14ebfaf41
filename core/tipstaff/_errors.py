"""The errors that Tipstaff raises about its own inputs and state."""

import logging
import sys
import warnings
from collections.abc import Iterable


class TipstaffError(Exception):
    """The message is one line that names the cause and the place."""


class PolicyError(TipstaffError, ValueError):
    """A policy, rule, skill, provider or tool cannot be used as it is written."""


class StateError(TipstaffError):
    """The store cannot be read or written."""


class LimitError(TipstaffError):
    """An input is past a stated limit. The message names the limit and is safe to show a model."""


class PolicyWarning(UserWarning):
    """Something is not in force as its author meant it to be."""


def announce(message: str) -> None:
    """Servers read their logs and scripts their warnings, so it goes to both."""
    log = logging.getLogger("tipstaff")
    if log.hasHandlers():
        log.warning("%s", message)
    # The line to show is the user's own, however deep in Tipstaff this is.
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tipstaff"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PolicyWarning, stacklevel=level)


def suggestion(word: object, known: Iterable[str]) -> str:
    """`; did you mean 'x'?` for the closest known word, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(str(word)[:100].lower(), by_lower := {k.lower(): k for k in known}, 1, 0.65)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""
