"""Tries a sample call on a rule that is not saved yet, with the code that agents use on the org's rules."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._call import Call
from tipstaff._console.refusal import Refusal
from tipstaff._errors import LimitError
from tipstaff._finding import STRICTNESS, Verdict
from tipstaff._org.document import Row
from tipstaff._org.policy import reach
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.reading import Reading
from tipstaff._rules.condition import Condition
from tipstaff._rules.environment import Environment
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

_ROOT = "/the-agents-folder"
"""Where relative paths start, in place of a folder that only the agent knows."""


class Trial(NamedTuple):
    matches: bool
    """Whether the draft does."""
    deciding: Row | None
    """The strictest of the org's rules that match, with the draft among them."""
    gaps: list[str]
    """Where an argument that the sample lacks is why either of those two matches, or does not."""


def try_call(draft: Row, others: Sequence[Row], tool: str, agent: str, args: Any) -> Trial:
    """The call comes from within the draft's scope, and from `agent` if one is named."""
    if not isinstance(args, dict):
        raise Refusal(422, 'the sample\'s arguments are a JSON object, such as {"amount": 250}')
    reaches = {reach("org", None), reach("agent", agent), reach(draft.scope, draft.scopeId)}
    rows = {row.compile(""): row for row in (draft, *others) if reach(row.scope, row.scopeId) in reaches}
    allows, limits = RuleIndex(rows).naming(tool, agent)
    try:
        args = Snapshot(args).value
        reading = Reading(args, Profiles({}).of(tool, args), root=_ROOT)
        call = Environment(Call(tool, args, agent, "", {}), reading)
        matching = [rows[rule] for rule in (*limits, *allows) if rule.matches(call)]
    except LimitError as error:
        raise Refusal(422, f"an agent would refuse this call: {error}") from None
    deciding = max(matching, key=lambda row: (STRICTNESS[Verdict(row.action)], row is draft), default=None)
    told = (rule for rule in limits if rows[rule] is draft or rows[rule] is deciding)
    gaps = [gap for rule in told for gap in _gaps(rule, call, "this" if rows[rule] is draft else "the other")]
    return Trial(any(row is draft for row in matching), deciding, gaps)


def _gaps(rule: CompiledRule, call: Environment, which: str) -> Iterator[str]:
    matches = rule.matches(call)
    for test in rule.conditions(call) or ():
        if isinstance(test, Condition) and test.is_missing(call) and test.may_match(call) == matches:
            names, effect = " or ".join(map(repr, test.names)), "a match" if matches else "no match"
            yield f"The sample gives no {names}, and for {which} rule a missing argument counts as {effect}."
