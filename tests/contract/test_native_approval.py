"""Asking through the framework: an answer releases exactly the call that was shown, once."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.contract.driver import AGENT_FRAMEWORKS, FINAL, STREAMED, load
from tests.support.office import Office, refund
from tests.support.recording import records
from tests.support.slow import slow_except
from tipstaff import Governor

POLICY = """
tier: autonomous
approvals: {via: framework}
rules:
  - {ask: refund, when: {amount: {gt: 100}}, reason: It is large.}
"""
RESTARTED = """
import asyncio, json, sys
from tests.contract.driver import load
from tests.support.office import Office

framework, policy, turns, saved = json.load(sys.stdin)
driver, office = load(framework), Office()
for _ in range(2):
    asyncio.run(driver.run([driver.tool(office.refund)], turns, whole=driver.whole(policy), resume=(saved, [True])))
print(json.dumps(office.ran))
"""


class Desk:
    """Each run has a new governor and a new agent, so that only the store and the saved text carry over."""

    def __init__(self, framework, way, policy):
        self.driver, self.way, self.policy, self.office = load(framework), way, policy, Office()
        policy.write_text(POLICY)

    async def run(self, turns, *, context=None, session="chat", **options):
        self.governor = Governor.from_file(self.policy)
        tools = list(map(self.driver.tool, self.office.tools))
        if self.way == "govern":
            tools = self.driver.govern(tools, self.governor)
        else:
            options["whole"] = self.driver.whole(self.governor, context=context and (lambda _: context))
        self.turns = turns
        return await self.driver.run(tools, turns, session=session, **options)

    async def answer(self, stopped, *answers, **options):
        return await self.run(self.turns, resume=(stopped.saved, list(answers)), **options)

    def log(self):
        return [(args["amount"], *rest) for args, *rest in records(self.governor, "args", "approval", "ran")]


# Agent Framework tells only a middleware of an answer.
WAYS = [(name, "govern") for name in AGENT_FRAMEWORKS if name != "agent_framework"] + [
    (name, "whole") for name in AGENT_FRAMEWORKS + STREAMED
]


@pytest.fixture(params=slow_except(WAYS, *(way for way in WAYS if way[0] not in STREAMED)), ids="-".join)
def desk(request, app):
    return Desk(*request.param, app / "tipstaff.yaml")


@pytest.fixture(params=AGENT_FRAMEWORKS)
def whole_desk(request, app):
    return Desk(request.param, "whole", app / "tipstaff.yaml")


async def test_an_approved_call_runs_once_however_often_the_answer_is_sent(desk):
    stopped = await desk.run([[refund(900)]])
    [(tool, args, [reason])] = stopped.asked
    assert ((tool, args), "It is large." in reason, desk.office.ran) == (refund(900), True, [])
    first, second = await desk.answer(stopped, True), await desk.answer(stopped, True)
    assert (first.replies, first.final, desk.office.ran) == (["Refunded 900."], FINAL, [refund(900)])
    assert ("already run" in second.replies[0], second.asked) == (True, [])
    assert desk.log() == [(900, "pending", False), (900, "approved", True)]


async def test_parallel_calls_each_get_their_own_answer(desk):
    stopped = await desk.run([[refund(900), refund(5), refund(200)]])
    assert [each.args["amount"] for each in stopped.asked] == [900, 200]
    seen = await desk.answer(stopped, False, True)
    assert (desk.office.ran, seen.final) == ([refund(5), refund(200)], FINAL)
    assert seen.replies[1:] == ["Refunded 5.", "Refunded 200."]


async def test_a_rejection_is_in_the_log_and_a_later_approval_does_not_undo_it(desk):
    stopped = await desk.run([[refund(900)]])
    assert (await desk.answer(stopped, False)).final == FINAL
    await desk.answer(stopped, True)
    assert (desk.office.ran, desk.log()) == ([], [(900, "pending", False), (900, "rejected", False)])


@pytest.mark.parametrize("answers", [(True, False), (False, True), (True, True)])
async def test_identical_calls_in_one_turn_are_two_calls(desk, answers):
    await desk.answer(await desk.run([[refund(900), refund(900)]]), *answers)
    assert desk.office.ran == [refund(900)] * sum(answers)


async def test_the_same_call_in_a_later_turn_is_asked_about_again(desk):
    again = await desk.answer(await desk.run([[refund(900)], [refund(900)]]), True)
    assert (len(again.asked), desk.office.ran) == (1, [refund(900)])
    await desk.answer(again, True)
    assert desk.office.ran == [refund(900)] * 2


async def test_a_later_run_whose_model_repeats_the_calls_id_is_asked_about_again(desk):
    for number in 1, 2:
        stopped = await desk.run([[refund(900)]])
        assert len(stopped.asked) == 1
        await desk.answer(stopped, True)
        assert desk.office.ran == [refund(900)] * number


async def test_arguments_that_changed_in_the_saved_state_do_not_run(desk):
    stopped = await desk.run([[refund(900, "FIRST")]])
    assert "FIRST" in stopped.saved
    stopped.saved = stopped.saved.replace("FIRST", "OTHER")
    try:
        await desk.answer(stopped, True)
    except Exception as error:  # A framework may notice the change itself.
        assert "tipstaff" not in type(error).__module__
    assert desk.office.ran == []


async def test_a_rejection_is_final_even_where_its_run_had_no_usable_context(whole_desk):
    stopped = await whole_desk.run([[refund(900)]], context={"user": "ada"})
    await whole_desk.answer(stopped, False, context={"user": object()})
    await whole_desk.answer(stopped, True, context={"user": "ada"})
    assert whole_desk.office.ran == []


async def test_an_answer_does_not_cover_another_context(whole_desk):
    stopped = await whole_desk.run([[refund(900)]], context={"user": "ada"})
    for _ in range(2):
        seen = await whole_desk.answer(stopped, True, context={"user": "bob"})
    assert (whole_desk.office.ran, "does not cover" in seen.replies[0]) == ([], True)


@pytest.mark.parametrize(
    ("rule", "told"),
    [("{deny: refund, reason: Frozen.}", "Frozen."), ("{ask: refund, reason: Audit.}", "asked anew")],
)
async def test_an_answer_does_not_cover_a_rule_that_came_after_the_question(desk, rule, told):
    stopped = await desk.run([[refund(900)]])
    desk.policy.write_text(f"{POLICY}  - {rule.replace(',', ', when: {order: A1},')}\n")
    for _ in range(2):
        assert told in (await desk.answer(stopped, True)).replies[0]
    assert desk.office.ran == []


async def test_an_answer_does_not_outlive_its_session(desk):
    stopped = await desk.run([[refund(900)]])
    desk.governor.session("chat").end()
    await desk.answer(stopped, True)
    assert desk.office.ran == []


async def test_a_budget_is_spent_once(desk):
    desk.policy.write_text(POLICY + "budgets: {all: {tools: refund, sum: amount, max: 1000}}\n")
    await desk.answer(await desk.run([[refund(900)], [refund(100)], [refund(1)]]), True)
    assert desk.office.ran == [refund(900), refund(100)]


async def test_an_answer_that_names_nobody_never_approves_where_the_requester_may_not(whole_desk):
    whole_desk.policy.write_text(POLICY.replace("framework", "framework, requester: context.user"))
    seen = await whole_desk.run([[refund(900)]], context={"user": "ada"})
    if seen.asked:
        seen = await whole_desk.answer(seen, True, context={"user": "ada"})
    assert (whole_desk.office.ran, seen.final) == ([], FINAL)


@pytest.mark.slow
async def test_another_process_runs_the_call_once_where_no_conversation_was_named(whole_desk):
    stopped = await whole_desk.run([[refund(900)]], session=None)
    framework = whole_desk.driver.__name__.rpartition(".")[2].removesuffix("_driver")
    given = json.dumps([framework, str(whole_desk.policy), whole_desk.turns, stopped.saved])
    done = subprocess.run(
        [sys.executable, "-c", RESTARTED],
        input=given,
        cwd=Path(__file__).parents[2],
        text=True,
        capture_output=True,
    )
    assert done.stdout == json.dumps([refund(900)]) + "\n", done.stderr
    assert len(set(records(whole_desk.governor, "session"))) == 1
