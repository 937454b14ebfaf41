"""Pydantic AI's `Agent` around a scripted model."""

import json

from pydantic_ai import (
    Agent,
    AgentRunResultEvent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
    ToolFailed,
    ToolReturnPart,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from tests.contract.driver import FINAL, Asked, Transcript
from tipstaff_pydantic_ai import GovernorCapability, govern

__all__ = ["agent", "delegate", "govern", "run", "schema", "tool", "whole"]

tool = Tool


def schema(tool):
    return tool.tool_def


def whole(governor, context=None, **options):
    given = (lambda ctx: context(ctx.deps)) if callable(context) else context
    return GovernorCapability(governor, context=given, **options)


class Scripted(FunctionModel):
    """Its place in the script is the number of turns in the history since its last answer."""

    def __init__(self, turns, id="call"):
        self.shown, self.read = [], []

        def respond(messages, info):
            self.shown.append([each.name for each in info.function_tools])
            self.read = messages
            responses = [each for each in messages if each.kind == "response"]
            number = next((n for n, each in enumerate(reversed(responses)) if each.text), len(responses))
            if number >= len(turns):
                return ModelResponse([TextPart(FINAL)])
            calls = enumerate(turns[number])
            return ModelResponse(
                [ToolCallPart(name, json.dumps(args), f"{id}-{number}-{n}") for n, (name, args) in calls]
            )

        async def stream(messages, info):
            for n, part in enumerate(respond(messages, info).parts):
                if isinstance(part, TextPart):
                    yield part.content
                else:
                    yield {n: DeltaToolCall(part.tool_name, part.args[:3], tool_call_id=part.tool_call_id)}
                    yield {n: DeltaToolCall(json_args=part.args[3:])}

        super().__init__(respond, stream_function=stream)


class ErrorsAsText(AbstractCapability):
    """By default a tool's exception ends the run."""

    async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
        raise ToolFailed(str(error))


def agent(turns, tools=(), *capabilities, output_type=(str, DeferredToolRequests), **options):
    capabilities = [each for each in capabilities if each]
    return Agent(Scripted(turns), tools=tools, capabilities=capabilities, output_type=output_type, **options)


def delegate(tools, turns, whole=None):
    sub_agent = agent(turns, tools, whole, ErrorsAsText(), output_type=str)

    async def helper(ctx: RunContext, task: str) -> str:
        """Hand a task to a helper."""
        return (await sub_agent.run(task, deps=ctx.deps, usage=ctx.usage)).output

    return Tool(helper)


def replies(messages):
    returns = [part for each in messages for part in each.parts if isinstance(part, ToolReturnPart)]
    returns.sort(key=lambda part: [int(number) for number in part.tool_call_id.split("-")[-2:]])
    return [part.model_response_str(wrap_if_error=False) for part in returns]


async def run(
    tools,
    turns,
    message="Go.",
    *,
    stream=False,
    whole=None,
    session=None,
    deps=None,
    resume=None,
    toolsets=(),
):
    assistant = agent(turns, tools, whole, ErrorsAsText(), toolsets=toolsets, retries=10)
    options, events = {"conversation_id": session, "deps": deps}, []
    if resume:
        message, saved = None, json.loads(resume[0])
        options["message_history"] = ModelMessagesTypeAdapter.validate_json(saved["messages"])
        options["deferred_tool_results"] = DeferredToolResults(
            approvals=dict(zip(saved["ids"], resume[1], strict=True))
        )
    if stream:
        async with assistant.run_stream_events(message, **options) as streamed:
            events = [event async for event in streamed]
        [result] = [event.result for event in events if isinstance(event, AgentRunResultEvent)]
    else:
        result = await assistant.run(message, **options)
    messages, output = result.all_messages(), result.output
    seen = Transcript(
        replies(messages), next(iter(assistant.model.shown), []), everything=repr([events, messages, output])
    )
    if isinstance(output, DeferredToolRequests):
        ids = [call.tool_call_id for call in output.approvals]
        requests = [output.metadata[id]["tipstaff"] for id in ids]
        seen.asked = [Asked(each["tool"], each["args"], list(each["reasons"])) for each in requests]
        seen.saved = json.dumps({"messages": result.all_messages_json().decode(), "ids": ids})
    else:
        seen.final = output
    return seen
