"""The `command` test: `git add *`, `git add:*`, and `> ./out/**` for redirects."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat, takewhile

from tipstaff._reading.paths import PathPattern
from tipstaff._reading.shell.options import may_be_values
from tipstaff._reading.shell.script import Part, Spelling
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import Vague

_ANY = "*"
_OPERATORS = frozenset(("|", "||", "&&", ";", "&", ">", ">>", "<"))
_UNCERTAIN = re.compile(r"[\0*?\[\]]")
_STARS = re.compile(r"\*+")
_CLUSTER = re.compile(r"-(?:[A-Za-z0-9]{2,}|[A-Za-z]{2,3}\*)")


class CommandPattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self._redirect: PathPattern | None = None
        self._words: tuple[str, ...] = ()
        text = text.strip()
        if text.startswith(">"):
            if not text.lstrip("> "):
                raise ValueError("a redirect pattern needs a path, as in '> ./out/**'")
            self._redirect = PathPattern(text.lstrip("> "))
            return
        try:
            words = shlex.split(text[:-2] + " *" if text.endswith(":*") else text)
        except ValueError:
            raise ValueError(
                f"the command pattern {text!r} has an unclosed quote or a stray backslash"
            ) from None
        if not words or not words[0]:
            raise ValueError("a command pattern cannot be empty")
        if operator := next((word for word in text.split() if word in _OPERATORS and word in words), None):
            raise ValueError(
                f"the command pattern {text!r} holds {operator!r} and can never match: each command and "
                "redirect of a line is judged alone, so give each its own pattern"
            )
        self._words = tuple(words)
        self._fixed = words[0] if _ANY not in words[0] and "~" not in text else None
        # In a deny or an ask, a star that is joined to a word reaches later words.
        self._reach = (*words, _ANY) if words[-1].endswith(_ANY) and words[-1] != _ANY else self._words
        self._joined = any(_ANY in word and word != _ANY for word in words)
        self._head = (*takewhile(lambda word: _ANY not in word, words), _ANY)

    def __repr__(self) -> str:
        return f"CommandPattern({self.text!r})"

    def covers(self, part: Part, root: str) -> bool:
        if self._redirect:
            return part.kind == "redirect" and all(p and self._redirect.covers(p, root) for p in part.places)
        if part.kind != "command":
            return False
        if self._words == (_ANY,):
            return True
        return any(map(self._covers, part.spellings)) and all(map(self._names, part.steering))

    def may_match(self, part: Part, root: str) -> bool:
        if part.kind == "opaque":
            return True
        if self._redirect:
            return any(place is None or self._redirect.may_match(place, root) for place in part.places)
        return any(map(self._may_match, part.runs))

    def _names(self, word: str) -> bool:
        return any(own == word or own.startswith(word.removesuffix("=") + "=") for own in self._words)

    def _covers(self, spelling: Spelling) -> bool:
        words, wrapped = spelling
        if self._fixed and words[0] != self._fixed:
            return False
        if wrapped is not None and wrapped not in self._words[1:] and wrapped != "export":
            return False
        return _aligned(self._expanded(self._words), words, _certainly, lambda word: False)

    def _may_match(self, words: Sequence[str]) -> bool:
        program = words[0]
        if type(program) is str:
            if self._fixed and program.lower() != self._fixed.lower():
                return False
            if self._fixed:
                words = (self._fixed, *words[1:])
        if _meets(self._expanded(self._reach), words):
            return True
        if not (self._joined and _meets(self._expanded(self._head), words)):
            return False
        text = " ".join(self._expanded(self._words))
        return _spells(text, words) or (
            program != program.lower() and _spells(text, (program.lower(), *words[1:]))
        )

    def _expanded(self, words: tuple[str, ...]) -> Sequence[str]:
        return words if self._fixed else [os.path.expanduser(word) for word in words]


def _meets(pattern: Sequence[str], words: Sequence[str]) -> bool:
    if _aligned(pattern, words, _possibly, _is_many):
        return True
    # Options mean the same in any order and any cluster: `rm -rf *` meets `rm x -f -r`.
    wanted, given = _flags(pattern[1:]), _flags(words[1:])
    doubtful = any(_is_many(word) or (HOLE in word and word[0] in "-" + HOLE) for word in words[1:])
    if not (doubtful or all(any(_wildcard(own, flag) for flag in given) for own in wanted - given)):
        return False
    if pattern[-1] != _ANY and given - wanted:
        return False
    operands = [word for word in words if not _is_flag(word)]
    values = may_be_values(words) if given else [False] * len(words)
    optional = [value for word, value in zip(words, values, strict=True) if not _is_flag(word)]
    return _aligned([word for word in pattern if not _is_flag(word)], operands, _possibly, _is_many, optional)


def _aligned(
    pattern: Sequence[str],
    words: Sequence[str],
    same: Callable[[str, str], bool],
    many: Callable[[str], bool],
    optional: Iterable[bool] = repeat(False),
) -> bool:
    """A lone `*` takes one word or more; the last, any number."""
    end = len(pattern)
    open_ended = pattern[-1] == _ANY
    reached = {0}
    for word, may_pass in zip(words, optional, strict=False):
        if open_ended and (end in reached or end - 1 in reached):
            return True
        if many(word):
            reached = set(range(min(reached), end + 1))
            continue
        reached = {
            at + 1 for at in reached if at < end and (pattern[at] == _ANY or same(pattern[at], word))
        } | {at for at in reached if may_pass or (at and pattern[at - 1] == _ANY)}
        if not reached:
            return False
    return end in reached or (open_ended and end - 1 in reached)


def _spells(pattern: str, words: Sequence[str]) -> bool:
    """Reads the command as one text, as Claude Code does. An open pattern may pass over its options."""
    open_ended = pattern.endswith(_ANY)
    pattern = " " + _STARS.sub(_ANY, pattern) + ("" if open_ended else " ")
    # Bit n of `reached` is set where the text so far may match the first n characters of the pattern.
    reached, done = 1, 1 << len(pattern)
    places: dict[str, int] = {}
    for at, char in enumerate(pattern):
        places[char] = places.get(char, 0) | 1 << at
    stars = places.pop(_ANY)
    for word, is_value in zip((*words, ""), (*may_be_values(words), False), strict=True):
        before = reached
        for char in " " + (HOLE if _is_many(word) else word):
            if char == HOLE:
                reached = (2 * done - 1) & -(reached & -reached)
            else:
                reached = (reached & places.get(char, 0)) << 1 | reached & stars
                reached |= (reached & stars) << 1
        if open_ended and (is_value or _is_flag(word)):
            reached |= before
    return bool(reached & done)


def _certainly(pattern: str, word: str) -> bool:
    if isinstance(word, Vague) and (word.guessed or HOLE in word or (word.glob and _ANY not in pattern)):
        return False
    if _ANY not in pattern:
        return pattern == word
    return ".." not in word.split("/") and _wildcard(pattern, word)


def _possibly(pattern: str, word: str) -> bool:
    if not isinstance(word, Vague) and HOLE not in word:
        return _wildcard(pattern, word) or ("/" in word and _wildcard(pattern, os.path.normpath(word)))
    if isinstance(word, Vague) and word.guessed:
        return True
    if not (HOLE in word or (isinstance(word, Vague) and word.glob)):
        return _wildcard(pattern, word)
    known, wanted = _UNCERTAIN.split(word), pattern.split(_ANY)
    starts = known[0].startswith(wanted[0]) or wanted[0].startswith(known[0])
    return starts and (known[-1].endswith(wanted[-1]) or wanted[-1].endswith(known[-1]))


def _wildcard(pattern: str, word: str) -> bool:
    first, *rest = pattern.split(_ANY)
    if not rest:
        return pattern == word
    at, limit = len(first), len(word) - len(rest[-1])
    if at > limit or not (word.startswith(first) and word.endswith(rest[-1])):
        return False
    for piece in rest[:-1]:
        at = word.find(piece, at, limit)
        if at < 0:
            return False
        at += len(piece)
    return True


def _is_many(word: str) -> bool:
    return isinstance(word, Vague) and (word.splits or word.guessed)


def _is_flag(word: str) -> bool:
    return word.startswith("-") and len(word) > 1


def _flags(words: Sequence[str]) -> set[str]:
    flags: set[str] = set()
    for word in filter(_is_flag, words):
        flags.update(
            [f"-{letter}" for letter in word[1:].rstrip(_ANY)] if _CLUSTER.fullmatch(word) else [word]
        )
    return flags
