"""Writes a large value as JSON in pieces, since no other thread runs while the encoder works on one."""

from collections.abc import Iterable, Iterator
from json import JSONEncoder
from typing import Any

from tipstaff._reading.sizes import Sizes

PIECE = 128 * 1024


def json_pieces(encoder: JSONEncoder, value: object) -> Iterable[str]:
    """Joined, they are `encoder.encode(value)`. Raises `LimitError` as `Sizes` does."""
    sizes = Sizes()
    return [encoder.encode(value)] if sizes.of(value) <= PIECE else _pieces(encoder, value, sizes, ())


def _pieces(encoder: JSONEncoder, value: Any, sizes: Sizes, inside: tuple[int, ...]) -> Iterator[str]:
    kind = type(value)
    if sizes.of(value) <= PIECE or kind not in (str, list, tuple, dict):
        yield encoder.encode(value)
    elif kind is str:
        yield '"'
        yield from (encoder.encode(value[at : at + PIECE])[1:-1] for at in range(0, len(value), PIECE))
        yield '"'
    elif id(value) in inside:
        raise ValueError("it refers to itself")
    else:
        yield "{" if kind is dict else "["
        keys = sorted(value) if kind is dict and encoder.sort_keys else list(value)
        items = [value[key] for key in keys] if kind is dict else keys
        for start, end in _runs(items, sizes):
            yield encoder.item_separator if start else ""
            if end - start > 1:
                run = items[start:end]
                yield encoder.encode(dict(zip(keys[start:end], run, strict=True)) if kind is dict else run)[
                    1:-1
                ]
            else:
                yield encoder.encode({keys[start]: 0})[1:-2] if kind is dict else ""
                yield from _pieces(encoder, items[start], sizes, (*inside, id(value)))
        yield "}" if kind is dict else "]"


def _runs(items: list[object], sizes: Sizes) -> Iterator[tuple[int, int]]:
    """The start and end of each run of items that fits in a piece, or that is one item."""
    start = total = 0
    for n, item in enumerate(items):
        size = 8 if type(item) is int or type(item) is float else 8 + sizes.of(item)
        if (total := total + size) > PIECE and n > start:
            yield start, n
            start, total = n, size
    yield start, len(items)
