"""Parses a line's outline with tree-sitter-bash, and checks its answer against the scanner's."""

import threading
from collections import deque
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from tipstaff._reading.shell.syntax import (
    Branches,
    Chain,
    Expansion,
    For,
    Function,
    Gap,
    Node,
    Pipeline,
    Redirect,
    Redirected,
    Sequence,
    Simple,
    Subshell,
    Unreadable,
    While,
)

if TYPE_CHECKING:
    import tree_sitter

Item: TypeAlias = Simple | For | Function | Expansion | list[Redirect] | str
T = TypeVar("T")

_ENDS_A_COMMAND = frozenset(("c", "fi", "done", "esac", "}", ")"))
_STARTS_A_COMMAND = frozenset(("c", "c ( )", "for v in c ;", "case c in", "if", "while", "until", "{", "("))
_JOINS_COMMANDS = frozenset((";", "&", "|", "&&", "||"))
_NEEDS_MORE = frozenset(("|", "&&", "||"))
_per_thread = threading.local()


class Outline:
    """A line with `c` in place of each command, and in order the items that were taken out of it.

    Operators are items too, and leave only a `;`. Given a long mix of `|` and `||`, tree-sitter weighs
    every way to group them, and runs out of memory.
    """

    __slots__ = ("after_command", "broken", "items", "last", "tokens")

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.items: deque[Item] = deque()
        self.last = ""
        self.after_command = False
        self.broken = False

    def add(self, token: str, item: Item | None = None) -> None:
        starts, joins = token in _STARTS_A_COMMAND, token in _JOINS_COMMANDS
        # tree-sitter would take a command that follows another for an argument.
        self.broken |= starts if self.after_command else joins or (self.last in _NEEDS_MORE and not starts)
        if joins or (self.after_command and token not in (")", ";;")):
            self.tokens.append(";")
        if not joins:
            self.tokens.append(token)
        elif token != ";":
            item = token
        if item is not None:
            self.items.append(item)
        self.last, self.after_command = token, token in _ENDS_A_COMMAND


def assemble(outline: Outline) -> Node:
    items = outline.items.copy()
    if outline.broken or outline.last in _NEEDS_MORE:
        raise Unreadable
    if len(items) == 1 and outline.tokens in (["c"], ["c", ";"]):
        return _take(items, Simple)
    text = " ".join([*outline.tokens, "\n"])
    root = _parse_short(text) if len(text) < 200 else _parse(text)
    if root.has_error:
        raise Unreadable
    node = _sequence(root.children, items)
    if items:
        raise Unreadable  # The parser overlooked a command.
    return node


def salvage(outline: Outline) -> Node:
    """The commands and pipes of a line that cannot be parsed, so that a deny still finds them."""
    pipelines: list[list[Node]] = []
    for previous, item in pairwise([";", *outline.items]):
        if isinstance(item, Simple):
            if previous != "|" or not pipelines:
                pipelines.append([])
            pipelines[-1].append(item)
    return Sequence([*map(_pipeline, pipelines), Gap()])


def _parse(text: str) -> "tree_sitter.Node":
    parser: tree_sitter.Parser | None = getattr(_per_thread, "parser", None)
    if parser is None:
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        parser = _per_thread.parser = Parser(Language(tree_sitter_bash.language()))
    return parser.parse(text.encode()).root_node


_parse_short = lru_cache(512)(_parse)  # Most lines share a few outlines, such as `c ; c`.


def _take(items: deque[Item], kind: type[T]) -> T:
    item = items.popleft() if items else None
    if not isinstance(item, kind):
        raise Unreadable
    return item


def _sequence(children: "list[tree_sitter.Node]", items: deque[Item]) -> Node:
    steps: list[Node] = []
    links: list[tuple[str, list[Node]]] = [("", [])]
    for child in children:
        if not child.is_named:
            continue
        links[-1][1].append(_statement(child, items))
        operator = _take(items, str) if items and isinstance(items[0], str) else ";"
        if operator in ("&&", "||"):
            links.append((operator, []))
        elif operator != "|":
            joined = [(before, _pipeline(stages)) for before, stages in links]
            step = Chain(joined) if len(joined) > 1 else joined[0][1]
            steps.append(Subshell(step, background=True) if operator == "&" else step)
            links = [("", [])]
    if links != [("", [])]:
        raise Unreadable
    return steps[0] if len(steps) == 1 else Sequence(steps)


def _pipeline(stages: list[Node]) -> Node:
    return Pipeline(stages) if len(stages) > 1 else stages[0]


def _statement(node: "tree_sitter.Node", items: deque[Item]) -> Node:
    kind = node.type
    if kind == "command" and node.child_count == 1:
        return _take(items, Simple)
    children = node.children
    if kind == "function_definition":
        return Function(_take(items, Function).name, _statement(children[-1], items))
    body = _compound(kind, children, items)
    redirects: list[Any] = _take(items, list)
    return Redirected(body, redirects) if redirects else body


def _compound(kind: str, children: "list[tree_sitter.Node]", items: deque[Item]) -> Node:
    match kind:
        case "subshell":
            return Subshell(_sequence(children, items))
        case "compound_statement":
            return Sequence([_sequence(children, items)])
        case "for_statement":
            return _take(items, For)._replace(body=_sequence(children[-1].children, items))
        case "while_statement":
            test = _sequence(children[:-1], items)
            return While(test, _sequence(children[-1].children, items), children[0].type == "until")
        case "if_statement":
            then = [child.type for child in children].index("then")
            clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
            test = _sequence(children[:then], items)
            first = _sequence(children[then : len(children) - len(clauses) - 1], items)
            return Branches(test, [first, *(_sequence(clause.children, items) for clause in clauses)])
        case "case_statement":
            subject = _take(items, Expansion)
            arms = (child.children[2:] for child in children if child.type == "case_item")
            return Branches(subject, [Sequence([_take(items, Expansion), _sequence(a, items)]) for a in arms])
    raise Unreadable
