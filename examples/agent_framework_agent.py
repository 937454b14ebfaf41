"""A Microsoft Agent Framework agent under a policy. It needs `tipstaff[agent-framework]`, and no key."""

import asyncio

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)

from tipstaff import Governor
from tipstaff_agent_framework import GovernorMiddleware

POLICY = {
    "approvals": {"via": "framework"},
    "tools": {"refund": {"targets": ["order"]}},
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0, "lte": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Finance makes large refunds."},
    ],
}


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


class ScriptedModel(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    """Stands in for a real client, such as `OpenAIChatClient`."""

    def __init__(self) -> None:
        super().__init__()
        self.script = [
            Content.from_function_call(order, "refund", arguments={"order": order, "amount": amount})
            for order, amount in [("A1", 20), ("B2", 400), ("C3", 5000)]
        ] + [Content.from_text("Two refunds are made; the third is for finance.")]

    async def _inner_get_response(self, **request: object) -> ChatResponse:
        return ChatResponse(messages=[Message("assistant", [self.script.pop(0)])])


def approves(request: Content) -> bool:
    tool, args = request.function_call.name, request.additional_properties["args"]
    print(f"Allow {tool} with {args}? y")  # An application would ask a person here.
    return True


async def main() -> None:
    middleware = GovernorMiddleware(Governor.from_dict(POLICY), agent="support")
    agent = Agent(ScriptedModel(), tools=[refund], middleware=[middleware])
    session, contents = agent.create_session(), ["Refund orders A1, B2 and C3."]
    while contents:
        response = await agent.run(Message("user", contents), session=session)
        for content in (each for message in response.messages for each in message.contents):
            if content.type == "function_result":
                print(content.result)
        contents = [
            each.to_function_approval_response(approves(each)) for each in response.user_input_requests
        ]
    print(response.text)


if __name__ == "__main__":
    asyncio.run(main())
