"""What a recorded call's expressions and budgets could have said, where the log lacks what they read."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from math import nan
from typing import Any, NoReturn

from tipstaff._budgets.overruns import SOURCE as BUDGET
from tipstaff._finding import ALLOW, Verdict
from tipstaff._permission.case import Case
from tipstaff._rules.clause import Clause
from tipstaff._rules.environment import Doubt, Environment, Moment
from tipstaff._rules.rule import CompiledRule


class _NoRecords:
    def find(self, name: str, key: object = None) -> NoReturn:
        raise Doubt("the log holds no results")

    all = find


class Unknowns:
    def __init__(self, case: Case, args: set[str], context: set[str]) -> None:
        """`args` and `context` name the values that were masked or cut."""
        self._case, self._lost = case, {"args": args, "context": context}
        self._clauses: dict[CompiledRule, list[Clause]] = {}
        self.names = {f"the total of {BUDGET}{t.charge.budget.name}" for t in case.tallies if not t.is_over}
        """Empty where nothing is lacking."""
        # NaN is doubt only where it is used, so the rest of an expression may still settle it.
        call = case.call._replace(
            args=_blank(case.call.args, args), context=_blank(case.call.context, context)
        )
        env = Environment(call, case.reading, Moment(case.now, _NoRecords(), {}))
        for rule in (rule for layer in case.layers for rule in (*layer.limits, *layer.allows)):
            for clause in rule.clauses:
                if (names := set(self._lacking(clause))) and type(clause.expression.outcome(env)) is str:
                    self._clauses.setdefault(rule, []).append(clause)
                    self.names |= names

    def supposing(self, verdict: Verdict | None) -> Case:
        """The case where all the unknowns that would give this verdict do, and no other does."""
        case, unsure = self._case, self._clauses
        layers = [
            layer._replace(
                limits=[rule for rule in layer.limits if rule not in unsure or rule.verdict is verdict],
                allows=[self._granted(rule) if verdict is ALLOW else rule for rule in layer.allows],
            )
            for layer in case.layers
        ]
        # Doubt satisfies each deny and ask that is left, and no allow.
        doubts = {clause.expression.text: "unknown" for clauses in unsure.values() for clause in clauses}
        moment = case.moment and case.moment._replace(outcomes={**doubts})
        tallies = [t._replace(is_over=t.is_over or t.charge.budget.over is verdict) for t in case.tallies]
        return case._replace(layers=layers, moment=moment, tallies=tallies)

    def _granted(self, rule: CompiledRule) -> CompiledRule:
        granted = copy(rule)
        granted._conditions = [test for test in rule._conditions if test not in self._clauses.get(rule, ())]
        return granted

    def _lacking(self, clause: Clause) -> Iterator[str]:
        for root, name, *_ in ((*read.path, None) for read in clause.expression.reads):
            if root == "seen":
                yield f"seen.{name}"
            else:
                yield from (f"all of {each}" for each in self._lost[str(root)] if name in (None, each))


def _blank(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {**values, **dict.fromkeys(names, nan)}
