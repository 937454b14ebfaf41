"""The SQL that a shell line hands to a database's client in its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tipstaff._reading.shell import Script

_UNKNOWN_PART = "\0"
_SQLITE_OPTION_VALUES = {
    **dict.fromkeys(("init", "separator", "newline", "nullvalue", "vfs", "mmap", "maxsize", "nonce"), 1),
    **dict.fromkeys(("lookaside", "pagecache"), 2),
}
# The client's own commands that show no rows.
_SHOWS_NO_ROWS = re.compile(
    r"(?:\\(?:d[a-zA-Z]*|l|x|timing|conninfo)\+?|\.(?:tables|schema|indexes|databases|mode|headers?))"
    r"(?: [\w.* ]*)?"
)


def sql_in(script: Script) -> Iterator[str | None]:
    """Each text, and None for one that is known only at run time or is the client's own command."""
    commands = dict.fromkeys(words for part in script.parts for words in part.runs if words)
    for program, *words in commands:
        if program == "psql":
            texts = _option_values(words, "c", "command", "dfFhLopPRTUv")
        elif program in ("mysql", "mariadb"):
            texts = _option_values(words, "e", "execute", "DhpPSu")
        elif program in ("sqlite3", "duckdb"):
            texts = _sqlite_texts(words)
        else:
            continue
        for text in map(str.strip, texts):
            if text and not _SHOWS_NO_ROWS.fullmatch(text):
                yield None if _UNKNOWN_PART in text or text[0] in ".\\" else text.removesuffix("\\G")


def _option_values(words: Sequence[str], letter: str, name: str, take_values: str) -> Iterator[str]:
    """`take_values` are the other letters after which the rest of a word is a value."""
    short = re.compile(rf"-[^-{take_values}{letter}]*{letter}(.*)", re.DOTALL)
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        if len(option) > 3 and f"--{name}".startswith(option):  # A long option may be shortened.
            yield value if equals else next(rest, "")
        elif match := short.fullmatch(word):
            yield match[1] or next(rest, "")


def _sqlite_texts(words: Sequence[str]) -> Iterator[str]:
    rest, has_database = iter(words), False
    for word in rest:
        if not word.startswith("-"):
            if has_database:
                yield word
            has_database = True
        elif (option := word.lstrip("-")) in ("cmd", "c", "s"):
            yield next(rest, "")
        else:
            for _ in range(_SQLITE_OPTION_VALUES.get(option, 0)):
                next(rest, None)
