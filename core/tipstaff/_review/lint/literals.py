"""Denies whose expression another spelling of a text gets past. Only a policy that has one imports this."""

from collections.abc import Iterator

from tipstaff._arguments.names import Field
from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.expressions import argument_in, field_read, name_of, operand_pairs
from tipstaff._review.lint.subject import Subject
from tipstaff._rules.cel.tree import Apply, Constant, Loop, Node
from tipstaff._rules.rule import CompiledRule

_MATCHES = ("_==_", "@in", "startsWith", "endsWith", "contains")


def exact_texts(subject: Subject, rules: list[CompiledRule]) -> Iterator[Problem]:
    """`rules` are those of one deny."""
    schemas = [known.schema or {} for rule in rules for known in subject.tools_of(rule)]
    for clause in rules[0].clauses:
        told = set()
        # The outermost call comes last.
        for call in (c for top in clause.expression.calls[-1:] for c in _needed(top, clause.keyword == "if")):
            for one, other in operand_pairs(call):
                read, text = argument_in(one, clause), other.text if isinstance(other, Constant) else None
                if not (read and name_of(read) and text) or text == text.swapcase() or read.path in told:
                    continue
                # A choice has no other spelling, and a mapping's keys are not tested by `when`.
                fields = [field_read(read, schema) for schema in schemas]
                if not fields or any(map(_is_free_text, fields)):
                    told.add(read.path)
                    yield Problem(
                        "exact-text",
                        rules[0].source,
                        f"`{clause.keyword}` compares text exactly, so {text.swapcase()!r:.60} in "
                        f"{name_of(read)!r} gets past this deny; test it under `when`, where a deny ignores "
                        "letter case and surrounding space, or compare its `.trim().lowerAscii()`",
                    )


def _needed(node: Node, denies_if: bool) -> Iterator[Apply]:
    """The comparisons in which a match leads to the deny. Where a mismatch does, no spelling escapes."""
    match node:
        case Apply("!_", [operand]):
            yield from _needed(operand, not denies_if)
        case Apply("_&&_" | "_||_", operands):
            yield from (call for operand in operands for call in _needed(operand, denies_if))
        case Loop():
            yield from _needed(node.step, denies_if)
        case Apply(function) if function in (_MATCHES if denies_if else ("_!=_",)):
            yield node


def _is_free_text(field: Field | str) -> bool:
    return isinstance(field, Field) and not field.values and (not field.types or "string" in field.types)
