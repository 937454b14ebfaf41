"""Finds the command patterns that could match a command, by its program and leading words."""

import os
from collections.abc import Sequence
from itertools import takewhile

from tipstaff._reading.branch import Branch, Found
from tipstaff._reading.path_index import PathIndex
from tipstaff._reading.shell.options import may_be_values
from tipstaff._reading.shell.pattern import CommandPattern
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.syntax import HOLE


class CommandIndex:
    def __init__(self) -> None:
        self._programs, self._redirects = Branch(), PathIndex()
        self._all: set[int] = set()

    def add(self, pattern: CommandPattern, number: int) -> None:
        """Options may come in any order, so the way down the tree leaves them out."""
        self._all.add(number)
        if pattern._redirect:
            self._redirects.add(pattern._redirect, number)
            return
        branch, words = self._programs, [word.casefold() for word in pattern._words]
        leading = list(takewhile(lambda word: "*" not in word and not word.startswith("~"), words))
        for word in leading:
            branch = branch if _is_option(word) else branch.down(word, number)
        # Any other word tells how a word of the command starts, but for a short option, which may cluster.
        others = [word for word in leading if _is_option(word)] + words[len(leading) :]
        starts = (w.partition("*")[0].partition(" ")[0] for w in others if w[:2] == "--" or w[:1] not in "-~")
        branch.file(number, max(starts, key=len, default=""))

    def find(self, parts: Sequence[Part], root: str, with_doubt: bool) -> Found:
        found = self._programs.fitting(())
        for part in parts:
            if (part.kind == "opaque" and with_doubt) or (part.kind == "redirect" and not part.places):
                return [self._all]
            for words in part.runs if with_doubt else (each.words for each in part.spellings):
                found += self._fitting(words, with_doubt)
        if uses := [(place, False) for part in parts for place in part.places]:
            found += self._redirects.find(uses, root, with_doubt)
        return found

    def _fitting(self, words: Sequence[str], with_doubt: bool) -> Found:
        unknown = [with_doubt and (type(word) is not str or HOLE in word) for word in words]
        readings = [_readings(word) for word in words]
        values = may_be_values(words) if any(map(_is_option, words)) else [False] * len(words)
        found: Found = []
        here = reached = {self._programs}
        for is_unknown, texts, is_value in zip(unknown, readings, values, strict=True):
            if is_unknown:  # It may be any words.
                found += (branch.inside for branch in here)
                break
            further = {branch.children[text] for branch in here for text in texts if text in branch.children}
            here = here | further if is_value or any(map(_is_option, texts)) else further
            reached = reached | further
            if not here:
                break
        # A deny also reads the command as one text, in which a quoted space parts words.
        pieces = [piece for texts in readings for text in texts for piece in text.split(" ")]
        return found + [
            each for branch in reached for each in branch.fitting(None if any(unknown) else pieces)
        ]


def _readings(word: str) -> tuple[str, ...]:
    word = word.casefold()
    return (word, os.path.normpath(word)) if "/" in word else (word,)


def _is_option(word: str) -> bool:
    return word.startswith("-") and len(word) > 1
