"""What is particular to asking through `needs_approval` and a `RunState`."""

import pytest
from agents import Runner, RunState, handoff

from tests.contract.driver import FINAL
from tests.contract.openai_agents_driver import agent, govern, outputs, tool
from tests.support.office import refund
from tests.support.recording import records
from tipstaff import Governor
from tipstaff_openai_agents import govern_agent, reasons

ASKING = {
    "tier": "autonomous",
    "approvals": {"via": "framework"},
    "rules": [{"ask": "refund", "when": {"amount": {"gt": 100}}, "reason": "It is large."}],
}
HELP = ("helper", {"input": "Refund."})


def helping(office, governor):
    helper = agent([tool(office.refund)], [[refund(200)]], "helper")
    return govern_agent(helper, governor).as_tool("helper", "Help.")


async def restored(assistant, result):
    state = await RunState.from_string(assistant, result.to_state().to_string())
    return state, state.get_interruptions()


async def approved(assistant, result):
    state, asked = await restored(assistant, result)
    for each in asked:
        state.approve(each)
    return await Runner.run(assistant, state)


async def test_always_approve_releases_only_the_call_that_it_was_given_for(office):
    turns = [[refund(200), refund(300)], [refund(400)], [refund(5)]]
    assistant = agent(govern(tool(office.refund), Governor.from_dict(ASKING)), turns)
    state, [first, _] = await restored(assistant, await Runner.run(assistant, "Go."))
    state.approve(first, always_approve=True)
    result = await Runner.run(assistant, state)
    assert (office.ran, result.final_output) == ([refund(200), refund(5)], FINAL)


@pytest.mark.parametrize("always", [False, True])
async def test_a_rejection_is_logged_once_with_its_message(office, always):
    governor = Governor.from_dict(ASKING)
    assistant = agent(govern(tool(office.refund), governor), [[refund(200)]])
    state, [asked] = await restored(assistant, await Runner.run(assistant, "Go."))
    state.reject(asked, always_reject=always, rejection_message="Offer a voucher.")
    result = await Runner.run(assistant, state)
    assert (office.ran, outputs(result.to_input_list())["assistant-0-0"]) == ([], "Offer a voucher.")
    assert records(governor, "approval") == [("pending",), ("rejected",)]
    assert "Offer a voucher." in str(records(governor)[1])


async def test_an_unanswered_call_stays_pending_while_another_runs(office):
    assistant = agent(govern(tool(office.refund), Governor.from_dict(ASKING)), [[refund(200), refund(300)]])
    state = (await Runner.run(assistant, "Go.")).to_state()
    state.approve(state.get_interruptions()[1])
    await approved(assistant, await Runner.run(assistant, state))
    assert office.ran == [refund(300), refund(200)]


@pytest.mark.parametrize(("amount", "why"), [(5, 0), (200, 1)])
async def test_the_tools_own_approval_and_tipstaffs_are_one_question(office, amount, why):
    tools = govern(tool(office.refund, needs_approval=True), Governor.from_dict(ASKING))
    stopped = await Runner.run(assistant := agent(tools, [[refund(amount)]]), "Go.")
    assert (len(reasons(stopped, *stopped.interruptions)), office.ran) == (why, [])
    assert ((await approved(assistant, stopped)).final_output, office.ran) == (FINAL, [refund(amount)])


async def test_the_tools_own_approval_does_not_answer_a_policy_that_asks_elsewhere(office):
    tools = govern(tool(office.refund, needs_approval=True), Governor.from_dict({}))
    assistant = agent(tools, [[refund(200)]])
    result = await approved(assistant, await Runner.run(assistant, "Go."))
    assert (office.ran, result.final_output) == ([], FINAL)


@pytest.mark.parametrize(("amount", "stops"), [(5, 0), (7, 1), ("7", 1)])
@pytest.mark.parametrize("times", [1, 2])
async def test_the_tools_own_test_is_still_not_fooled_by_a_number_in_text(office, amount, stops, times):
    async def is_seven(ctx, args, call_id):
        return args["amount"] == 7

    tools, governor = (
        [tool(office.refund, needs_approval=is_seven)],
        Governor.from_dict({"tier": "autonomous"}),
    )
    for _ in range(times):
        tools = govern(tools, governor)
    assert len((await Runner.run(agent(tools, [[refund(amount)]]), "Go.")).interruptions) == stops


async def test_a_call_that_is_hidden_while_it_waits_does_not_run(office):
    governor = Governor.from_dict(ASKING)
    assistant = govern_agent(agent([tool(office.refund)], [[refund(200)]]), governor)
    with governor.session("chat") as session:
        stopped = await Runner.run(assistant, "Go.")
    session.scope(deny_tools=["refund"])
    result = await approved(assistant, stopped)
    assert (office.ran, result.final_output, assistant.model.last_call.tools) == ([], FINAL, [])


async def test_a_call_after_a_handoff_is_resumed_from_a_saved_state(office):
    billing = handoff(agent([tool(office.refund)], [[refund(200)]], "billing"))
    triage, governor = (
        agent([], [[("transfer_to_billing", {})]], handoffs=[billing]),
        Governor.from_dict(ASKING),
    )
    result = await approved(
        govern_agent(triage, governor), await Runner.run(govern_agent(triage, governor), "Go.")
    )
    assert (office.ran, result.final_output) == ([refund(200)], FINAL)
    assert records(governor, "approval") == [("pending",), ("approved",)]


@pytest.mark.parametrize("asks_first", [False, True])
async def test_a_sub_agents_question_comes_up_and_its_tool_is_paid_for_once(office, asks_first):
    rules = [*ASKING["rules"], *[{"ask": "helper"}] * asks_first]
    governor = Governor.from_dict(
        ASKING | {"rules": rules, "budgets": {"once": {"tools": "helper", "max": 1}}}
    )
    original = agent([helping(office, governor)], [[HELP]])
    result = await Runner.run(govern_agent(original, governor), "Go.")
    if asks_first:
        result = await approved(govern_agent(original, governor), result)
    assert "It is large." in reasons(result, *result.interruptions)[0]
    result = await approved(govern_agent(original, governor), result)
    assert (office.ran, outputs(result.to_input_list())) == ([refund(200)], {"assistant-0-0": FINAL})


async def test_a_rejection_within_a_sub_agent_is_logged(office):
    governor = Governor.from_dict(ASKING)
    assistant = govern_agent(agent([helping(office, governor)], [[HELP]]), governor)
    state, [asked] = await restored(assistant, await Runner.run(assistant, "Go."))
    state.reject(asked)
    await Runner.run(assistant, state)
    assert (office.ran, records(governor)[-1]["approval"]) == ([], "rejected")
