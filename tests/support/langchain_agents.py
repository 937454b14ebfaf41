"""A scripted model, and short ways to run LangChain's real agent loop with it."""

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool

FINAL = "Finished."
GO = {"messages": [("user", "Go.")]}


class Scripted(BaseChatModel):
    """Each turn is a list of `(name, args)` or `(name, args, id)`. An empty one, or the end, gives `FINAL`.

    The turn is read off the conversation, so a new model in a new process carries on from a checkpoint.
    """

    turns: list
    shown: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.shown.append([getattr(tool, "name", tool) for tool in tools])
        return self

    def _generate(self, messages, *args, **options):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        calls = [
            tool_call(name, args, *id or [f"call-{turn}-{n}"])
            for n, (name, args, *id) in enumerate(self.turns[turn] if turn < len(self.turns) else ())
        ]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("" if calls else FINAL, tool_calls=calls))]
        )


class Events(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_tool_start(self, tool, text, **details):
        self.seen.append(("start", tool["name"]))

    def on_tool_end(self, output, **details):
        self.seen.append(("end", output))

    def on_tool_error(self, error, **details):
        self.seen.append(("error", error))


def tool_call(name, args, id="call-1"):
    return {"type": "tool_call", "name": name, "args": dict(args), "id": id}


def agent(tools, *turns, **options):
    return create_agent(Scripted(turns=list(turns)), tools, **options)


def replies(result):
    """The status and text of each tool message."""
    return [(m.status, str(m.text)) for m in result["messages"] if isinstance(m, ToolMessage)]


def statuses(result):
    return [status for status, _ in replies(result)]


def thread(id="t"):
    return {"configurable": {"thread_id": id}}


def recorder(name, ran, result="done", **options):
    """A tool that only records that it ran."""

    def run(what: str = "", amount: int = 0) -> str:
        ran.append((name, what, amount))
        return result

    return StructuredTool.from_function(run, name=name, description=f"Do {name}.", **options)
