"""Scans the cells of a frame or an array, whichever library holds them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from tipstaff._classification.pairing import item_name, label_name, role, telling

# Cells are read a few at a time, since a small frame can repeat one long text without end.
_ROWS = 256


class Visitor(Protocol):
    """What a frame needs from the walk that has reached it."""

    reads_numbers: bool

    def visit(self, value: Any, name: str = "") -> Any: ...
    def spend(self, size: int) -> None: ...


class Column(NamedTuple):
    label: object
    values: Any
    """Anything with a length and slices. None where its type leaves no room for text."""
    as_list: Callable[[Any], list[Any]] = list
    """Gives the cells of one slice."""


def changed_cells(
    visitor: Visitor, columns: Sequence[Column], name: str, index: Column | None = None
) -> dict[int, list[Any]]:
    """All the cells of each column that has changed, by its place. `index` holds the labels of the rows."""
    cells: dict[int, list[Any]] = {}
    changed = set()
    for n, column in enumerate(columns):
        for old in _pieces(column, visitor):
            new = visitor.visit(old, label_name((column.label, name)))
            cells.setdefault(n, []).extend(new)
            if new is not old:
                changed.add(n)
    labels = [label for piece in _pieces(index, visitor) for label in piece] if index and cells else []
    for n, row, beside in _names_beside(columns, cells, labels):
        if (cell := visitor.visit(cells[n][row], beside)) is not cells[n][row]:
            cells[n][row] = cell
            changed.add(n)
    return {n: cells[n] for n in changed}


def _pieces(column: Column, visitor: Visitor) -> Iterator[list[Any]]:
    if column.values is not None:
        visitor.spend(len(column.values))
        for start in range(0, len(column.values), _ROWS):
            yield column.as_list(column.values[start : start + _ROWS])


def _names_beside(
    columns: Sequence[Column], cells: dict[int, list[Any]], labels: list[Any]
) -> Iterator[tuple[int, int, str]]:
    """The column, row and name of each cell that goes by its row's label, or by another cell of its row."""
    for row, label in enumerate(labels):
        if name := telling(label_name(label)):
            yield from ((n, row, name) for n in cells)
    titles = {n: label_name(columns[n].label) for n in cells}
    if holders := [n for n in cells if role(titles[n]) == "value"]:
        for row, texts in enumerate(
            zip(*(cells[n] for n in cells if role(titles[n]) == "name"), strict=True)
        ):
            if name := next(filter(None, map(telling, texts)), ""):
                yield from ((n, row, name) for n in holders)
    elif len(columns) == len(cells) == 2 and not any(titles.values()):
        for row, pair in enumerate(zip(*cells.values(), strict=True)):
            if name := item_name([pair], 0):
                yield 1, row, name
