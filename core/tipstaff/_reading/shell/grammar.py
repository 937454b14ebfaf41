"""Parses a line's outline with tree-sitter-bash, and checks its answer against the scanner's."""

import threading
from collections.abc import Iterator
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

Item: TypeAlias = Simple | For | Function | Expansion | list[Redirect]
T = TypeVar("T")

_ENDS_A_COMMAND = frozenset(("c", "fi", "done", "esac", "}", ")"))
_STARTS_A_COMMAND = frozenset(("c", "c ( )", "for v in c ;", "case c in", "if", "while", "until", "{", "("))
_JOINS_COMMANDS = frozenset((";", "&", "|", "&&", "||"))
_per_thread = threading.local()


class Outline:
    """A line with `c` in place of each command, and in order the items that were taken out of it."""

    __slots__ = ("after_command", "broken", "items", "tokens")

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.items: list[Item] = []
        self.after_command = False
        self.broken = False

    def add(self, token: str, item: Item | None = None) -> None:
        # tree-sitter would take a command that follows another for an argument.
        self.broken |= token in (_STARTS_A_COMMAND if self.after_command else _JOINS_COMMANDS)
        if self.after_command and token in ("then", "do", "else", "elif", "fi", "done", "esac", "}"):
            self.tokens.append(";")
        self.tokens.append(token)
        self.after_command = token in _ENDS_A_COMMAND
        if item is not None:
            self.items.append(item)


def assemble(outline: Outline) -> Node:
    items: Iterator[Item] = iter(outline.items)
    if outline.broken:
        raise Unreadable
    if outline.tokens in (["c"], ["c", ";"]):
        return _take(items, Simple)
    root = _parser().parse(" ".join([*outline.tokens, "\n"]).encode()).root_node
    if root.has_error:
        raise Unreadable
    node = _sequence(root.children, items)
    if next(items, None) is not None:
        raise Unreadable  # The parser overlooked a command.
    return node


def salvage(outline: Outline) -> Node:
    """The commands and pipes of a line that cannot be parsed, so that a deny still finds them."""
    commands = (item for item in outline.items if isinstance(item, Simple))
    pipelines: list[Pipeline] = []
    previous = ""
    for token in outline.tokens:
        if token == "c":
            if previous != "|" or not pipelines:
                pipelines.append(Pipeline([]))
            pipelines[-1].stages.append(next(commands))
        previous = token
    return Sequence([*(p if len(p.stages) > 1 else p.stages[0] for p in pipelines), Gap()])


def _parser() -> "tree_sitter.Parser":
    parser: tree_sitter.Parser | None = getattr(_per_thread, "parser", None)
    if parser is None:
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        parser = _per_thread.parser = Parser(Language(tree_sitter_bash.language()))
    return parser


def _take(items: Iterator[Item], kind: type[T]) -> T:
    item = next(items, None)
    if not isinstance(item, kind):
        raise Unreadable
    return item


def _sequence(children: "list[tree_sitter.Node]", items: Iterator[Item]) -> Node:
    steps: list[Node] = []
    for child in children:
        if child.is_named:
            steps.append(_statement(child, items))
        elif child.type == "&" and steps:
            steps[-1] = Subshell(steps[-1], background=True)
    return steps[0] if len(steps) == 1 else Sequence(steps)


def _statement(node: "tree_sitter.Node", items: Iterator[Item]) -> Node:
    kind = node.type
    if kind == "command" and node.child_count == 1:
        return _take(items, Simple)
    if kind in ("list", "pipeline"):
        return _chain(node, items)
    children = node.children
    if kind == "function_definition":
        return Function(_take(items, Function).name, _statement(children[-1], items))
    body = _compound(kind, children, items)
    redirects: list[Any] = _take(items, list)
    return Redirected(body, redirects) if redirects else body


def _compound(kind: str, children: "list[tree_sitter.Node]", items: Iterator[Item]) -> Node:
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


def _chain(node: "tree_sitter.Node", items: Iterator[Item]) -> Node:
    """Flattened without recursion, since the tree is as deep as the chain is long."""
    links: list[tuple[str, list[Node]]] = [("", [])]
    waiting = [node]
    while waiting:
        node = waiting.pop()
        kind = node.type
        if kind in ("list", "pipeline"):
            waiting += node.children[::-1]
        elif kind in ("&&", "||"):
            links.append((kind, []))
        elif kind != "|":
            links[-1][1].append(_statement(node, items))
    joined = [(operator, Pipeline(stages) if len(stages) > 1 else stages[0]) for operator, stages in links]
    return Chain(joined) if len(joined) > 1 else joined[0][1]
