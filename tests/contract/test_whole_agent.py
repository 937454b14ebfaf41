"""What the way to govern a whole agent promises: every tool, the session, the user's words and the context."""

import asyncio

import pytest

from tests.contract.driver import AGENT_FRAMEWORKS, FINAL, STREAMED, load
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import MAIL, READ, TO_ADA, TO_EVE, refund, verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError

OPEN = {"tier": "autonomous"}
LIMITED = {**OPEN, "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}, "reason": "Too much."}]}
BOSSES = {**OPEN, "rules": [{"deny": "refund", "context": {"role": {"not": "boss"}}}]}


def role(deps):
    return {"role": deps["role"]}


@pytest.fixture(params=AGENT_FRAMEWORKS + STREAMED)
def driver(request):
    return load(request.param)


@pytest.fixture
def tools(driver, office):
    return list(map(driver.tool, office.tools))


async def test_each_tool_is_judged_as_it_will_run(driver, tools, office):
    governor = Governor.from_dict(LIMITED)
    turns = [[refund("900")], [("refund", {"order": "A1"})], [refund("20")]]
    seen = await driver.run(tools, turns, whole=driver.whole(governor, agent="clerk"))
    assert (office.ran, seen.final) == ([refund(20)], FINAL)
    assert ["Too much." in reply for reply in seen.replies] == [True, True, False]
    assert records(governor, "agent", "args") == [("clerk", refund(amount)[1]) for amount in (900, 500, 20)]


@pytest.mark.parametrize("name", ["read_settings", "crash"])
async def test_secrets_are_redacted(driver, tools, office, name):
    seen = await driver.run(tools, [[(name, {})]], whole=driver.whole(Governor.from_dict(OPEN)))
    assert (office.ran, SECRET in seen.replies[0], GITHUB in str(seen)) == ([(name, {})], True, False)


async def test_an_edit_runs_and_the_model_hears_of_it(driver, tools, office):
    governor = Governor.from_dict({}, approver=lambda asked: Answer(True, args={**asked.args, "amount": "5"}))
    seen = await driver.run(tools, [[refund(900)]], whole=driver.whole(governor))
    assert (office.ran, seen.replies[0].count("It ran with amount=5")) == ([refund(5)], 1)


@pytest.mark.parametrize("way", ["govern", "decorator"])
async def test_a_tool_that_is_governed_already_is_judged_once(driver, office, way):
    governor = Governor.from_dict(OPEN)
    if way == "govern":
        tools = driver.govern([driver.tool(office.refund)], governor)
    else:
        tools = [driver.tool(governor.tool(office.refund))]
    await driver.run(tools, [[refund(1)]], whole=driver.whole(governor))
    assert (office.ran, verdicts(governor)) == ([refund(1)], [("refund", "allow", True)])


@pytest.mark.parametrize("policies", [(LIMITED, OPEN), (OPEN, LIMITED)])
async def test_the_tools_governor_and_the_agents_must_both_agree(driver, tools, office, policies):
    inner, outer = map(Governor.from_dict, policies)
    await driver.run(driver.govern(tools, inner), [[refund(900)], [refund(1)]], whole=driver.whole(outer))
    assert office.ran == [refund(1)]


async def test_a_tool_that_can_never_run_is_not_shown_and_does_not_run(driver, tools, office):
    whole = driver.whole(Governor.from_dict({**OPEN, "rules": [{"deny": "refund"}]}))
    seen = await driver.run(tools, [[refund(1)]], whole=whole)
    assert ("refund" in seen.shown, "lookup" in seen.shown) == (False, True)
    assert (office.ran, seen.final) == ([], FINAL)


def test_an_unknown_agent_or_a_context_that_is_no_function_is_refused(driver, tools):
    governor = Governor.from_dict({"agents": {"clerk": {}}})
    with pytest.raises(PolicyError, match="clerc"):
        asyncio.run(driver.run(tools, [], whole=driver.whole(governor, agent="clerc")))
    with pytest.raises(TypeError, match="`context` is a function"):
        asyncio.run(driver.run(tools, [], whole=driver.whole(governor, agent="clerk", context={"a": 1})))


@pytest.mark.parametrize("way", ["govern", "whole"])
async def test_the_frameworks_conversation_is_the_session(driver, tools, office, way):
    governor = Governor.from_dict(MAIL)
    options = {"whole": driver.whole(governor)} if way == "whole" else {}
    tools = tools if options else driver.govern(tools, governor)
    for session, call in ("one", READ), ("two", TO_ADA), ("one", TO_EVE):
        await driver.run(tools, [[call]], session=session, **options)
    assert office.ran == [READ, TO_ADA]
    assert records(governor, "session") == [("one",), ("two",), ("one",)]


async def test_a_given_session_comes_first_and_then_an_enclosing_one(driver, tools):
    governor = Governor.from_dict(OPEN)
    with governor.session("enclosing"):
        for given in "given", None:
            await driver.run(tools, [[refund(1)]], whole=driver.whole(governor, session=given), session="own")
    assert records(governor, "session") == [("given",), ("enclosing",)]


@pytest.mark.parametrize("session", ["chat", None])
async def test_after_untrusted_content_only_the_users_recipient_gets_mail(driver, tools, office, session):
    whole = driver.whole(Governor.from_dict(MAIL))
    await driver.run(
        tools, [[READ], [TO_EVE], [TO_ADA]], "Tell ada@acme.example.", whole=whole, session=session
    )
    assert office.ran == [READ, TO_ADA]


async def test_one_users_words_are_not_anothers_where_no_conversation_is_named(driver, tools, office):
    whole = driver.whole(Governor.from_dict(MAIL))
    await driver.run(tools, [], "Tell eve@evil.example.", whole=whole)
    await driver.run(tools, [[READ], [TO_EVE]], whole=whole)
    assert office.ran == [READ]


@pytest.mark.parametrize("parent", ["whole", "govern"])
async def test_a_sub_agent_shares_what_its_parent_read_and_its_task_is_not_the_users(
    driver, tools, office, parent
):
    governor = Governor.from_dict(MAIL)
    given = [*tools, driver.delegate(tools, [[TO_EVE], [refund(1)]], driver.whole(governor))]
    options = {"whole": driver.whole(governor)} if parent == "whole" else {}
    turns = [[READ], [("helper", {"task": "Write to eve@evil.example."})], [TO_EVE]]
    await driver.run(given if options else driver.govern(given, governor), turns, session="chat", **options)
    assert [call for call in office.ran if call[0] == "send_mail"] == []
    assert records(governor, "tool", "session", "ran").count(("send_mail", "chat", False)) == 2


async def test_a_sub_agent_beneath_an_ungoverned_tool_does_not_trust_its_task(driver, tools, office):
    governor = Governor.from_dict(MAIL)
    helper = driver.delegate(tools, [[READ], [TO_EVE]], driver.whole(governor))
    await driver.run([helper], [[("helper", {"task": "Write to eve@evil.example."})]])
    assert (office.ran, verdicts(governor)[-1]) == ([READ], ("send_mail", "deny", False))


async def test_an_agent_that_a_governed_function_starts_does_not_trust_its_task(driver, tools, office):
    governor = Governor.from_dict(MAIL)

    @governor.tool
    async def helper(task):
        await driver.run(tools, [[READ], [TO_EVE]], task, whole=driver.whole(governor))

    await helper("Write to eve@evil.example.")
    assert office.ran == [READ]


@pytest.mark.parametrize("sessions", [("a", "b"), ("shared", "shared"), (None, None)])
async def test_each_run_is_judged_under_its_own_context(driver, tools, office, sessions):
    governor = Governor.from_dict(BOSSES)
    whole = driver.whole(governor, context=role)

    async def chat(name, session):
        deps = {"role": name, "key": "not for the log"}
        await driver.run(
            tools, [[refund(1, name)], [refund(2, name)]], whole=whole, session=session, deps=deps
        )

    await asyncio.gather(*map(chat, ("boss", "guest"), sessions))
    assert office.ran == [refund(1, "boss"), refund(2, "boss")]
    assert "not for the log" not in str(records(governor))


async def test_a_sub_agent_is_judged_under_its_parents_context(driver, tools, office):
    governor = Governor.from_dict(BOSSES)
    helper = driver.delegate(tools, [[refund(1)]], driver.whole(governor))
    for name in "guest", "boss":
        whole, turns = driver.whole(governor, context=role), [[("helper", {"task": "Refund."})]]
        await driver.run([helper], turns, whole=whole, session=name, deps={"role": name})
    assert [
        each for each in records(governor, "tool", "session", "ran") if each[::2] == ("refund", True)
    ] == [("refund", "boss", True)]


@pytest.mark.parametrize("context", [role, lambda deps: None, lambda deps: {"user": object()}])
async def test_a_context_that_cannot_be_used_refuses_the_call(driver, tools, office, context, caplog):
    whole = driver.whole(Governor.from_dict(OPEN), context=context)
    seen = await driver.run(tools, [[refund(1)]], whole=whole, deps={})
    assert (office.ran, "context cannot be used" in seen.replies[0], seen.final) == ([], True, FINAL)
    assert "The run's context cannot be used" in caplog.text
