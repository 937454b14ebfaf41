"""The model hears of a person's edit, a program gets the plain result, and the log holds both versions."""

from uuid import uuid4

import pytest
from autogen_core import CancellationToken
from autogen_core.tools import StaticWorkbench
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.messages import ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import Command
from llama_index.core.tools import FunctionTool
from pydantic import BaseModel, Field

from tests.contract.driver import FRAMEWORKS, load
from tests.contract.editing import editing
from tests.support.autogen_parts import Desk, StreamedRefund
from tests.support.fake_secrets import GITHUB, PASSWORD, SECRET
from tests.support.langchain_agents import GO, Scripted, agent, replies
from tests.support.recording import records
from tipstaff import Answer, Governor, ToolDenied
from tipstaff_autogen import GovernedWorkbench
from tipstaff_langchain import GovernorMiddleware

ARGS = {"order": "A1", "amount": 900}
TURNS = [[("refund", ARGS)]]
NOTE = (
    "Tipstaff: a person edited this call before approving it. It ran with amount=100, in place of what you "
    "gave. Any other arguments were unchanged."
)


class Till:
    def __init__(self):
        self.ran, self.result = [], "Refunded."

    def refund(self, order: str, amount: int):
        """Refund an order."""
        self.ran.append(amount)
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


@pytest.fixture
def till():
    return Till()


def governed(framework, till, governor):
    driver = load(framework)
    return driver.govern([driver.tool(till.refund)], governor)


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("result", ["Refunded.", {"state": "Refunded."}, OSError(5, "Refunded.")])
async def test_the_model_reads_what_ran_beside_the_result_or_the_error(framework, result, till):
    till.result, governor = result, editing(amount=100)
    [reply] = (await load(framework).run(governed(framework, till, governor), TURNS)).replies
    assert (till.ran, "Refunded." in reply, reply.count(NOTE)) == ([100], True, 1)
    assert records(governor, "args", "original_args") == [(ARGS | {"amount": 100}, ARGS)]


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_only_the_call_that_was_changed_is_told(framework, till):
    governor, turn = editing(amount=100), [("refund", ARGS), ("refund", ARGS | {"amount": "100"})]
    first, second = (await load(framework).run(governed(framework, till, governor), [turn])).replies
    assert (first.endswith(NOTE), second) == (True, "Refunded.")
    assert sum("original_args" in record for record in records(governor)) == 1


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_both_versions_are_masked_and_cut(framework):
    def log_in(password: str, text: str):
        """Log in."""

    def approver(request):
        return Answer(True, args={"password": GITHUB, "text": f"{PASSWORD} " + "x" * 50_000})

    governor, driver = Governor.from_dict({}, approver=approver), load(framework)
    turns = [[("log_in", {"password": PASSWORD, "text": "y" * 50_000})]]
    [reply] = (await driver.run(driver.govern([driver.tool(log_in)], governor), turns)).replies
    [original] = [record["original_args"] for record in records(governor)]
    assert (f'password="{SECRET}"' in reply, len(reply) < 1500) == (True, True)
    assert (original["password"], len(original["text"]) < 1000) == (SECRET, True)
    assert not any(secret in reply + repr(original) for secret in (GITHUB, PASSWORD))


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_persons_own_note_follows_masked(framework, till):
    answer = Answer(True, args=ARGS | {"amount": 100}, note=f"Capped, see {GITHUB}")
    governor = Governor.from_dict({}, approver=lambda _: answer)
    [reply] = (await load(framework).run(governed(framework, till, governor), TURNS)).replies
    assert (till.ran, reply.endswith(f"{NOTE} Their note: Capped, see {SECRET}")) == ([100], True)


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_an_edit_that_leaves_out_a_required_argument_is_told_which(framework, till):
    governor = Governor.from_dict({}, approver=lambda _: Answer(True, args={"amount": 100}))
    await load(framework).run(governed(framework, till, governor), TURNS)
    [(reason,)] = records(governor, "reason")
    assert (till.ran, "failed" in reason) == ([], False)
    assert reason.endswith("the edit must give all the arguments, and leaves out 'order'")


async def test_a_program_gets_the_plain_result(till):
    till.result, governor = {"id": 7}, editing(amount=100)
    [chain], [llama], [auto] = (
        governed(name, till, governor) for name in ("langchain", "llamaindex", "autogen")
    )
    calls = [
        lambda: governor.call("refund", till.refund, ARGS),
        lambda: chain.invoke(ARGS),
        lambda: chain.run(ARGS),
        lambda: llama.fn(**ARGS),
        lambda: llama.call(**ARGS).raw_output,
    ]
    for number, call in enumerate(calls):
        with governor.session(str(number)):
            assert call() is till.result
    assert await auto.run_json(ARGS, CancellationToken()) is till.result
    assert till.ran == [100] * 6


def test_an_edit_that_is_denied_is_logged_with_both_versions(till):
    policy = {"rules": [{"deny": "refund", "when": {"amount": {"gt": 1000}}}]}
    governor = Governor.from_dict(policy, approver=lambda _: Answer(True, args=ARGS | {"amount": 5000}))
    with pytest.raises(ToolDenied):
        governor.call("refund", till.refund, ARGS)
    assert (till.ran, records(governor, "ran", "original_args")) == ([], [(False, ARGS)])


def message(content):
    return ToolMessage(content, tool_call_id="call-0-0")


@pytest.mark.parametrize(
    ("result", "options"),
    [
        ("Refunded.", {}),
        ([{"type": "text", "text": "Refunded."}], {}),
        (("Refunded.", {"id": 7}), {"response_format": "content_and_artifact"}),
        (message("Refunded."), {}),
        (Command(update={"messages": [message("Refunded.")]}), {}),
        (ToolException("Refunded."), {"handle_tool_error": True}),
        (ToolException("No."), {"handle_tool_error": "Refunded."}),
    ],
)
def test_each_of_langchains_replies_under_the_middleware(result, options, till):
    till.result, tool = result, StructuredTool.from_function(till.refund, **options)
    graph = agent([tool], *TURNS, middleware=[GovernorMiddleware(editing(amount=100))])
    [(_, text)] = replies(graph.invoke(GO))
    assert (text, till.ran) == (f"Refunded.\n\n{NOTE}", [100])


def test_langchains_classic_executor(till):
    tools = governed("langchain", till, editing(amount=100))
    prompt = ChatPromptTemplate([("user", "Go."), ("placeholder", "{agent_scratchpad}")])
    classic = create_tool_calling_agent(Scripted(turns=TURNS), tools, prompt)
    result = AgentExecutor(agent=classic, tools=tools, return_intermediate_steps=True).invoke({})
    assert [seen for _, seen in result["intermediate_steps"]] == [f"Refunded.\n\n{NOTE}"]


def test_a_generated_default_that_is_sent_back_is_no_change():
    class Order(BaseModel):
        amount: int
        key: str = Field(default_factory=lambda: uuid4().hex)

    tool = StructuredTool.from_function(
        lambda amount, key: "Refunded.", None, "refund", "Refund.", args_schema=Order
    )
    tools = load("langchain").govern([tool], editing(amount=100, key="shown earlier"))
    assert replies(agent(tools, *TURNS).invoke(GO)) == [("success", f"Refunded.\n\n{NOTE}")]


async def test_a_llamaindex_tool_with_a_callback(till):
    driver, tool = load("llamaindex"), FunctionTool.from_defaults(till.refund, callback=str.upper)
    assert (await driver.run(driver.govern([tool], editing(amount=100)), TURNS)).replies == [
        f"REFUNDED.\n{NOTE}"
    ]


@pytest.mark.parametrize("kind", ["static", "proxy", "streaming"])
async def test_autogens_workbenches_and_streaming_tools(kind, till):
    driver, governor = load("autogen"), editing(amount=100)
    if kind == "streaming":
        run = driver.run(driver.govern([StreamedRefund(till)], governor), TURNS)
    else:
        inner = StaticWorkbench([driver.tool(till.refund)]) if kind == "static" else Desk(refund=till.refund)
        run = driver.run(None, TURNS, workbench=GovernedWorkbench(inner, governor))
    [reply] = (await run).replies
    assert (till.ran, "Refunded." in reply, reply.endswith(NOTE)) == ([100], True, True)
