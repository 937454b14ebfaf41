"""A file whose edits govern the next call, for the price of one `stat`."""

import codecs
import os
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tipstaff._base.limits import POLICY_BYTES
from tipstaff._base.locks import ForkSafeLock
from tipstaff._errors import PolicyError, announce

T = TypeVar("T")
Stamp = tuple[int, ...]
_RETRY_FACTOR = 20  # Trying a broken file again takes at most a twentieth of the time.
ABSENT: Stamp = (0,)
REWRITE_SECONDS = 1.0
"""How long a file that is empty at the first load is given to be filled."""


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError as error:
        return 0, error.errno or 0
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def is_settled(seen: Stamp) -> bool:
    """Whether another edit would get another stamp. File clocks tick in milliseconds, or in whole seconds."""
    changed = seen[0]
    return abs(time.time_ns() - changed) > (20e6 if changed % 10**9 else 2e9)


def read_limited(path: str | os.PathLike[str], name: str | None = None) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(POLICY_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"{name or path}: cannot be read: {error.strerror}") from None
    if len(content) > POLICY_BYTES:
        raise PolicyError(f"{name or path}: larger than the limit of {POLICY_BYTES >> 20} MB")
    return content


def is_empty(content: bytes, path: str) -> bool:
    """Whether it holds only blank space or, as YAML, comments and the lines that frame a document."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if path.lower().endswith(".md"):  # There, `#` starts a heading.
        return not text.strip()
    return all(line.partition("#")[0].strip() in ("", "---", "...") for line in text.splitlines())


class Watched(Generic[T]):
    """The first load raises. Later, a broken edit keeps the last good value and is announced once.

    With `if_broken`, that makes the value from the problem instead, and the first load waits for a reader.

    A file that is rewritten in place is briefly empty, so an edit that empties it counts as broken.
    """

    def __init__(
        self,
        path: str,
        name: str,
        build: Callable[[bytes], T],
        if_absent: T | None = None,
        if_broken: Callable[[str], T] | None = None,
    ) -> None:
        self.path, self._name, self._build = path, name, build
        self._if_absent, self._if_broken = if_absent, if_broken
        self.problem: str | None = None
        """What is wrong with the file as it stands."""
        self.is_empty = True
        """Whether the value in force was made from a file that is empty or absent."""
        self._lock = ForkSafeLock()
        self._stamp: Stamp | None = None
        self._content: bytes | None = None
        self._next_try = 0.0
        self._value: T
        if if_broken is None:
            self._load()
            self._await_content()

    def current(self) -> T:
        # For a file that is not there, `access` answers without the cost of an exception.
        if self._stamp is ABSENT and not os.access(self.path, os.F_OK):
            return self._value
        if stamp(self.path) != self._stamp or (self.problem and time.monotonic() > self._next_try):
            with self._lock:
                known = self.problem
                try:
                    self._load()
                except PolicyError as error:
                    self.problem = str(error)
                    if self._if_broken:
                        self._value, self._stamp = self._if_broken(self.problem), None
                if self.problem and self.problem != known and not self._if_broken:
                    announce(f"{self.problem} (the last good version stays in force)")
        return self._value

    def _await_content(self) -> None:
        """There is no earlier version to keep, so an empty file counts only once it has stayed so."""
        deadline = time.monotonic() + REWRITE_SECONDS
        while self.is_empty and time.monotonic() < deadline:
            is_old = time.time_ns() - stamp(self.path)[0] > REWRITE_SECONDS * 1e9
            self._load()
            if is_old:
                return
            time.sleep(0.005)

    def _load(self) -> None:
        seen = stamp(self.path)
        settled = is_settled(seen)
        if seen == ABSENT and self._if_absent is not None:
            self._value, self._content, self.problem = self._if_absent, None, None
            self.is_empty = True
        else:
            known, self._content = self._content, None
            content, started = read_limited(self.path, self._name), time.monotonic()
            # What was wrong may lie outside the file, such as a skill that had not arrived yet.
            if content != known or (self.problem and started > self._next_try):
                try:
                    if (empty := is_empty(content, self.path)) and not self.is_empty and not self._if_broken:
                        raise PolicyError(f"{self._name}: the file is empty, as it is while it is rewritten")
                    self._value, self.problem, self.is_empty = self._build(content), None, empty
                except PolicyError:
                    self._content, self._next_try = (
                        content,
                        started + _RETRY_FACTOR * (time.monotonic() - started),
                    )
                    raise
            self._content = content
        # Set last, so that no other thread takes the old value for the new file.
        self._stamp = seen if settled else None


def empty_policy(file: Watched[Any] | None) -> str | None:
    """What to say of a policy file that was empty from the start. A failed rewrite leaves it so."""
    if file is None or not file.is_empty:
        return None
    return f"{file.path}: the policy is empty, so it denies nothing; write `{{}}` if that is meant"
