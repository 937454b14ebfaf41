"""Compares the two sections that look back: `remember` and `budgets`."""

from collections.abc import Iterator
from itertools import islice, product
from math import inf

from tipstaff._budgets.charges import Budget
from tipstaff._budgets.overruns import plain
from tipstaff._finding import ASK, DENY
from tipstaff._policy.policy import Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import Tool
from tipstaff._review.diff.names import spellings
from tipstaff._review.diff.probes import Probes
from tipstaff._review.diff.report import EVER_NEW, Probe, Report
from tipstaff._review.logic import search
from tipstaff._review.logic.calls import Values, put
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.wildcards import glob_within, star_within
from tipstaff._review.people import implies
from tipstaff._rules.rule import CompiledRule

_STEPS = 20_000
_TRIED, _EARLIER_CALLS = 12, 200


def compare_remember(report: Report, probes: Probes) -> None:
    """The rules' formulas take one text for one expression, which holds only while `seen` means the same."""
    old, new = report.old.policy, report.new.policy
    before, after = ({name: (r.digest, r.within) for name, r in each.recipes.items()} for each in (old, new))
    for name in (name for name in before | after if before.get(name) != after.get(name)):
        # A provider's rule may read a name that no rule of the file does.
        change = "is added" if name not in before else "has changed" if name in after else "is removed"
        report.doubt(f"`remember.{name}` {change}, and with it what any rule finds in `seen.{name}`")
    reads_records = any("seen" in rule.variables for rule in new.compiled)
    if reads_records and old.settings.classification != new.settings.classification:
        report.doubt("`classification` has changed, and with it what is redacted in `seen`")


def compare_budgets(report: Report, probes: Probes) -> None:
    """A budget only restricts, so a new one is safe. An old one must count no less into the same totals."""
    before, after = report.old.policy, report.new.policy
    for name, old in before.budgets.items():
        subject = f"the budget {name} at {before.document.place('budgets', name)}"
        if (new := after.budgets.get(name)) is None:
            added = (each for each in after.budgets.values() if each.name not in before.budgets)
            heirs = (each.name for each in added if (each.sum, each.per) == (old.sum, old.per))
            hint = next((f"; if {heir} is its new name, its totals start afresh" for heir in heirs), "")
            report.suspect(f"{subject} is removed{hint}", _overrunning(old, None, report, probes))
            continue
        # No call on an empty store shows these.
        for key in (key for key in ("per", "sum") if getattr(old, key) != getattr(new, key)):
            report.doubt(f"{subject} has another `{key}`, so what has been spent may no longer count")
        if (new.within or inf) < (old.within or inf):
            report.doubt(f"{subject} has a shorter `within`, so it frees up sooner")
        changes = [f"is raised from {plain(old.max)} to {plain(new.max)}"] if new.max > old.max else []
        changes += ["asks where it denied"] if (old.over, new.over) == (DENY, ASK) else []
        # In observe mode a budget holds only while it has approvers, so there even a deny is weaker.
        if (
            old.approvers
            and not implies(new.approvers, old.approvers)
            and (new.over is ASK or after.observes)
        ):
            changes.append(f"no longer needs {old.approvers}")
        narrowed = _narrowed(_rules_of(before, name), _rules_of(after, name), after.root)
        changes += (f"may count fewer calls, by its `{key}`" for key in narrowed)
        if changes:
            report.suspect(f"{subject} {' and '.join(changes)}", _overrunning(old, new, report, probes))


def _rules_of(policy: Policy, name: str) -> list[CompiledRule]:
    """One for each of the budget's tools. They share its `when` and `agents`."""
    return [rule for rule, budget in policy.budgets.rules.items() if budget.name == name]


def _narrowed(old: list[CompiledRule], new: list[CompiledRule], root: str) -> Iterator[str]:
    """The keys by which the new rules are not shown to match all that the old ones did."""
    if not all(any(_names_no_less(each, rule) for each in new) for rule in old):
        yield "tools"
    agents, new_agents = (rules[0].agents or ["*"] for rules in (old, new))
    if not all(any(glob_within(agent, each) for each in new_agents) for agent in agents):
        yield "agents"
    # With an empty profile a specifier means nothing, which leaves only the `when`.
    conditions, meanings = Conditions(root), (Meaning(Profile(), trees) for trees in (False, True))
    escapes = (conditions.matches(old[0], each) & ~conditions.matches(new[0], each) for each in meanings)
    if repr(old[0].when) != repr(new[0].when) and any(
        search.search(each, search.Budget(_STEPS)) is not search.Outcome.IMPOSSIBLE for each in escapes
    ):
        yield "when"


def _names_no_less(new: CompiledRule, old: CompiledRule) -> bool:
    if old.siblings:  # They come with the exact name, and differ with a specifier.
        return (new.name.exact, new.specifier) == (old.name.exact, old.specifier)
    return new.specifier in (None, old.specifier) and all(
        any(star_within(name, each) for each in spellings(new.name)) for name in spellings(old.name)
    )


def _overrunning(old: Budget, new: Budget | None, report: Report, probes: Probes) -> Iterator[Probe]:
    """Calls that go just over the old budget."""
    args: Values = {}
    if (times := 0 if old.sum else int(old.max)) > _EARLIER_CALLS:
        return
    if old.sum:
        amount = int(old.max) + 1
        put(args, old.sum, float(new.max) if new and old.max < new.max < amount else amount)
    rules = _rules_of(report.old.policy, old.name)
    agents = (agent.replace("*", "other") for agent in (*(rules[0].agents or ()), *probes.agents))
    for agent, rule in islice(product(agents, rules), _TRIED):
        probe = Probe(Tool(rule.name.text.replace("*", "other"), agent), args, budget=old.name)
        probe = report.countable(probe)
        yield probe._replace(after=(probe,) * times, result=EVER_NEW) if times else probe
