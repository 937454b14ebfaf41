"""What a comparison has found. A call enters it only once the engine has judged it under both policies."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import count, islice
from typing import Any, NamedTuple

from tipstaff._base.session_state import NOTHING
from tipstaff._budgets.overruns import SOURCE
from tipstaff._classification.redaction import Withheld
from tipstaff._decision import Decision
from tipstaff._finding import ASK, DENY, Approvers, Verdict
from tipstaff._permission.requester import requester_of
from tipstaff._reading.tool import Tool
from tipstaff._reading.values import MISSING, value_at
from tipstaff._review.logic.calls import put
from tipstaff._review.logic.standing import RANK, Standing
from tipstaff._review.people import is_kept, requester_key, with_requester
from tipstaff._review.sandbox import Sandbox

_PROBES = 400
EVER_NEW = "a new result each time"
"""As a probe's result, it keeps the spin guard from stopping the earlier calls."""


class Probe(NamedTuple):
    tool: Tool
    args: Mapping[str, Any]
    context: Mapping[str, Any] = NOTHING
    untrusted: bool = False
    """The session has read untrusted content."""
    after: tuple["Probe", ...] = ()
    approve: bool = True
    """How a person answers, where one of the earlier calls asks."""
    result: str = "a result"
    budget: str | None = None
    """The budget whose change it is to show."""
    self_approval: bool = False
    """It is to show that the requester may now answer."""


class Answer(NamedTuple):
    decision: Decision
    effect: Verdict
    shows: int
    """Of the result: 0 for nothing, 1 for some of it and 2 for all."""
    needs: Mapping[Approvers, Decision] = {}
    """Who must approve, each with the ask that says so."""
    requester: str | None = None
    """Who may not."""

    @property
    def summary(self) -> str:
        verdict = self.decision.verdict
        observed = "" if self.effect is verdict else f", but {self.effect} in observe mode"
        hidden = "" if self.effect is DENY else (", result withheld", ", result redacted", "")[self.shows]
        people = f", needing {' and '.join(map(str, self.needs))}" if self.needs else ""
        barred = f", which {self.requester} may not approve" if self.requester else ""
        return f"{verdict}{observed}{people}{barred}{hidden}"


class Widening(NamedTuple):
    probe: Probe
    old: Answer
    new: Answer


class Report:
    def __init__(self, old: Sandbox, new: Sandbox) -> None:
        self.old, self.new = old, new
        self.tools = [known.tool for known in new.catalogue.given]
        self._widenings: dict[object, Widening] = {}
        self._undecided: dict[str, None] = {}
        self._sessions = count()

    @property
    def widenings(self) -> list[Widening]:
        return list(self._widenings.values())

    @property
    def undecided(self) -> list[str]:
        return list(self._undecided)

    @property
    def result(self) -> str:
        return "looser" if self._widenings else "undecided" if self._undecided else "equal or tighter"

    def doubt(self, text: str) -> None:
        self._undecided[text] = None

    def confirm(self, probe: Probe) -> bool:
        """Whether the new policy is the looser on this call. One call is kept for each pair of causes."""
        if any(_reads_the_clock(sandbox, probe) for sandbox in (self.old, self.new)):
            return False  # What it shows now might not hold when someone tries it.
        named = self._named(probe)
        if self._is_looser(named) or (
            (countable := self.countable(named)) != named and self._is_looser(countable)
        ):
            return True
        # A rule may turn on the requester being unknown.
        is_same = requester_key(self.old.policy) == requester_key(self.new.policy)
        return is_same and named != probe and self._is_looser(probe)

    def _named(self, probe: Probe) -> Probe:
        context = with_requester(probe.context, self.old.policy, self.new.policy)
        return probe._replace(context=context, after=tuple(map(self._named, probe.after)))

    def countable(self, probe: Probe) -> Probe:
        """The probe with the amounts and keys for want of which a budget would refuse it."""
        policies = (sandbox.policy for sandbox in (self.old, self.new))
        budgets = [each.budgets.rules[rule] for each in policies for rule in each.budgets.naming(probe.tool)]
        needed: dict[str, object] = {f"args.{budget.sum}": 0 for budget in budgets if budget.sum}
        needed = {name: "other" for budget in budgets for name in budget.per if "." in name} | needed
        values = deepcopy({"args": dict(probe.args), "context": dict(probe.context)})
        for name, value in needed.items():
            if value_at(values, name) is MISSING:
                put(values, name, value)
        after = tuple(map(self.countable, probe.after))
        return probe._replace(args=values["args"], context=values["context"], after=after)

    def _is_looser(self, probe: Probe) -> bool:
        old, new = self._answer(self.old, probe), self._answer(self.new, probe)
        still_asks = old.effect is new.effect is ASK
        lost = [ask for need, ask in old.needs.items() if still_asks and not is_kept(need, new.needs)]
        if lost and old.decision.verdict is ASK:
            old = old._replace(
                decision=next((ask for ask in lost if _budget_of(ask) == probe.budget), lost[0])
            )
        # A change of budget and any other change must not stand in for each other.
        if _budget_of(old.decision) != probe.budget:
            return False
        unbarred = probe.self_approval and still_asks and old.requester not in (None, new.requester)
        reveals = new.shows > old.shows and DENY not in (old.effect, new.effect)
        if not (
            RANK[new.decision.verdict] > RANK[old.decision.verdict]
            or RANK[new.effect] > RANK[old.effect]
            or reveals
            or lost
            or unbarred
        ):
            return False
        causes = [(each.summary, each.decision.source, each.decision.rule) for each in (old, new)]
        if old.decision.verdict is new.decision.verdict and not lost:
            causes = [(old.summary, new.summary, probe.result if not reveals else repr(probe))]
        self._widenings.setdefault(tuple(causes), Widening(probe, old, new))
        return True

    def suspect(self, text: str | None, probes: Iterable[Probe] = ()) -> None:
        """A change that is not shown to be safe: one of the probes confirms it, or it stays undecided."""
        if not any(map(self.confirm, islice(probes, _PROBES))) and text:
            self.doubt(text)

    def _answer(self, sandbox: Sandbox, probe: Probe) -> Answer:
        session = str(next(self._sessions))
        if probe.untrusted:
            _note(sandbox, session, untrusted="a tool")
        for number, earlier in enumerate(probe.after):
            _note(sandbox, session, context=earlier.context)
            result = f"result {number}" if probe.result == EVER_NEW else earlier.result
            sandbox.rehearse(*_as_governed(sandbox, earlier), session, result, approve=probe.approve)
        decision, judgement = sandbox.weigh(*_as_governed(sandbox, probe), session, probe.context)
        sandbox.store.end_session(session)
        for name in sandbox.policy.budgets if probe.after else ():
            sandbox.store.ledger.reset(name, "diff")  # Most totals outlast a session.
        if judgement is None or judgement.assessment is None:
            return Answer(decision, DENY, 0)
        try:
            shown = judgement.assessment.redact(f"{probe.result} .").value
        except Withheld:
            shown = ""
        shows = 2 if shown == f"{probe.result} ." else 1 if shown.endswith(" .") else 0
        if judgement.effect is not ASK:
            return Answer(decision, judgement.effect, shows)
        needs = {ask.approvers: judgement.decision(ask) for ask in judgement.obstacles if ask.approvers}
        return Answer(decision, ASK, shows, needs, requester_of(judgement.case))


def _budget_of(decision: Decision) -> str | None:
    return decision.source.removeprefix(SOURCE) if decision.source.startswith(SOURCE) else None


def _note(sandbox: Sandbox, session: str, **facts: Any) -> None:
    with sandbox.store.transaction("", session) as transaction:
        transaction.save(transaction.view.session._replace(**facts))


def _reads_the_clock(sandbox: Sandbox, probe: Probe) -> bool:
    calls = (probe, *probe.after) if sandbox.policy.may_have_clauses else ()
    return any(
        "now" in rule.variables
        for tool, _ in (_as_governed(sandbox, call) for call in calls)
        for rule in Standing(sandbox, tool.agent, tool.plugin).naming(tool.name, tool.aliases)
    )


def _as_governed(sandbox: Sandbox, probe: Probe) -> tuple[Tool, Mapping[str, Any]]:
    asked = probe.tool
    known = sandbox.catalogue.described(asked.name, asked.agent, asked.plugin)
    return known.tool._replace(plugin=asked.plugin), known.bound(probe.args)
