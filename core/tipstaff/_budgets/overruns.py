"""What an operator, an approver and the model are told of a call that is over a budget."""

import time
from collections.abc import Sequence
from decimal import Decimal
from math import ceil, inf

from tipstaff._base.spending import EXACT
from tipstaff._budgets.charges import Budget
from tipstaff._budgets.tally import Tally
from tipstaff._files.durations import written_duration
from tipstaff._finding import DENY, Finding, Overrun

SOURCE = "budget:"


def findings(tallies: Sequence[Tally], now: float) -> list[Finding]:
    """Denies come first, and of those the one that lasts longest."""
    over = [tally for tally in tallies if tally.is_over]
    over.sort(key=lambda tally: (tally.charge.budget.over is not DENY, -tally.frees_at))
    return [_finding(tally, now) for tally in over]


def limit_of(budget: Budget) -> str:
    unit = f"in `{budget.sum}`" if budget.sum else "call" if budget.max == 1 else "calls"
    window = f" within {written_duration(budget.within)}" if budget.within else ""
    return f"at most {plain(budget.max)} {unit}{window}"


def plain(number: Decimal) -> str:
    number = EXACT.normalize(number)
    return f"{number:f}" if abs(number.adjusted()) < 30 else str(number)


def standing(tally: Tally) -> str:
    budget, account, amount, problem = tally.charge
    facts = [f"{plain(tally.total)} of {plain(budget.max)} spent so far"] if account else []
    facts.append(problem or f"this call adds {plain(amount)}")
    if tally.frees_at < inf:
        facts.append(f"room at {time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(ceil(tally.frees_at)))} UTC")
    return ", ".join(facts)


def _finding(tally: Tally, now: float) -> Finding:
    budget, account, _, _ = tally.charge
    rule = f"{limit_of(budget)}{f' for {account.label}' if account else ''}"
    return Finding(
        budget.over,
        "deny" if budget.over is DENY else "firm_ask",
        SOURCE + budget.name,
        f"{rule}, approvers: {budget.approvers}" if budget.approvers else rule,
        budget.reason or f"This call is over the budget {budget.name}.",
        immune=budget.approvers is not None,
        detail=standing(tally),
        overrun=Overrun(tally.total, _outlook(tally, now)),
        approvers=budget.approvers,
    )


def _outlook(tally: Tally, now: float) -> str:
    """For the model, which hears of no totals."""
    budget, _, amount, problem = tally.charge
    if problem:
        return f"The budget {budget.name} cannot count this call: {problem}."
    if amount > budget.max:
        return f"This call alone is more than the budget {budget.name} ever allows, so waiting will not help."
    if tally.frees_at < inf:
        return f"The budget {budget.name} frees up for this call in {_roughly(tally.frees_at - now)}."
    until = "in this session" if "session" in budget.per else "until a person resets it"
    return f"The budget {budget.name} does not free up {until}."


def _roughly(seconds: float) -> str:
    """Rounded up, so that the call fits by then."""
    units = ("day", 86_400), ("hour", 3600), ("minute", 60)
    unit, size = next((each for each in units if seconds > 2 * each[1]), ("second", 1))
    return f"{(count := ceil(seconds / size))} {unit}{'' if count == 1 else 's'}"
