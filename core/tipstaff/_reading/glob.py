"""Globs over the segments of a path, matched in linear time."""

import re
from functools import cached_property
from typing import Any

WILDCARD = re.compile(r"[*?]|\{[^{}/]*,[^{}/]*\}|\[[^\[\]/]+\]")
_TOKEN = re.compile(r"((?<![^/])\*\*+/|/\*\*+\Z|\*\*+|" + WILDCARD.pattern + ")")


class Glob:
    """`*` and `?` stay in one folder, `**` crosses folders, and `{a,b}` is either.

    `[id]` is a folder's name to some authors and a set of characters to others. A `generous` glob,
    which is the kind that deny rules use, reads it both ways.
    """

    def __init__(self, text: str, *, generous: bool = False) -> None:
        self._text, self._generous = text, generous
        self._everything = text == "**"
        literals = _TOKEN.split(text)[::2]
        self._suffix, self._longest = literals[-1], max(literals, key=len)

    def matches(self, relative: str) -> bool:
        """The empty path is the folder where the glob starts, which only `**` matches."""
        if self._everything:
            return True
        if not (relative and relative.endswith(self._suffix) and self._longest in relative):
            return False
        return self._regex.fullmatch(relative.encode(errors="replace")) is not None

    @cached_property
    def _regex(self) -> Any:
        import re2

        return re2.compile(f"(?s){self._translate(self._text)}".encode())

    def _translate(self, text: str) -> str:
        pieces = _TOKEN.split(text)
        return "".join(self._wildcard(piece) if n % 2 else _escape(piece) for n, piece in enumerate(pieces))

    def _wildcard(self, token: str) -> str:
        if token[0] == "{":
            return "(?:" + "|".join(map(self._translate, token[1:-1].split(","))) + ")"
        if token[0] == "[":
            return f"(?:{_escape(token)}|{_one_of(token[1:-1])})" if self._generous else _escape(token)
        if token[0] == "/":
            return "(?:/.*)?"
        if token[-1] == "/":
            return "(?:.*/)?"
        return {"*": "[^/]*", "?": "[^/]"}.get(token, ".*")


def _escape(text: str) -> str:
    return "".join(char if char.isalnum() or not char.isascii() else f"\\x{ord(char):02x}" for char in text)


def _one_of(members: str) -> str:
    negated = len(members) > 1 and members[0] in "!^"
    spans = re.findall(r"(?s)(.)(?:-(.))?", members[negated:])
    ranges = ("-".join(map(_escape, sorted((first, last or first)))) for first, last in spans)
    return f"[{'^/' if negated else ''}{''.join(ranges)}]"
