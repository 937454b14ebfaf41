"""What a detector is: the public form that providers supply, and the form that the scanner runs."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from tipstaff._errors import PolicyError, TipstaffError

Span = tuple[int, int]
LONG_NUMBER = 10**12
"""Integers from here on are read as text too, since a card's number may be stored as one."""
ANSWERS_KEPT = 1024

# The processor time that a user's pattern may take over one text.
_SECONDS, _SECONDS_A_BYTE, _SECONDS_A_MATCH = 1.0, 0.5e-6, 20e-6


@dataclass(frozen=True)
class Detector:
    """Finds one kind of sensitive text.

    `name` is the kind's key under `classification.detect`. `find` takes a text and gives the
    `(start, end)` character offsets of each find.
    """

    name: str
    find: Callable[[str], Iterable[tuple[int, int]]]

    def __post_init__(self) -> None:
        try:
            checked_name(self.name)
        except ValueError as error:
            raise PolicyError(str(error)) from None
        if not callable(self.find):
            raise PolicyError(f"detector {self.name!r} needs a function that gives (start, end) pairs")


class Finder(NamedTuple):
    """A detector over UTF-8 bytes."""

    kind: str
    trigger: str | None
    """An RE2 pattern that matches wherever `find` could find something. None: always run it."""
    find: Callable[[bytes], Iterable[Span]]
    guesses: bool = False
    """It goes by the words around a value, and not by the value's own form."""


class Uninspectable(TipstaffError):
    """Something could not be scanned. The message holds none of its content."""


def encode(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def checked_name(name: str) -> str:
    if not (isinstance(name, str) and name.isascii() and name.replace("-", "_").isidentifier()):
        raise ValueError(f"{name!r} cannot name a detector; use letters, digits, '_' and '-'")
    return name


def bytewise_options() -> Any:
    """RE2 options under which a pattern sees single bytes, so that no input is malformed."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    return options


@cache
def compile_bytewise(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode(), bytewise_options())


def pattern_finder(
    kind: str,
    pattern: str,
    accept: Callable[[Any], Span | None],
    *,
    guesses: bool = False,
    looks_around: bool = True,
) -> Finder:
    """A finder whose pattern proposes candidates, of which `accept` gives the sensitive part.

    One search is linear. So that all of them together are too, no branch of `pattern` may run on
    past matches of another branch and then fail.

    `looks_around` is false where `accept` reads only the match itself. A repeat is then judged once.
    """

    def find(data: bytes) -> Iterator[Span]:
        return filter(None, map(accept, compile_bytewise(pattern).finditer(data)))

    def find_repeats(data: bytes) -> Iterator[Span]:
        parts: dict[bytes, Span | None] = {}
        for match in compile_bytewise(pattern).finditer(data):
            start, end = match.span()
            if (text := data[start:end]) not in parts:
                if len(parts) > ANSWERS_KEPT:
                    parts.clear()
                span = accept(match)
                parts[text] = span and (span[0] - start, span[1] - start)
            if part := parts[text]:
                yield start + part[0], start + part[1]

    return Finder(kind, pattern, find if looks_around else find_repeats, guesses)


def compile_users_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(encode(pattern), options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise ValueError(f"{pattern!r} is not a valid RE2 pattern: {problem}") from None
    if compiled.search(b""):
        raise ValueError(f"{pattern!r} matches empty text; make it match at least one character")
    return compiled


def users_finder(name: str, pattern: str) -> Finder:
    compiled = compile_users_pattern(pattern)

    def find(data: bytes) -> Iterator[Span]:
        # One search is linear, but under `a.*z|b` each of many may read on to the end of the text.
        deadline = None
        for match in compiled.finditer(data):
            now = time.thread_time()
            deadline = (deadline or now + _SECONDS + len(data) * _SECONDS_A_BYTE) + _SECONDS_A_MATCH
            if now > deadline:
                raise Uninspectable(f"the pattern {name!r} takes too long; give its `.*` or `.+` a limit")
            if match.end() > match.start():
                yield match.span()

    return Finder(name, None, find)


def providers_finder(detector: Detector) -> Finder:
    def find(data: bytes) -> Iterator[Span]:
        # Other libraries expect well-formed text. Each stray byte becomes one "?", which keeps offsets.
        text = data.decode("utf-8", "surrogateescape").encode("utf-8", "replace").decode()
        try:
            spans = [(start, end) for start, end in detector.find(text)]
            if not all(0 <= start < end <= len(text) for start, end in spans):
                raise IndexError
            offsets, chars, size = {}, 0, 0
            for border in sorted({border for span in spans for border in span}):
                size += len(text[chars:border].encode())
                offsets[border], chars = size, border
        except Exception as error:
            # Its message may quote the text.
            raise Uninspectable(
                f"the detector {detector.name!r} failed with {type(error).__name__}"
            ) from None
        return ((offsets[start], offsets[end]) for start, end in spans)

    return Finder(detector.name.lower(), None, find)
