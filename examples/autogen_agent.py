"""An AutoGen agent under a policy. It needs `tipstaff[autogen]` and `autogen-ext`; the model is scripted."""

import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallExecutionEvent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, ModelInfo, RequestUsage
from autogen_ext.models.replay import ReplayChatCompletionClient

from tipstaff import ApprovalRequest, Governor
from tipstaff_autogen import govern

POLICY = {
    "tools": {"refund": {"targets": ["order"]}},
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0, "lte": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Finance makes large refunds."},
    ],
}


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


async def approver(request: ApprovalRequest) -> bool:
    print(f"Allow {request.tool} with {request.args}? y")  # An application would ask a person here.
    return True


def scripted_model() -> ReplayChatCompletionClient:
    calls = [
        CreateResult(
            finish_reason="function_calls",
            content=[FunctionCall(order, json.dumps({"order": order, "amount": amount}), "refund")],
            usage=RequestUsage(prompt_tokens=0, completion_tokens=0),
            cached=False,
        )
        for order, amount in [("A1", 20), ("B2", 400), ("C3", 5000)]
    ]
    info = ModelInfo(
        function_calling=True, vision=False, json_output=False, structured_output=False, family="unknown"
    )
    return ReplayChatCompletionClient([*calls, "Two refunds are made; the third is for finance."], info)


async def main() -> None:
    governor = Governor.from_dict(POLICY, approver=approver)
    tools = govern([refund], governor, agent="support")
    agent = AssistantAgent("support", scripted_model(), tools=tools, max_tool_iterations=5)
    message = "Refund orders A1, B2 and C3."
    with governor.session("chat-1") as session:
        session.trust(message)
        async for event in agent.run_stream(task=message):
            if isinstance(event, ToolCallExecutionEvent):
                print(event.content[0].content)
        print(event.messages[-1].to_text())


if __name__ == "__main__":
    asyncio.run(main())
