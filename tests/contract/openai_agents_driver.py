"""The OpenAI Agents SDK's `Runner` around a scripted model."""

import json
from dataclasses import dataclass
from functools import partial

from agents import Agent, RunConfig, Runner, RunState, SQLiteSession, function_tool, set_trace_processors
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from tests.contract.driver import FINAL, Asked, Transcript
from tipstaff_openai_agents import govern, govern_agent, reasons

__all__ = ["agent", "delegate", "govern", "run", "schema", "tool", "whole"]

set_trace_processors([])  # Spans are still made, but the exporter is gone.
STEPS = 100


@dataclass
class Task:
    task: str


def tool(function, **options):
    """By default the SDK tells a model only that an error occurred."""
    options = {"strict_mode": False, "failure_error_function": lambda _, error: str(error)} | options
    return function_tool(function, **options)


def schema(tool):
    return tool.name, tool.description, tool.params_json_schema, tool.strict_json_schema


def whole(governor, context=None, **options):
    read = (lambda ctx: context(ctx.context)) if callable(context) else context
    return partial(govern_agent, governor=governor, context=read, **options)


def model(turns, prefix="call"):
    """It makes the first turn whose calls have no results yet, so a new one can go on with a saved run."""

    def respond(call):
        answered = outputs(call.input)
        for number, turn in enumerate(turns):
            if f"{prefix}-{number}-0" not in answered:
                return [function_call(*each, call_id=f"{prefix}-{number}-{n}") for n, each in enumerate(turn)]
        return [assistant_message(FINAL)]

    return ScriptedModel([ModelStep.respond(respond)] * STEPS)


def agent(tools, turns, name="assistant", **options):
    servers = [each for each in tools if hasattr(each, "list_tools")]
    tools = [each for each in tools if not hasattr(each, "list_tools")]
    return Agent(name, model=model(turns, name), tools=tools, mcp_servers=servers, **options)


def delegate(tools, turns, whole=None):
    helper = agent(tools, turns, "helper")
    return (whole(helper) if whole else helper).as_tool(
        "helper", "Hand a task on.", parameters=Task, input_builder=lambda given: given["params"]["task"]
    )


def outputs(items):
    results = [
        item for item in items if isinstance(item, dict) and item.get("type") == "function_call_output"
    ]
    return {item["call_id"]: _text(item["output"]) for item in results}


def _text(output):
    return output if isinstance(output, str) else "\n".join(part.get("text", str(part)) for part in output)


async def run(
    tools, turns, message="Go.", *, stream=False, whole=None, session=None, deps=None, resume=None, **options
):
    assistant = agent(tools, turns, **options)
    assistant, input = whole(assistant) if whole else assistant, message
    if resume:
        input = await RunState.from_string(assistant, resume[0])
        for item, approves in zip(input.get_interruptions(), resume[1], strict=True):
            (input.approve if approves else input.reject)(item)
    settings = {
        "context": deps,
        "session": session and SQLiteSession(session),
        "max_turns": STEPS,
        # To the SDK, a tool that `govern` has left out is one that the model made up.
        "run_config": None if whole else RunConfig(tool_not_found_behavior="return_error_to_model"),
    }
    if stream:
        result = Runner.run_streamed(assistant, input, **settings)
        events = [getattr(event, "item", event) async for event in result.stream_events()]
    else:
        result, events = await Runner.run(assistant, input, **settings), []
    items = result.to_input_list()
    calls = assistant.model.calls
    read = outputs(calls[-1].input if calls and not result.interruptions else items)
    ids = [f"assistant-{number}-{n}" for number, turn in enumerate(turns) for n in range(len(turn))]
    parts = [
        (getattr(each, "raw_item", each), getattr(each, "output", ""))
        for each in (*events, *result.new_items)
    ]
    return Transcript(
        replies=[read[id] for id in ids if id in read],
        shown=[each.name for each in calls[0].tools] if calls else [],
        final=result.final_output or "",
        everything=repr([items, parts]),
        asked=[
            Asked(item.name, json.loads(item.arguments), reasons(result, item))
            for item in result.interruptions
        ],
        saved=result.to_state().to_string() if result.interruptions else "",
    )
