"""Approval by deferred tools, beyond what every framework's native approval promises."""

import json
from dataclasses import replace
from itertools import count

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    FunctionToolset,
    ModelResponse,
    RunContext,
    Tool,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
)
from pydantic_ai.capabilities import Capability, HandleDeferredToolCalls, Hooks

from tests.contract.driver import FINAL
from tests.contract.pydantic_ai_driver import Scripted, agent, replies
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import refund
from tests.support.recording import outcomes, records
from tipstaff import Governor, PolicyWarning
from tipstaff_pydantic_ai import GovernorCapability, govern

POLICY = {
    "tier": "autonomous",
    "approvals": {"via": ["framework"]},
    "rules": [
        {"ask": "refund", "when": {"amount": {"gt": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Too much."},
    ],
}
ASKS = {"approvals": {"via": ["framework"]}}
ID = "call-0-0"


def edit(amount):
    return ToolApproved(override_args=refund(amount)[1])


async def resume(assistant, waiting, answer, by=None):
    [call] = waiting.output.approvals
    id = call.tool_call_id
    results = waiting.output.build_results(approvals={id: answer}, answered_by=by and {id: by})
    return await assistant.run(message_history=waiting.all_messages(), deferred_tool_results=results)


def handler(answer, asked):
    def handle(ctx, requests):
        asked.extend(each["tipstaff"]["args"]["amount"] for each in requests.metadata.values())
        return requests.build_results(approvals={call.tool_call_id: answer for call in requests.approvals})

    return HandleDeferredToolCalls(handle)


def reply(result):
    return replies(result.all_messages())[-1]


@pytest.fixture
def governor():
    return Governor.from_dict(POLICY)


async def test_an_edit_runs_once_and_the_log_and_the_model_know_of_it(build, governor, office):
    assistant = build(governor, [[refund(900)]], [office.refund])
    waiting = await assistant.run("Go.")
    done = await resume(assistant, waiting, edit("200"), by="ann")
    assert "It ran with amount=200" in reply(done)
    for again in True, edit(200), edit(300), edit(5):
        await resume(assistant, waiting, again)
    assert office.ran == [refund(200)]
    assert records(governor, "approval", "approver", "original_args") == [
        ("pending", None, None),
        ("edited", "ann", refund(900)[1]),
    ]


async def test_an_edit_is_judged(build, governor, office):
    assistant = build(governor, [[refund(900)]], [office.refund])
    done = await resume(assistant, await assistant.run("Go."), edit(5000))
    assert (office.ran, "Too much." in reply(done), done.output) == ([], True, FINAL)


async def test_a_rejection_is_logged_with_who_gave_it(build, governor, office):
    assistant = build(governor, [[refund(900)]], [office.refund])
    waiting = await assistant.run("Go.")
    assert (
        reply(await resume(assistant, waiting, ToolDenied("Offer a voucher."), by="ann"))
        == "Offer a voucher."
    )
    assert records(governor, "approval", "approver") == [("pending", None), ("rejected", "ann")]
    assert office.ran == []


@pytest.mark.parametrize("answer", [False, edit(200)])
async def test_an_answer_reaches_a_governed_toolset_beneath_a_prefix(governor, office, answer):
    toolset = govern(FunctionToolset([office.refund]), governor).prefixed("desk")
    assistant = agent([[("desk_refund", refund(900)[1])]], toolsets=[toolset])
    await resume(assistant, await assistant.run("Go."), answer)
    assert (office.ran, records(governor)[-1]["approval"]) == (
        ([refund(200)], "edited") if answer else ([], "rejected")
    )


async def test_the_question_is_json_and_masked(office):
    assistant = agent([[("lookup", {"key": GITHUB})]], govern(office.lookup, Governor.from_dict(ASKS)))
    question = json.loads(json.dumps((await assistant.run("Go.")).output.metadata[ID]["tipstaff"]))
    assert (question["tool"], question["args"], len(question["reasons"])) == ("lookup", {"key": SECRET}, 1)


async def test_the_question_holds_nothing_of_the_session(governor, office):
    whole = GovernorCapability(governor, context=lambda ctx: {"credit_score": 512})
    waiting = await agent([[refund(900)]], [office.refund], whole).run("Go.")
    assert list(waiting.output.metadata[ID]["tipstaff"]) == ["tool", "args", "reasons"]


async def test_an_edit_that_leaves_out_an_argument_is_logged_and_ends_the_question(build, governor, office):
    assistant = build(governor, [[refund(900)]], [office.refund])
    waiting = await assistant.run("Go.")
    await resume(assistant, waiting, ToolApproved(override_args={"amount": 200}), by="ann")
    assert records(governor, "approval", "approver") == [("pending", None), ("rejected", "ann")]
    assert "The edit did not fit" in records(governor)[-1]["reason"]
    await resume(assistant, waiting, True)
    assert office.ran == []


async def test_without_the_output_type_there_is_nobody_to_ask(build, governor, office):
    done = await build(governor, [[refund(900)]], [office.refund], Hooks(), output_type=str).run("Go.")
    assert (office.ran, "nobody to ask" in reply(done), done.output) == ([], True, FINAL)


async def test_without_the_output_type_the_next_way_is_tried(office):
    governor = Governor.from_dict({"approvals": {"via": ["framework", "queue"], "timeout": 0}})
    await agent([[refund(900)]], govern(office.refund, governor), output_type=str).run("Go.")
    assert [each.args["amount"] for each in governor.approvals.pending()] == [900]


async def test_the_runs_own_output_type_counts(governor, office):
    tools = govern(office.refund, governor)
    waiting = await agent([[refund(900)]], tools, output_type=str).run(
        "Go.", output_type=[str, DeferredToolRequests]
    )
    done = await agent([[refund(900)]], tools).run("Go.", output_type=str)
    assert (len(waiting.output.approvals), done.output, office.ran) == (1, FINAL, [])


@pytest.mark.parametrize("requires_approval", [False, True])
@pytest.mark.parametrize(
    ("answer", "amounts", "logged"),
    [(True, [900], "approved"), (False, [], "rejected"), (edit(200), [200], "edited")],
)
async def test_a_handler_answers_in_the_run(
    build, governor, office, answer, amounts, logged, requires_approval
):
    asked, tool = [], Tool(office.refund, requires_approval=requires_approval)
    done = await build(governor, [[refund(900)]], [tool], handler(answer, asked), output_type=str).run("Go.")
    assert (asked, office.ran, done.output) == ([900], list(map(refund, amounts)), FINAL)
    assert records(governor, "approval") == [("pending",), (logged,)]


async def test_one_question_does_for_the_frameworks_approval_too(build, governor, office):
    assistant = build(governor, [[refund(900)]], [Tool(office.refund, requires_approval=True)])
    waiting = await assistant.run("Go.")
    assert (office.ran, waiting.output.metadata[ID]["tipstaff"]["args"]["amount"]) == ([], 900)
    assert ((await resume(assistant, waiting, True)).output, office.ran) == (FINAL, [refund(900)])


@pytest.mark.parametrize(
    ("answer", "amounts", "told"),
    [
        (True, [20], "Refunded 20."),
        (edit(50), [50], "Refunded 50."),
        (edit(900), [], "nobody to ask"),
        (edit(5000), [], "Too much."),
    ],
)
async def test_an_answer_to_the_frameworks_own_question_releases_nothing(
    build, governor, office, answer, amounts, told
):
    assistant = build(governor, [[refund(20)]], [Tool(office.refund, requires_approval=True)])
    waiting = await assistant.run("Go.")
    assert (waiting.output.metadata, records(governor)) == ({}, [])
    done = await resume(assistant, waiting, answer)
    assert (office.ran, told in reply(done), done.output) == (list(map(refund, amounts)), True, FINAL)


async def test_the_frameworks_own_approval_can_be_sent_twice(build, governor, office):
    assistant = build(governor, [[refund(20)]], [Tool(office.refund, requires_approval=True)])
    waiting = await assistant.run("Go.")
    for _ in range(2):
        await resume(assistant, waiting, True)
    assert (office.ran, outcomes(governor)) == ([refund(20)] * 2, ["ok"] * 2)


def hesitant(ctx, **args):
    if not ctx.tool_call_approved:
        raise ApprovalRequired


async def test_after_an_earlier_question_of_the_tools_own_tipstaff_puts_its_own(build, governor, office):
    assistant = build(governor, [[refund(900)]], [Tool(office.refund, args_validator=hesitant)])
    second = await resume(assistant, await assistant.run("Go."), True)
    assert (office.ran, "tipstaff" in second.output.metadata[ID]) == ([], True)
    await resume(assistant, second, True)
    assert office.ran == [refund(900)]


async def test_a_second_question_that_no_handler_would_get_is_a_refusal(build, governor, office):
    tool = Tool(office.refund, args_validator=hesitant)
    done = await build(governor, [[refund(900)]], [tool], handler(True, []), output_type=str).run("Go.")
    assert (office.ran, "nobody to ask" in reply(done), done.output) == ([], True, FINAL)


@pytest.mark.parametrize("signal", [ApprovalRequired, CallDeferred])
async def test_a_tool_can_still_defer_its_own_call(build, governor, signal):
    def start(ctx: RunContext):
        raise signal({"job": 7})

    waiting = await build(governor, [[("start", {})]], [start]).run("Go.")
    assert (waiting.output.metadata, outcomes(governor)) == ({ID: {"job": 7}}, ["suspended"])


async def test_a_tool_that_starts_a_job_and_defers_its_result_runs_once_on_one_approval(build):
    started = []

    def start():
        started.append(True)
        raise CallDeferred

    assistant = build(Governor.from_dict(ASKS), [[("start", {})]], [start])
    waiting = await assistant.run("Go.")
    with pytest.warns(PolicyWarning, match="the result that you supply is not redacted"):
        await resume(assistant, waiting, True)
    assert ("already run" in reply(await resume(assistant, waiting, True)), started) == (True, [True])


class Payment(BaseModel):
    max_amount: int = Field(alias="maxAmount")


@pytest.mark.parametrize(
    ("answer", "amount"), [(True, 900), (ToolApproved(override_args={"maxAmount": 5}), 5)]
)
async def test_a_lone_model_with_an_alias_is_resumed(build, answer, amount):
    ran = []

    def pay(payment: Payment):
        ran.append(payment.max_amount)

    assistant = build(Governor.from_dict(ASKS), [[("pay", {"maxAmount": 900})]], [pay])
    await resume(assistant, await assistant.run("Go."), answer)
    assert ran == [amount]


@pytest.mark.parametrize(
    ("answer", "logged"),
    [(True, "approved"), (False, "rejected"), (ToolApproved(override_args={"amount": 5}), "edited")],
)
async def test_a_generated_default_does_not_make_the_resumed_call_another(build, answer, logged):
    ran, numbers, governor = [], count(), Governor.from_dict(ASKS)

    def pay(amount: int, key: int = Field(default_factory=lambda: next(numbers))):
        ran.append(amount)

    assistant = build(governor, [[("pay", {"amount": 900})]], [pay])
    await resume(assistant, await assistant.run("Go."), answer)
    assert (len(ran), records(governor)[-1]["approval"]) == (bool(answer), logged)


async def test_a_history_that_a_browser_sent_back_is_resumed_once(governor, office):
    model = Scripted([[refund(900)]], id="call_Zk3fQ8wLr2Vb7NcX1yTd")
    assistant = Agent(model, tools=govern(office.refund, governor), output_type=[str, DeferredToolRequests])
    waiting = await assistant.run("Go.", conversation_id="chat")
    request, response = waiting.all_messages()
    for _ in range(2):
        history = [replace(request, conversation_id=None), ModelResponse(response.parts)]
        results = waiting.output.build_results(approve_all=True)
        await assistant.run(message_history=history, deferred_tool_results=results, conversation_id="chat")
    assert office.ran == [refund(900)]


@pytest.mark.parametrize("requires_approval", [False, True])
async def test_run_stream_ends_on_the_question_and_resumes(build, governor, office, requires_approval):
    assistant = build(governor, [[refund(900)]], [Tool(office.refund, requires_approval=requires_approval)])
    options, rounds = {"user_prompt": "Go."}, 0
    while rounds < 3:
        async with assistant.run_stream(**options) as stream:
            if (output := await stream.get_output()) == FINAL:
                break
        assert office.ran == []
        options = {
            "message_history": stream.all_messages(),
            "deferred_tool_results": output.build_results(approve_all=True),
        }
        rounds += 1
    assert (office.ran, rounds) == ([refund(900)], 1 + requires_approval)


async def test_a_tool_behind_the_frameworks_gate_tool_is_asked_about_by_its_own_name(governor, office):
    turns, lowered = [], Capability(id="desk", tools=[office.refund]).with_authority("none")
    assistant = agent(turns, (), lowered, GovernorCapability(governor))
    await assistant.run("Hello.")
    [[name]] = assistant.model.shown
    turns.append([(name, {"tool_name": "refund", "args_json": json.dumps(refund(900)[1])})])
    await resume(assistant, await assistant.run("Go."), True)
    assert (office.ran, records(governor, "tool", "approval")[-1]) == ([refund(900)], ("refund", "approved"))


@pytest.mark.parametrize("has_handler", [False, True])
async def test_a_call_that_a_tool_makes_can_only_be_answered_by_a_handler(
    build, governor, office, has_handler
):
    async def script(ctx: RunContext):
        return await ctx.tool_manager.handle_call(ToolCallPart(*refund(900)), wrap_validation_errors=False)

    assistant = build(
        governor, [[("script", {})]], [script, office.refund], has_handler and handler(True, [])
    )
    assert ((await assistant.run("Go.")).output, office.ran) == (FINAL, [refund(900)] * has_handler)


@pytest.mark.parametrize(("by", "runs"), [("ann", False), ("bob", True)])
async def test_answered_by_keeps_the_requester_from_approving(office, by, runs):
    governor = Governor.from_dict({"approvals": {"via": ["framework"], "requester": "context.user"}})
    whole = GovernorCapability(governor, context=lambda ctx: {"user": "ann"})
    assistant = agent([[refund(900)]], [Tool(office.refund, requires_approval=True)], whole)
    second = await resume(assistant, await assistant.run("Go."), True)
    await resume(assistant, second, True, by=by)
    assert office.ran == [refund(900)] * runs


async def test_a_rejection_is_logged_under_the_runs_context_where_the_tool_is_governed_too(governor, office):
    whole = GovernorCapability(governor, context=lambda ctx: {"user": "ann"})
    assistant = agent([[refund(900)]], govern(office.refund, governor), whole)
    await resume(assistant, await assistant.run("Go."), False)
    assert (office.ran, records(governor, "approval")) == ([], [("pending",), ("rejected",)])


async def test_a_resume_without_an_answer_asks_again(build, governor, office):
    assistant = build(governor, [[refund(900)]], [office.refund])
    again = await assistant.run(message_history=(await assistant.run("Go.")).all_messages())
    assert (office.ran, "tipstaff" in again.output.metadata[ID]) == ([], True)
