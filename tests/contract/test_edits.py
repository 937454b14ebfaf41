"""An edit that misspells a name must not run the value that it was meant to change."""

import pytest
from pydantic import BaseModel

from tests.contract.driver import FRAMEWORKS, load
from tests.contract.editing import Line, editing
from tests.contract.open_schemas import tools
from tests.support.recording import records
from tipstaff import ToolDenied


class Order(BaseModel):
    lines: list[Line]
    notes: dict[str, str]


ORDER = {"lines": [{"amount": 900}], "notes": {}}


async def place(framework, governor):
    driver, ran = load(framework), []

    def place_order(order: Order):
        """Place an order."""
        ran.append(Order.model_validate(order).model_dump())

    await driver.run(
        driver.govern([driver.tool(place_order)], governor), [[("place_order", {"order": ORDER})]]
    )
    return ran


@pytest.mark.parametrize("kind", [kind for kind in tools([]) if kind != "langchain validated"])
async def test_a_misspelt_name_is_refused_whatever_the_tool_would_take(kind):
    driver, ran, governor = load(kind.split()[0]), [], editing(aa=2)
    await driver.run(driver.govern([tools(ran)[kind]], governor), [[("k", {"a": 1, "z": 1})]])
    [record] = records(governor)
    assert (ran, record["ran"]) == ([], False)
    assert "no argument 'aa'; did you mean 'a'?" in record["reason"]


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        ("langchain adapter", False),
        ("llamaindex adapter", False),
        ("langchain json", True),
        ("autogen extra", True),
    ],
)
async def test_a_new_name_reaches_only_a_tool_that_is_open_to_it(kind, runs):
    driver, ran, governor = load(kind.split()[0]), [], editing(rush=True)
    await driver.run(driver.govern([tools(ran)[kind]], governor), [[("k", {"a": 1, "z": 1})]])
    assert (ran, records(governor, "ran")) == ([1] * runs, [(runs,)])


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_misspelt_name_within_an_argument_is_refused(framework):
    governor = editing(order={**ORDER, "lines": [{"amount": 900, "amout": 1}]})
    assert await place(framework, governor) == []
    assert "no argument 'order.lines.amout'; did you mean 'amount'?" in records(governor)[0]["reason"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_an_edit_may_add_items_and_the_keys_of_a_free_mapping(framework):
    order = {"lines": [{"amount": 1}, {"amount": 2}], "notes": {"checked.by": "sales"}}
    assert await place(framework, editing(order=order)) == [order]


@pytest.mark.parametrize("way", ["decorator", "call"])
def test_a_plain_function_that_takes_any_keyword_is_no_exception(way):
    ran, governor = [], editing(amout=1)

    def refund(amount, **more):
        ran.append(amount)

    with pytest.raises(ToolDenied):
        governor.tool(refund)(900) if way == "decorator" else governor.call("refund", refund, {"amount": 900})
    assert (ran, "no argument 'amout'" in records(governor)[0]["reason"]) == ([], True)
