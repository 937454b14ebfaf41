"""An agent that can be interrupted, and the answers that resume it."""

from langgraph.checkpoint.memory import InMemorySaver

from tests.support.langchain_agents import agent

APPROVE, REJECT = {"decisions": [{"type": "approve"}]}, {"decisions": [{"type": "reject"}]}


def pausable(tools, *turns, **options):
    return agent(tools, *turns, checkpointer=InMemorySaver(), **options)


def edit(name="pay", **args):
    return {"decisions": [{"type": "edit", "edited_action": {"name": name, "args": args}}]}
