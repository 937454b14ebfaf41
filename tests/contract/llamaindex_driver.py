"""LlamaIndex's `FunctionAgent` around a scripted model."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.tools import FunctionTool

from tests.contract.driver import FINAL, Transcript
from tipstaff_llamaindex import govern

__all__ = ["govern", "run", "schema", "scripted", "tool"]


def tool(function):
    return FunctionTool.from_defaults(function)


def schema(tool):
    return tool.metadata.to_openai_tool()


class _Model(MockFunctionCallingLLM):
    def _prepare_chat_with_tools(self, tools, *args, **kwargs):
        return {**super()._prepare_chat_with_tools(tools, *args, **kwargs), "tools": tools}


def scripted(turns, transcript=None):
    """A model that finds its place from the conversation, so that it also serves a restored run."""
    transcript = transcript or Transcript()

    def respond(messages, tools=(), **kwargs):
        start = max((n for n, message in enumerate(messages) if message.role == "user"), default=None)
        if start is None:  # The extra turn after a repeated answer can find the memory empty.
            return ChatMessage(role="assistant", content=FINAL)
        turn = sum(message.role == "assistant" for message in messages[start:])
        replies = [message for message in messages[start:] if message.role == "tool"]
        replies.sort(key=lambda message: message.additional_kwargs["tool_call_id"])
        transcript.replies = [message.content for message in replies]
        if turn == 0:
            transcript.shown = [tool.metadata.name for tool in tools]
        if turn >= len(turns):
            return ChatMessage(role="assistant", content=FINAL)
        calls = [
            ToolCallBlock(tool_call_id=f"call-{turn:03}-{n:03}", tool_name=name, tool_kwargs=args)
            for n, (name, args) in enumerate(turns[turn])
        ]
        return ChatMessage(role="assistant", blocks=calls)

    return _Model(response_generator=respond, is_chat_model=True)


async def run(tools, turns, message="Go."):
    transcript = Transcript()
    handler = FunctionAgent(tools=tools, llm=scripted(turns, transcript)).run(user_msg=message)
    events = [event async for event in handler.stream_events()]
    output = await handler
    transcript.final, transcript.everything = str(output), repr([*events, output])
    return transcript
