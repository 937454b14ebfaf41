"""A plain table that prints as its rows arrive."""

import shutil
import sys
from collections.abc import Sequence
from itertools import chain, repeat

from rich.cells import cell_len, set_cell_size

from tipstaff._base.printable import printable

WIDEST = 48
_LAST_IN_A_PIPE = 200
_LAST_AT_LEAST = 24
_NOTE = 1000


class Table:
    """Columns widen as they need to. The last takes the rest of the line."""

    def __init__(self, *headings: str) -> None:
        self._headings: list[Sequence[str]] = [headings]
        self._widths = [0] * (len(headings) - 1)

    def print(self, rows: Sequence[Sequence[str]], notes: Sequence[Sequence[str]] = ()) -> None:
        """`notes` holds, for each row, the lines to print under it."""
        if not rows:
            return
        under = chain([()] * len(self._headings), notes, repeat(()))
        lines = [[_cut(cell, WIDEST) for cell in row[:-1]] + [row[-1]] for row in [*self._headings, *rows]]
        self._headings = []
        self._widths = [
            max(width, *(cell_len(line[column]) for line in lines))
            for column, width in enumerate(self._widths)
        ]
        left = shutil.get_terminal_size().columns - sum(width + 2 for width in self._widths)
        room = max(left, _LAST_AT_LEAST) if sys.stdout.isatty() else _LAST_IN_A_PIPE
        for *cells, last in lines:
            print("  ".join([*map(set_cell_size, cells, self._widths), _cut(last, room)]).rstrip())
            for note in next(under):
                print(f"    {_cut(note, _NOTE)}")


def _cut(text: str, width: int) -> str:
    text = printable(text[: width + 1])
    return text if cell_len(text) <= width else set_cell_size(text, width - 3) + "..."
