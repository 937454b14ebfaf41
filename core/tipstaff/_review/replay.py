"""Judges recorded calls under another policy, and groups those whose verdict would change."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tipstaff._audit.record import CallRecord
from tipstaff._budgets.overruns import SOURCE as BUDGET
from tipstaff._budgets.overruns import limit_of
from tipstaff._classification.labelling import sends_outward
from tipstaff._crossover.rule import SOURCE as CROSSOVER
from tipstaff._decision import Decision
from tipstaff._engine.judgement import Judgement
from tipstaff._finding import ALLOW, ASK, DENY, Verdict
from tipstaff._permission.requester import unknown_requester
from tipstaff._permission.rules import limit_behind
from tipstaff._permission.scope import SOURCE as SCOPE
from tipstaff._policy.checks.fit import rules_for
from tipstaff._reading.profile import arguments_of
from tipstaff._review.logic.standing import RANK
from tipstaff._review.people import requester_key
from tipstaff._review.recorded import altered_context, arguments_in, counted_by_budgets, tool_in, verdict_in
from tipstaff._review.sandbox import Sandbox
from tipstaff._review.unknowns import Unknowns

GROUPS = 1000
_EXAMPLES = 3
_OF_THE_MOMENT = ("rate_limit", "spin", "outward", "error")
_HELD = ("decided", "agreed", "overridden", "not lifted")


class Change(NamedTuple):
    agent: str
    tool: str
    old: str
    new: str
    """A verdict, or `unknown`."""
    source: str
    rule: str


_OTHERS = Change("*", "*", "various", "various", "", f"all changes beyond the first {GROUPS:,} kinds")


@dataclass
class Group:
    count: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)


class Replay:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        detect = sandbox.policy.settings.classification.detect.values()
        self._detectors_decide = any(each.arguments in ("ask", "block") for each in detect)
        self.groups: dict[Change, Group] = {}
        self.totals = dict.fromkeys(("calls", "same", "looser", "tighter", "unknown", "held_by_session"), 0)

    def add(self, record: CallRecord) -> None:
        old, totals = verdict_in(record), self.totals
        decision, judgement, verdicts, lacking = self._judged(record)
        nameless = judgement and unknown_requester(judgement.case, False)  # It denies a held ask too.
        held = {_held(verdict, record) for verdict in verdicts}
        new, *others = sorted({DENY if nameless and verdict is ASK else verdict for verdict in held})
        totals["calls"] += 1
        if judgement is not None and (missing := self._missing(record, judgement)):
            outcome, said, cause = "unknown", "unknown", ("", f"the log does not hold all of {missing}")
        elif others:
            text = f"the log does not hold {lacking}; the verdict may be {' or '.join([new, *others])}"
            outcome, said, cause = "unknown", "unknown", ("", text)
        elif new is old:
            totals["same"] += 1
            totals["held_by_session"] += verdicts != {old}
            return
        else:
            outcome, said = "looser" if RANK[new] > RANK[old] else "tighter", str(new)
            cause = decision.source, _rule_behind(decision, judgement)
            if nameless and new is DENY and decision.verdict is not DENY:
                cause = nameless.source, nameless.rule
        totals[outcome] += 1
        change = Change(record["agent"], record["tool"], str(old), said, *cause)
        is_kept = change in self.groups or len(self.groups) < GROUPS
        group = self.groups.setdefault(change if is_kept else _OTHERS, Group())
        group.count += 1
        if len(group.examples) < _EXAMPLES and all(each["args"] != record["args"] for each in group.examples):
            group.examples.append({"id": record["id"], "args": record["args"]})

    def _judged(self, record: CallRecord) -> tuple[Decision, Judgement | None, set[Verdict], str]:
        """The call with no unknown having a say, the verdicts that they could lead to, and their names."""
        sandbox = self._sandbox
        sandbox.clock = lambda: record["time"]
        decision, judgement = sandbox.weigh(
            tool_in(record, sandbox), arguments_in(record), "", record["context"]
        )
        unknowns = judgement and Unknowns(judgement.case, set(record["altered"]), altered_context(record))
        if not (unknowns and unknowns.names):
            return decision, judgement, {decision.verdict}, ""
        supposed = [sandbox.reweigh(unknowns.supposing(verdict)) for verdict in (None, *Verdict)]
        return *supposed[0], {each.verdict for each, _ in supposed}, ", ".join(sorted(unknowns.names))

    def _missing(self, record: CallRecord, judgement: Judgement) -> str | None:
        """What was masked or cut, where the verdict could turn on it."""
        altered, masked = set(record["altered"]), altered_context(record)
        if not (altered or masked):
            return None
        rules = [rule for layer in judgement.case.layers for rule in layer.limits]
        rules += rules_for(judgement.case.policy, judgement.case.tool)
        reading = judgement.case.reading
        tested = {name.partition(".")[0] for rule in rules for name in rule.when} | arguments_of(
            reading.profile
        )
        tested |= counted_by_budgets(judgement.case, "args")
        in_context = masked & {name.partition(".")[0] for rule in rules for name in rule.context}
        in_context |= masked & counted_by_budgets(judgement.case, "context")
        if judgement.winner.verdict is not ALLOW and unknown_requester(judgement.case, False):
            # The name may lie in a value that was cut, or among the keys that were left out.
            in_context |= masked & {str(requester_key(judgement.case.policy)).partition(".")[0], "..."}
        scanned = (
            self._detectors_decide or sends_outward(reading) or judgement.case.policy.providers.has_rules
        )
        matters = (altered if scanned or "..." in altered else altered & tested) | in_context
        if not matters or self._is_refused_anyway(record, judgement, altered | masked):
            return None
        return ", ".join(sorted(matters)).replace("...", "the arguments")

    def _is_refused_anyway(self, record: CallRecord, judgement: Judgement, unsure: set[str]) -> bool:
        if judgement.winner.verdict is not DENY:
            return False
        if rule := limit_behind(judgement.winner, judgement.case):
            tested = {name.partition(".")[0] for name in (*rule.when, *rule.context)}
            if not (rule.specifier or tested & unsure or "..." in unsure):
                return True
        by_name = self._sandbox.judge_by_name(judgement.case.tool, "", record["context"])
        is_conditional = by_name.winner.step == "tier" and (by_name.conditional or by_name.aside)
        return by_name.winner.verdict is DENY and not is_conditional and not altered_context(record)


def _rule_behind(decision: Decision, judgement: Judgement | None) -> str:
    """Without what is so of this call alone, such as its file or its customer, which would split a group."""
    if decision.gate != "permission":
        return decision.reason
    if judgement is None:
        return decision.rule
    winner = judgement.winner
    if winner.overrun:
        return limit_of(judgement.case.policy.budgets[winner.source.removeprefix(BUDGET)])
    return judgement.mask(winner.rule) + (" (in doubt)" if winner.detail else "")


def _held(verdict: Verdict, record: CallRecord) -> Verdict:
    ceiling = None if verdict is verdict_in(record) else _held_by_session(record)
    return ceiling if ceiling and RANK[ceiling] < RANK[verdict] else verdict


def _held_by_session(record: CallRecord) -> Verdict | None:
    """The strictest verdict that came from the session's state, which the log does not hold."""
    rows = [
        (step, verdict, source) for _, step, verdict, source, _, effect in record["trace"] if effect in _HELD
    ]
    held = [
        Verdict(verdict)
        for step, verdict, source in rows or [(record["step"], verdict_in(record), record["source"])]
        if step in _OF_THE_MOMENT or source in (CROSSOVER, SCOPE, "kill switch")
    ]
    return min(held, key=RANK.__getitem__, default=None)
