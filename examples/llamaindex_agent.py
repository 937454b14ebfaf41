"""A LlamaIndex agent under a policy. It needs `tipstaff[llamaindex]` and no key: the model is scripted."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM

from tipstaff import Governor
from tipstaff_llamaindex import ApprovalEvent, govern

POLICY = {
    "tools": {"refund": {"targets": ["order"]}},
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0, "lte": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Finance makes large refunds."},
    ],
    "approvals": {"via": ["framework"]},
}


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


def scripted_model() -> MockFunctionCallingLLM:
    calls = [
        ToolCallBlock(tool_call_id=order, tool_name="refund", tool_kwargs={"order": order, "amount": amount})
        for order, amount in [("A1", 20), ("B2", 400), ("C3", 5000)]
    ]
    replies = (ChatMessage(role="assistant", blocks=[call]) for call in calls)
    done = ChatMessage(role="assistant", content="Two refunds are made; the third is for finance.")
    return MockFunctionCallingLLM(response_generator=lambda *_, **__: next(replies, done))


async def main() -> None:
    governor = Governor.from_dict(POLICY)
    agent = FunctionAgent(tools=govern([refund], governor, agent="support"), llm=scripted_model())
    message = "Refund orders A1, B2 and C3."
    with governor.session("chat-1") as session:
        session.trust(message)
        handler = agent.run(user_msg=message)
        async for event in handler.stream_events():
            if isinstance(event, ApprovalEvent):
                print(f"{event.prefix}y")  # An application would ask a person here.
                handler.ctx.send_event(event.approve())
            elif isinstance(event, ToolCallResult):
                print(event.tool_output.content)
        print(await handler)


if __name__ == "__main__":
    asyncio.run(main())
