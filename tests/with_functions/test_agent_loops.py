"""A decorated function in the real loops of Pydantic AI and OpenAI Agents, with no integration."""

from __future__ import annotations

from dataclasses import dataclass

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from tests.support.recording import records
from tests.with_functions.kinds import as_kind
from tipstaff import Answer, ToolDenied


@dataclass
class Deps:
    api_key: str = "swordfish"  # No detector knows it, so only hiding keeps it from the log.


class PydanticAI:
    @staticmethod
    def function(ran):
        def pay(ctx: pydantic_ai.RunContext[Deps], amount: int, memo: str = "") -> str:
            """Pay a bill.

            Args:
                amount: In euros.
            """
            ran.append((ctx.deps.api_key, amount))
            return "Paid."

        return pay

    @staticmethod
    async def run(function, *amounts):
        """The tool as the model is shown it, and what the model reads of each call."""
        turns, shown = [ToolCallPart("pay", {"amount": amount}) for amount in amounts], []

        def model(messages, info):
            shown[:] = [(each.description, each.parameters_json_schema) for each in info.function_tools]
            return ModelResponse([turns.pop(0) if turns else TextPart("done")])

        agent = pydantic_ai.Agent(FunctionModel(model), deps_type=Deps, tools=[function])
        parts = [
            part for each in (await agent.run("Pay.", deps=Deps())).all_messages() for part in each.parts
        ]
        return shown, [part.content for part in parts if isinstance(part, ToolReturnPart)]


class OpenAIAgents:
    @staticmethod
    def function(ran):
        def pay(ctx: agents.RunContextWrapper[Deps], amount: int, memo: str = "") -> str:
            """Pay a bill.

            Args:
                amount: In euros.
            """
            ran.append((ctx.context.api_key, amount))
            return "Paid."

        return pay

    @staticmethod
    async def run(function, *amounts):
        turns = [[function_call("pay", {"amount": each}, call_id=f"c{n}")] for n, each in enumerate(amounts)]
        model, tool = ScriptedModel([*turns, [assistant_message("done")]]), agents.function_tool(function)
        agent, config = (
            agents.Agent("payer", model=model, tools=[tool]),
            agents.RunConfig(tracing_disabled=True),
        )
        await agents.Runner.run(agent, "Pay.", context=Deps(), run_config=config)
        read = [item["output"] for item in model.last_call.input if "output" in item]
        return (tool.description, tool.params_json_schema), read


@pytest.mark.parametrize("kind", ["function", "coroutine"])
@pytest.mark.parametrize("framework", [PydanticAI, OpenAIAgents])
async def test_the_model_reads_each_refusal_and_the_context_stays_out_of_the_log(framework, kind, governing):
    governor, ran = governing(lambda request: Answer(True, args={**request.args, "amount": 150})), []
    pay = as_kind(kind, framework.function(ran))
    with governor.session("chat-1"):
        shown, read = await framework.run(governor.tool(on_denied="return")(pay), 900, 800, "5", 200)
    assert ran == [("swordfish", 5), ("swordfish", 150)]
    assert all(text.startswith("Tipstaff denied the call to pay. That is too much.") for text in read[:2])
    assert read[2] == "Paid." and "It ran with amount=150" in read[3]
    assert records(governor, "session", "args") == [
        ("chat-1", {"amount": amount, "memo": ""}) for amount in (900, 800, 5, 150)
    ]
    assert "swordfish" not in str(records(governor))
    assert shown == (await framework.run(pay))[0]


async def test_by_default_a_refusal_ends_a_run_of_pydantic_ai(governor):
    with pytest.raises(ToolDenied, match="That is too much"):
        await PydanticAI.run(governor.tool(PydanticAI.function(ran := [])), 5, 900, 6)
    assert ran == [("swordfish", 5)]


async def test_by_default_openai_agents_does_not_tell_the_model_why(governor):
    _, [read] = await OpenAIAgents.run(governor.tool(OpenAIAgents.function(ran := [])), 900)
    assert "An error occurred" in read and "too much" not in read and ran == []
