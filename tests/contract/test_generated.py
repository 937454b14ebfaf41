"""A value that a default factory made reaches the tool, but does not make the call another one."""

from itertools import count

import pytest
from autogen_core.tools import BaseTool
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field

from tests.contract.driver import FRAMEWORKS, load
from tests.support.recording import records
from tipstaff import Answer, Governor
from tipstaff._approvals.queue import Queue

PAY = ("pay", {"amount": 5})


class Till:
    def __init__(self, framework):
        self.framework, self.driver, self.ran, self._numbers = framework, load(framework), [], count()

    def tool(self):
        key = Field(default_factory=lambda: f"key-{next(self._numbers)}")

        def pay(amount: int, key: str = key) -> str:
            """Pay."""
            self.ran.append((amount, key))
            return "Paid."

        if self.framework not in ("langchain", "autogen"):
            return self.driver.tool(pay)
        schema = type("Args", (BaseModel,), {"__annotations__": {"amount": int, "key": str}, "key": key})
        if self.framework == "langchain":
            return StructuredTool.from_function(pay, args_schema=schema)

        class Pay(BaseTool):
            async def run(self, args, cancellation_token):
                return pay(args.amount, args.key)

        return Pay(schema, str, "pay", "Pay.")

    async def run(self, governor, *calls):
        """LlamaIndex calls a factory when the tool is built, so each call gets a new tool."""
        for call in calls:
            await self.driver.run(self.driver.govern([self.tool()], governor, session="chat"), [[call]])


# Agent Framework never gives a tool what a default factory made.
@pytest.fixture(params=[name for name in FRAMEWORKS if name != "agent_framework"])
def till(request):
    return Till(request.param)


async def test_the_spin_guard_sees_a_loop_and_the_log_keeps_each_value(till):
    governor = Governor.from_dict({"tier": "autonomous"})
    await till.run(governor, *[PAY] * 5)
    assert till.ran == [(5, "key-0"), (5, "key-1"), (5, "key-2")]
    assert [each["args"]["key"] for each in records(governor)] == [f"key-{n}" for n in range(5)]
    assert len({each["args_digest"] for each in records(governor)}) == 5


async def test_an_approval_for_the_session_covers_no_value_that_the_model_gives(till):
    answers = iter([Answer(True, for_session=True), False, False])
    governor = Governor.from_dict({}, approver=lambda _: next(answers))
    await till.run(governor, PAY, PAY, ("pay", {"amount": 5, "key": "key-0"}), ("pay", {"amount": 6}))
    assert (till.ran, list(answers)) == ([(5, "key-0"), (5, "key-1")], [])


async def test_a_generated_value_is_judged(till):
    governor = Governor.from_dict(
        {"tier": "autonomous", "rules": [{"deny": "pay", "when": {"key": "key-1"}}]}
    )
    await till.run(governor, PAY, PAY, PAY)
    assert till.ran == [(5, "key-0"), (5, "key-2")]


async def test_an_edit_keeps_the_value_that_it_sends_back(till):
    governor = Governor.from_dict({}, approver=lambda asked: Answer(True, args={**asked.args, "amount": 1}))
    await till.run(governor, PAY)
    assert till.ran == [(1, "key-0")]


async def test_an_edit_that_leaves_the_value_out_gets_a_generated_one(till):
    await till.run(Governor.from_dict({}, approver=lambda _: Answer(True, args={"amount": 1})), PAY)
    assert till.ran in ([(1, "key-0")], [(1, "key-1")])


async def test_a_later_call_uses_the_queues_answer(till):
    governor = Governor.from_dict({"approvals": {"via": ["queue"], "timeout": 0}})
    await till.run(governor, PAY)
    queue = Queue(governor._engine.store)
    queue.answer(queue.waiting()[0].id, Answer(True, by="ada"))
    await till.run(governor, PAY, PAY)
    assert till.ran == [(5, "key-1")]


def test_what_code_puts_into_a_generated_list_tells_calls_apart():
    class Order(BaseModel):
        items: list[str] = Field(default_factory=lambda: ["box"])

    asked, ran = [], []
    governor = Governor.from_dict(
        {}, approver=lambda each: asked.append(each) or Answer(True, for_session=True)
    )
    for item in "aab":
        (order := Order()).items.append(item)
        governor.call("order", lambda order: ran.append(order.items[-1]), {"order": order})
    assert ([each.args["order"]["items"][-1] for each in asked], ran) == (["a", "b"], ["a", "a", "b"])
