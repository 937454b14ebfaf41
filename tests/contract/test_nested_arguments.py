"""Rules and edits name a nested field as the tool's function does, whatever its alias or container."""

from dataclasses import dataclass

import pytest
from langchain_core.tools import tool
from pydantic import AliasChoices, BaseModel, Field, RootModel, v1

from tests.contract.driver import FRAMEWORKS, load
from tests.contract.editing import VALIDATING, Line, editing, governed, paid
from tests.support.recording import records
from tipstaff import Governor, PolicyWarning


class Limit(BaseModel):
    max_amount: int = Field(500, alias="maxAmount")


class Required(BaseModel):
    max_amount: int = Field(validation_alias=AliasChoices("maxAmount", "most"))


class Card(BaseModel):
    number: str
    amount: int = 500


class Bank(BaseModel):
    iban: str
    cap: int = 0


class Loose(Line, extra="allow"):
    pass


@dataclass
class Point:
    across: int


@pytest.mark.parametrize("framework", VALIDATING)
@pytest.mark.parametrize("kind", [Limit, Required])
async def test_an_edit_reaches_a_field_that_has_an_alias(framework, kind):
    [[ran]] = await paid(framework, editing(x=[{"max_amount": 100}]), list[kind], [{"maxAmount": 900}])
    assert ran.max_amount == 100


@pytest.mark.parametrize("framework", VALIDATING)
async def test_an_edit_under_the_alias_is_told_the_name(framework):
    governor = editing(x={"max_amount": 900, "maxAmount": 100})
    assert await paid(framework, governor, Limit, {"maxAmount": 900}) == []
    assert "did you mean 'max_amount'?" in records(governor)[0]["reason"]


async def test_an_edit_that_pydantic_1_would_replace_with_a_default_is_refused():
    class Inner(v1.BaseModel):
        max_amount: int = v1.Field(500, alias="maxAmount")

    class Outer(v1.BaseModel):
        x: Inner

    driver, ran, governor = load("langchain"), [], editing(x={"max_amount": 100})
    pay = tool("pay", args_schema=Outer, description="Pay.")(lambda x: ran.append(x))
    await driver.run(driver.govern([pay], governor), [[("pay", {"x": {"maxAmount": 900}})]])
    assert (ran, "ignores 'x.max_amount'" in records(governor)[0]["reason"]) == ([], True)


@pytest.mark.parametrize("framework", VALIDATING)
async def test_a_field_of_a_unions_other_member_is_refused(framework):
    governor = editing(x={"number": "1", "amount": 900, "cap": 100})
    assert await paid(framework, governor, Card | Bank, {"number": "1", "amount": 900}) == []
    assert "ignores 'x.cap'" in records(governor)[0]["reason"]


@pytest.mark.parametrize("framework", VALIDATING)
@pytest.mark.parametrize(
    ("kind", "sent", "edited", "expected"),
    [
        (Card | Bank, {"number": "1"}, {"iban": "2", "cap": 1}, Bank(iban="2", cap=1)),
        (dict[int, Line], {"1": {"amount": 9}}, {"2": {"amount": 1}}, {2: Line(amount=1)}),
        (RootModel[dict[str, int]], {"a": 9}, {"a": 1}, RootModel[dict[str, int]]({"a": 1})),
        (Loose, {"amount": 9}, {"amount": 1, "rush": True}, Loose(amount=1, rush=True)),
        (Point, {"across": 9}, {"across": 1}, Point(1)),
    ],
)
async def test_a_sound_edit_runs_in_any_container(framework, kind, sent, edited, expected):
    assert await paid(framework, editing(x=edited), kind, sent) == [expected]


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    ("kind", "sent", "edited"),
    [
        (dict[str, Line], {"a": {"amount": 9}}, {"a": {"amount": 9, "amout": 1}}),
        (Loose, {"amount": 9}, {"amount": 9, "amout": 1}),
    ],
)
async def test_a_misspelt_name_is_refused_within_a_mapping_or_an_open_model(framework, kind, sent, edited):
    governor = editing(x=edited)
    assert await paid(framework, governor, kind, sent) == []
    assert "amout'; did you mean 'amount'?" in records(governor)[0]["reason"]


def allowing(argument):
    return Governor.from_dict({"rules": [{"allow": "pay", "when": {argument: {"lte": 100}}}]})


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
@pytest.mark.parametrize("framework", VALIDATING)
@pytest.mark.parametrize(("amount", "runs"), [(50, 1), (900, 0)])
async def test_a_rule_on_the_name_fires_with_no_warning(framework, amount, runs):
    assert len(await paid(framework, allowing("x.max_amount"), Limit, {"maxAmount": amount})) == runs


@pytest.mark.parametrize("framework", VALIDATING)
def test_a_rule_on_the_alias_is_reported_as_dead(framework):
    with pytest.warns(PolicyWarning, match="did you mean 'max_amount'"):
        governed(framework, allowing("x.maxAmount"), Limit, [])


async def test_a_free_mapping_does_not_get_the_defaults_of_its_alternative():
    governor = Governor.from_dict({"tier": "autonomous"})
    assert await paid("llamaindex", governor, Card | dict[str, str], {"foo": "b"}) == [{"foo": "b"}]


async def test_a_default_never_overrides_a_value_given_under_another_spelling():
    governor = Governor.from_dict({"tier": "autonomous"})
    assert await paid("llamaindex", governor, Limit, {"max_amount": 9}) == [{"max_amount": 9}]


async def test_the_values_of_a_mapping_get_their_defaults():
    governor = Governor.from_dict({"tier": "autonomous"})
    assert await paid("llamaindex", governor, dict[str, Limit], {"a": {}}) == [{"a": {"maxAmount": 500}}]
