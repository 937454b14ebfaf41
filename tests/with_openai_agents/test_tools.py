"""What is particular to the SDK's function tools."""

import base64
import copy
import threading
from dataclasses import dataclass

import pytest
from agents import (
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    RunContextWrapper,
    Runner,
    ShellTool,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    UserError,
    WebSearchTool,
    function_tool,
    tool_namespace,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel

from tests.contract.driver import FINAL
from tests.contract.openai_agents_driver import agent, govern, run, schema, tool, whole
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError

OPEN = {"tier": "autonomous"}
LIMITED = {**OPEN, "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}, "reason": "Too much."}]}
LABELLED = {**OPEN, "classification": {"labels": {"own": {"paths": ["./reports/**"], "action": "redact"}}}}
LARGE, SMALL = (("refund", {"order": "A1", "amount": amount}) for amount in (900, 20))


class Receipt(BaseModel):
    paid: int


async def test_a_plain_function_becomes_the_sdks_strict_tool_and_its_refusal_is_read(office):
    [governed] = govern(office.refund, Governor.from_dict(LIMITED))
    seen = await run([governed], [[LARGE], [SMALL]])
    assert (office.ran, "Too much." in seen.replies[0]) == ([SMALL], True)
    assert schema(governed) == schema(function_tool(office.refund))


async def test_the_context_reaches_the_tool_and_not_the_log():
    @dataclass
    class Keys:
        api: str

    def pay(ctx: RunContextWrapper[Keys], amount: int) -> str:
        got.append((ctx.context.api, threading.current_thread() is threading.main_thread()))
        return "Paid."

    got, governor = [], Governor.from_dict(OPEN)
    await run(govern([pay], governor), [[("pay", {"amount": 1})]], deps=Keys("private"))
    assert (got, records(governor, "args")) == ([("private", False)], [({"amount": 1},)])


async def test_a_callable_object_is_governed():
    class Till:
        async def __call__(self, amount: int = 500):
            paid.append(amount)

    paid, tools = [], govern(tool(Till(), name_override="refund"), Governor.from_dict(LIMITED))
    await run(tools, [[("refund", {})], [("refund", {"amount": "5"})]])
    assert paid == [5]


async def test_a_tool_with_its_own_invoker_gets_the_judged_json():
    async def invoke(ctx, text):
        got.append(text)

    got, parameters = [], {"type": "object", "properties": {"amount": {"type": "integer", "default": 500}}}
    own = FunctionTool("refund", "Refund.", parameters, invoke, strict_json_schema=False)
    await run(govern(own, Governor.from_dict(LIMITED)), [[("refund", {})], [("refund", {"amount": "5"})]])
    assert got == ['{"amount": 5}']


async def test_a_copy_is_governed_and_does_not_lead_to_the_function(office):
    [governed] = govern(tool(office.refund), Governor.from_dict(LIMITED))
    await run([copy.copy(governed)], [[LARGE]])
    assert (office.ran, hasattr(governed, "__wrapped__")) == ([], False)


@pytest.mark.parametrize(("rule", "runs"), [({"allow": "shop.refund"}, 1), ({"allow": "bank.refund"}, 0)])
async def test_a_namespace_is_part_of_the_name(office, rule, runs):
    tools = tool_namespace(name="shop", description="A shop.", tools=[tool(office.refund)])
    assistant = agent(govern(tools, Governor.from_dict({"rules": [rule]})), [])
    call = function_call(*SMALL, call_id="1", namespace="shop")
    await Runner.run(assistant.clone(model=ScriptedModel([[call], [assistant_message(FINAL)]])), "Go.")
    assert office.ran == [SMALL] * runs


async def test_the_tools_own_is_enabled_still_holds(office):
    tools = govern(tool(office.refund, is_enabled=lambda ctx, _: ctx.context["on"]), Governor.from_dict(OPEN))
    assert [(await run(tools, [], deps={"on": on})).shown for on in (True, False)] == [["refund"], []]


@pytest.mark.parametrize("text", ['{"order": 1}', "{", "[]"])
async def test_invalid_calls_go_back_to_the_model_until_they_are_a_loop(office, text):
    seen = await run(govern(tool(office.refund), Governor.from_dict(OPEN)), [[("refund", text)]] * 6)
    assert (office.ran, seen.final, "Invalid JSON input" in seen.replies[0]) == ([], FINAL, True)
    assert seen.replies[-1].startswith("Tipstaff denied")


async def test_no_text_at_all_is_a_call_without_arguments(office):
    await run(govern(tool(office.read_inbox), Governor.from_dict(OPEN)), [[("read_inbox", "")]])
    assert office.ran == [("read_inbox", {})]


async def test_a_refusal_or_a_note_need_not_fit_the_output_schema():
    def refund(order: str, amount: int) -> Receipt:
        return Receipt(paid=amount)

    policy = {"rules": [*LIMITED["rules"], {"allow": "refund", "when": {"amount": 20}}]}
    governor = Governor.from_dict(
        policy, approver=lambda asked: Answer(True, args={**asked.args, "amount": 1})
    )
    turns = [[LARGE], [SMALL], [("refund", {"order": "A1", "amount": 50})]]
    denied, plain, edited = (await run(govern(tool(refund, output_type=Receipt), governor), turns)).replies
    assert ("Too much." in denied, plain, "It ran with amount=1" in edited) == (True, '{"paid":20}', True)


@pytest.mark.parametrize("stream", [False, True])
async def test_no_span_gets_a_secret_from_a_result_or_an_error(office, spans, stream):
    tools = govern([tool(office.read_settings), tool(office.crash)], Governor.from_dict(OPEN))
    await run(tools, [[("read_settings", {})], [("crash", {})]], stream=stream)
    assert (sum(SECRET in span for span in spans), GITHUB in str(spans)) == (2, False)


async def test_an_error_that_ends_the_run_is_redacted(office, spans):
    tools = govern(tool(office.crash, failure_error_function=None), Governor.from_dict(OPEN))
    with pytest.raises(UserError, match="bad token") as raised:
        await run(tools, [[("crash", {})]])
    error = raised.value
    assert GITHUB not in f"{error} {error.__cause__!r} {error.__cause__.__context__!r} {spans}"


async def test_text_and_files_in_a_rich_result_are_redacted():
    encoded = base64.b64encode(f"token {GITHUB}".encode()).decode()

    def fetch():
        files = encoded, f"data:text/plain;base64,{encoded}"
        return [
            ToolOutputText(text=GITHUB),
            *(ToolOutputFileContent(file_data=each, filename="a.txt") for each in files),
        ]

    seen = await run(govern(fetch, Governor.from_dict(OPEN)), [[("fetch", {})]])
    assert (SECRET in seen.replies[0], seen.replies[0].count("input_file")) == (True, 2)
    assert (GITHUB in str(seen), encoded in str(seen)) == (False, False)


@pytest.mark.parametrize("wrap", [lambda image: image, lambda image: [image], ToolOutputImage.model_dump])
async def test_a_labelled_image_is_replaced_by_a_notice(app, spans, wrap):
    def read_file(file_path: str):
        return wrap(ToolOutputImage(image_url="data:image/png;base64,Q0hBUlQ="))

    seen = await run(
        govern(read_file, Governor.from_dict(LABELLED)), [[("read_file", {"file_path": "reports/a"})]]
    )
    assert ("may not be shown" in seen.replies[0], "Q0hBUlQ" in f"{seen} {spans}") == (True, False)


async def test_remember_reads_the_json_in_a_text_output(office):
    def get_order():
        return ToolOutputText(text='{"id": "A1"}')

    policy = {
        **OPEN,
        "remember": {"order": {"from": "get_order", "key": "result.id"}},
        "rules": [{"deny": "refund", "unless": "args.order in seen.order"}],
    }
    tools = govern([get_order, office.refund], governor := Governor.from_dict(policy))
    await run(tools, [[SMALL], [("get_order", {})], [SMALL]])
    assert [ran for *_, ran in verdicts(governor)] == [False, True, True]


@pytest.mark.parametrize(
    "foreign",
    [
        ShellTool(executor=print),
        LocalShellTool(executor=print),
        ApplyPatchTool(editor=object()),
        CustomTool("raw_text", "Take text.", print),
    ],
)
def test_a_local_tool_that_is_no_function_is_refused_by_name(foreign):
    governor = Governor.from_dict(OPEN)
    for attempt in lambda: govern([foreign], governor), lambda: whole(governor)(agent([foreign], [])):
        with pytest.raises(PolicyError, match=f"'{foreign.name}' cannot be governed"):
            attempt()


def test_govern_refuses_a_hosted_tool():
    with pytest.raises(PolicyError, match="'web_search' cannot be governed"):
        govern([WebSearchTool()], Governor.from_dict(OPEN))


def test_an_sdk_without_what_is_needed_is_refused(office, monkeypatch):
    monkeypatch.delattr(RunContextWrapper, "_get_or_create_approval_entry")
    with pytest.raises(PolicyError, match="_get_or_create_approval_entry"):
        govern(office.refund, Governor.from_dict(OPEN))


def test_an_sdk_whose_handling_of_errors_cannot_be_entered_is_refused(office, monkeypatch):
    """The SDK would then write a tool's error to the trace before it was redacted."""
    wrapper = type(tool(office.refund).on_invoke_tool)
    build = wrapper.__agents_bind_function_tool__

    def renamed(self, tool):
        bound = build(self, tool)
        bound._get_wrapped_callable = lambda: office.refund
        vars(bound).pop("_invoke_tool_impl", None)
        return bound

    monkeypatch.setattr(wrapper, "__agents_bind_function_tool__", renamed)
    with pytest.raises(PolicyError, match="it has no _invoke_tool_impl"):
        govern(office.refund, Governor.from_dict(OPEN))
