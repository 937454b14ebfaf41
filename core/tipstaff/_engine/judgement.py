"""Deciding: a function from a `Case` to a `Judgement`, through the three gates in order.

It asks nobody and changes nothing. It looks beyond the case only to follow a path on the disk, to load a
record that an expression names, and to ask a provider for labels.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tipstaff._base.session_state import View
from tipstaff._budgets import overruns
from tipstaff._budgets.tally import Tally
from tipstaff._classification.assessment import Assessment
from tipstaff._decision import Decision, TraceEntry
from tipstaff._finding import ALLOW, ASK, CLASSIFICATION, DENY, LIFTABLE, PERMISSION, Cause, Finding, Verdict
from tipstaff._permission import ladder, rate_limit, rules
from tipstaff._permission.case import Case
from tipstaff._permission.cause import cause_of
from tipstaff._permission.requester import unknown_requester
from tipstaff._remember.keeping import is_same_context


class Judgement(NamedTuple):
    case: Case
    winner: Finding
    """What gives the verdict."""
    effect: Verdict
    """What happens to the call. In observe mode it may be looser than the verdict."""
    obstacles: Sequence[Finding]
    """The deny that takes effect, or every ask that a person must answer."""
    findings: Sequence[Finding]
    """All that had a say: the ladder from the top down, the budgets, and then the later gates."""
    aside: Sequence[Finding]
    """What matched and had no say."""
    assessment: Assessment | None
    """What the classification gate saw. None where the call was denied before it."""

    def decision(self, outcome: Finding | None = None) -> Decision:
        """The public form. `outcome` stands in for the winner where an ask has ended in a refusal."""
        winner = self.winner
        cause = None if outcome or winner.verdict is ALLOW else self.cause
        return Decision(winner.gate, outcome or winner, self.trace, self.mask, cause)

    def cause(self, finding: Finding) -> Cause:
        return cause_of(finding, self.case, self.assessment.echoes if self.assessment else ())

    @property
    def mask(self) -> Callable[[str], str]:
        """Masks the secrets in a text that may quote this call's arguments."""
        if self.assessment is not None and self.assessment.echoes:
            return partial(self.case.policy.classifier.mask_text, echoes=self.assessment.echoes)
        return self.case.policy.mask_rule

    @property
    def stands_alone(self) -> bool:
        """Whether the trace holds no more than the winner and the fallback."""
        findings, noted = self.findings, self.assessment and self.assessment.noted
        is_short = len(findings) <= 2 and self.winner is findings[0] and findings[-1].gate == PERMISSION
        doubted = self.case.moment and rules.allows_in_doubt(self.case)
        return is_short and not (self.aside or noted or doubted or any(self.case.broken_files))

    def trace(self) -> Iterator[TraceEntry]:
        """The winner, and then what became of every other finding."""
        winner, steps = self.winner, [finding.step for finding in self.findings]
        yield trace_entry(winner, "decided")
        for place, finding in enumerate(self.findings):
            if finding is winner:
                continue
            if "org_allow" in steps and place < steps.index("org_allow"):
                yield trace_entry(finding, "not lifted")
            else:
                yield trace_entry(finding, "agreed" if finding.verdict is winner.verdict else "overridden")
        for finding in self.aside:
            yield trace_entry(finding, "lifted" if finding.force is LIFTABLE else "set aside")
        for finding in rules.allows_in_doubt(self.case):
            yield trace_entry(finding, "in doubt")
        for finding in self.assessment.noted if self.assessment else ():
            yield trace_entry(finding._replace(gate=CLASSIFICATION), "noted")
        for problem in filter(None, self.case.broken_files):
            text = f"{problem} (the last good version is in force)"
            yield trace_entry(Finding(DENY, "error", "broken edit", text), "noted")


def judge(case: Case) -> Judgement:
    permission = ladder.findings(case)
    unlocked = _through_the_gates(case, permission, None)
    return _with_rate_limit(unlocked, permission) if case.view.session.denials else unlocked


def recounted(judgement: Judgement, view: View, tallies: Sequence[Tally]) -> Judgement | None:
    """The judgement for a newer view of the session and the budgets, whose counts other calls may have moved.

    None where more than counts has changed, so that the facts must be gathered again.
    """
    case = judgement.case
    if view is not case.view and not is_same_context(view.session.context, case.view.session.context):
        return None  # `==` would take a context of `true` for one of `1`.
    if not tallies and (view is case.view or view == case.view):
        return judgement
    if view == case.view and not any(each.is_over for each in (*tallies, *case.tallies)):
        return judgement._replace(case=case._replace(tallies=tallies))
    # No rule reads `lookups`, which only numbers calls. The records are not read again, so one that was
    # added to a shelf meanwhile counts as having come after this call.
    counts = {name: getattr(view.session, name) for name in ("runs", "denials", "lookups")}
    if view != View(case.view.paused, case.view.session._replace(**counts)):
        return None
    earlier = (*judgement.findings, *judgement.aside)
    kept = [
        each for each in earlier if each.gate == PERMISSION and each.step != "rate_limit" and not each.overrun
    ]
    unlocked = _through_the_gates(case._replace(view=view, tallies=tallies), kept, judgement.assessment)
    return _with_rate_limit(unlocked, kept) if view.session.denials else unlocked


def _with_rate_limit(unlocked: Judgement, permission: list[Finding]) -> Judgement:
    """Whether a lock holds may depend on what every gate would say without it."""
    if lock := rate_limit.lock(unlocked.case, unlocked.winner.verdict):
        return _through_the_gates(unlocked.case, [*permission, lock], unlocked.assessment)
    return unlocked


def _through_the_gates(case: Case, permission: list[Finding], assessment: Assessment | None) -> Judgement:
    policy, state, observing = case.policy, case.view.session, case.observing
    # 1. Permission
    rungs, aside = ladder.arrange(permission)
    findings, deciding = rungs, ladder.climb(rungs, case.auto_approval)
    later: list[Finding] = []
    # A budget stands beside the ladder, so that it can only restrict and nothing lifts it.
    if case.tallies and (over := overruns.findings(case.tallies, case.now)):
        deciding = [*deciding, *over] if deciding[0].verdict is DENY else [*over, *deciding]
        findings = [*rungs, *over]
    if observing or deciding[0].verdict is not DENY:
        # 2. Classification
        if assessment is None:
            assessment = policy.classifier.assess(case.call, case.reading, state, policy.providers.ask_labels)
        for finding in assessment.findings:
            later.append(finding._replace(gate=CLASSIFICATION))
        # 3. The spin guard
        if policy.spin.may_fire(state.runs) and (
            loop := policy.spin.finding(
                case.tool.names, case.digest, state.runs, case.now, (case.reading, case.snapshot)
            )
        ):
            later.append(loop)
    winner, effect, obstacles = ladder.conclude(deciding + later, findings, observing)
    if ASK in (winner.verdict, effect) and (deny := unknown_requester(case, immune=effect is ASK)):
        later.append(deny)
        winner, effect, obstacles = ladder.conclude(deciding + later, (*rungs, deny), observing)
    return Judgement(case, winner, effect, obstacles, findings + later, aside, assessment)


def trace_entry(finding: Finding, effect: str) -> TraceEntry:
    return TraceEntry(finding.gate, finding.step, finding.verdict, finding.source, finding.described, effect)
