"""Sorts the log's calls into those that a rule may cover and those that none may."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from tipstaff._audit.record import CallRecord
from tipstaff._budgets.overruns import SOURCE as BUDGET
from tipstaff._crossover.rule import SOURCE as CROSSOVER
from tipstaff._engine.judgement import Judgement
from tipstaff._errors import LimitError
from tipstaff._finding import ALLOW, ASK
from tipstaff._permission.case import Case
from tipstaff._permission.requester import unknown_requester
from tipstaff._permission.rules import ordinary_allows
from tipstaff._reading.profile import Profile, arguments_of
from tipstaff._reading.tool import Tool
from tipstaff._review.held import Held, was_held
from tipstaff._review.recorded import arguments_in, tool_in, verdict_in
from tipstaff._review.sandbox import Sandbox
from tipstaff._review.unknowns import Unknowns
from tipstaff._rules.environment import Environment
from tipstaff._rules.only import Only
from tipstaff._rules.rule import CompiledRule, Test

DISTINCT_CALLS = 100_000
_FALLBACKS = ("tier", "default")
_CLAUSE = re.compile(r"ask: .* (if|unless) ")


@dataclass(slots=True, eq=False)
class Seen:
    """One distinct call."""

    tool: Tool
    args: dict[str, Any]
    context: dict[str, Any]
    altered: list[str]
    profile: Profile
    time: float
    count: int = 0

    def judge(self, sandbox: Sandbox) -> Judgement | None:
        """At its own time. A deny or ask on `seen` is taken not to match, or the record would name it."""
        sandbox.clock = lambda: self.time
        judgement = sandbox.weigh(self.tool, self.args, "", self.context)[1]
        if judgement and judgement.case.policy.recipes:
            return sandbox.reweigh(Unknowns(judgement.case, set(), set()).supposing(None))[1]
        return judgement


class Evidence:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._distinct = sandbox, 0
        self.approved: dict[tuple[str, str], dict[object, Seen]] = {}
        """By agent and tool."""
        self.rejected: dict[str, dict[object, Seen]] = {}
        """By tool, whichever agent asked."""
        self.agents: set[str] = set()
        self.prompts = 0
        self.left: Counter[str] = Counter()
        self.held = Held(sandbox)
        self.crossover: Counter[str] = Counter()
        """How many calls the crossover rule held up: `refused`, `approved`, or only known as `prompted`."""
        self._spellings: dict[str, str] = {}

    def add(self, record: CallRecord) -> None:
        self.agents.add(record["agent"])
        name = self._spellings.setdefault(record["tool"].casefold(), record["tool"])
        is_held = was_held(record) and self.held.add(record)
        if record.get("approval") == "rejected":
            self._note(self.rejected.setdefault(name, {}), self._seen(record), record)
            return
        if is_held:
            self.prompts += 1
            not_approved = "prompted" if record.get("prompted") else "refused"
            self.crossover["approved" if record["ran"] else not_approved] += 1
            self.left[f"{name}: no allow lifts the ask at {CROSSOVER}"] += 1
            return
        if not record["ran"] or verdict_in(record) is ALLOW:
            return
        seen = self._seen(record)
        if (judgement := seen.judge(self._sandbox)) is None:
            return
        # In observe mode, a call that wants a rule is recorded as denied under a restricted tier, and
        # where its requester is unknown. An allow ends both.
        nameless = (deny := unknown_requester(judgement.case, False)) and deny.rule
        if verdict_in(record) is not ASK and record["step"] != "tier" and record["rule"] != nameless:
            return
        # Judged alone, a call may pass what its session's records or a budget's total held it up for.
        case, asked_by = judgement.case, _conditional_ask(record)
        may_recur = case.tallies or case.policy.may_have_clauses
        if judgement.winner.verdict is ALLOW and not (asked_by and may_recur):
            return
        self.prompts += 1
        firm = [each for each in judgement.findings if each.step not in _FALLBACKS and each.rule != nameless]
        if firm := [finding for finding in firm if finding.verdict is not ALLOW]:
            self.left[f"{name}: no allow lifts the {firm[0].verdict} at {firm[0].source}"] += 1
        elif asked_by:
            self.left[f"{name}: no allow lifts the ask at {asked_by}"] += 1
        elif rule := _unmet_allow(case):
            self.left[
                f"{name}: an allow would go round the `{rule.clauses[0].keyword}` at {rule.source}"
            ] += 1
        elif (
            record["step"] not in _FALLBACKS
            and record["source"].startswith("floor:")
            and not was_held(record)
        ):
            self.left[f"{name}: no allow lifts the ask at {record['source']}"] += 1
        elif set(record["altered"]) & {"...", *arguments_of(case.reading.profile)}:
            self.left[f"{name}: the log does not hold all of the arguments"] += 1
        else:
            self._note(self.approved.setdefault((record["agent"], name), {}), seen, record)

    def _note(self, calls: dict[object, Seen], seen: Seen, record: CallRecord) -> None:
        key = (seen.tool, record["args_digest"], repr(record["context"]))
        if key not in calls:
            if (distinct := self._distinct + 1) > DISTINCT_CALLS:
                raise LimitError(f"the log holds more than {DISTINCT_CALLS:,} different prompts; use --since")
            self._distinct = distinct
            calls[key] = seen
        calls[key].count += 1

    def _seen(self, record: CallRecord) -> Seen:
        tool, args = tool_in(record, self._sandbox), arguments_in(record)
        profile = self._sandbox.policy.profile_of(tool.name, args, tool.profiles, tool.aliases)
        return Seen(tool, args, record["context"], record["altered"], profile, record["time"])


def _conditional_ask(record: CallRecord) -> str | None:
    """The budget, or the rule with an `if` or `unless`, that asked about the call."""
    rows = [(step, source, rule) for _, step, _, source, rule, _ in record["trace"]]
    for step, source, rule in rows or [(record["step"], record["source"], record["rule"])]:
        if step == "firm_ask" and (source.startswith(BUDGET) or _CLAUSE.match(rule)):
            return source
    return None


def _unmet_allow(case: Case) -> CompiledRule | None:
    """An allow that is meant for such a call, so that only its expression led to the prompt."""
    for rule in ordinary_allows(case):
        tests = rule.conditions(case.environment) if rule.clauses else None
        if tests and all(test in rule.clauses or _is_met(test, case.environment) for test in tests):
            return rule
    return None


def _is_met(test: Test, env: Environment) -> bool:
    if isinstance(test, Only):
        return test.covers(env) or bool(test.commands_covered(env))
    return test.may_match(env)
