"""What is particular to the framework's approval requests. The contract suite has the rest."""

from datetime import date

import pytest
from agent_framework import (
    AgentSession,
    Content,
    InMemoryCheckpointStorage,
    Message,
    ToolApprovalMiddleware,
    WorkflowBuilder,
    tool,
)
from pydantic import BaseModel, Field

from tests.contract.agent_framework_driver import agent, delegate, run
from tests.contract.driver import FINAL
from tests.support.recording import records
from tipstaff import Governor, PolicyWarning
from tipstaff_agent_framework import GovernorMiddleware, govern

ASKING = {
    "tier": "autonomous",
    "approvals": {"via": "framework"},
    "rules": [{"ask": "refund", "when": {"amount": {"gt": 100}}}],
}
LARGE, LARGER, SMALL = (("refund", {"order": "A", "amount": amount}) for amount in (900, 950, 5))


class Chat:
    def __init__(self, tools, turns, **options):
        self.governor, self.session = Governor.from_dict(ASKING), AgentSession()
        self.agent = agent(tools, turns, GovernorMiddleware(self.governor), **options)

    async def say(self, *contents):
        self.last = await self.agent.run(Message("user", list(contents)), session=self.session)
        return self.last.user_input_requests

    def log(self):
        return records(self.governor, "approval", "ran")


def answer(request, approved=True):
    return request.to_function_approval_response(approved)


@pytest.mark.parametrize("stream", [False, True])
async def test_the_frameworks_own_approval_releases_nothing_even_when_it_is_sent_again(office, stream):
    whole, tools = (
        GovernorMiddleware(Governor.from_dict(ASKING)),
        [tool(office.refund, approval_mode="always_require")],
    )

    def go(stopped=None):
        return run(tools, [[LARGE]], whole=whole, stream=stream, resume=stopped and (stopped.saved, [True]))

    theirs = await go()
    ours, again = await go(theirs), await go(theirs)
    assert ([len(each.asked[0].reasons) for each in (theirs, ours, again)], office.ran) == ([0, 1, 1], [])
    assert ((await go(ours)).replies, office.ran) == (["Refunded 900."], [LARGE])


async def test_a_call_that_the_framework_approves_with_its_sibling_is_still_asked_about(office):
    lookup = ("lookup", {"key": "a"})
    chat = Chat([office.refund, tool(office.lookup, approval_mode="always_require")], [[LARGE, lookup]])
    [theirs] = await chat.say("Go.")
    [ours] = await chat.say(answer(theirs))
    assert (ours.function_call.name, office.ran) == ("refund", [lookup])
    await chat.say(answer(ours))
    assert (office.ran, chat.last.text) == ([lookup, LARGE], FINAL)


@pytest.mark.parametrize("first", [False, True])
async def test_parallel_requests_may_be_answered_one_at_a_time(office, first):
    chat = Chat([office.refund], [[LARGE, LARGER]])
    one, two = await chat.say("Go.")
    await chat.say(answer(one, first))
    await chat.say(answer(two, not first))
    assert office.ran == [LARGE if first else LARGER]
    assert sorted(chat.log()[2:]) == [("approved", True), ("rejected", False)]


async def test_a_request_survives_aliases_and_values_that_are_not_json(app):
    class Order(BaseModel):
        amount: int = Field(alias="sum")
        due: date

    paid = []
    refund = tool(lambda amount, due: paid.append((amount, due)), name="refund", schema=Order)
    whole, turns = (
        GovernorMiddleware(Governor.from_dict(ASKING)),
        [[("refund", {"sum": 900, "due": "2030-01-02"})]],
    )
    stopped = await run([refund], turns, whole=whole)
    await run([refund], turns, whole=whole, resume=(stopped.saved, [True]))
    assert (stopped.asked[0].args["amount"], paid) == (900, [(900, date(2030, 1, 2))])


async def test_a_response_that_a_front_end_rebuilds_releases_the_call_that_was_shown(office):
    chat = Chat([office.refund], [[LARGE]])
    [request] = await chat.say("Go.")
    call = Content.from_function_call("call-0-0", "refund", arguments=LARGER[1], id=request.id)
    await chat.say(Content.from_function_approval_response(True, request.id, call))
    assert office.ran == [LARGE]


async def test_the_frameworks_standing_approvals_are_warned_of_and_its_queue_works(office):
    chat = Chat([office.refund], [[LARGE, LARGER]], middleware=[ToolApprovalMiddleware()])
    with pytest.warns(PolicyWarning, match="ToolApprovalMiddleware's rules can approve"):
        [one] = await chat.say("Go.")
    [two] = await chat.say(answer(one, False))
    await chat.say(answer(two))
    assert (office.ran, chat.log()[2:]) == ([LARGER], [("rejected", False), ("approved", True)])


@pytest.mark.parametrize("where", ["govern alone", "no session", "sub-agent"])
async def test_where_no_answer_could_come_back_the_call_is_denied_with_a_warning(office, where):
    whole = GovernorMiddleware(governor := Governor.from_dict(ASKING))
    starts = {
        "govern alone": lambda: run(govern([office.refund], governor), [[LARGE]], session="chat"),
        "no session": lambda: agent([office.refund], [[LARGE]], whole).run("Go."),
        "sub-agent": lambda: run(
            [delegate([office.refund], [[LARGE]], whole)], [[("helper", {"task": "Go."})]], whole=whole
        ),
    }
    with pytest.warns(PolicyWarning, match="could not ask about a call to refund"):
        await starts[where]()
    assert (office.ran, ("refund", "deny") in records(governor, "tool", "verdict")) == ([], True)


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
async def test_a_run_that_cannot_ask_is_not_warned_of_while_its_calls_are_allowed(office):
    await agent([office.refund], [[SMALL]], GovernorMiddleware(Governor.from_dict(ASKING))).run("Go.")
    assert office.ran == [SMALL]


@pytest.mark.filterwarnings("ignore:.*its session has not seen")
@pytest.mark.parametrize(("mode", "session"), [("always_require", "chat"), ("never_require", "other")])
async def test_a_workflow_shows_a_question_about_a_call_that_it_has_just_resumed(office, mode, session):
    governor = Governor.from_dict(ASKING)
    clerk = agent([tool(office.refund, approval_mode=mode)], [[LARGE]], GovernorMiddleware(governor))
    flow = WorkflowBuilder(start_executor=clerk).build()
    with governor.session("chat"):
        [first] = (await flow.run("Go.")).get_request_info_events()
    with governor.session(session):
        [second] = (
            await flow.run(responses={first.request_id: answer(first.data)})
        ).get_request_info_events()
        assert office.ran == []
        await flow.run(responses={second.request_id: answer(second.data)})
    assert office.ran == [LARGE]


@pytest.mark.parametrize("is_stale", [False, True])
async def test_a_second_request_takes_a_rejection_and_no_answer_to_the_first(office, is_stale):
    chat = Chat([tool(office.refund, approval_mode="always_require")], [[LARGE]])
    [theirs] = await chat.say("Go.")
    [ours] = await chat.say(answer(theirs))
    await chat.say(answer(theirs) if is_stale else answer(ours, False))
    assert (office.ran, ("rejected", False) in chat.log()) == ([], not is_stale)


async def test_a_call_that_is_resumed_in_an_unknown_session_counts_as_after_untrusted_content(office):
    policy = {**ASKING, "tools": {"send_mail": {"recipients": ["to"]}}}
    tools, turns = (
        [tool(office.send_mail, approval_mode="always_require")],
        [[("send_mail", {"to": "a@b.example"})]],
    )
    stopped = await run(tools, turns, whole=GovernorMiddleware(Governor.from_dict(policy)))
    forgetful = GovernorMiddleware(Governor.from_dict(policy))
    with pytest.warns(PolicyWarning, match="its session has not seen"):
        again = await run(tools, turns, whole=forgetful, resume=(stopped.saved, [True]))
    assert (office.ran, "untrusted" in again.asked[0].reasons[0]) == ([], True)


async def test_a_workflow_waits_for_the_answer_across_a_checkpoint(office):
    governor, storage = Governor.from_dict(ASKING), InMemoryCheckpointStorage()

    def flow():
        clerk = agent([office.refund], [[LARGE]], GovernorMiddleware(governor))
        return WorkflowBuilder(name="desk", start_executor=clerk, checkpoint_storage=storage).build()

    with governor.session("chat"):
        [event] = (await flow().run("Go.")).get_request_info_events()
        saved, responses = (
            await storage.get_latest(workflow_name="desk"),
            {event.request_id: answer(event.data)},
        )
        assert office.ran == []
        for _ in range(2):
            await flow().run(checkpoint_id=saved.checkpoint_id, responses=responses)
    assert office.ran == [LARGE]
