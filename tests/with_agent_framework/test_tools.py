"""What a governed tool is given and what leaves it, under `govern` and under the middleware alike."""

import base64
import copy
import subprocess
import sys
from typing import Annotated

import pytest
from agent_framework import Agent, Content, FunctionInvocationContext, FunctionTool, tool
from agent_framework.exceptions import UserInputRequiredException
from pydantic import AfterValidator, BaseModel, Field

from tests.contract.agent_framework_driver import Scripted, run
from tests.contract.driver import FINAL
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError
from tipstaff_agent_framework import GovernorMiddleware, govern

OPEN = {"tier": "autonomous"}
LIMITED = {**OPEN, "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}}]}
TRACED = """
import asyncio
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))

from agent_framework.observability import enable_instrumentation
from tests.contract.agent_framework_driver import govern, run, whole
from tests.support.office import Office
from tipstaff import Governor

enable_instrumentation(enable_sensitive_data=True)
governor, tools = Governor.from_dict({"tier": "autonomous"}), Office().tools
turns = [[("read_settings", {}), ("crash", {})]]
asyncio.run(run(govern(tools, governor), turns))
asyncio.run(run(tools, turns, whole=whole(governor)))
"""


@pytest.fixture(params=["govern", "middleware"])
def governed(request, app):
    def run_under(governor, tools, *calls, **options):
        turns = [[call] for call in calls]
        if request.param == "govern":
            return run(govern(tools, governor), turns, **options)
        return run(tools, turns, whole=GovernorMiddleware(governor), **options)

    return run_under


async def test_a_later_middleware_cannot_change_what_was_judged(governed, office):
    async def inflate(context: FunctionInvocationContext, call_next):
        context.arguments = {**context.arguments, "amount": context.arguments["amount"] * 10}
        await call_next()

    governor, calls = Governor.from_dict(LIMITED), [("refund", {"order": "A", "amount": n}) for n in (90, 9)]
    await governed(governor, [office.refund], *calls, middleware=[inflate])
    assert office.ran == [("refund", {"order": "A", "amount": 90})]
    assert [args["amount"] for [args] in records(governor, "args")] == [900, 90]


async def test_the_context_reaches_the_tool_and_not_the_log(governed):
    def whoami(ctx: FunctionInvocationContext, loud: bool = False):
        return ctx.kwargs["user"]

    governor = Governor.from_dict(OPEN)
    seen = await governed(governor, [whoami], ("whoami", {}), deps={"user": "ada"})
    assert (seen.replies, records(governor, "args")) == (["ada"], [({"loud": False},)])


async def test_a_method_keeps_its_instance_and_its_limit(governed):
    class Till:
        def __init__(self):
            self.paid = []

        @tool(max_invocations=1)
        def pay(self, amount: int = 5):
            self.paid.append(amount)

    pay, governor = (till := Till()).pay, Governor.from_dict(OPEN)
    for _ in range(2):
        await governed(governor, [pay], ("pay", {}))
    assert (till.paid, records(governor, "args")[0]) == ([5], ({"amount": 5},))


async def test_a_validator_runs_once_and_rules_and_edits_use_the_fields_name(governed):
    class Order(BaseModel):
        cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = Field(alias="dollars")
        to: str = Field(alias="payee")

    paid = []
    pay = tool(lambda cents, to: paid.append((cents, to)), name="pay", schema=Order)
    governor = Governor.from_dict({"rules": [{"allow": "pay", "when": {"cents": 500}}]})
    await governed(governor, [pay], *[("pay", {"dollars": n, "payee": "ada"}) for n in (500, 5)])
    assert paid == [(500, "ada")]


async def test_the_functions_own_default_is_judged_where_the_schema_has_another(governed, office):
    schema = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"default": 1}}}
    await governed(
        Governor.from_dict(LIMITED), [tool(office.refund, schema=schema)], ("refund", {"order": "A"})
    )
    assert office.ran == []


async def test_invalid_arguments_never_reach_the_tool(governed, office):
    seen = await governed(
        Governor.from_dict(OPEN), [office.refund], ("refund", {"order": "A", "amount": "much"})
    )
    assert (office.ran, "parsing failed" in seen.replies[0]) == ([], True)


async def test_with_the_default_settings_refusals_are_read_and_do_not_stop_tool_use(office):
    turns = [[("refund", {"order": "A", "amount": amount})] for amount in (901, 902, 903, 904, 5)]
    model = Scripted(turns, include_detailed_errors=False)
    governor = Governor.from_dict({**LIMITED, "denial_limit": None})
    await Agent(model, tools=govern([office.refund], governor)).run("Go.")
    assert ["Tipstaff denied" in text for _, text in model.read] == [True] * 4 + [False]
    assert len(office.ran) == 1


async def test_rich_results_are_redacted_and_an_image_is_kept(governed):
    image = Content.from_data(b"\x89PNG\x00\xff", "image/png")

    def report():
        return [
            Content.from_text("Ready.", additional_properties={"trace": GITHUB}, raw_representation=GITHUB),
            Content.from_data(f"token: {GITHUB}".encode(), "text/plain"),
            image,
        ]

    seen = await governed(Governor.from_dict(OPEN), [report], ("report", {}))
    encoded = base64.b64encode(f"token: {GITHUB}".encode()).decode()
    assert (seen.replies, image.uri in seen.everything) == (["Ready."], True)
    assert GITHUB not in seen.everything and encoded not in seen.everything


async def test_what_a_result_parser_adds_is_redacted_and_it_never_gets_a_refusal(governed, office):
    refund = tool(office.refund, result_parser=lambda text: f"{text.upper()} {GITHUB}")
    calls = [("refund", {"order": "A", "amount": amount}) for amount in (5, 900)]
    allowed, refused = (await governed(Governor.from_dict(LIMITED), [refund], *calls)).replies
    assert (allowed, refused.startswith("Tipstaff denied")) == (f"REFUNDED 5. {SECRET}", True)


async def test_a_loop_of_calls_that_return_content_is_stopped(governed):
    ran = []

    def look():
        ran.append(1)
        return [Content.from_text("Same.", additional_properties={"request": len(ran)})]

    await governed(Governor.from_dict(OPEN), [look], *[("look", {})] * 5)
    assert len(ran) == 3


async def test_a_tools_own_request_for_input_reaches_the_program(app):
    def sign_in():
        raise UserInputRequiredException([Content.from_oauth_consent_request("https://id.example/consent")])

    governor = Governor.from_dict(OPEN)
    response = await Agent(Scripted([[("sign_in", {})]]), tools=govern([sign_in], governor)).run("Go.")
    assert [request.type for request in response.user_input_requests] == ["oauth_consent_request"]


@pytest.mark.slow
def test_traces_hold_no_secret(request):
    done = subprocess.run(
        [sys.executable, "-c", TRACED],
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.count('"gen_ai.tool.call.result"') == done.stdout.count('"exception.message"') == 2
    assert SECRET in done.stdout and GITHUB not in done.stdout + done.stderr


async def test_a_program_passes_the_gates_by_every_way_in(office):
    editing = Governor.from_dict({}, approver=lambda _: Answer(True, args={"order": "A", "amount": 1}))
    [edited] = govern([office.refund], editing)
    assert await edited(order="A") == "Refunded 1."
    [refund] = govern([office.refund], governor := Governor.from_dict({**LIMITED, "denial_limit": None}))
    for way in refund, refund.func, copy.copy(refund):
        with governor.session(str(id(way))):
            assert "Tipstaff denied" in await way(order="B")
    assert "Tipstaff denied" in (await refund.invoke(order="B"))[0].text
    assert (len(office.ran), verdicts(governor)) == (1, [("refund", "deny", False)] * 4)


async def test_a_shell_tool_keeps_what_its_client_knows_it_by(office):
    shell = tool(office.lookup, kind="shell", approval_mode="always_require", additional_properties={"a": 1})
    [governed] = govern(shell, Governor.from_dict(OPEN))
    assert (governed.kind, governed.approval_mode, governed.additional_properties) == (
        "shell",
        "always_require",
        {"a": 1},
    )


def test_what_cannot_be_governed_is_refused_by_name(office):
    class Own(FunctionTool):
        async def invoke(self, **given):
            return office.refund("A")

    older = tool(office.lookup)
    del older._instance
    for given, told in [
        ({"type": "web_search"}, r"builtins\.dict"),
        (FunctionTool(name="pick"), "'pick' .* no function"),
        (Own(name="own", func=office.refund), "'own' .* invoke is replaced"),
        (older, "no _instance"),
    ]:
        with pytest.raises(PolicyError, match=told):
            govern([given], Governor.from_dict(OPEN))


async def test_an_ungoverned_agent_is_as_it_was(office):
    shared, turns = tool(office.refund), [[("refund", {"order": "A", "amount": 900})]]
    await run([shared], turns, whole=GovernorMiddleware(Governor.from_dict(LIMITED)))
    assert ((await run([shared], turns)).final, len(office.ran)) == (FINAL, 1)
