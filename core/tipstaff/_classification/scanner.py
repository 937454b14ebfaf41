"""Runs a set of finders over text. One pass says which of them have anything to look at."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tipstaff._classification import passwords
from tipstaff._classification.detector import Finder, bytewise_options, encode
from tipstaff._classification.plain_data import texts_of_plain_data
from tipstaff._reading.values import MARKER_START

_LONG_TEXT = 4096
_NUMBER_KINDS = ("credit_card", "national_id")
_BLOB = r"""blob[\x00"'=\\]|(?:base64|file_data)\x00|(?i:;base64,)"""
"""A sign of a file in base64, in which no other trigger would fire."""


def marker(kind: str) -> str:
    return f"{MARKER_START}{kind}]"


@lru_cache(maxsize=64)
def _marker_bytes(kind: str) -> bytes:
    return marker(kind).encode()


class Hit(NamedTuple):
    start: int
    end: int
    kind: str
    guessed: bool = False


class Scanner:
    def __init__(self, finders: Sequence[Finder], exempt: Iterable[str] = ()) -> None:
        self.exempt = frozenset(map(encode, exempt))
        """A find that is exactly one of these is none."""
        self.kinds = frozenset(finder.kind for finder in finders)
        self._triggered = [finder for finder in finders if finder.trigger]
        self._always = [finder for finder in finders if not finder.trigger]
        self.has_custom_finders = bool(self._always)
        self.reads_numbers = self.has_custom_finders or not self.kinds.isdisjoint(_NUMBER_KINDS)
        """Whether a long integer can be a find by its digits alone."""
        self._fired: Callable[[bytes], list[int] | None] = self._compile_and_match

    def _compile_and_match(self, data: bytes) -> list[int] | None:
        # `clean_size` ends each text with NUL, so a trigger can find a telling dictionary key.
        keys = passwords.TELLING_NAME + r"\x00", _BLOB
        self._fired = _trigger_set((*(finder.trigger for finder in self._triggered), *keys))
        return self._fired(data)

    def hits(self, data: bytes) -> list[Hit]:
        """Every find, in no order. Finds may overlap."""
        finders = self._always
        if fired := self._fired(data):
            finders = [finder for n, finder in enumerate(self._triggered) if n in fired] + finders
        elif not finders:
            return []
        hits = [Hit(start, end, f.kind, f.guesses) for f in finders for start, end in f.find(data)]
        return [hit for hit in hits if data[hit.start : hit.end] not in self.exempt] if self.exempt else hits

    def clean_size(self, value: object) -> int | None:
        """The size of plain data in which no trigger fires. None means: look closer."""
        if self._always:
            return None
        if type(value) is str:
            if len(value) > _LONG_TEXT:
                return None  # Looking closer starts with the same pass.
            text = value + "\0"
        else:
            if (texts := texts_of_plain_data(value)) is None:
                return None
            texts.append("")
            text = "\0".join(texts)
        data = text.encode("utf-8", "surrogatepass")
        return None if self._fired(data) else len(data)


@lru_cache(maxsize=32)
def _trigger_set(triggers: tuple[str, ...]) -> Callable[[bytes], list[int] | None]:
    import re2

    patterns = re2.Set.SearchSet(bytewise_options())
    for trigger in triggers:
        # Long minimum lengths multiply the automaton's states. A shorter one only fires more often.
        patterns.Add(re.sub(r"\{\d\d,\}", "{4,}", trigger).encode())
    patterns.Compile()
    return patterns.Match  # type: ignore[no-any-return]


def replace(data: bytes, hits: Iterable[Hit], offset: int = 0) -> bytes:
    """`data` with one marker for each run of overlapping hits.

    `offset` is where `data` starts in the text that was scanned. A hit that began earlier has had its marker.
    """
    pieces: list[bytes] = []
    done = 0
    for start, end, kind, _ in sorted(hits):
        if start - offset >= done:
            pieces += data[done : start - offset], _marker_bytes(kind)
        if end - offset > done:
            done = end - offset
    pieces.append(data[done:])
    return b"".join(pieces)
