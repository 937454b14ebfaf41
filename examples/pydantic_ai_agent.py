"""A Pydantic AI agent under a policy. It needs only `tipstaff[pydantic-ai]`; the model is scripted."""

import os

from pydantic_ai import Agent, DeferredToolRequests, ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from tipstaff import Governor
from tipstaff_pydantic_ai import GovernorCapability

POLICY = {
    "tools": {"refund": {"targets": ["order"]}},
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0, "lte": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Finance makes large refunds."},
    ],
    "approvals": {"via": ["framework"]},
}
REFUNDS = [("A1", 20), ("B2", 400), ("C3", 5000)]


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


def scripted_model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Prints what it reads of each call, and makes the next."""
    if turn := sum(message.kind == "response" for message in messages):
        print(messages[-1].parts[0].content)
    if turn == len(REFUNDS):
        return ModelResponse([TextPart("Two refunds are made; the third is for finance.")])
    order, amount = REFUNDS[turn]
    return ModelResponse([ToolCallPart("refund", {"order": order, "amount": amount})])


def main() -> None:
    agent = Agent(
        FunctionModel(scripted_model),
        tools=[refund],
        capabilities=[GovernorCapability(Governor.from_dict(POLICY), agent="support")],
        output_type=[str, DeferredToolRequests],
    )
    result = agent.run_sync("Refund orders A1, B2 and C3.")
    while isinstance(waiting := result.output, DeferredToolRequests):
        for call in waiting.approvals:
            request = waiting.metadata[call.tool_call_id]["tipstaff"]
            print(f"Allow {request['tool']} with {request['args']}? y")  # An application would ask a person.
        answers = waiting.build_results(approve_all=True)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)
    print(result.output)


if __name__ == "__main__":
    os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
    main()
