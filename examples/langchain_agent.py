"""A LangChain agent whose large refunds pause for a person, through a LangGraph interrupt.

python examples/langchain_agent.py                  # a scripted model; needs no key
python examples/langchain_agent.py PROVIDER:MODEL   # any model that `create_agent` knows
"""

import sys

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tipstaff import Governor
from tipstaff_langchain import GovernorMiddleware

POLICY = {
    "rules": [
        {"allow": "refund", "when": {"amount": {"gt": 0}}},
        {"ask": "refund", "when": {"amount": {"gt": 100}}},
    ],
    "tools": {"refund": {"targets": ["order_id"]}},
    "approvals": {"via": ["framework"]},
}


@tool
def refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    return f"Refunded {amount:.2f} for order {order_id}."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def script():
    for order_id, amount in (("A-1", 20), ("A-2", 450)):
        args = {"order_id": order_id, "amount": amount}
        yield AIMessage("", tool_calls=[{"name": "refund", "args": args, "id": order_id}])
    yield AIMessage("That is all.")


def review(question):
    """Where your front end would ask a person. This one lowers the amount."""
    [action] = question["action_requests"]
    print(action["description"])
    edited = {"name": action["name"], "args": action["args"] | {"amount": 150}}
    return {"decisions": [{"type": "edit", "edited_action": edited}]}


def main(model):
    middleware = [GovernorMiddleware(Governor.from_dict(POLICY), agent="support")]
    agent = create_agent(model, [refund], middleware=middleware, checkpointer=InMemorySaver())
    chat = {"configurable": {"thread_id": "chat-42"}}

    result = agent.invoke({"messages": [("user", "Refund 20 on order A-1 and 450 on order A-2.")]}, chat)
    while questions := result.get("__interrupt__"):
        result = agent.invoke(Command(resume={each.id: review(each.value) for each in questions}), chat)

    for message in result["messages"]:
        if message.text:
            print(f"{message.type}: {message.text}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else ScriptedModel(messages=script()))
