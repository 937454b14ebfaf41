"""Whether an `if` or `unless` fits a tool's schema. Only a policy that has one imports this."""

from collections.abc import Iterator
from itertools import product

from tipstaff._arguments.json_schema import Schema, _types
from tipstaff._arguments.names import Field, _branches_at, field_at, hint_for
from tipstaff._policy.checks import Problem
from tipstaff._rules.cel.rewrite import ARITHMETIC, READ, Read
from tipstaff._rules.cel.tree import Apply, Collection, Constant, Loop, Name, Node, number
from tipstaff._rules.clause import Clause
from tipstaff._rules.rule import CompiledRule

_Path = tuple[str | None, ...]
_EQUALITIES = ("_==_", "_!=_", "@in")
_COMPARISONS = (*_EQUALITIES, "_<_", "_<=_", "_>_", "_>=_")
# Pydantic describes a Decimal as a number or a string.
_OF_SCHEMA = {"string": "string", "integer": "number", "number": "number", "number string": "decimal"}
_OF_NAME = {"int": "number", "size": "number", "double": "number", "string": "string"}
_NO_TIME = "is JSON data, which CEL does not take for a time; write timestamp(...) round it"
_WORDS = {"string": "text", "decimal": "a Decimal or other text"}


def expression_misfits(rule: CompiledRule, tool: str, schema: Schema) -> Iterator[Problem]:
    expressions = [clause.expression for clause in rule.clauses]
    # A rule that looks at `tool` may read each argument for only some of its tools.
    picks_tools = "tool" in rule.variables
    is_exact = rule.name.prefix is None and not picks_tools
    probed = [read.path for each in expressions for read in each.reads if read.use in ("has", "members")]
    for clause in rule.clauses:
        start = f"in `{clause.keyword}`: "
        missing: list[_Path] = []
        for read in clause.expression.reads:
            hint = field_read(read, schema)
            if isinstance(hint, str) and not _is_within(read, missing):
                missing.append(read.path)
                certain = is_exact and (not _is_within(read, probed) or hint.startswith("; did you mean"))
                text = f"{start}{tool} has no argument {(name := name_of(read))!r}{hint}"
                yield Problem("unknown-argument", rule.source, text, certain, None if certain else name)
        for kind, name, problem in () if picks_tools else _Kinds(clause, schema).clashes():
            yield Problem(kind, rule.source, f"{start}{name!r} of {tool} {problem}", is_exact)


def _is_within(read: Read, paths: list[_Path]) -> bool:
    return any(read.path[: len(path)] == path for path in paths)


def argument_in(node: Node, clause: Clause) -> Read | None:
    """The use of an argument that the node stands for, if it is one."""
    if not (isinstance(node, Apply) and node.function == READ):
        return None
    read = next(read for place, read in enumerate(clause.expression.reads) if number(place) == node.args[0])
    return read if read.path[0] == "args" else None


def name_of(read: Read) -> str:
    return ".".join(filter(None, read.path[1:]))


def field_read(read: Read, schema: Schema) -> Field | str:
    """What the schema says of the value. For an argument that it does not have, a hint."""
    names: list[str] = []
    if read.path[0] != "args":
        return Field(set(), None)
    for last, name in zip(read.path, read.path[1:], strict=False):
        if name is not None:
            names.append(name)
        elif isinstance(branches := _branches_at(schema, names), str):
            return branches
        elif last is None or not any("array" in _types(each) for each in branches):
            return Field(set(), None)  # A list's items have its schema. A computed key may lead anywhere.
    return field_at(schema, names)


def operand_pairs(call: Apply) -> Iterator[tuple[Node, Node]]:
    """The two sides of an operator, both ways round. `in` has a pair for each item that is written out."""
    left, right = call.args
    others = [right]
    if call.function == "@in" and isinstance(right, Collection):
        others = right.items[::2] if right.is_map else right.items
    yield from (*product([left], others), *product(others, [left]))


class _Kinds:
    """The types that the schema gives an expression's parts, which CEL learns only from a call."""

    def __init__(self, clause: Clause, schema: Schema) -> None:
        self._clause, self._schema = clause, schema

    def clashes(self) -> Iterator[tuple[str, str, str]]:
        calls = self._clause.expression.calls
        if any(call.function == "type" for call in calls):  # Its author has seen to the types.
            return
        for call in (call for call in calls if call.function.startswith("get")):
            if read := argument_in(call.args[0], self._clause):
                yield "type", name_of(read), _NO_TIME
        for call in (call for call in calls if call.function in (*_COMPARISONS, *ARITHMETIC)):
            for one, other in operand_pairs(call):
                if (read := argument_in(one, self._clause)) and (
                    clash := self._clash(call.function, one, other)
                ):
                    yield clash[0], name_of(read), clash[1]
                    break

    def _clash(self, function: str, one: Node, other: Node) -> tuple[str, str] | None:
        own, theirs, values = self._kind(one), self._kind(other), self._field(one).values
        text = other.text if isinstance(other, Constant) and function in _EQUALITIES else None
        if other == Name("now"):
            return "type", _NO_TIME
        is_for_numbers = function not in _EQUALITIES and theirs != "string"
        if (own in ("string", "decimal") and theirs == "number") or (own == "decimal" and is_for_numbers):
            return (
                "type",
                f"is {_WORDS[own]}, which CEL does not take for a number; write double(...) round it",
            )
        if own == "number" and theirs == "string":
            return "type", "is a number, which CEL does not take for text"
        if text is not None and values and text not in values:
            return "unknown-value", f"has no value {text!r}{hint_for(text, [*map(str, values)])}"
        return None

    def _field(self, node: Node) -> Field:
        read = argument_in(node, self._clause)
        field = read and read.use in ("value", "members") and field_read(read, self._schema)
        return field if isinstance(field, Field) else Field(set(), None)

    def _kind(self, node: Node) -> str:
        """Empty where it is not known."""
        match node:
            case Constant(kind):
                return _OF_NAME.get(kind, "")
            case Loop(accumulator="@value"):  # The check for NaN round a calculation.
                return self._kind(node.start)
            case Loop(accumulator="@pair", start=Collection(operands)):
                return next(filter(None, map(self._kind, operands)), "")
            case Apply(function) if function != READ:
                return _OF_NAME.get(function, "")
        if (read := argument_in(node, self._clause)) and read.use == "size":
            return "number"
        return _OF_SCHEMA.get(" ".join(sorted(self._field(node).types)), "")
