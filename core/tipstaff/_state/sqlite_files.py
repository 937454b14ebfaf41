"""The files of a SQLite store: making them, and noticing that they were damaged or replaced."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tipstaff._state.store import STATE_FOLDER


class SqliteConnection(sqlite3.Connection):
    reusable = True
    """Not so if it is read-only."""
    ready = False
    """Whether the tables exist."""
    upgraded = False
    inodes = (0, 0)
    """Those of the database and its WAL, when it was opened."""
    checked = (0, 0)
    """The database's size and time of change, when its header was last read."""

    def close(self) -> None:
        # SQLite puts off closing, and keeps its lock, while a traceback holds an unfinished cursor.
        with suppress(sqlite3.Error):
            self.rollback()
        super().close()


def still_in_place(connection: SqliteConnection, path: str) -> bool:
    """Whether the connection still reaches the file that other processes see, and it is a database.

    SQLite itself would go on using a file that was deleted, replaced or overwritten, and miss a pause.
    """
    try:
        main, wal = os.stat(path), os.stat(f"{path}-wal")
    except OSError:
        return False
    if (main.st_ino, wal.st_ino) != connection.inodes or main.st_size < connection.checked[0]:
        return False
    if (stamp := (main.st_size, main.st_mtime_ns)) != connection.checked:
        if header_is_damaged(path):
            return False
        connection.checked = stamp
    return True


def header_is_damaged(path: str) -> bool:
    # Read through SQLite: closing a descriptor of our own would drop this process's locks on the file.
    try:
        with closing(sqlite3.connect(uri(path, "immutable=1"), uri=True)) as bare:
            bare.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error_code(error) == sqlite3.SQLITE_NOTADB
    return False


def uri(path: str, query: str) -> str:
    return f"{Path(path).as_uri()}?{query}"


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def exists(path: str) -> bool:
    """Unlike `os.path.exists`, it does not take a file that may not be seen for one that is not there."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def may_write(path: str) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.parent.name == STATE_FOLDER:
        # Only the store's own files: the folder also holds the user's overlay.
        ignore, ours = path.with_name(".gitignore"), f"/.gitignore\n/{path.name}*\n".encode()
        with ignore.open("a+b") as file:
            file.seek(0)
            if ours not in (theirs := file.read()):
                file.write(b"\n" + ours if theirs else ours)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
