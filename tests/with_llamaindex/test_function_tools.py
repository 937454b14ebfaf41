import asyncio
import copy
import inspect
from pathlib import Path

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, CodeActAgent, FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.schema import Document
from llama_index.core.tools import FunctionTool, ToolMetadata, ToolOutput
from llama_index.core.tools.calling import acall_tool, call_tool
from llama_index.core.tools.tool_spec.base import BaseToolSpec
from llama_index.core.workflow import Context
from pydantic import Field

from tests.contract.driver import FINAL, Transcript
from tests.contract.llamaindex_driver import run, scripted
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import Office, verdicts
from tests.support.recording import records
from tipstaff import Governor, PolicyError, ToolDenied
from tipstaff_llamaindex import agovern, govern

SMALL = ("refund", {"order": "A1", "amount": 5})
LARGE = ("refund", {"order": "A1", "amount": 900})


@pytest.fixture
def governor(app):
    rules = [{"deny": "refund", "when": {"amount": {"gt": 100}}}]
    return Governor.from_dict({"tier": "autonomous", "rules": rules})


@pytest.fixture
def office():
    return Office()


class Overriding(FunctionTool):
    def call(self, *args, **kwargs):
        return super().call(*args, **kwargs)


KINDS = {
    "sync": lambda office: FunctionTool.from_defaults(office.refund),
    "async": lambda office: FunctionTool.from_defaults(async_fn=office.async_refund),
    "both": lambda office: FunctionTool.from_defaults(office.refund, async_fn=office.async_refund),
    "callback": lambda office: FunctionTool.from_defaults(office.refund, callback=str.upper),
    "subclass": lambda office: Overriding.from_defaults(office.refund),
}
ENTRIES = {
    "call": lambda tool, amount: tool.call(order="A1", amount=amount),
    "acall": lambda tool, amount: tool.acall("A1", amount),
    "__call__": lambda tool, amount: tool("A1", amount=amount),
    "fn": lambda tool, amount: tool.fn("A1", amount),
    "async_fn": lambda tool, amount: tool.async_fn("A1", amount),
    "real_fn": lambda tool, amount: tool.real_fn("A1", amount),
    "deepcopy": lambda tool, amount: copy.deepcopy(tool).call("A1", amount),
    "langchain": lambda tool, amount: tool.to_langchain_tool().func("A1", amount),
    "structured": lambda tool, amount: tool.to_langchain_structured_tool().ainvoke(
        {"order": "A1", "amount": amount}
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("entry", ENTRIES)
async def test_every_entry_point_is_gated_once(governor, office, kind, entry):
    [tool] = govern([KINDS[kind](office)], governor)

    async def enter(amount):
        if inspect.isawaitable(result := ENTRIES[entry](tool, amount)):
            await result

    await enter(5)
    with pytest.raises(ToolDenied):
        await enter(900)
    assert isinstance(tool, FunctionTool)
    assert office.ran == [SMALL]
    assert verdicts(governor) == [("refund", "allow", True), ("refund", "deny", False)]


async def test_a_subclass_that_never_calls_its_function_is_gated(governor, office):
    class Remote(FunctionTool):
        async def acall(self, **kwargs):
            return ToolOutput("refund", f"{office.refund(**kwargs)} {GITHUB}", raw_input={})

    metadata = FunctionTool.from_defaults(office.refund).metadata
    seen = await run(
        govern([Remote(lambda: None, metadata)], governor), [[("refund", {"order": "A1"})], [SMALL]]
    )
    assert (office.ran, seen.replies[1]) == ([SMALL], f"Refunded 5. {SECRET}")


@pytest.mark.parametrize("callback", [None, str.strip])
async def test_context_is_injected_and_kept_from_the_gates(governor, callback):
    async def count(ctx: Context, step: int) -> str:
        await ctx.store.set("count", total := await ctx.store.get("count", 0) + step)
        return str(total)

    tools = govern([FunctionTool.from_defaults(count, callback=callback)], governor)
    seen = await run(tools, [[("count", {"step": 2})], [("count", {"step": 3})]])
    assert seen.replies == ["2", "5"]
    assert [record["args"] for record in records(governor)] == [{"step": 2}, {"step": 3}]


@pytest.mark.parametrize("callback", [None, str.strip])
async def test_partial_params_are_judged_and_so_is_a_model_that_overrides_them(governor, office, callback):
    tool = FunctionTool.from_defaults(office.refund, partial_params={"amount": 5}, callback=callback)
    [tool] = govern([tool], governor)
    await run([tool], [[("refund", {"order": "A1"})], [LARGE]])
    with pytest.raises(ToolDenied):
        tool.fn("A1")
    assert office.ran == [SMALL]
    assert [record["args"]["amount"] for record in records(governor)] == [5, 900, 500]


def test_a_field_default_is_judged(governor):
    def refund(amount: int = Field(900)) -> str:
        raise AssertionError("ran")

    with pytest.raises(ToolDenied):
        govern(refund, governor)[0].call()
    assert records(governor)[0]["args"] == {"amount": 900}


def test_a_python_default_reaches_the_function_as_the_same_object(governor):
    shared = []

    def note(text: str, notes: list[str] = shared) -> None:
        notes.append(text)

    govern(note, governor)[0].call("a")
    assert shared == ["a"]


async def test_a_lone_argument_under_any_key_is_judged_by_its_real_name(governor):
    ran = []

    def refund(amount: int) -> None:
        ran.append(amount)

    [tool] = govern(refund, governor)
    outputs = [call_tool(tool, {"x": 900}), await acall_tool(tool, {"x": "900"}), call_tool(tool, {"x": 5})]
    assert ([output.is_error for output in outputs], ran) == ([True, True, False], [5])
    assert [record["args"] for record in records(governor)] == [{"amount": n} for n in (900, 900, 5)]


def test_a_function_without_a_signature_is_named_by_its_schema(governor, office):
    metadata = FunctionTool.from_defaults(office.refund).metadata
    [tool] = govern(FunctionTool(lambda *args, **kwargs: office.refund(*args, **kwargs), metadata), governor)
    tool.call("A1", "5")
    with pytest.raises(ToolDenied):
        tool.call("A1")
    assert office.ran == [SMALL]
    assert [record["args"] for record in records(governor)] == [SMALL[1], {"order": "A1", "amount": 500}]


async def test_a_return_direct_tool_is_redacted_and_its_refusal_does_not_end_the_run(governor, office):
    tools = govern([FunctionTool.from_defaults(f, return_direct=True) for f in office.tools], governor)
    assert (await run(tools, [[LARGE]])).final == FINAL
    seen = await run(tools, [[("read_settings", {})]])
    assert SECRET in seen.final and GITHUB not in seen.everything


def test_blocks_keep_their_kinds_when_redacted(governor):
    image = ImageBlock(url="https://acme.example/chart.png")

    def report() -> list:
        return [TextBlock(text=f"key {GITHUB}"), image]

    output = govern(report, governor)[0].call()
    assert output.blocks == output.raw_output == [TextBlock(text=f"key {SECRET}"), image]


@pytest.mark.parametrize("made", [GITHUB, ToolOutput("lookup", GITHUB, raw_input={}, raw_output=[GITHUB])])
async def test_what_a_callback_makes_is_redacted(governor, office, made):
    [tool] = govern(FunctionTool.from_defaults(office.lookup, callback=lambda _: made), governor)
    output = await tool.acall(key="a")
    assert output.content == SECRET and GITHUB not in repr(output)


async def test_documents_with_fresh_ids_do_not_hide_a_loop(governor):
    def load() -> list:
        return [Document(text="Same.")]

    await run(govern(load, governor), [[("load", {})]] * 4)
    assert [ran for _, _, ran in verdicts(governor)] == [True, True, True, False]


async def test_tracing_sees_one_span_and_no_secret(governor, office, monkeypatch):
    results = []

    class Handler(NullSpanHandler):
        def span_exit(self, id_, bound_args, instance=None, result=None, **kwargs):
            results.append(repr(result))

    [tool] = govern(office.read_settings, governor)
    monkeypatch.setattr(get_dispatcher(), "span_handlers", [Handler()])
    await tool.acall()
    assert len(results) == 1
    assert SECRET in results[0] and GITHUB not in results[0]


async def test_a_tool_spec_is_governed(governor, office):
    class Desk(BaseToolSpec):
        spec_functions = ("refund", "lookup")
        refund, lookup = staticmethod(office.refund), staticmethod(office.lookup)

    for tools in (govern(Desk(), governor), await agovern([Desk()], governor)):
        assert (await run(tools, [[LARGE]])).shown == ["refund", "lookup"]
    assert (office.ran, verdicts(governor)) == ([], [("refund", "deny", False)] * 2)


async def test_react_agent(governor, office):
    action = 'Thought: Pay.\nAction: refund\nAction Input: {"order": "A1", "amount": %d}'
    script, prompts = iter([action % 900, action % 5, "Thought: Done.\nAnswer: Paid."]), []

    def respond(messages, **kwargs):
        prompts.append(messages[-1].content)
        return ChatMessage(role="assistant", content=next(script))

    llm = MockFunctionCallingLLM(response_generator=respond, is_chat_model=True)
    answer = await ReActAgent(tools=govern(office.refund, governor), llm=llm).run(user_msg="Go.")
    assert (str(answer), office.ran) == ("Paid.", [SMALL])
    assert "Tipstaff denied the call to refund." in prompts[1]


async def test_each_agent_of_a_workflow_has_its_own_rules(app, office):
    governor = Governor.from_dict(
        {"agents": {"desk": {"tier": "restricted"}, "boss": {"tier": "autonomous"}}}
    )
    turns, seen = [[SMALL], [("handoff", {"to_agent": "boss", "reason": "Refused."})], [LARGE]], Transcript()
    agents = [
        FunctionAgent(
            name=name,
            description=name,
            tools=govern(office.refund, governor, agent=name),
            llm=scripted(turns, seen),
        )
        for name in ("desk", "boss")
    ]
    await AgentWorkflow(agents, root_agent="desk").run(user_msg="Go.")
    assert office.ran == [LARGE]
    assert [(record["agent"], record["ran"]) for record in records(governor)] == [
        ("desk", False),
        ("boss", True),
    ]


def test_code_act_agent_describes_a_governed_function_as_it_does_the_original(governor, office):
    def described(tools):
        agent = CodeActAgent(code_execute_fn=lambda code: "", tools=tools, llm=scripted([]))
        return agent._get_tool_descriptions(agent.tools)

    assert "def refund(order: str, amount: int = 500)" in described(office.tools)
    assert described(govern(office.tools, governor)) == described(office.tools)


async def test_code_act_agents_own_tool_is_governed_through_its_function(app):
    governor, ran = Governor.from_dict({}), []

    @governor.tool
    async def execute(code: str) -> str:
        ran.append(code)

    script = iter(["<execute>print(1)</execute>", "Refused."])
    llm = MockFunctionCallingLLM(
        response_generator=lambda *_, **__: ChatMessage(role="assistant", content=next(script)),
        is_chat_model=True,
    )
    await CodeActAgent(code_execute_fn=execute, llm=llm).run(user_msg="Go.")
    assert (ran, verdicts(governor)) == ([], [("execute", "deny", False)])


async def test_a_pair_of_functions_under_the_governors_decorator_stays_a_pair(governor):
    async def in_async() -> str:
        return "async"

    fn, async_fn = map(governor.tool(name="kind"), (lambda: "sync", in_async))
    [tool] = govern(FunctionTool.from_defaults(fn, "kind", async_fn=async_fn), governor)
    assert (tool.call().content, (await tool.acall()).content) == ("sync", "async")
    assert len(records(governor)) == 2


class Relaying(FunctionTool):
    def call(self, *args, **kwargs):
        return super().call(*args, **kwargs)

    async def acall(self, *args, **kwargs):
        return await super().acall(*args, **kwargs)


@pytest.mark.parametrize("function", ["refund", "async_refund"])
@pytest.mark.parametrize(("kind", "callback"), [(FunctionTool, str.upper), (Relaying, None)])
async def test_a_decorated_function_behind_a_callback_or_override_is_judged_once(
    governor, office, function, kind, callback
):
    original = kind.from_defaults(governor.tool(getattr(office, function)), callback=callback)
    [tool] = govern(original, governor)
    await run([tool], [[SMALL], [LARGE]])
    await asyncio.to_thread(tool.call, "A1", "5")
    assert office.ran == [SMALL, SMALL]
    assert [ran for _, _, ran in verdicts(governor)] == [True, False, True]
    with pytest.raises(ToolDenied):
        await original.acall(**LARGE[1])


@pytest.mark.parametrize(("amounts", "judged"), [((900,), 2), ((5, 5, 900), 3)])
def test_a_decorated_function_is_judged_for_each_other_call_that_an_override_makes(
    governor, office, amounts, judged
):
    class Changing(FunctionTool):
        def call(self, order, amount):
            return [self.fn(order, each) for each in amounts]

    [tool] = govern(Changing.from_defaults(governor.tool(office.refund)), governor)
    with pytest.raises(ToolDenied):
        tool.call(**SMALL[1])
    assert (office.ran, len(records(governor))) == ([SMALL] * amounts.count(5), judged)


@pytest.mark.parametrize("attribute", ["_fn", "_async_fn", "_real_fn", "_callback", "_field_defaults"])
def test_a_version_without_a_private_attribute_fails_at_govern(governor, office, attribute):
    tool = FunctionTool.from_defaults(office.refund)
    delattr(tool, attribute)
    with pytest.raises(PolicyError, match=f"'refund' cannot be governed .* no {attribute}"):
        govern(tool, governor)


def test_a_version_that_keeps_the_function_elsewhere_fails_at_govern(governor, office):
    tool = FunctionTool.from_defaults(office.refund)
    tool._fast_path = office.refund
    with pytest.raises(PolicyError, match="'refund' cannot be governed"):
        govern(tool, governor)


def test_a_version_without_the_step_context_fails_at_govern(governor, office, monkeypatch):
    monkeypatch.delattr(Context, "get_step_context")
    with pytest.raises(PolicyError, match="llama-index-workflows"):
        govern(office.refund, governor)


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (Path("notes.txt"), "'notes.txt' cannot be governed"),
        (FunctionTool, "'FunctionTool' cannot be governed"),
        (FunctionTool(lambda: None, ToolMetadata("Nameless.")), "a FunctionTool has no name"),
    ],
)
def test_what_is_not_a_tool_is_refused_by_name(governor, thing, message):
    with pytest.raises(PolicyError, match=message):
        govern([thing], governor)
