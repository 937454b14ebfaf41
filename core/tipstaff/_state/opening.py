"""From a `state` URL to a store."""

import os

from tipstaff._base.worktrees import in_main_checkout
from tipstaff._errors import StateError
from tipstaff._state.memory import MemoryStore
from tipstaff._state.sql_store import SqlStore
from tipstaff._state.store import STATE_FOLDER, Store

STATE_VARIABLE = "TIPSTAFF_STATE"
_SQLITE = "sqlite:///"
_FORMS = "use 'memory', 'sqlite:///path' or 'postgresql://...'"


def default_url(policy_folder: str | os.PathLike[str]) -> str:
    """A worktree of Claude Code's shares its project's store, unless it has one already."""
    own = os.path.join(os.path.abspath(policy_folder), STATE_FOLDER, "state.db")
    return _SQLITE + (own if os.path.lexists(own) else in_main_checkout(own))


def policy_root(path: str | os.PathLike[str]) -> str:
    return os.path.realpath(os.path.dirname(os.path.expanduser(path)))


def store_beside(policy: str | os.PathLike[str]) -> Store:
    """The store of this policy file, unless the environment names another. The policy is not read."""
    return open_store(os.environ.get(STATE_VARIABLE) or default_url(policy_root(policy)))


def open_store(url: str) -> Store:
    """Nothing is created or contacted until the store is used."""
    if url == "memory":
        return MemoryStore()
    if url.startswith(_SQLITE):
        from tipstaff._state.sqlite import sqlite_file

        path = url.removeprefix(_SQLITE)
        if path in ("", ":memory:") or "\0" in path:
            raise StateError(f"the state URL {url!r} names no file; {_FORMS}")
        return SqlStore(sqlite_file(os.path.realpath(os.path.expanduser(path))))
    if url.startswith(("postgresql://", "postgres://")):
        try:
            from tipstaff._state.postgres import Postgres
        except ImportError as error:
            raise StateError(f"PostgreSQL needs `pip install 'tipstaff[postgres]'` ({error})") from None
        return SqlStore(Postgres(url))
    # The rest of a mistyped URL may hold a password.
    start = url[:30].partition(":")[0].partition("=")[0]
    raise StateError(f"the state URL that starts with {start!r} is of no known kind; {_FORMS}")
