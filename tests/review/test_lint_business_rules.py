import re
import subprocess
import sys
import warnings
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from tests.support.cli_run import tipstaff
from tests.support.review import rules, write
from tipstaff import Governor
from tipstaff.integration import ToolGate


class Line(BaseModel):
    price: float
    sku: str


class Cart(BaseModel):
    first: Line


class Refund(BaseModel):
    order: str
    amount: float
    count: int
    exact: Decimal
    rush: bool
    currency: Literal["EUR", "USD"]
    tags: list[str]
    lines: list[Line]
    carts: dict[str, Cart]


class GetOrder(BaseModel):
    order: int


class Fetch(BaseModel):
    url: str


TOOLS = {"refund": Refund, "get_order": GetOrder, "fetch": Fetch}


def govern_all(policy):
    governor = Governor.from_file(write("tipstaff.yaml", policy))
    for name, model in TOOLS.items():
        ToolGate(governor, name, schema=model.model_json_schema())
    governor.close()


@pytest.fixture
def lint(app):
    def findings(policy):
        govern_all("{}")
        write("tipstaff.yaml", "tools: {refund: {}}\n" * ("tools:\n" not in policy) + policy)
        return [f"{each['kind']}: {each['message']}" for each in tipstaff("lint", "--json").json["findings"]]

    return findings


def rule(expression, verdict="ask", tools="refund", keyword="if"):
    return rules(f"{verdict}: {tools}\n    {keyword}: |\n      {expression}")


def budget(keys):
    return f"budgets:\n  b: {{max: 5, {keys}}}"


def remember(keys):
    return f"remember:\n  r: {{{keys}}}" + rule("size(seen.r) == 0")


VOUCHED = "tools:\n  refund: {}\n  fetch: {url: url, returns: untrusted, trusted_fields: [id, owner]}\n"
FAULTS = [
    (rule("args.amout > 5 && args.amout < 9"), "unknown-argument: in `if`: refund has no .*mean 'amount'"),
    (rule("args['amout'] > 5", keyword="unless"), "unknown-argument: in `unless`: .*'amout'"),
    (rule("has(args.amout) && args.amout > 5"), "unknown-argument: .*'amout'"),
    (rule("has(args.zzz)", tools="[refund, get_order]"), "unknown-argument: .*'zzz'"),
    (rule("args.lines.exists(l, l.prize > 5)"), "unknown-argument: .*'lines.prize'; did you mean 'price'"),
    (rule("args.lines[0].prize > 5"), "unknown-argument: .*'lines.prize'"),
    (rule("args.lnes.exists(l, l.price > 5)"), "unknown-argument: .*'lnes'"),
    (rule("args.amout > 5", tools="'*'"), "unknown-argument: .*'amout'"),
    (rule("args.amount > 5", tools="[refund, get_order]"), "unknown-argument: .*get_order has no"),
    (rule("args.order == 7"), "type: in `if`: 'order' of refund is text, .*write double"),
    (rule("7 != args.order"), "type: .*'order' of refund is text"),
    (rule("args.order in [7, 8]"), "type: .*is text"),
    (rule("7 in args.tags"), "type: .*'tags' of refund is text"),
    (rule("args.order == args.count"), "type: .*is text"),
    (rule("args.order > double(args.count) * 2.0"), "type: .*is text"),
    (rule("args.count == '7'"), "type: .*'count' of refund is a number"),
    (rule("args.exact > context.most"), "type: .*'exact' of refund is a Decimal.*write double"),
    (rule("args.order > context.most * 1.1"), "type: .*'order' of refund is text"),
    (rule("args.order.getHours() > 9"), "type: .*'order' of refund .*write timestamp"),
    (rule("args.order > now"), "type: .*'order' of refund .*write timestamp"),
    (rule("args.exact > 100"), "type: .*'exact' of refund is a Decimal.*write double"),
    (rule("args.currency == 'eur'"), "unknown-value: .*no value 'eur'; did you mean 'EUR'"),
    (rule("args.order == 'admin'", "deny"), "exact-text: .*'ADMIN' in 'order' gets past .*`when`"),
    (rule("args.rush && args.order in ['a', 'b']", "deny"), "exact-text: "),
    (rule("args.order != 'admin'", "deny", keyword="unless"), "exact-text: `unless`"),
    (rule("!args.order.startsWith('vip')", "deny", keyword="unless"), "exact-text: "),
    (rule("args.lines.exists(l, l.sku == 'gift')", "deny"), "exact-text: .*'lines.sku'"),
    (budget("tools: refnd"), "unknown-tool: .*did you mean 'refund'"),
    (budget("tools: refund, agents: defualt"), "unknown-agent: .*did you mean 'default'"),
    ("agents: {default: {}}\n" + budget("tools: refund, agents: bot"), "unknown-agent: no agent is 'bot'"),
    (budget("tools: refund, sum: amout"), "unknown-argument: .*over the budget 'b'; did you mean 'amount'"),
    (budget("tools: get_*, sum: amount"), "unknown-argument: get_order has"),
    (budget("tools: refund, sum: rush"), "type: 'rush' of refund is not a number"),
    (budget("tools: refund, per: [agent, args.ordr]"), "unknown-argument: .*'ordr'"),
    (budget("tools: refund, when: {amout: 5}"), "unknown-argument: .*so this budget counts every call"),
    (budget("tools: '*', when: {amout: 5}"), "unknown-argument: .*'amout'"),
    (budget("tools: refund(small)"), "specifier: .*this budget counts every call"),
    (remember("from: get_ordr, key: result.id"), "unknown-tool: .*did you mean 'get_order'"),
    (remember("from: get_order, key: args.ordr"), "unknown-argument: .*adds nothing to `seen.r`"),
    (remember("from: get_*, key: args.ordr"), "unknown-argument: .*'ordr'"),
    (remember("from: fetch, key: args.url"), "untrusted-record: fetch returns what strangers write"),
    (VOUCHED + remember("from: fetch, key: result.id, fields: [owner, body]"), "untrusted-record: "),
    (VOUCHED + remember("from: fetch, key: result.title, fields: owner"), "untrusted-record: "),
    ("remember: {r: {from: get_order, key: result.id}}", "unused-record: no rule reads `seen.r`"),
]
SOUND = [
    rule("args.amount > 5 && args.count <= args.amount && args.count + 1 > size(args.tags)"),
    rule("args.lines.exists(l, l.price * args.count > 5)"),
    rule("double(args.exact) * double(args.count) > 100.0 && args.amount * 1.5 > 9.0"),
    rule("args.exact == '0' || string(args.count) == args.order || args.currency in ['EUR', 'USD']"),
    rule("size(args.order) > 3 && 'x' in args.carts && args.carts.all(name, name != 'x')"),
    rule("args.carts[args.order].first.price > 5"),
    rule("context.limit + 1 > args.amount && context.id == 7"),
    rule("type(args.exact) == string || args.exact > 5"),
    rule("has(args.amount) && args.amount > 5", tools="[refund, get_order]"),
    rule("'amount' in args && args.amount > 5", tools="[refund, get_order]"),
    rule("tool == 'refund' && args.amount > 5", tools="[refund, get_order]"),
    rule("tool == 'refund' ? args.order == '7' : args.order == 7", tools="[refund, get_order]"),
    rule("args.amount > 5", tools="'*'"),
    rule("args.order != 'mine'", "deny"),
    rule("args.order == 'mine'", "deny", keyword="unless"),
    rule("!(args.order in ['a', 'b'])", "deny"),
    rule("args.order.trim().lowerAscii() == 'admin' || args.order == '' || args.order == '007'", "deny"),
    rule("args.currency == 'USD' || context.role == 'guest' || 'x' in args.carts || 'rush' in args", "deny"),
    rule("args.order == 'mine'", "allow"),
    budget("tools: refund, sum: exact, per: [context.customer, args.order], when: {currency: EUR}"),
    budget("tools: refund, sum: lines.price, agents: default"),
    budget("tools: '*', sum: amount, when: {amount: {gt: 0, optional: true}}"),
    remember("from: [get_order, refund], key: args.order"),
    VOUCHED + remember("from: fetch, key: result.id, fields: owner"),
]


@pytest.mark.parametrize(("policy", "expected"), FAULTS)
def test_each_fault_is_found_once(lint, policy, expected):
    [finding] = lint(policy)
    assert re.match(expected, finding), finding


@pytest.mark.parametrize("policy", SOUND)
def test_a_sound_policy_has_no_findings(lint, policy):
    assert lint(policy) == []


def test_govern_warns_of_what_is_certain(app):
    policy = rules(
        "{ask: refund, if: 'has(args.amout) || args.exact > 5'}",
        "{ask: '*', if: 'args.count > 5 && size(seen.r) > 0'}",
        top="remember: {r: {from: get_order, key: args.id}}\nbudgets:\n  b:\n    tools: refund\n"
        "    max: 5\n    sum: total",
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        govern_all(policy)
    assert sorted(re.split("[,;]", str(each.message))[0] for each in caught) == [
        "tipstaff.yaml:1: get_order has no argument 'id'",
        "tipstaff.yaml:6: refund has no argument 'total'",
        "tipstaff.yaml:8: in `if`: 'exact' of refund is a Decimal or other text",
        "tipstaff.yaml:8: in `if`: refund has no argument 'amout'",
    ]


def test_a_policy_without_expressions_is_checked_without_cel(app):
    govern_all(budget("tools: refund") + rules("deny: fetch"))
    code = (
        "import runpy, sys\n"
        "try: runpy.run_module('tipstaff', run_name='__main__')\n"
        "finally: print([m for m in sys.modules if '_rules.cel' in m or 'cel_expr' in m])"
    )
    out = subprocess.run([sys.executable, "-c", code, "lint"], capture_output=True, text=True).stdout
    assert out.endswith("checked against 3 tools.\n[]\n")
