"""Brace expansion: `.{env,npmrc}` and `part{1..3}`."""

import re
from collections.abc import Callable
from itertools import product

from tipstaff._reading.shell.syntax import HOLE, Piece, Text, Variable

_Pieces = tuple[Piece, ...]

_OPEN, _COMMA, _CLOSE = (Text(char, False) for char in "{,}")
_SPECIAL = re.compile(r"([{,}])")
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})(\.\.-?\d+)?|([a-zA-Z])\.\.([a-zA-Z])(\.\.-?\d+)?")
_LONGEST_RANGE = 26


def expand_braces(word: _Pieces, spend: Callable[[int], None]) -> list[_Pieces]:
    spend(8)
    # For each open brace, its alternatives so far; each is a row of choices that follow one another.
    stack: list[list[list[list[_Pieces]]]] = [[[]]]
    was_closed = is_odd = False
    for atom in _atoms(word):
        # To bash, the last brace of `{a},b}` closes the first.
        is_odd |= atom == _CLOSE and len(stack) == 1 and was_closed
        was_closed |= atom == _CLOSE
        if atom == _OPEN:
            stack.append([[]])
        elif atom == _COMMA and len(stack) > 1:
            stack[-1].append([])
        elif atom == _CLOSE and len(stack) > 1:
            rows = stack.pop()
            alternatives = [found for row in rows for found in _spell(row, spend)]
            if len(rows) == 1:
                alternatives = _range(alternatives) or [(_OPEN, *inner, _CLOSE) for inner in alternatives]
            stack[-1][-1].append(alternatives)
        else:
            stack[-1][-1].append([(atom,)])
    whole = stack[0][0]
    for unclosed in stack[1:]:
        for index, row in enumerate(unclosed):
            whole += [[(_COMMA if index else _OPEN,)], *row]
    return _spell(whole, spend) + [(Variable(HOLE, False),)] * (is_odd and _COMMA in _atoms(word))


def _atoms(word: _Pieces) -> list[Piece]:
    atoms: list[Piece] = []
    for piece in word:
        if type(piece) is Text and not piece.quoted:
            atoms += (Text(text, False) for text in _SPECIAL.split(piece.text) if text)
        else:
            atoms.append(piece)
    return atoms


def _spell(row: list[list[_Pieces]], spend: Callable[[int], None]) -> list[_Pieces]:
    spelt = []
    for choices in product(*row):
        spelt.append(tuple(piece for choice in choices for piece in choice))
        spend(1 + (len(row) + len(spelt[-1])) // 4)
    return spelt


def _range(inner: list[_Pieces]) -> list[_Pieces]:
    match inner:
        case [(Text(text, False),)] if found := _RANGE.fullmatch(text):
            first, last = (ord(found[4]), ord(found[5])) if found[4] else (int(found[1]), int(found[2]))
        case _:
            return []
    padded = not found[4] and any(
        end.lstrip("-").startswith("0") and len(end) > 1 for end in found.group(1, 2)
    )
    if found[3] or found[6] or padded or not 0 <= last - first < _LONGEST_RANGE:
        return [(Variable(HOLE, False),)]
    return [(Text(chr(item) if found[4] else str(item), True),) for item in range(first, last + 1)]
