import asyncio
from uuid import uuid4

import pytest
from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent, JsonPickleSerializer
from pydantic import Field
from workflows.events import WorkflowIdleEvent

from tests.contract.driver import FINAL, Transcript
from tests.contract.llamaindex_driver import run, scripted
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import Office
from tests.support.recording import records
from tests.with_llamaindex.library import engine_tool
from tipstaff import Answer, Governor, ToolDenied
from tipstaff_llamaindex import ApprovalEvent, govern

ASK = "approvals: {via: [framework]}\nrules: [{allow: [lookup, delegate]}]\n"
HANG = 30


def refund(amount):
    return "refund", {"order": "A1", "amount": amount}


class Chat:
    """An application's side of one run."""

    def __init__(self, tools, turns, saved=None):
        self.seen = Transcript()
        agent = FunctionAgent(tools=tools, llm=scripted(turns, self.seen))
        if saved is None:
            self.handler = agent.run(user_msg="Go.")
        else:
            self.handler = agent.run(ctx=Context.from_dict(agent, saved, serializer=JsonPickleSerializer()))
        self._events = self.handler.stream_events(expose_internal=True)

    async def next(self, kind=InputRequiredEvent):
        async with asyncio.timeout(HANG):
            while not isinstance(event := await anext(self._events), kind):
                pass
        return event

    async def questions(self, count):
        return sorted([await self.next() for _ in range(count)], key=lambda event: event.args["amount"])

    def send(self, event):
        self.handler.ctx.send_event(event)

    async def save(self):
        saved = self.handler.ctx.to_dict(serializer=JsonPickleSerializer())
        await self.handler.cancel_run()
        return saved

    async def finish(self):
        assert str(await asyncio.wait_for(self.handler, HANG)) == FINAL
        return self.seen.replies


@pytest.fixture
def policy(app):
    (path := app / "tipstaff.yaml").write_text(ASK)
    return path


@pytest.fixture
def governor(policy):
    return Governor.from_file(policy)


@pytest.fixture
def office():
    return Office()


@pytest.fixture
def tools(governor, office):
    return govern(office.tools, governor, session="chat")


async def test_an_approved_call_runs_once_and_a_finished_sibling_does_not_repeat(tools, office, governor):
    chat = Chat(tools, [[("lookup", {"key": "a"}), refund(5)]])
    question = await chat.next()
    assert isinstance(question, ApprovalEvent)
    assert (question.tool, question.args, question.session) == (*refund(5), "chat")
    chat.send(question.approve(by="ada"))
    assert await chat.finish() == ["Found a.", "Refunded 5."]
    assert office.ran == [("lookup", {"key": "a"}), refund(5)]
    asks = [(r["approval"], r.get("approver"), r["ran"]) for r in records(governor) if r["tool"] == "refund"]
    assert asks == [("pending", None, False), ("approved", "ada", True)]


async def test_a_rejected_call_does_not_run_and_the_model_reads_the_note(tools, office):
    chat = Chat(tools, [[refund(5)]])
    chat.send((await chat.next()).reject("Offer a voucher."))
    assert "Offer a voucher." in (await chat.finish())[0]
    assert office.ran == []


@pytest.mark.parametrize(("response", "runs"), [(" Yes ", 1), (True, 1), ("no", 0), ("yes, not", 0), (1, 0)])
async def test_a_plain_response_event_approves_only_with_a_clear_yes(tools, office, response, runs):
    chat = Chat(tools, [[refund(5)]])
    chat.send(HumanResponseEvent(approval_id=(await chat.next()).approval_id, response=response))
    await chat.finish()
    assert len(office.ran) == runs


async def test_an_answer_that_names_no_call_releases_none(tools, office):
    chat = Chat(tools, [[refund(5)]])
    question = await chat.next()
    chat.send(HumanResponseEvent(response="yes"))
    chat.send(question.reject())
    await chat.finish()
    assert office.ran == []


@pytest.mark.parametrize("amounts", [(5, 9), (5, 5)])
async def test_one_answer_releases_exactly_one_of_two_parallel_calls(tools, office, amounts):
    chat = Chat(tools, [list(map(refund, amounts))])
    first, second = await chat.questions(2)
    chat.send(second.approve())
    await chat.next(ToolCallResult)
    assert office.ran == [refund(amounts[1])]
    chat.send(first.reject())
    await chat.finish()
    assert office.ran == [refund(amounts[1])]


async def test_an_answer_sent_twice_runs_the_call_once_and_to_its_end(governor):
    async def pay() -> str:
        """Pay, slowly."""
        await asyncio.sleep(0.2)
        paid.append(1)
        return "Paid."

    paid = []
    chat = Chat(govern([FunctionTool.from_defaults(pay)], governor), [[("pay", {})]])
    answer = (await chat.next()).approve()
    chat.send(answer)
    chat.send(answer)
    await chat.finish()
    assert paid == [1]


async def test_an_identical_call_in_a_later_run_needs_its_own_answer(tools, office):
    old = HumanResponseEvent()
    for approves in (True, False, True):
        chat = Chat(tools, [[refund(5)]])
        question = await chat.next()
        chat.send(old)
        chat.send(question.approve() if approves else question.reject())
        await chat.finish()
        old = question.approve()
    assert office.ran == [refund(5)] * 2


async def test_edited_arguments_are_typed_and_used(tools, office):
    chat = Chat(tools, [[refund(900)]])
    chat.send((await chat.next()).approve(args={"order": "A1", "amount": "50"}))
    await chat.finish()
    assert office.ran == [refund(50)]


async def test_an_approval_for_the_session_is_not_asked_again(tools, office):
    chat = Chat(tools, [[refund(5)], [refund(5)]])
    chat.send((await chat.next()).approve(for_session=True))
    await chat.finish()
    assert office.ran == [refund(5)] * 2


async def test_a_rejection_holds_although_the_policy_has_become_allow(tools, office, policy):
    chat = Chat(tools, [[refund(5)]])
    question = await chat.next()
    policy.write_text("tier: autonomous\n")
    chat.send(question.reject())
    await chat.finish()
    assert office.ran == []


async def test_an_agent_paused_during_the_wait_stays_paused(tools, office, governor):
    chat = Chat(tools, [[refund(5)]])
    question = await chat.next()
    governor.pause("default")
    chat.send(question.approve())
    await chat.finish()
    assert office.ran == []


async def test_a_run_that_nobody_answers_times_out(tools, office, policy, governor):
    policy.write_text("approvals: {via: [framework], timeout: 0.05}\n")
    assert "no answer came in time" in (await Chat(tools, [[refund(5)]]).finish())[0]
    assert (office.ran, records(governor)[-1]["approval"]) == ([], "timeout")


async def test_the_question_masks_secrets_and_control_characters(tools):
    chat = Chat(tools, [[("send_mail", {"to": f"\x1b[2K {GITHUB}"})]])
    question = await chat.next()
    chat.send(question.reject())
    await chat.finish()
    assert question.prefix == f'Allow "send_mail" with {{"to": "\\u001b[2K {SECRET}"}}? [y/N] '


async def test_a_saved_run_is_answered_under_a_new_governor(tools, office, policy):
    turns = [[refund(5)]]
    chat = Chat(tools, turns)
    question = await chat.next()
    saved = await chat.save()
    for _ in range(2):
        chat = Chat(govern(office.tools, Governor.from_file(policy), session="chat"), turns, saved)
        chat.send(question.approve())
        await chat.finish()
        assert office.ran == [refund(5)]


async def test_a_restored_run_that_is_idle_takes_many_answers_at_once(tools, office):
    turns = [list(map(refund, range(6)))]
    chat = Chat(tools, turns)
    questions = await chat.questions(6)
    chat = Chat(tools, turns, await chat.save())
    await chat.next(WorkflowIdleEvent)
    for question in questions:
        chat.send(question.approve())
    assert await chat.finish() == [f"Refunded {amount}." for amount in range(6)]
    assert len(office.ran) == 6


async def test_an_answer_sent_straight_after_a_restore_releases_only_its_own_call(tools, office):
    turns = [[refund(5), refund(9)]]
    chat = Chat(tools, turns)
    first, second = await chat.questions(2)
    chat = Chat(tools, turns, await chat.save())
    chat.send(second.approve())
    await chat.next(ToolCallResult)
    chat.send(first.reject())
    replies = await chat.finish()
    assert office.ran == [refund(9)]
    assert "rejected" in replies[0] and replies[1:] == ["Refunded 9."]


async def test_a_tool_can_wait_for_its_own_event_after_the_gates(governor):
    async def confirm(ctx: Context) -> str:
        event = InputRequiredEvent(prefix="Sure?")
        return (await ctx.wait_for_event(HumanResponseEvent, event, requirements={"own": 1})).response

    chat = Chat(govern(confirm, governor), [[("confirm", {})]])
    chat.send((await chat.next()).approve())
    assert (await chat.next()).prefix == "Sure?"
    chat.send(HumanResponseEvent(own=1, response="Quite."))
    assert await chat.finish() == ["Quite."]


async def test_a_tool_governed_for_two_agents_asks_for_each_and_runs_once(governor, office):
    chat = Chat(govern(govern(office.refund, governor, agent="a"), governor, agent="b"), [[refund(5)]])
    for agent in "ba":
        question = await chat.next()
        assert (question.agent, office.ran) == (agent, [])
        chat.send(question.approve())
    assert (await chat.finish(), office.ran) == (["Refunded 5."], [refund(5)])


async def test_other_kinds_of_tool_can_pause(governor, office):
    with_callback = FunctionTool.from_defaults(office.refund, callback=str.upper)
    tools = govern([engine_tool(ran := []), with_callback], governor)
    chat = Chat(tools, [[("library", {"input": "a"})], [refund(5)]])
    for _ in tools:
        chat.send((await chat.next()).approve())
    await chat.finish()
    assert (ran, office.ran) == (["a"], [refund(5)])


async def test_an_agent_inside_a_tool_does_not_block_on_a_question_that_nobody_sees(tools, office, governor):
    async def delegate() -> str:
        return (await run(tools, [[refund(5)]])).replies[0]

    replies = await Chat(govern(delegate, governor), [[("delegate", {})]]).finish()
    assert office.ran == [] and "nobody to ask" in replies[0]


async def test_outside_a_workflow_there_is_no_event_to_ask_by(tools):
    with pytest.raises(ToolDenied, match="nobody to ask"):
        await tools[0].acall("A1", 5)


async def test_a_restored_run_answers_a_tool_that_was_built_with_another_generated_default(governor):
    ran = []

    def pay(key: str = Field(default_factory=lambda: str(uuid4()))) -> None:
        """Pay."""
        ran.append(key)

    chat = Chat(govern([pay], governor, session="chat"), [[("pay", {})]])
    question = await chat.next()
    chat = Chat(govern([pay], governor, session="chat"), [[("pay", {})]], await chat.save())
    await chat.next(WorkflowIdleEvent)
    chat.send(question.approve())
    await chat.finish()
    assert len(ran) == 1


def team(office, policy, text):
    policy.write_text(text)
    governor = Governor.from_file(policy)
    governor.session("chat", context={"user": "pat"})
    return governor, govern(office.tools, governor, session="chat")


def answered(governor):
    return [each for each in records(governor, "approval", "approver") if each[0] != "pending"]


async def test_a_call_that_a_session_approval_covers_names_the_approver(tools, office, governor):
    chat = Chat(tools, [[refund(5)], [refund(5)]])
    chat.send((await chat.next()).approve(by="ann", for_session=True))
    await chat.finish()
    assert (office.ran, answered(governor)) == ([refund(5)] * 2, [("approved", "ann"), ("remembered", "ann")])


@pytest.mark.parametrize("first", ["Pat", None])
async def test_an_approval_that_may_not_count_is_asked_again(office, policy, first):
    governor, tools = team(office, policy, "approvals: {via: framework, requester: context.user}")
    chat = Chat(tools, [[refund(5)]])
    chat.send((asked := await chat.next()).approve(by=first))
    again = await chat.next()
    assert (office.ran, len(again.reasons)) == ([], len(asked.reasons) + 1)
    chat.send(again.approve(by="ann"))
    assert await chat.finish() == ["Refunded 5."]
    assert (office.ran, answered(governor)) == ([refund(5)], [("approved", "ann")])


async def test_a_group_passes_over_the_event_for_the_queue(office, policy):
    text = "approvals: {via: [framework, queue]}\nrules: [{ask: refund, approvers: {group: managers}}]"
    governor, tools = team(office, policy, text)
    chat = Chat(tools, [[refund(5)]])
    async with asyncio.timeout(HANG):
        while not (pending := governor.approvals.pending()):
            await asyncio.sleep(0.01)
    assert office.ran == []
    governor.approvals.answer(pending[0].id, Answer(True, by="ann", groups=["managers"]))
    assert await chat.finish() == ["Refunded 5."]
    assert (office.ran, answered(governor)) == ([refund(5)], [("approved", "ann")])
