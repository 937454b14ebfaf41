"""An interrupt for a tool whose schema makes a new value on every replay."""

from typing import Annotated
from uuid import uuid4

import pytest
from langchain_core.tools import InjectedToolCallId, StructuredTool, tool
from langgraph.types import Command
from pydantic import BaseModel, Field, RootModel, create_model, field_validator, model_validator, v1

from tests.support.langchain_agents import GO, statuses, thread
from tests.with_langchain.interrupts import APPROVE, REJECT, edit, pausable
from tipstaff import Answer, Governor
from tipstaff_langchain import GovernorMiddleware, govern

ASKING = {"approvals": {"via": ["framework"]}}


def new_key():
    return str(uuid4())


class Flat(BaseModel):
    what: str
    key: str = Field(default_factory=new_key, alias="Key")

    @model_validator(mode="before")
    @classmethod
    def from_older_name(cls, given):
        return {"Key": given.pop("token"), **given} if "token" in given else given


class Old(v1.BaseModel):
    what: str
    key: str = v1.Field(default_factory=new_key)


class Nested(BaseModel):
    what: str
    key: list[Flat]


CALLS = [(Flat, {"what": "a"}), (Old, {"what": "a"}), (Nested, {"what": "a", "key": [{"what": "b"}]})]


def paying(schema, ran):
    return StructuredTool.from_function(
        lambda what, key: ran.append((what, key)), name="pay", description="Pay.", args_schema=schema
    )


def shown(result):
    [question] = result["__interrupt__"]
    return question.value["action_requests"][0]["args"]


@pytest.mark.parametrize(("answer", "status", "runs"), [(APPROVE, "success", 1), (REJECT, "error", 0)])
@pytest.mark.parametrize(("schema", "args"), CALLS)
def test_one_answer_settles_the_call(schema, args, answer, status, runs, ran, invoke):
    graph = pausable(govern([paying(schema, ran)], Governor.from_dict(ASKING)), [("pay", args)])
    invoke(graph, GO, thread())
    assert (statuses(invoke(graph, Command(resume=answer), thread())), len(ran)) == ([status], runs)


def test_a_factory_in_the_signature_under_the_middleware(ran):
    @tool
    def pay(id: Annotated[str, InjectedToolCallId], key: str = Field(default_factory=new_key)) -> None:
        """Pay."""
        ran.append((id, len(key)))

    graph = pausable([pay], [("pay", {})], middleware=[GovernorMiddleware(Governor.from_dict(ASKING))])
    graph.invoke(GO, thread())
    graph.invoke(Command(resume=APPROVE), thread())
    assert ran == [("call-0-0", 36)]


@pytest.mark.parametrize("sends_key", [False, True])
def test_an_edit_passes_a_second_gate_that_asks(sends_key, ran):
    tools = govern(govern([paying(Flat, ran)], Governor.from_dict(ASKING)), Governor.from_dict(ASKING))
    graph = pausable(tools, [("pay", {"what": "a"})])
    key = shown(graph.invoke(GO, thread()))["key"]
    answer = edit(what="b", key=key) if sends_key else edit(what="b")
    assert shown(graph.invoke(Command(resume=answer), thread()))["what"] == "b"
    graph.invoke(Command(resume=APPROVE), thread())
    assert [(what, used == key) for what, used in ran] == [("b", sends_key)]


@pytest.mark.parametrize("name", ["Key", "token"])
def test_a_value_that_the_model_gives_under_another_name_tells_calls_apart(name, ran):
    answers = iter([Answer(True, for_session=True), False])
    tools = govern([paying(Flat, ran)], Governor.from_dict({}, approver=lambda _: next(answers)))
    pausable(tools, *([("pay", {"what": "a", name: key})] for key in "xy")).invoke(GO, thread())
    assert ran == [("a", "x")]


def test_a_default_that_a_validator_takes_from_a_dropped_field_tells_calls_apart(ran):
    class Derived(BaseModel):
        what: str
        seed: str = Field(exclude=True)
        key: str = Field(default_factory=new_key, validate_default=True)
        from_seed = field_validator("key")(lambda cls, _, info: info.data["seed"])

    answers = iter([Answer(True, for_session=True), False])
    tools = govern([paying(Derived, ran)], Governor.from_dict({}, approver=lambda _: next(answers)))
    pausable(tools, *([("pay", {"what": "a", "seed": seed})] for seed in "xy")).invoke(GO, thread())
    assert ran == [("a", "x")]


class Keys(RootModel):
    root: dict[str, str] = Field(default_factory=lambda: {"root": new_key()})


class OldKeys(v1.BaseModel):
    __root__: dict[str, str] = v1.Field(default_factory=lambda: {"__root__": new_key()})


@pytest.mark.parametrize(
    ("create", "kind", "name"), [(create_model, Keys, "root"), (v1.create_model, OldKeys, "__root__")]
)
def test_an_entry_named_like_a_root_models_own_field_tells_calls_apart(create, kind, name, ran):
    schema = create("Rooted", what=(str, ...), key=(kind, ...))
    answers = iter([Answer(True, for_session=True), False])
    tools = govern([paying(schema, ran)], Governor.from_dict({}, approver=lambda _: next(answers)))
    calls = ([("pay", {"what": "a", "key": {name: key, "kind": "card"}})] for key in "xy")
    result = pausable(tools, *calls).invoke(GO, thread())
    assert (statuses(result), len(ran)) == (["success", "error"], 1)
