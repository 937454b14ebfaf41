import functools
import logging

import pytest
from autogen_agentchat.messages import ToolCallExecutionEvent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import EVENT_LOGGER_NAME, CancellationToken, SingleThreadedAgentRuntime
from autogen_core.tools import BaseTool, FunctionTool
from pydantic import BaseModel, Field, field_validator

from tests.contract.autogen_driver import agent, run, tool
from tests.contract.driver import FINAL
from tests.support.autogen_parts import LARGE, SMALL, Receipt, Refund, StreamedRefund
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError, ToolDenied, hookimpl
from tipstaff_autogen import govern


async def drain(stream):
    return [item async for item in stream]


KINDS = {"function": lambda o: o.refund, "async": lambda o: tool(o.async_refund), "stream": StreamedRefund}
ENTRIES = {
    "run": lambda tool, args: tool.run(tool.args_type()(**args), CancellationToken()),
    "run_json": lambda tool, args: tool.run_json(args, CancellationToken()),
    "run_json_stream": lambda tool, args: drain(tool.run_json_stream(args, CancellationToken())),
    "run_stream": lambda tool, args: drain(tool.run_stream(Refund(**args), CancellationToken())),
}


@pytest.mark.parametrize(
    ("kind", "entry"), [(k, e) for k in KINDS for e in ENTRIES if k == "stream" or e != "run_stream"]
)
async def test_every_entry_point_is_gated_once(governor, office, kind, entry):
    [governed] = govern([KINDS[kind](office)], governor)
    await ENTRIES[entry](governed, SMALL[1])
    with pytest.raises(ToolDenied):
        await ENTRIES[entry](governed, LARGE[1])
    assert office.ran == [SMALL]
    assert verdicts(governor) == [("refund", "allow", True), ("refund", "deny", False)]


async def test_a_refusal_is_an_error_result_and_by_default_the_agents_answer(governor, office):
    assistant, _ = agent([[LARGE]], tools=govern([office.refund], governor))
    assistant._max_tool_iterations = 1
    *_, executed, answer = (await assistant.run(task="Go.")).messages
    assert executed.content[0].is_error
    assert answer.to_text().startswith("Tipstaff denied the call to refund.")


async def test_strict_schemas_generic_results_partials_and_the_token_survive(governor):
    def digits(base: int, count: int, cancellation_token: CancellationToken) -> list[int]:
        return [base + n for n in range(count)]

    strict = FunctionTool(digits, "Counts.", name="strict", strict=True)
    tools = govern([strict, functools.partial(digits, 7)], governor)
    assert (tools[0].schema, tools[0].return_type()) == (strict.schema, list[int])
    seen = await run(tools, [[("strict", {"base": 1, "count": 2})], [("digits", {"count": 1})]])
    assert seen.replies == ["[1, 2]", "[7]"]
    assert [record["args"] for record in records(governor)] == [{"base": 1, "count": 2}, {"count": 1}]


class Payment(BaseModel):
    amount: int = Field(alias="euros")
    note: str = "none"

    @field_validator("amount")
    @classmethod
    def without_sign(cls, amount):
        return abs(amount)


class Pay(BaseTool):
    def __init__(self):
        super().__init__(Payment, Receipt, "refund", "Pays.")
        self.ran = []

    async def run(self, args, cancellation_token):
        self.ran.append(args.model_dump(exclude_unset=True))
        return Receipt(text=GITHUB)


async def test_the_gates_see_what_the_tools_own_validators_made(governor):
    seen = await run(govern(pay := Pay(), governor), [[("refund", {"euros": n})] for n in (-900, -5)])
    assert (pay.ran, seen.replies[1]) == ([{"amount": 5}], f'{{"text": "{SECRET}"}}')


@pytest.mark.parametrize(("amount", "ran"), [("7", [{"amount": 7}]), ("-7", []), ("seven", [])])
async def test_an_edit_is_validated_and_leaves_unset_fields_unset(app, amount, ran):
    governor = Governor.from_dict(
        {}, approver=lambda asked: Answer(True, args={**asked.args, "amount": amount})
    )
    await run(govern(pay := Pay(), governor), [[("refund", {"euros": 900})]])
    assert pay.ran == ran


async def test_autogens_event_log_gets_one_redacted_event(governor, office, caplog):
    [governed] = govern(office.read_settings, governor)
    with caplog.at_level(logging.INFO, EVENT_LOGGER_NAME):
        await governed.run_json({}, CancellationToken())
    assert len(caplog.records) == 1
    assert SECRET in caplog.text and GITHUB not in caplog.text


def child_tool(tools, turns):
    return AgentTool(agent(turns, "child", tools=tools)[0])


async def test_a_sub_agents_events_still_stream_and_are_redacted(governor, office):
    child = child_tool([office.read_settings], [[("read_settings", {})]])
    parent, _ = agent([[("child", {"task": "Read."})]], tools=govern(child, governor))
    messages = (await parent.run(task="Go.")).messages
    inner, outer = (m for m in messages if isinstance(m, ToolCallExecutionEvent))
    assert (inner.source, outer.content[0].content) == ("child", f"child: {FINAL}")
    assert SECRET in inner.content[0].content and GITHUB not in repr(messages)


async def test_a_denied_sub_agent_never_starts(app, office):
    child = child_tool([office.refund], [[SMALL]])
    seen = await run(govern(child, Governor.from_dict({})), [[("child", {"task": "Pay."})]])
    assert (office.ran, seen.final) == ([], FINAL)


@pytest.mark.filterwarnings("error")
async def test_a_labelled_sub_agent_gives_only_the_notice(app, office):
    class Labels:
        @hookimpl
        def tipstaff_labels(self, call, asset):
            return "internal"

    policy = {"tier": "autonomous", "classification": {"labels": {"internal": {"action": "redact"}}}}
    governor = Governor.from_dict(policy, providers=[Labels()])
    child = child_tool([office.read_inbox], [[("read_inbox", {})]])
    seen = await run(govern(child, governor), [[("child", {"task": "Read."})]])
    assert "may not be shown" in seen.replies[0] and "eve@" not in seen.everything


async def test_messages_with_fresh_ids_do_not_hide_a_loop(governor):
    child, model = agent([], "child")
    model.chat_completions = [FINAL] * 4
    await run(govern(AgentTool(child), governor), [[("child", {"task": "Think."})]] * 4)
    assert [ran for _, _, ran in verdicts(governor)] == [True, True, True, False]


async def test_state_is_the_inner_tools(governor):
    [used], [fresh] = govern(child_tool([], []), governor), govern(inner := child_tool([], []), governor)
    await used.run_json({"task": "Remember this."}, CancellationToken())
    await fresh.load_state_json(await used.save_state_json())
    assert "Remember this." in str(await inner.save_state_json())


def team(governor, office, *names, **options):
    members = [agent([[SMALL]], name, tools=govern(office.refund, governor, agent=name))[0] for name in names]
    return RoundRobinGroupChat(members, max_turns=len(names), **options)


async def test_a_team_is_one_session_and_each_member_has_its_own_rules(app, office):
    governor = Governor.from_dict(
        {"agents": {"desk": {"tier": "restricted"}, "boss": {"tier": "autonomous"}}}
    )
    for _ in range(2):
        await team(governor, office, "desk", "boss").run(task="Go.")
    with governor.session("chat"):
        await team(governor, office, "boss").run(task="Go.")
    assert records(governor, "agent", "ran") == [*[("desk", False), ("boss", True)] * 2, ("boss", True)]
    a, b, c, d, named = (record["session"] for record in records(governor))
    assert a == b != c == d and named == "chat"


async def test_teams_on_one_outside_runtime_stay_apart_but_do_not_see_a_later_with(governor, office):
    (runtime := SingleThreadedAgentRuntime()).start()
    with governor.session("chat"):
        for _ in range(2):
            await team(governor, office, "boss", runtime=runtime).run(task="Go.")
    await runtime.stop()
    assert len({"chat", *(record["session"] for record in records(governor))}) == 3


async def test_a_team_inside_a_tool_shares_its_callers_session(governor, office):
    helpers = TeamTool(team(governor, office, "boss"), "helpers", "Helps.")
    await run(govern(helpers, governor), [[("helpers", {"task": "Pay."})]])
    assert records(governor, "tool", "session") == [(t, governor.session().id) for t in ("helpers", "refund")]


def test_a_tool_that_cannot_be_gated_whole_is_refused_by_name(governor):
    class OwnJson(Pay):
        async def run_json(self, args, cancellation_token, call_id=None): ...

    class OwnStream(Pay):
        async def run_json_stream(self, args, cancellation_token, call_id=None):
            yield

    class Duck:
        name = "refund"

    for thing in (OwnJson(), OwnStream(), Duck()):
        with pytest.raises(PolicyError, match="'refund' cannot be governed"):
            govern([thing], governor)


async def test_the_tool_gets_the_judged_arguments_though_the_caller_changes_its_model():
    paid = []

    async def pay(amount: int) -> None:
        paid.append(amount)

    def approver(request):
        given.amount = 9000
        return True

    [governed] = govern([pay], Governor.from_dict({}, approver=approver))
    await governed.run(given := governed.args_type()(amount=5), CancellationToken())
    assert paid == [5]
