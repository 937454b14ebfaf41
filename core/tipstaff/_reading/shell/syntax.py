"""The shape of a shell line, before anything in it is expanded."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

HOLE = "\0"
"""Stands in text for something that is known only at run time. No real argument can hold it."""


class Unreadable(Exception):
    """The text is not valid shell, or shells disagree on what it runs."""


class Text(NamedTuple):
    text: str
    quoted: bool


class Variable(NamedTuple):
    name: str
    quoted: bool
    operation: "tuple[Piece, ...]" = ()
    """What follows the name inside braces, such as `:-default`."""


class Substitution(NamedTuple):
    body: "Node"
    quoted: bool
    opener: str
    """`$` for a command's output, `<` or `>` for a process that stands in for a file."""


class Arithmetic(NamedTuple):
    pieces: "tuple[Piece, ...]"


Piece: TypeAlias = Text | Variable | Substitution | Arithmetic
Word: TypeAlias = str | tuple[Piece, ...]
"""A `str` is a word that needs no expansion."""


@dataclass(slots=True)
class Redirect:
    descriptor: str
    operator: str
    target: Word
    """For a heredoc, its body."""


class Assignment(NamedTuple):
    name: str
    value: Word
    kind: str
    """`=`, `+=`, or `array` where the name does not get this one value."""


@dataclass(slots=True)
class Simple:
    words: list[Word | Assignment] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    negated: bool = False


class Pipeline(NamedTuple):
    stages: "list[Node]"


class Chain(NamedTuple):
    """Commands joined by `&&` and `||`, each with the operator before it."""

    links: "list[tuple[str, Node]]"


class Sequence(NamedTuple):
    steps: "list[Node]"


class Subshell(NamedTuple):
    body: "Node"
    background: bool = False


class Branches(NamedTuple):
    """An `if` or a `case`: the test runs, and any of the arms may."""

    test: "Node"
    arms: "list[Node]"


class While(NamedTuple):
    test: "Node"
    body: "Node"
    until: bool


class For(NamedTuple):
    name: str
    words: list[Word]
    body: "Node"


class Function(NamedTuple):
    name: str
    body: "Node"


class Redirected(NamedTuple):
    body: "Node"
    redirects: list[Redirect]


class Expansion(NamedTuple):
    """Words that are expanded and not run: the subject and patterns of a `case`."""

    words: list[Word]


class Gap(NamedTuple):
    """Marks a line that could not be read whole."""


Node: TypeAlias = (
    Simple
    | Pipeline
    | Chain
    | Sequence
    | Subshell
    | Branches
    | While
    | For
    | Function
    | Redirected
    | Expansion
    | Gap
)
