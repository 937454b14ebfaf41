"""After an edit the tool gets what the person gave and what they left alone, or it does not run."""

from datetime import timedelta
from html import escape
from ipaddress import IPv4Address
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, create_model, model_validator

from tests.contract.editing import VALIDATING, paid
from tests.support.recording import records
from tipstaff import Answer, Governor

pytestmark = pytest.mark.parametrize("framework", VALIDATING)
TOKEN = "ghp_" + "aB3dE6gH9jK2" * 3
Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class User(BaseModel):
    id: int = Field(alias="userId")


class Group(BaseModel):
    id: int = Field(alias="groupId")


class Login(BaseModel):
    name: str
    password: SecretStr


class Legacy(BaseModel):
    price: int = Field(alias="unitPrice")

    @model_validator(mode="before")
    @classmethod
    def read_alias(cls, given):
        return {"unitPrice": given.get("unitPrice", 0)}


def changing(change):
    return Governor.from_dict({}, approver=lambda asked: Answer(True, args={"x": change(asked.args["x"])}))


def setting(**changes):
    return changing(lambda shown: shown | changes)


def holding(kind):
    return create_model("Holder", value=(kind, ...), note=(str, ""), email=(str | None, None))


@pytest.mark.parametrize(
    ("kind", "sent", "expected"),
    [
        (SecretStr, "hunter2", SecretStr("hunter2")),
        (bytes, "abc", b"abc"),
        (str, TOKEN, TOKEN),
        (timedelta, 90, timedelta(seconds=90)),
        (IPv4Address, "192.0.2.1", IPv4Address("192.0.2.1")),
        (User | Group, {"groupId": 1}, Group(groupId=1)),
    ],
)
async def test_a_field_beside_the_edited_one_is_left_as_it_was(framework, kind, sent, expected):
    [ran] = await paid(framework, setting(note="ok"), holding(kind), {"value": sent})
    assert (ran.value, ran.note, ran.model_fields_set) == (expected, "ok", {"value", "note"})


@pytest.mark.parametrize(
    ("kind", "sent", "changes"),
    [
        (Cents, 5, {"note": "ok"}),
        (Cents, 5, {"value": 100}),
        (Cents, 5, {"value": "100"}),
        (Annotated[str, AfterValidator(escape)], "a & b", {"note": "ok"}),
        (Annotated[list[str], AfterValidator(lambda to: [*to, "audit"])], ["a"], {"note": "ok"}),
        (User | Group, {"groupId": 1}, {"value": {"id": 2}}),
        (Legacy, {"unitPrice": 5}, {"value": {"price": 1}}),
    ],
)
async def test_an_edit_that_validation_would_alter_is_refused(framework, kind, sent, changes):
    governor = setting(**changes)
    assert await paid(framework, governor, holding(kind), {"value": sent}) == []
    assert "validation would change 'x.value" in records(governor)[0]["reason"]


LOGINS = [{"name": "a", "password": "first"}, {"name": "b", "password": "second"}]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda shown: [shown[0], shown[1] | {"name": "c"}], [("a", "first"), ("c", "second")]),
        (lambda shown: shown[1:], [("b", "second")]),
        (lambda shown: [shown[1] | {"name": "c"}], []),
        (lambda shown: [shown[1] | {"name": "c"}, shown[0]], []),
    ],
)
async def test_an_item_keeps_its_own_secret_or_the_edit_is_refused(framework, change, expected):
    ran = await paid(framework, changing(change), list[Login], LOGINS)
    assert [(each.name, each.password.get_secret_value()) for call in ran for each in call] == expected


@pytest.mark.parametrize(("address", "runs"), [("192.0.2.1", 1), ("192.0.2.9", 0)])
async def test_a_rule_reads_an_ip_address(framework, address, runs):
    governor = Governor.from_dict({"rules": [{"allow": "pay", "when": {"x": "192.0.2.1"}}]})
    assert len(await paid(framework, governor, IPv4Address, address)) == runs


async def test_a_failed_validation_does_not_quote_a_restored_secret(framework, caplog):
    governor = changing(lambda shown: {"token": shown["token"]})
    kind = create_model("Keyed", token=(str, ...), count=(int, ...))
    assert await paid(framework, governor, kind, {"token": TOKEN, "count": 1}) == []
    told = records(governor)[0]["reason"] + "".join(
        caplog.handler.format(record) for record in caplog.records if record.name == "tipstaff"
    )
    assert ("count" in told, TOKEN[-10:] in told) == (True, False)
