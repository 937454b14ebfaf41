"""Reads and replaces one server's entries in the lock's file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tipstaff._base.limits import POLICY_BYTES
from tipstaff._errors import TipstaffError
from tipstaff._files.watched import ABSENT, read_limited, stamp
from tipstaff._files.yaml import parse_document
from tipstaff._policy.lock import NAME, VERSION, read_lock
from tipstaff._review.pinning.entries import Entries
from tipstaff._review.pinning.text import as_yaml

_HEADING = "# Written by `tipstaff pin`. Review a change here as you would code: a model reads this text.\n"


def pinned(root: str, server: str) -> Entries | None:
    """None where the server is not pinned."""
    servers = _read(os.path.join(root, NAME))
    return servers.get(_spelling(server, servers))


def pin(root: str, server: str, entries: Entries) -> Entries | None:
    """Returns the entries that these replace."""
    path = os.path.realpath(os.path.join(root, NAME))
    try:
        with _alone_in(os.path.dirname(path)):
            servers = _read(path)
            old = servers.get(server := _spelling(server, servers))
            _replace(path, _content(servers | {server: entries}))
    except OSError as error:
        raise TipstaffError(f"{path}: cannot be written: {error.strerror}") from None
    return old


def _read(path: str) -> dict[str, Entries]:
    if stamp(path) == ABSENT:
        return {}
    read_lock(document := parse_document(read_limited(path), NAME))
    return dict(document.data["servers"])


def _spelling(server: str, servers: dict[str, Entries]) -> str:
    return next((name for name in servers if name.casefold() == server.casefold()), server)


def _content(servers: dict[str, Entries]) -> bytes:
    data = {"version": VERSION, "servers": dict(sorted(servers.items()))}
    content = (_HEADING + as_yaml(data)).encode()
    if len(content) > POLICY_BYTES:
        raise TipstaffError(f"{NAME} would be larger than the limit of {POLICY_BYTES >> 20} MB")
    return content


def _replace(path: str, content: bytes) -> None:
    """A reader gets the old file or the new, and never a part."""
    draft = os.path.join(os.path.dirname(path), f".{NAME}.{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


@contextmanager
def _alone_in(folder: str) -> Iterator[None]:
    """Two commands take turns. The folder is what they lock, since the file is replaced."""
    if os.name != "posix":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
