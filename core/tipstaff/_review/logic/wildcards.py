"""Whether all that one pattern matches is matched by another, for each kind of pattern."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice, product
from shlex import quote

from tipstaff._reading.glob import _TOKEN
from tipstaff._reading.paths import PathPattern, fold, locate
from tipstaff._reading.shell import CommandPattern, Part, read_script
from tipstaff._reading.shell.pattern import _flags, _is_flag
from tipstaff._rules.only import _is_open_ended

Tokens = Sequence[str]
_ANYTHING, _IN_FOLDER, _ONE = "\0any", "\0name", "\0one"
_SPELLINGS = 64
_FNMATCH_TOKEN = re.compile(r"(?s)\[!?+\]?+[^\]]*\]|.")


def _fits(
    inner: Tokens, outer: Tokens, takes: Callable[[str, str], bool], repeats: Callable[[str], bool]
) -> bool:
    """Lays `inner` along `outer`. A token that `repeats` takes any number of tokens, and the others one."""

    def with_skips(places: set[int]) -> set[int]:
        for place in sorted(places):
            while place < len(outer) and repeats(outer[place]):
                places.add(place := place + 1)
        return places

    reached = with_skips({0})
    for token in inner:
        taken = (at for at in reached if at < len(outer) and takes(outer[at], token))
        if not (reached := with_skips({at if repeats(outer[at]) else at + 1 for at in taken})):
            return False
    return len(outer) in reached


def star_within(inner: str, outer: str) -> bool:
    """For patterns in which only `*` is special."""
    first, *rest = outer.split("*")
    if not rest:
        return inner == outer
    at, limit = len(first), len(inner) - len(rest[-1])
    if at > limit or not (inner.startswith(first) and inner.endswith(rest[-1])):
        return False
    for piece in rest[:-1]:
        if (at := inner.find(piece, at, limit)) < 0:
            return False
        at += len(piece)
    return True


def glob_within(inner: str, outer: str) -> bool:
    def takes(own: str, token: str) -> bool:
        return own in ("*", token) or (own == "?" and token != "*")

    return _fits(_FNMATCH_TOKEN.findall(inner), _FNMATCH_TOKEN.findall(outer), takes, "*".__eq__)


class PathShape:
    """A path pattern, with the links in its fixed part resolved as they stand now."""

    def __init__(self, text: str, root: str) -> None:
        pattern = PathPattern(text)
        place = locate(pattern._fixed or ".", root)
        self.tail, self.is_open_ended = pattern._tail, _is_open_ended(pattern)
        self.target = place and place.target.rstrip("/")
        self._starts = [fold(name.rstrip("/")) for name in (place.written, place.target)] if place else []

    def covered_by(self, outer: "PathShape") -> bool:
        if self.target is None or outer.target is None or not self.target.startswith(outer.target):
            return False
        return _path_within(self.target[len(outer.target) :], self.tail, outer.tail)

    def met_by(self, outer: "PathShape", *, trees: bool) -> bool:
        """For `may_match`. With `trees`, a folder that is taken whole meets the patterns inside it too."""
        # Folding can change a name's length, and so what `?` matches.
        if not self._starts or ("?" in self.tail + outer.tail and not self.covered_by(outer)):
            return False
        tail, outer_tail = fold(self.tail) or "**", fold(outer.tail) or "**"
        only_from_above = trees and outer_tail != "**"
        if only_from_above and "/" in tail.partition("**")[0]:
            return self._starts == outer._starts and tail == outer_tail
        return all(
            any(
                (start == other if only_from_above else start.startswith(other))
                and _path_within(start[len(other) :], tail, outer_tail, generous=True)
                for other in outer._starts
            )
            for start in self._starts
        )


def _path_within(fixed: str, tail: str, outer_tail: str, generous: bool = False) -> bool:
    if outer_tail == "**":
        return fixed[:1] in ("", "/")
    inner, outer = _spellings(tail, generous), _spellings(outer_tail, generous)
    return len(inner) <= _SPELLINGS and all(
        any(
            _fits([*fixed, *one], other, _path_takes, (_ANYTHING, _IN_FOLDER).__contains__) for other in outer
        )
        for one in inner
    )


def _path_takes(own: str, token: str) -> bool:
    if own == _IN_FOLDER:
        return token not in ("/", _ANYTHING)
    if own == _ONE:
        return token == _ONE or (len(token) == 1 and token != "/")
    return own in (_ANYTHING, token)


def _spellings(tail: str, generous: bool) -> list[list[str]]:
    """The glob without its alternatives, as tokens. One past the limit shows that some are left out."""
    return _alternatives(f"/{tail}", generous) if tail else [[]]


def _alternatives(text: str, generous: bool) -> list[list[str]]:
    pieces = [
        _options(piece, generous) if n % 2 else [[*piece]] for n, piece in enumerate(_TOKEN.split(text))
    ]
    return [[t for piece in chosen for t in piece] for chosen in islice(product(*pieces), _SPELLINGS + 1)]


def _options(token: str, generous: bool) -> list[list[str]]:
    if token[0] == "{":
        return [each for option in token[1:-1].split(",") for each in _alternatives(option, generous)]
    if token[0] == "[":
        return [[token] if generous else [*token]]
    if token[0] == "/":
        return [["/", _ANYTHING], []]
    if token[-1] == "/":
        return [[], [_ANYTHING, "/"]]
    return [[{"*": _IN_FOLDER, "?": _ONE}.get(token, _ANYTHING)]]


def path_examples(shape: PathShape) -> list[str]:
    if shape.target is None:
        return []
    spellings = _spellings(shape.tail, False)[:4]
    filled = [
        "".join({_ANYTHING: deep, _IN_FOLDER: "x", _ONE: "x"}.get(token, token) for token in tokens)
        for deep in ("x", "x/y")
        for tokens in spellings
    ]
    return [shape.target + rest or "/" for rest in (*filled, *([] if shape.tail else ["/x"]))]


class CommandShape:
    def __init__(self, text: str, root: str) -> None:
        self._pattern, self._root = CommandPattern(text), root
        redirect = self._pattern._redirect
        self.redirect = PathShape(redirect.text, root) if redirect else None
        self.words = _expanded(self._pattern._words)

    def covered_by(self, outer: "CommandShape") -> bool:
        if self.redirect or outer.redirect:
            return bool(self.redirect and outer.redirect and self.redirect.covered_by(outer.redirect))
        if outer.words == ("*",) or outer.words == self.words:
            return True
        if self.words == ("*",) or not _words_within(self.words, outer.words):
            return False
        # An allow covers a wrapped program or a steering option only by naming it, which `*` does not do.
        return all(outer._pattern.covers(part, self._root) for part in self._covered_parts)

    def met_by(self, outer: "CommandShape") -> bool:
        if self.redirect or outer.redirect:
            return bool(
                self.redirect and outer.redirect and self.redirect.met_by(outer.redirect, trees=False)
            )
        if outer.words == ("*",) or outer.words == self.words:
            return True
        # A star that is joined to a word may reach any later ones, so only the words before it are certain.
        words = _expanded(self._pattern._head) if self._pattern._joined else self.words
        wider = _expanded(outer._pattern._reach)
        if wider[0] != words[0] or (self._pattern._fixed and not outer._pattern._fixed):
            return False
        # A deny also meets its options in any order, so the options and the operands must each fit.
        own, other = ([word for word in each if not _is_flag(word)] for each in (words, wider))
        flags, outer_flags = _flags(words[1:]), _flags(wider[1:])
        if not (outer_flags <= flags if wider[-1] == "*" else outer_flags == flags):
            return False
        return _words_within(words, wider) and _words_within(own, other)

    def examples(self) -> list[str]:
        if self.redirect:
            return [f"> {quote(path)}" for path in path_examples(self.redirect)]
        line = " ".join(quote(word.replace("*", "x")) for word in self._stem)
        return [f"{line} x".strip(), line, f"{line} --x"] if self.words[-1] == "*" else [line]

    @property
    def _stem(self) -> tuple[str, ...]:
        return self.words[:-1] if self.words[-1] == "*" else self.words

    @cached_property
    def _covered_parts(self) -> list[Part]:
        """What it covers of lines that put each of its words where a program would act on it."""
        program, *rest = (quote(word.replace("*", "x")) for word in self._stem)
        lines = self.examples()
        for word in rest:
            lines += [" ".join([program, *rest, word, "x"]), " ".join([program, word, "x", *rest])]
        parts = [part for line in lines for part in read_script(line, self._root).parts]
        return [part for part in parts if self._pattern.covers(part, self._root)]


def _expanded(words: Tokens) -> tuple[str, ...]:
    return tuple(map(os.path.expanduser, words))


def _words_within(inner: Tokens, outer: Tokens) -> bool:
    """A lone `*` takes one word or more, and the last one any number."""
    if outer[0] != inner[0] and "*" not in outer[0]:
        return False

    def tokens(words: Tokens) -> list[str]:
        last = len(words) - 1
        return [
            token
            for n, word in enumerate(words)
            for token in ([word] if word != "*" else [_ANYTHING] if n == last else [_ONE, _ANYTHING])
        ]

    def takes(own: str, token: str) -> bool:
        if own in (_ANYTHING, _ONE) or token in (_ANYTHING, _ONE):
            return own == _ANYTHING or (own == _ONE and token != _ANYTHING)
        return own == token or (".." not in token.split("/") and star_within(token, own))

    return _fits(tokens(inner), tokens(outer), takes, _ANYTHING.__eq__)
