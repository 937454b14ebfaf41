"""A tableau: takes a formula apart until each branch contradicts itself or describes a call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto

from tipstaff._review.logic.formula import Argument, Formula, Kind, gap
from tipstaff._review.logic.theory import Literal, is_possible

Member = tuple[Argument, int]
Claim = tuple[Formula, Member | None]
_OPEN_BRANCHES = 24


class Outcome(Enum):
    IMPOSSIBLE = auto()
    FOUND = auto()
    UNKNOWN = auto()


class Budget:
    """Counts steps and not seconds, so that the same files always give the same answer."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Exhausted


class Exhausted(Exception):
    pass


class Branch:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: set[Claim] = set()
        self._bodies: dict[Argument, tuple[Formula, ...]] = {}
        self.members: dict[Argument, int] = {}
        self.literals: dict[Member, tuple[Literal, ...]] = {}
        self.choices: list[list[Claim]] = []
        """Of each list, one claim must hold."""

    def knows(self, formula: Formula) -> bool:
        return (formula, None) in self._known

    def given(self, *claims: Claim, shallow: bool = False) -> Branch | None:
        """This branch with more claims, or None where that is a contradiction.

        `shallow` sets the open choices aside, which is quicker and may miss a contradiction.
        """
        self._budget.spend(10 + len(self._known) // 100)
        branch = Branch(self._budget)
        branch._known, branch._bodies = set(self._known), dict(self._bodies)
        branch.members, branch.literals = dict(self.members), dict(self.literals)
        branch.choices = [] if shallow else list(self.choices)
        waiting = list(claims)
        while waiting:
            if not branch._assume(waiting) or (forced := branch._forced()) is None:
                return None
            waiting = forced or branch._first_members()
        return branch

    def _assume(self, waiting: list[Claim]) -> bool:
        known, added = self._known, dict[Member, list[Literal]]()
        while waiting:
            formula, member = claim = _claim(*waiting.pop())
            if claim in known:
                continue
            if (~formula, member) in known:
                return False
            known.add(claim)
            self._budget.spend(2)
            kind, about = formula.kind, formula.about
            if kind is Kind.TEST and member:
                added.setdefault(member, []).append(Literal(about[0], about[1], formula.truth))
            elif kind is Kind.ALL:
                waiting += [(part, member) for part in reversed(formula.parts)]
            elif kind is Kind.ANY:
                self.choices.append([_claim(part, member) for part in formula.parts])
            elif kind is Kind.EACH:
                self._bodies[about] = (*self._bodies.get(about, ()), *formula.parts)
                waiting += [(formula.parts[0], (about, n)) for n in range(self.members.get(about, 0))]
            elif kind is Kind.SOME:
                waiting += self._new_member(about, formula.parts)
        for member, literals in added.items():
            held = self.literals[member] = (*self.literals.get(member, ()), *literals)
            self._budget.spend(5 + len(held))
            if not is_possible(held):
                return False
        return True

    def _new_member(self, argument: Argument, bodies: Iterable[Formula] = ()) -> list[Claim]:
        number = self.members.get(argument, 0)
        self.members[argument] = number + 1
        return [(body, (argument, number)) for body in (*self._bodies.get(argument, ()), *bodies)]

    def _first_members(self) -> list[Claim]:
        empty = [each for each in self._bodies if each not in self.members and self.knows(~gap(each))]
        return [claim for argument in empty for claim in self._new_member(argument)]

    def _forced(self) -> list[Claim] | None:
        """Strikes out what is settled, and gives the claims that have no rival left. None if one has none."""
        known, forced, still_open = self._known, [], []
        self._budget.spend(sum(map(len, self.choices)) // 4)
        for choice in self.choices:
            if known.isdisjoint(choice):
                left = [claim for claim in choice if (~claim[0], claim[1]) not in known]
                if not left:
                    return None
                if len(left) == 1:
                    forced += left
                else:
                    still_open.append(left)
        self.choices = still_open
        return forced


def _claim(formula: Formula, member: Member | None) -> Claim:
    return formula, member if formula.needs_member else None


def search(formula: Formula, budget: Budget, confirm: Callable[[Branch], bool] | None = None) -> Outcome:
    """`confirm` is shown branches, finished or not, until it makes a real call of one."""
    open_branches = 0
    try:
        stack: list[Iterator[Branch | None]] = [iter([Branch(budget).given((formula, None))])]
        while stack:
            if (branch := next(filter(None, stack[-1]), None)) is None:
                stack.pop()
            elif demanding := [choice for choice in branch.choices if any(f.demands for f, _ in choice)]:
                stack.append(_split(branch, demanding))
            elif branch := _narrowed(branch):
                if confirm and confirm(branch):
                    return Outcome.FOUND
                if branch.choices:
                    stack.append(_split(branch, branch.choices))
                elif (open_branches := open_branches + 1) >= _OPEN_BRANCHES or confirm is None:
                    break
    except Exhausted:
        return Outcome.UNKNOWN
    return Outcome.UNKNOWN if open_branches else Outcome.IMPOSSIBLE


def _split(branch: Branch, choices: list[list[Claim]]) -> Iterator[Branch | None]:
    shortest = min(choices, key=len)
    return map(branch.given, shortest)


def _narrowed(branch: Branch) -> Branch | None:
    """Looks one step into every choice, so that the one rule which matters is found among a thousand."""
    for choice in branch.choices:
        if not any(branch.given(claim, shallow=True) for claim in choice):
            return None
    return branch
