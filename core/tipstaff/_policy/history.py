"""Compiles the two sections that look back: `remember` and `budgets`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tipstaff._budgets.charges import Budget, Budgets, as_decimal
from tipstaff._files.durations import read_duration
from tipstaff._finding import Verdict
from tipstaff._policy.compiling import Compiler
from tipstaff._remember.recipe import Recipe, Recipes

if TYPE_CHECKING:
    from tipstaff._policy.settings import PolicySettings


def compile_recipes(settings: PolicySettings, compiler: Compiler) -> Recipes:
    recipes = {}
    for name, given in settings.remember.items():
        keys = ("remember", name, "from")
        rules = compiler.listed("allow", given.tools, *keys)
        if any(rule.specifier for rule in rules):
            raise compiler.document.error(keys, "`from` names tools, without a specifier")
        fields = None if given.fields is None else tuple(given.fields)
        recipes[Recipe(name, tuple(given.tools), given.key, fields, _seconds(given.within))] = rules
    return Recipes(recipes)


def compile_budgets(settings: PolicySettings, compiler: Compiler) -> Budgets:
    budgets = {}
    for name, given in settings.budgets.items():
        limit, per = as_decimal(given.max), tuple(sorted(set(given.per) - {"all"})) or ("all",)
        assert limit is not None
        approvers = given.approvers.compile() if given.approvers else None
        budget = Budget(
            name, given.sum, limit, per, _seconds(given.within), Verdict(given.over), given.reason, approvers
        )
        keys = ("budgets", name, "tools")
        budgets[budget] = compiler.listed("deny", given.tools, *keys, when=given.when, agents=given.agents)
    return Budgets(budgets)


def _seconds(duration: str | None) -> float | None:
    return None if duration is None else read_duration(duration)
