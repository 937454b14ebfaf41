"""`AgentRun` and `OneQuestion`, under the smallest framework that hands back one answer for a call."""

from unittest.mock import Mock

import pytest

from tests.support.pausing import Suspend
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyWarning, StateError, ToolDenied
from tipstaff.integration import AgentRun, Arguments, Governance, OneQuestion, Roster, Terms, is_inside_tool

ASKING = {"approvals": {"via": "framework"}}
SCHEMA = {"properties": {"amount": {"type": "integer"}}}
LARGE = Arguments.of_schema({"amount": 900}, SCHEMA)


def suspend(request):
    raise Suspend


class Till:
    def __init__(self, *policies):
        self.governance, self.paid = None, []
        self.governors = list(map(Governor.from_dict, policies))
        for governor in self.governors:
            terms = Terms(governor)
            self.governance = Governance(
                terms, "pay", schema=SCHEMA, signals=(Suspend,), earlier=self.governance
            )
        self.run = AgentRun(terms, "chat")

    async def pay(self, answer=None, suspend=suspend):
        question = OneQuestion("call-1", answer, suspend)
        try:
            await self.run.call(
                self.governance, lambda args: self.paid.append(args["amount"]), LARGE, question=question
            )
        except Suspend:
            return "asked"
        except ToolDenied as denied:
            return str(denied)
        return "ran"

    def log(self, number=0):
        return [approval for (approval,) in records(self.governors[number], "approval")]


async def test_an_answer_that_was_never_asked_for_releases_nothing():
    till = Till(ASKING)
    with pytest.warns(PolicyWarning, match="the framework could not ask about a call to pay"):
        assert "nobody to ask" in await till.pay(True, suspend=None)
    assert [await till.pay(True), await till.pay(), await till.pay(True)] == ["asked", "asked", "ran"]
    assert (till.paid, till.log()) == ([900], ["unavailable", "pending", "approved"])


async def test_an_edit_that_needs_a_second_question_is_refused_and_the_original_stays_unapproved():
    till = Till({**ASKING, "rules": [{"ask": "pay", "when": {"amount": {"gt": 1000}}}]})
    await till.pay()
    assert "asked anew" in await till.pay(Answer(True, args={"amount": 2000}))
    assert (till.paid, till.log()) == ([], ["pending", "outdated"])


async def test_a_second_question_goes_to_the_next_way():
    rules = [{"ask": "pay", "when": {"amount": {"gt": 1000}}}]
    till = Till({"approvals": {"via": ["framework", "queue"], "timeout": 0}, "rules": rules})
    await till.pay()
    await till.pay(Answer(True, args={"amount": 2000}))
    assert (till.paid, [each.args for each in till.governors[0].approvals.pending()]) == (
        [],
        [{"amount": 2000}],
    )


async def test_the_model_is_told_why_an_answer_did_not_count():
    till = Till({"approvals": {"via": "framework", "requester": "context.user"}})
    till.governors[0].session("chat", context={"user": "ada"})
    await till.pay()
    assert "The last answer was refused" in await till.pay(Answer(True, by="ada"))
    assert till.paid == []


@pytest.mark.parametrize(
    ("policies", "paid"),
    [
        ((ASKING, {"tier": "autonomous"}), [900]),
        (({"tier": "autonomous"}, ASKING), [900]),
        ((ASKING, ASKING), []),
    ],
)
async def test_one_answer_serves_one_of_two_governors(policies, paid):
    till = Till(*policies)
    assert await till.pay() == "asked"
    assert await till.pay(True) != "asked"
    assert till.paid == paid


async def test_asking_ahead_leaves_one_pending_record_and_runs_nothing():
    till = Till(ASKING)
    assert not await till.run.was_asked(till.governance, LARGE, "call-1")
    for _ in range(2):
        assert (await till.run.ask_ahead(till.governance, LARGE, "call-1")).args == {"amount": 900}
    assert await till.run.was_asked(till.governance, LARGE, "call-1")
    assert (till.paid, till.log()) == ([], ["pending"])
    assert (await till.pay(True, suspend=None), till.paid) == ("ran", [900])
    assert await till.run.ask_ahead(till.governance, LARGE, "call-1") is None


@pytest.mark.parametrize(
    "policy", [{"tier": "autonomous"}, {"rules": [{"deny": "pay"}]}, {"approvals": {"via": "queue"}}]
)
async def test_a_call_that_the_framework_need_not_ask_about_leaves_no_trace_ahead(policy):
    till = Till(policy)
    assert await till.run.ask_ahead(till.governance, LARGE, "call-1") is None
    await till.run.rejected(till.governance, LARGE, "call-1")
    assert till.log() == []


async def test_a_rejection_is_logged_once_and_only_by_the_governor_that_asked():
    till = Till(ASKING, {"tier": "autonomous"})
    await till.run.ask_ahead(till.governance, LARGE, "call-1")
    for _ in range(2):
        await till.run.rejected(till.governance, LARGE, "call-1", Answer(True, by="ann"))
    assert (till.paid, till.log(0), till.log(1)) == ([], ["pending", "rejected"], [])


async def test_each_of_two_governors_keeps_its_own_default_session():
    till = Till({"tier": "autonomous"}, {"tier": "autonomous"})
    till.run = AgentRun(Terms(till.governors[1]))
    await till.pay()
    assert [records(each, "session") for each in till.governors] == [
        [(each.session().id,)] for each in till.governors
    ]


@pytest.mark.parametrize(
    ("first", "is_ended", "runs"), [("chat", False, True), ("other", False, False), ("chat", True, False)]
)
async def test_results_that_a_session_has_not_seen_are_untrusted(first, is_ended, runs, recwarn):
    till = Till({"tier": "autonomous", "tools": {"pay": {"acts": True}}})
    await AgentRun(Terms(till.governors[0]), first).start(has_results=False)
    if is_ended:
        till.governors[0].session("chat").end()
    await till.run.start(has_results=True)
    await till.pay()
    assert (till.paid, any("has not seen" in str(each.message) for each in recwarn)) == (
        [900] * runs,
        not runs,
    )


@pytest.mark.filterwarnings("ignore::tipstaff.PolicyWarning")
async def test_unseen_results_that_the_store_failed_to_note_refuse_calls_until_it_has(monkeypatch):
    till = Till({"tier": "autonomous", "tools": {"pay": {"acts": True}}})
    with monkeypatch.context() as patch:
        patch.setattr(till.governors[0]._engine.store, "entry", Mock(side_effect=StateError("It is down.")))
        await till.run.start(has_results=True)
        assert "the state store cannot be used" in await till.pay()
    assert ("has read untrusted content" in await till.pay(), till.paid) == (True, [])


async def test_a_rejection_that_comes_too_late_is_warned_of(caplog):
    till = Till(ASKING)
    assert [await till.pay(), await till.pay(True)] == ["asked", "ran"]
    await till.run.rejected(till.governance, LARGE, "call-1")
    assert (till.log(), "rejected after it had run" in caplog.text) == (["pending", "approved"], True)


async def test_a_call_that_was_turned_away_because_its_tool_is_hidden_gets_the_real_refusal():
    till = Till({"rules": [{"deny": "pay", "reason": "Frozen."}]})
    with pytest.raises(ToolDenied, match="Frozen"):
        await till.run.invalid(till.governance, {"amount": 1}, "Unknown tool.")
    assert records(till.governors[0], "step", "ran") == [("deny", False)]


async def test_an_approver_that_runs_out_of_answers_is_a_fault_and_not_a_wait():
    terms = Terms(Governor.from_dict({"approvals": {"timeout": 30}}, approver=lambda _: next(iter(()))))
    with pytest.raises(ToolDenied, match="the answer could not be used"):
        await AgentRun(terms).call(Governance(terms, "pay"), print, LARGE)


async def test_calls_of_a_made_up_tool_become_a_loop():
    run = AgentRun(Terms(Governor.from_dict({})), "chat")
    with pytest.raises(ToolDenied, match="Repeating it"):
        for _ in range(4):
            await run.invalid("made_up", {}, "No such tool.")


async def test_only_the_body_of_a_governed_function_is_inside_a_tool():
    tool = Governor.from_dict({"tier": "autonomous"}).tool

    def plain():
        return is_inside_tool()

    async def awaited():
        return is_inside_tool()

    def stream():
        yield is_inside_tool()

    async def astream():
        yield is_inside_tool()

    assert (tool(plain)(), await tool(awaited)(), is_inside_tool()) == (True, True, False)
    assert [(chunk, is_inside_tool()) for chunk in tool(stream)()] == [(True, False)]
    assert [(chunk, is_inside_tool()) async for chunk in tool(astream)()] == [(True, False)]


def test_a_session_that_is_no_text_is_refused_at_once():
    with pytest.raises(TypeError, match="a session is given as text"):
        Terms(Governor.from_dict({}), session=lambda run: "chat")


def test_a_roster_notices_a_schema_that_was_changed_in_place():
    roster, governor, schema = Roster(), Governor.from_dict({}), {"properties": {}}
    first = roster.governance(Terms(governor), "pay", schema=schema)
    assert roster.governance(Terms(governor), "pay", schema=schema) is first
    assert roster.governance(Terms(governor, server="bank"), "pay", schema=schema).name == "mcp__bank__pay"
    schema["properties"]["amount"] = {}
    assert roster.governance(Terms(governor), "pay", schema=schema) is not first
