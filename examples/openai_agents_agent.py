"""An OpenAI Agents SDK agent under a policy. It needs `tipstaff[openai-agents]`; the model is scripted."""

import asyncio

from agents import Agent, RunConfig, Runner, RunState, ToolCallOutputItem, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from tipstaff import Governor
from tipstaff_openai_agents import govern_agent, reasons

POLICY = {
    "tools": {"refund": {"targets": ["order"]}},
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0, "lte": 100}}},
        {"deny": "refund", "when": {"amount": {"gt": 1000}}, "reason": "Finance makes large refunds."},
    ],
    "approvals": {"via": ["framework"]},
}


@function_tool
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


def scripted_model() -> ScriptedModel:
    calls = [
        [function_call("refund", {"order": order, "amount": amount}, call_id=order)]
        for order, amount in [("A1", 20), ("B2", 400), ("C3", 5000)]
    ]
    return ScriptedModel([*calls, [assistant_message("Two refunds are made; the third is for finance.")]])


async def main() -> None:
    agent = govern_agent(Agent("support", model=scripted_model(), tools=[refund]), Governor.from_dict(POLICY))
    config = RunConfig(group_id="chat-1", tracing_disabled=True)
    result = await Runner.run(agent, "Refund orders A1, B2 and C3.", run_config=config)
    while result.interruptions:
        saved = result.to_state().to_string()  # An application would keep this, and ask a person.
        state = await RunState.from_string(agent, saved)
        for call in state.get_interruptions():
            print(f"Allow {call.name} with {call.arguments}? {' '.join(reasons(result, call))} y")
            state.approve(call)
        result = await Runner.run(agent, state, run_config=config)
    for item in result.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(item.output)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
