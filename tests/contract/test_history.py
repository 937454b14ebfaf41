"""`remember` and budgets, through each framework's own agent loop."""

import json
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.contract.driver import FRAMEWORKS, load
from tipstaff import Governor

POLICY = {
    "remember": {"order": {"from": "get_order", "key": "args.id"}},
    "rules": [
        {"allow": ["get_order", "refund"]},
        {"deny": "refund", "unless": "seen.order[args.id].owner == context.user", "reason": "Look it up."},
    ],
    "budgets": {"once": {"tools": "refund", "sum": "amount", "max": 100}},
}


class Model(BaseModel):
    owner: str
    paid: bool


@dataclass
class Plain:
    owner: str
    paid: bool


SHAPES = {
    "text": lambda **fields: json.dumps(fields),
    "mapping": dict,
    "list": lambda **fields: [fields],
    "model": Model,
    "dataclass": Plain,
}


@pytest.fixture(params=FRAMEWORKS)
def driver(request):
    return load(request.param)


async def run(driver, shape, turns):
    def get_order(id: str):
        """Look an order up."""
        if id == "broken":
            raise LookupError('{"owner": "ann"}')
        return "Not found" if id == "lost" else shape(owner="ann" if id == "mine" else "bob", paid=True)

    def refund(id: str, amount: int) -> str:
        """Refund an order."""
        refunded.append((id, amount))
        return "Done."

    refunded, governor = [], Governor.from_dict({**POLICY, "denial_limit": None})
    governor.session("s", context={"user": "ann"})
    tools = driver.govern([driver.tool(get_order), driver.tool(refund)], governor, session="s")
    return refunded, await driver.run(tools, turns)


@pytest.mark.parametrize("shape", SHAPES)
async def test_only_an_order_that_was_looked_up_and_is_the_users_is_refunded(driver, shape):
    ids = "mine", "theirs", "lost", "broken"
    lookups = [("get_order", {"id": id}) for id in ids]
    refunds = [("refund", {"id": id, "amount": 5}) for id in ids]
    refunded, seen = await run(driver, SHAPES[shape], [refunds[:1], lookups, refunds])
    assert refunded == [("mine", 5)]
    assert "Look it up." in seen.replies[0]


async def test_parallel_calls_share_a_budget_exactly(driver):
    refunds = [("refund", {"id": "mine", "amount": amount}) for amount in (30, 31, 32, 33, 34, 35)]
    refunded, seen = await run(driver, dict, [[("get_order", {"id": "mine"})], refunds])
    assert len(refunded) == 3
    assert sum("over the budget once" in reply for reply in seen.replies) == 3


class Line(BaseModel):
    price: Decimal


@pytest.mark.filterwarnings("ignore::tipstaff.PolicyWarning")
@pytest.mark.parametrize(
    "expression",
    [
        "args.exact <= 100",
        "double(args.exact) <= 100.0",
        "args.lines.all(line, line.price == 7)",
        "args.rough / 2 > 2",
        "timestamp(args.at).getHours() == 15",
    ],
)
async def test_check_reads_a_models_json_as_the_real_call_does(driver, expression):
    def book(exact: Decimal, rough: float, at: datetime, lines: list[Line]) -> str:
        """Book."""
        ran.append(at)
        return "Done."

    ran, governor = [], Governor.from_dict({"rules": [{"allow": "book", "if": expression}]})
    args = {"exact": 50, "rough": 5, "at": "2030-01-15T10:00-05:00", "lines": [{"price": 7}]}
    await driver.run(driver.govern([driver.tool(book)], governor), [[("book", args)]])
    assert bool(governor.check("book", args)) == bool(ran)
