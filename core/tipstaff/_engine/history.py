"""Notices a conversation that comes with tool results which its session has never seen.

A session that is followed has an entry. Only its presence counts; the text is the day of its renewal.
"""

import time

from tipstaff._engine.engine import Engine
from tipstaff._engine.running import mark_untrusted
from tipstaff._errors import StateError
from tipstaff._state.store import Store

_KIND = "followed"
_DAY = 24 * 3600
_KEPT_DAYS = 30
_UNSEEN = (
    "a run began with tool results that its session has not seen, so they count as untrusted content; "
    "give a conversation one id from its first turn on, and keep the state in a database"
)


def follow(engine: Engine, session: str, has_results: bool) -> None:
    """Nobody knows what such tools have read, so the session is marked as if it were untrusted."""
    try:
        _follow(engine, session, has_results or session in engine.unmarked)
    except StateError:
        if has_results:
            engine.unmarked.add(session)
        raise
    engine.unmarked.discard(session)


def _follow(engine: Engine, session: str, has_results: bool) -> None:
    renewed, today = engine.store.entry(_KIND, session), str(int(time.time() // _DAY))
    if renewed is None and has_results:
        mark_untrusted(engine.store, "", session, "an earlier run")
        engine.current_policy().warn("session", _UNSEEN)
    if renewed != today:
        engine.store.swap(_KIND, session, renewed, today, time.time() + _KEPT_DAYS * _DAY)


def unfollow(store: Store, session: str) -> None:
    if (renewed := store.entry(_KIND, session)) is not None:
        store.swap(_KIND, session, renewed, None)
