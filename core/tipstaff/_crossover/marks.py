"""The index of a passage: a short hash, or mark, of each of its words.

Where `Search` finds a value whole, each word of the value is a word of the text. So a passage that lacks one
of the value's marks need not be loaded. Marks only ever rule a passage out, and `Search` judges the rest.

Stores keep marks, so what is written here is a stored format.
"""

import re
import struct
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise
from zlib import crc32

Index = Mapping[int, bytes]
"""Marks by shard. A look-up reads only its mark's shard, which is a sixteenth of a long text's index."""

SHARDS = 16
UNSHARDED = SHARDS
"""The number of the one shard that holds all the marks of a short text."""
MARKS_OF_A_VALUE = 3
_UNSHARDED_MARKS = 128

# `Search` finds no value that starts or ends within one of these. It may within Thai, Chinese or Japanese.
_WORD = re.compile(rb"[a-z0-9]++(?:[.@+_/-][a-z0-9]++)*+")
_OTHER_WORD = re.compile(r"[^\W\x00-\x7f\u0e00-\u0eff\u2e80-\U0010ffff]++")
# Clears the top bit of each byte. Marks are stored in the column for a tool's name, which an earlier release
# decodes as text.
_AS_ASCII = bytes(range(128)) * 2


class Mark:
    def __init__(self, word: bytes) -> None:
        number = crc32(word)
        self.shard, self.data = number >> 28, _packed([number])

    def is_in(self, index: Index) -> bool:
        return self.data in (index.get(self.shard) or index.get(UNSHARDED, b""))


def marks_of(value: str) -> list[Mark]:
    """The marks of its longest words. A value with none must be searched for in all the text.

    That includes a value of several lines, which may run from one passage into the next.
    """
    words = () if "\n" in value else _words(value)
    return [Mark(word) for word in sorted(words, key=lambda word: (-len(word), word))[:MARKS_OF_A_VALUE]]


def index_of(text: str) -> Index:
    words = _words(text.lower())
    # A host is also found at the start of a link.
    words.update([word.partition(b"/")[0] for word in words if 0x2F in word])
    numbers = sorted(map(crc32, words))
    if len(numbers) <= _UNSHARDED_MARKS:
        return {UNSHARDED: _packed(numbers)}
    edges = pairwise(bisect_left(numbers, shard << 28) for shard in range(SHARDS + 1))
    return {shard: _packed(numbers[start:end]) for shard, (start, end) in enumerate(edges)}


def _words(text: str) -> set[bytes]:
    pieces = set(text.encode(errors="replace").split())
    # Most pieces are a word as they stand, and a regex is slow.
    words = set(filter(bytes.isalnum, pieces))
    rest = b" ".join(pieces - words)
    words.update(_WORD.findall(rest))
    if not rest.isascii():
        words.update(map(str.encode, _OTHER_WORD.findall(rest.decode())))
    return words


def _packed(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers).translate(_AS_ASCII)
