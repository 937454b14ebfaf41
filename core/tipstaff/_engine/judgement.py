"""The three gates in order. Nothing here waits, prompts or writes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._base.session_state import View
from tipstaff._classification.assessment import Assessment
from tipstaff._decision import Decision, TraceEntry
from tipstaff._engine.setup import Setup
from tipstaff._finding import ALLOW, ASK, DENY, Finding, Verdict
from tipstaff._permission.case import Case
from tipstaff._permission.ladder import climb, gather
from tipstaff._permission.tally import NOT_LIFTED

PERMISSION, CLASSIFICATION, SPIN = "permission", "classification", "spin"


class Judgement:
    gate: str
    winner: Finding
    effect: Verdict
    """What happens to the call. In observe mode it may be looser than the verdict."""
    obstacles: Sequence[Finding]
    """The deny that takes effect, or every ask that a person must answer."""

    def __init__(
        self, setup: Setup, case: Case, snapshot: Snapshot, notes: Sequence[TraceEntry] = ()
    ) -> None:
        self.setup, self.case, self.snapshot, self._notes = setup, case, snapshot, notes
        self.tally = gather(case)
        self.assessment: Assessment | None = None
        self.observing = setup.policy.settings.mode == "observe" and case.is_on("observe")
        self._digest: str | None = None
        self._conclude()

    @property
    def digest(self) -> str:
        """What identifies the call: the agent, the tool and the arguments that no default factory made."""
        if self._digest is None:
            self._digest = self.snapshot.chosen_digest(self._caller())
        return self._digest

    @property
    def whole_digest(self) -> str:
        """With generated values too. In the log it stands for values that were masked or cut."""
        return self.digest if self.snapshot.generated is None else self.snapshot.digest(self._caller())

    def refresh(self, view: View) -> bool:
        """Catch up with counts that other calls have moved. False if more than counts have changed."""
        counts = view.session.runs, view.session.denials
        paused, seen = self.case.view
        if view != View(paused, seen._replace(runs=counts[0], denials=counts[1])):
            return False
        self.case.view = view
        self._conclude()
        return True

    def decision(self, outcome: Finding | None = None) -> Decision:
        """`outcome` stands in for the winner where an ask has ended in a refusal."""
        return Decision(self.gate, outcome or self.winner, self.trace, self.mask)

    @property
    def mask(self) -> Callable[[str], str]:
        """Masks the secrets in a text that may quote this call's arguments."""
        if self.assessment is not None and self.assessment.echoes:
            return partial(self.setup.classifier.mask_text, echoes=self.assessment.echoes)
        return self.setup.mask_rule

    @property
    def stands_alone(self) -> bool:
        """Whether the trace holds no more than the winner and the fallback."""
        return (
            len(self._ladder) <= 2
            and not (
                self._later or self.tally.aside or self._notes or (self.assessment and self.assessment.noted)
            )
            and self.winner is self._ladder[0]
        )

    def trace(self) -> Iterator[TraceEntry]:
        winner, stronger = self.winner, self.tally.org_allows
        yield _entry(self.gate, winner, "decided")
        for gate, finding in [*((PERMISSION, finding) for finding in self._ladder), *self._later]:
            if finding.step == "org_allow":
                stronger = False
            if finding is not winner:
                effect = "agreed" if finding.verdict is winner.verdict else "overridden"
                yield _entry(gate, finding, NOT_LIFTED if stronger else effect)
        yield from (_entry(PERMISSION, finding, effect) for finding, effect in self.tally.aside)
        if self.assessment is not None:
            yield from (_entry(CLASSIFICATION, finding, "noted") for finding in self.assessment.noted)
        yield from self._notes

    def _caller(self) -> str:
        call = self.case.call
        return f"{call.agent!r} {call.tool.casefold()!r} "

    def _conclude(self) -> None:
        winner, self._ladder, asks = climb(self.case, self.tally)
        self.gate = PERMISSION
        self._later = self._later_gates() if winner.verdict is not DENY or self.observing else ()
        for gate, finding in self._later:
            if finding.verdict is ASK:
                asks.append(finding)
            if winner.verdict is ALLOW or (winner.verdict is ASK and finding.verdict is DENY):
                self.gate, winner = gate, finding
        self.winner = winner
        if self.observing:
            held = [finding for finding in self._ladder if finding.immune]
            denies = [finding for finding in held if finding.verdict is DENY]
            self.effect, self.obstacles = (DENY, denies[:1]) if denies else (ASK if held else ALLOW, held)
        else:
            self.effect, self.obstacles = winner.verdict, [winner] if winner.verdict is DENY else asks

    def _later_gates(self) -> Sequence[tuple[str, Finding]]:
        case, setup = self.case, self.setup
        if case.best_arguments:
            return ()
        state = case.view.session
        if self.assessment is None:
            self.assessment = setup.classifier.assess(
                case.call, case.reading, state, setup.providers.ask_labels
            )
        found = self.assessment.findings
        later = [(CLASSIFICATION, finding) for finding in found] if found else []
        guard, runs = setup.policy.spin, state.runs
        if (
            runs
            and guard.may_fire(runs)
            and (spin := guard.finding((case.call.tool, *case.aliases), self.digest, runs, case.now))
        ):
            later.append((SPIN, spin))
        return later


def _entry(gate: str, finding: Finding, effect: str) -> TraceEntry:
    return TraceEntry(gate, finding.step, finding.verdict, finding.source, finding.rule, effect)
