"""Judges recorded calls under another policy, and groups those whose verdict would change."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tipstaff._audit.record import CallRecord
from tipstaff._classification.labelling import sends_outward
from tipstaff._crossover.rule import SOURCE as CROSSOVER
from tipstaff._engine.judgement import Judgement
from tipstaff._finding import DENY, Verdict
from tipstaff._permission.rules import limit_behind
from tipstaff._permission.scope import SOURCE as SCOPE
from tipstaff._policy.checks.fit import rules_for
from tipstaff._reading.profile import arguments_of
from tipstaff._review.logic.standing import RANK
from tipstaff._review.recorded import arguments_in, has_marker, tool_in, verdict_in
from tipstaff._review.sandbox import Sandbox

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
        decision, judgement = self._sandbox.weigh(
            tool_in(record, self._sandbox), arguments_in(record), "", record["context"]
        )
        new, cause = decision.verdict, (decision.source, decision.rule)
        totals["calls"] += 1
        if judgement is not None and (missing := self._missing(record, judgement)):
            outcome, said, cause = "unknown", "unknown", ("", f"the log does not hold all of {missing}")
        else:
            if new is not old and (ceiling := _held_by_session(record)) and RANK[ceiling] < RANK[new]:
                new = ceiling
                totals["held_by_session"] += new is old
            outcome, said = (
                "same" if new is old else "looser" if RANK[new] > RANK[old] else "tighter",
                str(new),
            )
        totals[outcome] += 1
        if outcome == "same":
            return
        if decision.gate != "permission" and outcome != "unknown":
            cause = decision.source, decision.reason  # The rule's text names this one call's file.
        change = Change(record["agent"], record["tool"], str(old), said, *cause)
        is_kept = change in self.groups or len(self.groups) < GROUPS
        group = self.groups.setdefault(change if is_kept else _OTHERS, Group())
        group.count += 1
        if len(group.examples) < _EXAMPLES and all(each["args"] != record["args"] for each in group.examples):
            group.examples.append({"id": record["id"], "args": record["args"]})

    def _missing(self, record: CallRecord, judgement: Judgement) -> str | None:
        """What was masked or cut, where the verdict could turn on it."""
        altered = set(record["altered"])
        masked = {name for name, value in record["context"].items() if has_marker(value)}
        if not (altered or masked):
            return None
        rules = [rule for layer in judgement.case.layers for rule in layer.limits]
        rules += rules_for(judgement.case.policy, judgement.case.tool)
        reading = judgement.case.reading
        tested = {name.partition(".")[0] for rule in rules for name in rule.when} | arguments_of(
            reading.profile
        )
        in_context = masked & {name.partition(".")[0] for rule in rules for name in rule.context}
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
        return by_name.winner.verdict is DENY and not is_conditional and not has_marker(record["context"])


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
