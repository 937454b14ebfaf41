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
_SIZE, _INODE = 2, 3  # Their places in the stamp of a file.
REWRITE_SECONDS = 1.0
"""How long a file that is empty at the first load is given to be filled."""
STILL_SECONDS = 0.25
"""How long a file that was made shorter in place must stay unchanged before it counts as finished."""
_NULLS = ("", "~", "null", "Null", "NULL")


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
    """Whether it holds only blank space or, as YAML, a document with no data."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if not text.strip() or path.lower().endswith(".md"):
        return not text.strip()
    import yaml

    try:  # Parsing stops at the first sign of data.
        nodes = (each for each in yaml.parse(content, yaml.CSafeLoader) if isinstance(each, yaml.NodeEvent))
        return all(isinstance(node, yaml.ScalarEvent) and node.value in _NULLS for node in nodes)
    except yaml.YAMLError:
        return False


def _stays(path: str, seen: Stamp, seconds: float) -> bool:
    """Wait until the file has been unchanged for that long. False as soon as it differs from `seen`."""
    age = max(0, time.time_ns() - seen[0]) / 1e9
    deadline = time.monotonic() + seconds - age
    while stamp(path) == seen:
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.005)
    return False


class Watched(Generic[T]):
    """The first load raises. Later, a broken edit keeps the last good value and is announced once.

    With `if_broken`, that makes the value from the problem instead, and the first load waits for a reader.

    A file that is rewritten in place is briefly empty, so an edit that empties it counts as broken. It is
    then half written, and that half may be valid, so a shorter file counts only once it has stopped changing.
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
        self._good = ABSENT
        """The stamp of the file from which the value in force was made."""
        self._content: bytes | None = None
        self._next_try = 0.0
        self._value: T
        if if_broken is None:
            self._load()
            self._await_content()

    @property
    def is_absent(self) -> bool:
        return self._good == ABSENT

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
            if _stays(self.path, self._good, REWRITE_SECONDS):
                return
            self._load()

    def _is_half_written(self, seen: Stamp, content: bytes) -> bool:
        if self._if_broken or min(len(seen), len(self._good)) <= _INODE:  # One of them is of no file.
            return False
        is_cut_in_place = seen[_INODE] == self._good[_INODE] and len(content) < self._good[_SIZE]
        return is_cut_in_place and not _stays(self.path, seen, STILL_SECONDS)

    def _load(self) -> None:
        seen = stamp(self.path)
        settled = is_settled(seen)
        if seen == ABSENT and self._if_absent is not None:
            self._value, self._content, self.problem = self._if_absent, None, None
            self.is_empty, self._good = True, ABSENT
        else:
            known, self._content = self._content, None
            content = read_limited(self.path, self._name)
            if self._is_half_written(seen, content):
                self._content, self._stamp = known, None
                return
            started = time.monotonic()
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
            if not self.problem:
                self._good = seen
        # Set last, so that no other thread takes the old value for the new file.
        self._stamp = seen if settled else None


def empty_policy(file: Watched[Any] | None) -> str | None:
    """What to say of a policy file that was empty from the start. A failed rewrite leaves it so."""
    if file is None or not file.is_empty:
        return None
    return f"{file.path}: the policy is empty, so it denies nothing; write `{{}}` if that is meant"
