"""AutoGen's `AssistantAgent` around a scripted model."""

import asyncio
import json

from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, FunctionExecutionResultMessage, RequestUsage
from autogen_core.tools import FunctionTool
from autogen_ext.models.replay import ReplayChatCompletionClient

from tests.contract.driver import FINAL, Transcript
from tipstaff_autogen import govern

__all__ = ["agent", "govern", "run", "schema", "tool"]

MODEL_INFO = {
    "function_calling": True,
    "vision": False,
    "json_output": False,
    "structured_output": False,
    "family": "unknown",
}
HANG = 30


def tool(function):
    return FunctionTool(function, description=function.__doc__)


def schema(tool):
    return tool.schema


def agent(turns, name="assistant", **options):
    """An agent that follows the script, and its model."""
    script = [
        CreateResult(
            finish_reason="function_calls",
            content=[
                FunctionCall(id=f"call-{number}-{n}", name=tool, arguments=json.dumps(args))
                for n, (tool, args) in enumerate(turn)
            ],
            usage=RequestUsage(prompt_tokens=0, completion_tokens=0),
            cached=False,
        )
        for number, turn in enumerate(turns)
    ]
    model = ReplayChatCompletionClient([*script, FINAL], model_info=MODEL_INFO)
    return AssistantAgent(name, model, max_tool_iterations=len(turns) + 1, **options), model


def replies(model):
    messages = model.create_calls[-1]["messages"]
    results = (m.content for m in messages if isinstance(m, FunctionExecutionResultMessage))
    return [result.content for turn in results for result in turn]


async def run(tools, turns, message="Go.", *, token=None, **options):
    assistant, model = agent(turns, tools=tools, **options)
    result = await asyncio.wait_for(assistant.run(task=message, cancellation_token=token), HANG)
    shown = [schema["name"] for schema in model.create_calls[0]["tools"]]
    return Transcript(replies(model), shown, result.messages[-1].to_text(), repr(result))
