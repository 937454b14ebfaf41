"""An expression's syntax tree. The library gives it out and takes it back only as protobuf.

The field numbers are those of `syntax.proto` and `checked.proto` in CEL's specification.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple


class Constant(NamedTuple):
    kind: str
    """`string`, `int`, `double`, `bool` and so on."""
    text: str | None
    """The value, if it is a string."""
    wire: bytes


class Name(NamedTuple):
    name: str


class Select(NamedTuple):
    operand: "Node"
    field: str
    is_test: bool
    """Whether it stands in `has()`."""


class Apply(NamedTuple):
    function: str
    """An operator is a function too, such as `_+_`."""
    args: list["Node"]
    is_method: bool = False
    """Whether the first argument stands before a dot."""


class Collection(NamedTuple):
    items: list["Node"]
    """For a map, keys and values in turn."""
    is_map: bool = False


class Loop(NamedTuple):
    """What `all`, `exists`, `map` and the like stand for."""

    item: str
    items: "Node"
    accumulator: str
    start: "Node"
    goes_on: "Node"
    step: "Node"
    result: "Node"


Node = Constant | Name | Select | Apply | Collection | Loop
_KINDS = {1: "null", 2: "bool", 3: "int", 4: "uint", 5: "double", 6: "string", 7: "bytes"}
_PARSED = "type.googleapis.com/cel.expr.ParsedExpr"


def number(value: int) -> Constant:
    return Constant("int", None, _field(3, value))


def from_checked(wire: bytes) -> Node:
    return _node(_fields(_fields(wire)[2][0])[4][0])


def as_parsed(node: Node) -> bytes:
    return _field(1, _PARSED) + _field(2, _field(2, _wire(node, count(1))))


def _node(wire: bytes) -> Node:
    kind, [body] = next(item for item in _fields(wire).items() if item[0] != 2)  # 2 is the node's id.
    fields = _fields(body)
    if kind == 3:
        [(which, [value])] = fields.items()
        return Constant(_KINDS[which], value.decode() if which == 6 else None, body)
    if kind == 4:
        return Name(fields[1][0].decode())
    if kind == 5:
        return Select(_node(fields[1][0]), fields[2][0].decode(), bool(fields[3]))
    if kind == 6:
        return Apply(fields[2][0].decode(), list(map(_node, fields[1] + fields[3])), bool(fields[1]))
    if kind == 7:
        return Collection(list(map(_node, fields[1])))
    if kind == 8 and not fields[1]:
        entries = map(_fields, fields[2])
        return Collection([_node(part) for entry in entries for part in entry[3] + entry[4]], is_map=True)
    if kind == 9:
        items, start, goes_on, step, result = (_node(fields[place][0]) for place in (2, 4, 5, 6, 7))
        return Loop(fields[1][0].decode(), items, fields[3][0].decode(), start, goes_on, step, result)
    raise ValueError("protobuf messages cannot be used")


def _wire(node: Node, ids: Iterator[int]) -> bytes:
    def part(place: int, value: Node | str) -> bytes:
        return _field(place, value if isinstance(value, str) else _wire(value, ids))

    match node:
        case Constant():
            kind, body = 3, node.wire
        case Name(name):
            kind, body = 4, part(1, name)
        case Select(operand, field, is_test):
            kind, body = 5, part(1, operand) + part(2, field) + _field(3, is_test)
        case Apply(function, args, is_method):
            given = (part(1 if is_method and not place else 3, each) for place, each in enumerate(args))
            kind, body = 6, part(2, function) + b"".join(given)
        case Collection(items, False):
            kind, body = 7, b"".join(part(1, each) for each in items)
        case Collection(items):
            entries = (
                part(3, key) + part(4, value) for key, value in zip(items[::2], items[1::2], strict=True)
            )
            kind, body = 8, b"".join(_field(2, _field(1, next(ids)) + entry) for entry in entries)
        case Loop():
            kind, body = 9, b"".join(map(part, count(1), node))
    return _field(2, next(ids)) + _field(kind, body)


def _fields(wire: bytes) -> defaultdict[int, list[Any]]:
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(wire):
        tag, at = _read_varint(wire, at)
        value, at = (8, at) if tag & 7 == 1 else _read_varint(wire, at)
        fields[tag >> 3].append(wire[at : (at := at + value)] if tag & 7 else value)
    return fields


def _read_varint(wire: bytes, at: int) -> tuple[int, int]:
    end = next(place for place in count(at) if wire[place] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(wire[at:end])), end


def _field(place: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(place << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(place << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
