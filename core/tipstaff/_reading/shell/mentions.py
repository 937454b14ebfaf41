"""Finds the files in a word whose meaning is not known, such as `body=@.env` or `id=a,src=key`."""

import os
import re

from tipstaff._reading.shell import files
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.values import Flow, part_of

_SEPARATOR = re.compile(r"[=,:;@<]")
_LIKE_A_PATH = re.compile(r"(?=.*\w)(?:(?!//)[./~].*|(?=.*[./_])[\w./+\0-]++)")
_LONGEST = 1024


def read_mentioned(shell: Shell, word: str, *, certainly: bool = False) -> list[Flow]:
    """With `certainly`, the word as a whole counts as a file whatever it looks like."""
    if "\n" in word or len(word) >= _LONGEST:
        return []
    names = [word] if certainly or is_file_name(shell, word) else []
    if _SEPARATOR.search(word):
        pieces = (files.at_home(piece) for piece in dict.fromkeys(_SEPARATOR.split(word)))
        names += [part_of(word, piece) for piece in pieces if is_file_name(shell, piece)]
    return [files.read(shell, name) for name in names]


def is_file_name(shell: Shell, text: str) -> bool:
    """It is written like a path, or something of that name is there."""
    if not text.strip("./") or len(text) >= _LONGEST:
        return False
    if _LIKE_A_PATH.fullmatch(text):
        return True
    places = files.places_of(shell, text).possible
    return any(place and (place.target in shell.written or os.path.lexists(place.target)) for place in places)
