"""Tries a sample call on a rule that is not saved yet, with the code that agents use on the org's rules."""

from collections.abc import Sequence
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
from tipstaff._rules.environment import Environment
from tipstaff._rules.index import RuleIndex

_ROOT = "/the-agents-folder"
"""Where relative paths start, in place of a folder that only the agent knows."""


class Trial(NamedTuple):
    matches: bool
    """Whether the draft does."""
    deciding: Row | None
    """The strictest of the org's rules that match, with the draft among them."""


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
    return Trial(any(row is draft for row in matching), deciding)
