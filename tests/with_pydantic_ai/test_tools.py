"""What is particular to Pydantic AI's tools and results, in each way of governing them."""

import runpy
from typing import Annotated

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, Field
from pydantic_ai import (
    BinaryContent,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolFailed,
    ToolReturn,
    WebSearchTool,
)
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings

from tests.contract.driver import FINAL, load
from tests.contract.editing import editing
from tests.contract.pydantic_ai_driver import ErrorsAsText, agent, replies
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import refund
from tests.support.recording import records
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_pydantic_ai import GovernorCapability, _internals, govern

OPEN = {"tier": "autonomous"}
LIMITED = {**OPEN, "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}}]}


async def read(assistant, **options):
    await assistant.run("Go.", **options)
    return replies(assistant.model.read)


def giving(result):
    def fetch(file_path: str = "reports/a", amount: int = 1):
        if isinstance(result, Exception):
            raise result
        return result

    return [[("fetch", {})]], [fetch]


async def test_refusals_in_a_row_do_not_end_the_run(build, office):
    turns = [[refund(amount)] for amount in (901, 902, 1)]
    done = await build(Governor.from_dict(LIMITED), turns, [office.refund], retries=0).run("Go.")
    assert (office.ran, done.output) == ([refund(1)], FINAL)


async def test_the_context_and_parameters_of_each_kind_reach_the_tool_and_only_arguments_the_log(build):
    def pay(ctx: RunContext[str], order: str, /, *amounts: int, note: str = "none"):
        return [ctx.deps, order, amounts, note]

    governor = Governor.from_dict(OPEN)
    assistant = build(governor, [[("pay", {"order": "A1", "amounts": ["1", 2]})]], [pay])
    assert await read(assistant, deps="private") == ['["private","A1",[1,2],"none"]']
    assert records(governor, "args") == [({"order": "A1", "amounts": [1, 2], "note": "none"},)]


async def test_a_tool_made_from_a_schema_is_judged_with_its_types_and_defaults(build, office):
    schema = {
        "type": "object",
        "properties": {"order": {"type": "string"}, "amount": {"type": "integer", "default": 500}},
    }
    turns = [[("refund", {"order": "A1"})], [refund("900")], [refund("7")]]
    await build(
        Governor.from_dict(LIMITED), turns, [Tool.from_schema(office.refund, "refund", "", schema)]
    ).run("Go.")
    assert office.ran == [refund(7)]


class Payment(BaseModel):
    max_amount: int = Field(500, alias="maxAmount")


def allowing(argument):
    return Governor.from_dict({"rules": [{"allow": "pay", "when": {argument: {"lte": 100}}}]})


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
@pytest.mark.parametrize("argument", ["payment.max_amount", "max_amount"])
async def test_rules_and_edits_use_the_functions_names(build, argument):
    ran = []

    def lone(ctx: RunContext, payment: Payment):
        ran.append(payment.max_amount)

    def plain(max_amount: Annotated[int, Field(alias="maxAmount")] = 500):
        ran.append(max_amount)

    tool = Tool(lone if "." in argument else plain, name="pay")
    turns = [[("pay", {"maxAmount": 900})], [("pay", {"maxAmount": 50})]]
    await build(allowing(argument), turns, [tool]).run("Go.")
    edit = {"payment": {"max_amount": "7"}} if "." in argument else {"max_amount": "7"}
    await build(editing(**edit), turns[:1], [tool]).run("Go.")
    assert ran == [50, 7]
    with pytest.warns(PolicyWarning, match="maxAmount"):
        await build(allowing("maxAmount"), [], [tool]).run("Go.")


async def test_an_edit_must_pass_the_tools_own_validator(build, office):
    async def positive(ctx, order, amount):
        if amount <= 0:
            raise ModelRetry("Not positive.")

    [reply] = await read(
        build(editing(amount=-1), [[refund(5)]], [Tool(office.refund, args_validator=positive)])
    )
    assert (office.ran, "Not positive." in reply) == ([], True)


async def test_a_tools_own_prepare_still_decides(build, office):
    tools = [Tool(office.refund, prepare=lambda ctx, definition: definition if ctx.deps else None)]
    assistant = build(Governor.from_dict(OPEN), [], tools)
    for deps in True, False:
        await assistant.run("Go.", deps=deps)
    assert assistant.model.shown == [["refund"], []]


async def test_a_tool_made_from_a_governed_tools_function_is_governed(office):
    [tool] = govern(office.refund, Governor.from_dict(LIMITED))
    again = Tool.from_schema(
        tool.function, "refund", "", tool.tool_def.parameters_json_schema, takes_ctx=True
    )
    await agent([[refund(900)], [refund(1)]], [again]).run("Go.")
    assert office.ran == [refund(1)]


@pytest.mark.parametrize(("kind", "outcome"), [(ModelRetry, "retried"), (ToolFailed, "failed")])
async def test_a_tools_own_failure_keeps_its_kind_loses_its_secret_and_tells_of_an_edit(build, kind, outcome):
    assistant = build(editing(amount=2), *giving(kind(f"bad token {GITHUB}")))
    await assistant.run("Go.")
    [part] = assistant.model.read[-1].parts
    assert (part.outcome, SECRET in part.content, "It ran with amount=2" in part.content) == (
        outcome,
        True,
        True,
    )


async def test_an_exception_still_ends_the_run_without_its_secret(build, office):
    with pytest.raises(RuntimeError) as raised:
        await build(Governor.from_dict(OPEN), [[("crash", {})]], [office.crash]).run("Go.")
    assert str(raised.value) == f"bad token {SECRET}"


async def test_no_span_holds_a_secret_of_a_result_or_an_error(build, office):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    traced = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    turns = [[("read_settings", {}), ("crash", {})]]
    await build(Governor.from_dict(OPEN), turns, office.tools, traced, ErrorsAsText()).run("Go.")
    spans = "".join(span.to_json() for span in exporter.get_finished_spans())
    assert (SECRET in spans, GITHUB in spans) == (True, False)


IMAGE = BinaryContent(b"\x89PNG\r\n", media_type="image/png")
RICH = ToolReturn(
    {"login": GITHUB},
    content=[f"See {GITHUB}", BinaryContent(f"key {GITHUB}".encode(), media_type="text/plain"), IMAGE],
    metadata={"login": GITHUB},
)


async def test_each_part_of_a_rich_result_is_redacted_and_an_edit_is_told(build):
    assistant = build(editing(amount=2), *giving(RICH))
    await assistant.run("Go.")
    result, more = assistant.model.read[-1].parts
    text, file, image = more.content
    assert (result.content[0], result.metadata) == ({"login": SECRET},) * 2
    assert (text, file.data, image) == (f"See {SECRET}", f"key {SECRET}".encode(), IMAGE)
    assert "It ran with amount=2" in result.content[1]


async def test_a_label_leaves_nothing_of_a_rich_result(build):
    labels = {"internal": {"paths": ["./reports/**"], "action": "redact"}}
    assistant = build(Governor.from_dict({**OPEN, "classification": {"labels": labels}}), *giving(RICH))
    await assistant.run("Go.")
    [part] = assistant.model.read[-1].parts
    assert ("may not be shown" in part.content, part.metadata) == (True, None)


class Order(BaseModel):
    id: str


@pytest.mark.parametrize(
    "result", [{"id": "A1"}, Order(id="A1"), ToolReturn(Order(id="A1"), content="Here.")]
)
async def test_a_result_is_remembered(build, office, result):
    policy = {
        **OPEN,
        "remember": {"order": {"from": ["fetch"], "key": "result.id"}},
        "rules": [{"deny": "refund", "unless": "args.order in seen.order"}],
    }
    [fetch], tools = giving(result)
    await build(Governor.from_dict(policy), [[refund(1)], fetch, [refund(2)]], [*tools, office.refund]).run(
        "Go."
    )
    assert office.ran == [refund(2)]


async def test_fresh_metadata_does_not_hide_a_loop(build):
    ran = []

    def poll():
        ran.append(1)
        return ToolReturn("Nothing.", metadata=len(ran))

    await build(Governor.from_dict(OPEN), [[("poll", {})]] * 5, [poll]).run("Go.")
    assert len(ran) == 3


async def test_invalid_calls_become_a_loop(office):
    governor = Governor.from_dict(OPEN)
    told = await read(
        agent(
            [[refund("many")]] * 4, govern(office.refund, governor), GovernorCapability(governor), retries=9
        )
    )
    assert ["Tipstaff" in each for each in told] == [False, False, False, True]
    assert records(governor, "tool", "gate") == [("refund", "spin")]


@pytest.mark.parametrize(
    ("given", "name"), [(WebSearchTool(), "WebSearchTool"), (ExternalToolset([]), "ExternalToolset")]
)
def test_what_runs_elsewhere_is_refused_by_name(given, name):
    with pytest.raises(PolicyError, match=f"'{name}' cannot be governed"):
        govern(given, Governor.from_dict(OPEN))


async def test_a_list_of_toolsets_gives_a_list_for_toolsets(office):
    given = [FunctionToolset([office.lookup]), FunctionToolset([office.refund])]
    assistant = agent([[refund(900)], [refund(1)]], toolsets=govern(given, Governor.from_dict(LIMITED)))
    await assistant.run("Go.")
    assert (assistant.model.shown[0], office.ran) == (["lookup", "refund"], [refund(1)])


def test_a_tool_among_toolsets_is_refused_by_name(office):
    with pytest.raises(PolicyError, match=r"'lookup' cannot be governed: .* tools and toolsets apart"):
        govern([office.lookup, FunctionToolset([office.refund])], Governor.from_dict(OPEN))


def test_a_release_without_a_needed_private_name_fails_on_import(monkeypatch):
    monkeypatch.delattr(RunContext, "_tool_call")
    with pytest.raises(PolicyError, match="it has no _tool_call"):
        runpy.run_path(_internals.__file__)


async def test_the_store_is_read_once_on_each_step_however_many_tools_there_are():
    governor, reads = Governor.from_dict({"tier": "autonomous"}), []
    tools = govern([Tool(lambda: "ok", name=f"tool{number}") for number in range(5)], governor)
    store = governor._engine.store
    entry = store.entry
    store.entry = lambda kind, key: (reads.append(kind), entry(kind, key))[1]
    assert (await load("pydantic_ai").run(tools, [[("tool0", {})]])).replies == ["ok"]
    assert reads.count("followed") == 3  # Two steps, and the check that comes with the first one's write.
