"""`tipstaff budgets`: list what is spent, and reset a budget."""

import time
from collections.abc import Iterator
from math import inf
from typing import Annotated, Any

import typer

from tipstaff._budgets.charges import Budgets
from tipstaff._budgets.overruns import plain
from tipstaff._budgets.tally import window_start
from tipstaff._cli.options import DEFAULT_POLICY, JsonOption, PolicyOption, say, say_json
from tipstaff._cli.stored import ByOption, StateOption, open_shared_store, pass_on, person
from tipstaff._cli.table import Table
from tipstaff._errors import TipstaffError, suggestion
from tipstaff._files.durations import written_duration
from tipstaff._review.sandbox import Sandbox
from tipstaff._state.ledger import Ledger

app = typer.Typer()
budgets = typer.Typer()
app.add_typer(budgets, name="budgets")


@budgets.callback(invoke_without_command=True)
def bare(
    context: typer.Context,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what has been spent of each budget, or reset one."""
    if context.invoked_subcommand is not None:
        pass_on(context)
        return
    known = Sandbox.open(policy, alone=True).policy.budgets
    totals = list(_totals(open_shared_store(policy, state).ledger, known))
    if as_json:
        say_json(totals)
    elif totals:
        rows = [[cell or "-" for cell in total.values()] for total in totals]
        Table("BUDGET", "SPENT", "MAX", "WITHIN", "FOR").print(rows)
    else:
        say("Nothing has been spent." if known else f"{policy} has no budgets.")


@budgets.command()
def reset(
    name: Annotated[str, typer.Argument(help="The budget.")],
    only: Annotated[
        str | None, typer.Option("--for", metavar="KEY", help="Only this total, as the list shows it.")
    ] = None,
    by: ByOption = None,
    policy: PolicyOption = DEFAULT_POLICY,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a budget's totals back to zero. The log records who did."""
    ledger, known = open_shared_store(policy, state).ledger, Sandbox.open(policy, alone=True).policy.budgets
    accounts = [account for account in ledger.accounts() if account.budget == name]
    if name not in known and not accounts:
        raise TipstaffError(f"{policy} has no budget {name!r}{suggestion(name, known)}")
    chosen = [each for each in accounts if only and each.label.casefold() == only.casefold()]
    if only is not None and len(chosen) != 1:
        raise TipstaffError(
            f"{len(chosen)} totals of {name} are for {only!r}; copy FOR from `tipstaff budgets`"
        )
    ledger.reset(name, person(by), *chosen)
    if as_json:
        say_json({"reset": name, "for": only})
    else:
        say(f"The budget {name} starts again from zero{f' for {only}' if only else ''}.")


def _totals(ledger: Ledger, known: Budgets) -> Iterator[dict[str, Any]]:
    """Amounts are text, so that they stay exact. A budget that has left the policy has no `max`."""
    now = time.time()
    for account in sorted(ledger.accounts(), key=lambda account: (account.budget, account.label)):
        budget = known.get(account.budget)
        if total := ledger.ends(account, window_start(budget, now) if budget else -inf).total:
            yield {
                "budget": account.budget,
                "spent": plain(total),
                "max": budget and plain(budget.max),
                "within": budget and budget.within and written_duration(budget.within),
                "for": account.label,
            }
