"""What an integration gets from `Terms`, `Governance`, `Arguments` and `declared`."""

import pytest
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel

from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError, ToolDenied
from tipstaff.integration import Arguments, Binder, Governance, Terms, declared, is_notice

SMALL = {"rules": [{"allow": "pay", "when": {"amount": {"lte": 100}}}]}
SCHEMA = {"properties": {"amount": {"type": "integer", "default": 500}}}


def twice(first, second):
    return Governance(second, "pay", earlier=Governance(first, "pay"))


@pytest.mark.parametrize(
    ("first", "second", "judged"),
    [
        ({"agent": "a"}, {"agent": "a"}, [("a", None)]),
        ({"agent": "a"}, {"session": "s"}, [("a", "s")]),
        ({"agent": "a", "session": "s"}, {"agent": "b"}, [("b", "s"), ("a", "s")]),
    ],
)
def test_terms_that_agree_are_judged_once_and_terms_that_differ_each(first, second, judged):
    governor, ran = Governor.from_dict(SMALL), []
    twice(Terms(governor, **first), Terms(governor, **second)).call(ran.append, Arguments({"amount": 1}))
    default = governor.session().id
    assert records(governor, "agent", "session") == [(agent, id or default) for agent, id in judged]
    assert ran == [{"amount": 1}]


def test_terms_that_add_nothing_are_the_earlier_ones():
    governor = Governor.from_dict({})
    earlier = Terms(governor, agent="a")
    assert Terms(governor).after(earlier) is earlier
    assert Terms(governor, agent="b").after(earlier) is not earlier


def test_a_looser_second_governor_does_not_open_the_tool():
    ran = []
    governance = twice(Terms(Governor.from_dict(SMALL)), Terms(Governor.from_dict({"tier": "autonomous"})))
    with pytest.raises(ToolDenied):
        governance.call(ran.append, Arguments({"amount": 900}))
    assert ran == []


def test_arguments_that_one_governor_has_passed_cannot_be_edited_under_another():
    editing, ran = Governor.from_dict({}, approver=lambda _: Answer(True, args={"amount": 900})), []
    governance = twice(Terms(editing), Terms(Governor.from_dict(SMALL)))
    with pytest.raises(ToolDenied):
        governance.call(ran.append, Arguments({"amount": 1}))
    assert ran == []


class Payment(BaseModel):
    amount: int = 500


def pay(amount=500):
    return amount


SOURCES = {
    "schema": lambda args: (lambda judged: judged["amount"], Arguments.of_schema(args, SCHEMA)),
    "model": lambda args: (lambda judged: judged.amount, Arguments.of_model(Payment(**args))),
    "function": lambda args: (pay, Binder(pay, schema=SCHEMA).arguments([], args)),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_each_source_of_arguments_gives_types_defaults_and_edits(source):
    asked = []

    def approver(request):
        asked.append(request.args)
        return Answer(True, args={"amount": "70"})

    governance = Governance(Terms(Governor.from_dict(SMALL, approver=approver)), "pay", schema=SCHEMA)
    assert [governance.call(*source(args)) for args in ({"amount": "20"}, {})] == [20, 70]
    assert asked == [{"amount": 500}]


def test_declared_drops_what_the_agent_lacks_and_refuses_twins():
    policy = {"skills": {"till": {"allowed_tools": ["pay"]}}, "agents": {"clerk": {"skills": ["till"]}}}
    terms = Terms(Governor.from_dict(policy), agent="clerk")
    assert declared(terms, [(name, Governance(terms, name)) for name in ("pay", "wipe")]) == ["pay"]
    with pytest.raises(PolicyError, match="two tools have the name 'pay'"):
        declared(terms, [(name, Governance(terms, name)) for name in ("pay", "PAY")])


def served(text, **more):
    return CallToolResult(content=[TextContent(type="text", text=text)], **more)


def test_an_mcp_result_keeps_its_type_under_a_label_and_loses_all_content(app):
    policy = {
        "tier": "autonomous",
        "classification": {"labels": {"hr": {"paths": "./hr/**", "action": "redact"}}},
    }
    result = Governance(Terms(Governor.from_dict(policy)), "read_file").call(
        lambda _: served("salary", structuredContent={"a": "salary"}, isError=True),
        Arguments({"path": "hr/a"}),
    )
    assert (type(result), result.isError, is_notice(result.content[0].text)) == (CallToolResult, True, True)
    assert "salary" not in repr(result)


def test_an_mcp_servers_trace_id_does_not_hide_a_loop():
    governance, ran = Governance(Terms(Governor.from_dict({"tier": "autonomous"})), "poll"), []

    def poll(args):
        ran.append(args)
        return served("same", _meta={"trace": len(ran)})

    for _ in range(3):
        governance.call(poll, Arguments({}))
    with pytest.raises(ToolDenied):
        governance.call(poll, Arguments({}))
    assert len(ran) == 3


def test_a_session_given_as_an_object_keeps_its_scope():
    terms, ran = Terms(Governor.from_dict({"tier": "autonomous"})), []
    (session := terms.session("chat")).scope(deny_tools="pay")
    governance = Governance(terms, "pay")
    with pytest.raises(ToolDenied):
        governance.call(ran.append, Arguments({}), session=session)
    assert (ran, governance.is_visible(session)) == ([], False)


def test_a_session_given_as_a_number_keeps_the_scope_of_its_text():
    terms, ran = Terms(Governor.from_dict({"tier": "autonomous"})), []
    terms.session("7").scope(deny_tools="pay")
    with pytest.raises(ToolDenied):
        Governance(terms, "pay").call(ran.append, Arguments({}), session=7)
    Governance(terms, "pay").call(ran.append, Arguments({"n": 1}), session=8)
    assert ran == [{"n": 1}]
