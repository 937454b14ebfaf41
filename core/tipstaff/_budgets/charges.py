"""Which budgets a call falls under, and what it would add to which of their accounts."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

from tipstaff._base.digest import digest
from tipstaff._base.spending import EXACT, Account
from tipstaff._finding import Approvers, Verdict
from tipstaff._reading.tool import Tool
from tipstaff._reading.values import MARKER_START, MISSING, value_at
from tipstaff._rules.environment import Environment
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule
from tipstaff._rules.sieve import Sieve

ACCOUNTS = 250
"""How many of one budget's a call may charge. Each takes a lock."""
_LABEL = 200
_DIGITS = 400
_NUMERIC = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?", re.A)


class Budget(NamedTuple):
    name: str
    sum: str | None
    max: Decimal
    per: Sequence[str]
    within: float | None
    over: Verdict
    reason: str | None
    approvers: Approvers | None = None


class Charge(NamedTuple):
    budget: Budget
    account: Account | None
    """None where the call does not say whose it is."""
    amount: Decimal
    problem: str | None
    """What cannot be read. It makes the call over, whatever the total."""


class Budgets(dict[str, Budget]):
    def __init__(self, budgets: Mapping[Budget, Sequence[CompiledRule]]) -> None:
        """Each comes with its `tools`, compiled as denies, so that a doubt counts."""
        super().__init__((budget.name, budget) for budget in budgets)
        self.rules = {rule: budget for budget, rules in budgets.items() for rule in rules}
        self._index = RuleIndex(self.rules)

    def naming(self, tool: Tool) -> Sequence[CompiledRule]:
        return self._index.naming(tool.name, tool.agent, tool.aliases).limits

    def charges(self, tool: Tool, env: Environment, mask: Callable[[str], str]) -> list[Charge]:
        named = self.naming(tool)
        rules = named.narrowed(env) if isinstance(named, Sieve) else named
        met = dict.fromkeys(self.rules[rule] for rule in rules if rule.matches(env))
        return [charge for budget in met for charge in _charges(budget, env, mask)]


def receipt(call_digest: str, charges: Sequence[Charge]) -> str:
    return digest(repr([call_digest, *((each.budget.name, *each[1:]) for each in charges)]))


def as_decimal(value: object) -> Decimal | None:
    """A number as it is written, so that 0.1 is a tenth."""
    if type(value) is float or (type(value) is int and value.bit_length() < 3 * _DIGITS):
        value = repr(value)
    is_number = type(value) is str and len(value) < _DIGITS and _NUMERIC.fullmatch(value)
    return Decimal(value) if is_number else None  # type: ignore[arg-type]


def _charges(budget: Budget, env: Environment, mask: Callable[[str], str]) -> list[Charge]:
    amount, problem = Decimal(1), None
    if budget.sum is not None:
        parts = list(map(as_decimal, _parts(env.reading.value(budget.sum))))
        readable = [part for part in parts if part is not None and part >= 0]
        amount = reduce(EXACT.add, readable, Decimal(0))
        if len(readable) < len(parts):
            problem = f"`{budget.sum}` is missing, negative or not a number"
    columns = []
    for name in budget.per:
        keys = _keys(name, env)
        if len(known := [key for key in keys if key is not None]) < len(keys):
            problem = problem or f"`{name}` is missing or cannot be read"
        columns.append(known)
    if prod(map(len, columns)) > ACCOUNTS:
        return [Charge(budget, None, amount, f"the call is past the limit of {ACCOUNTS} keys for one budget")]
    session = env.call.session if "session" in budget.per else None
    charges: dict[str, Charge] = {}
    for row in product(*columns):
        key = digest(repr([key for key, _ in row]))
        if earlier := charges.get(key):
            charges[key] = earlier._replace(amount=EXACT.add(earlier.amount, amount))
        else:
            account = Account(budget.name, key, mask(", ".join(label for _, label in row)), session)
            charges[key] = Charge(budget, account, amount, problem)
    return list(charges.values()) or [Charge(budget, None, amount, problem)]


def _keys(name: str, env: Environment) -> list[tuple[str, str] | None]:
    """Each value that `per` names, as it is compared and as it is shown. None for one that is in doubt."""
    source, _, dotted = name.partition(".")
    if source == "all":
        return [("", "all")]
    if source == "session":  # Sessions are told apart exactly, since each ends by itself.
        return [(f"session {env.call.session}", _label(name, env.call.session))]
    if source == "agent":
        return [(env.call.agent.strip().casefold(), _label(name, env.call.agent))]
    values = _parts(env.reading.value(dotted) if source == "args" else value_at(env.call.context, dotted))
    return [(key, _label(name, value)) if (key := _key(value)) else None for value in values]


def _key(value: object) -> str | None:
    if type(value) is str and MARKER_START not in value:
        value = unicodedata.normalize("NFKC", value).strip().casefold()
    elif type(value) is bool:
        value = str(value).lower()
    elif type(value) not in (int, float):
        return None
    if (number := as_decimal(value)) is not None:
        return str(EXACT.normalize(number) or 0)
    return value if type(value) is str else None


def _label(name: str, value: object) -> str:
    """Never a part of the value, since masking would not know a part of a secret."""
    return f"{name}={value}" if len(str(value)) <= _LABEL else f"{name}=(sha256 {digest(str(value))[:8]})"


def _parts(value: Any) -> list[Any]:
    """The value, or the items of nested lists. An empty list is a missing value."""
    if type(value) is not list:
        return [value]
    return [part for item in value for part in _parts(item)] or [MISSING]
