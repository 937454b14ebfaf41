import logging

import pytest
from autogen_agentchat.tools import AgentTool
from autogen_core import EVENT_LOGGER_NAME, Image
from autogen_core.tools import ImageResultContent, StaticStreamWorkbench, StaticWorkbench, ToolOverride
from PIL import Image as Picture

from tests.contract.autogen_driver import agent, run, tool
from tests.contract.driver import FINAL
from tests.support.autogen_parts import LARGE, SMALL, Desk
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError
from tipstaff_autogen import GovernedWorkbench, govern

KINDS = {
    "static": lambda functions: StaticWorkbench(list(map(tool, functions))),
    "stream": lambda functions: StaticStreamWorkbench(list(map(tool, functions))),
    "custom": lambda functions: Desk(**{function.__name__: function for function in functions}),
}


@pytest.fixture(params=KINDS)
def workbench(request, office):
    return KINDS[request.param](office.tools)


async def by_stream(workbench, *call):
    return [item async for item in workbench.call_tool_stream(*call)][-1]


@pytest.mark.parametrize("call", [GovernedWorkbench.call_tool, by_stream])
async def test_both_calls_are_gated_once_with_types_and_defaults(governor, office, workbench, call):
    governed = govern(workbench, governor)
    sent = [{"order": "A1", "amount": "5"}, {"order": "A1", "amount": "900"}, {"order": "A1"}]
    results = [await call(governed, "refund", args) for args in sent]
    assert (office.ran, [result.is_error for result in results]) == ([SMALL], [False, True, True])
    assert [record["args"]["amount"] for record in records(governor)] == [5, 900, 500]


async def test_an_agent_reads_refusals_and_redacted_results_and_errors(governor, office, workbench, caplog):
    caplog.set_level(logging.INFO, EVENT_LOGGER_NAME)
    turns = [[LARGE], [("read_settings", {})], [("crash", {})]]
    seen = await run(None, turns, workbench=govern([workbench], governor))
    assert seen.final == FINAL and seen.replies[0].startswith("Tipstaff denied the call to refund.")
    assert SECRET in seen.replies[1] and seen.replies[2] == f"bad token {SECRET}"
    assert GITHUB not in f"{seen} {caplog.text}"


async def test_only_visible_tools_are_listed_and_a_hidden_one_is_refused(governor, office, workbench):
    governed = govern(workbench, governor)
    assert await governed.list_tools() == await workbench.list_tools()
    with governor.session("chat") as session:
        session.scope(allowed_tools=["lookup"])
        assert [schema["name"] for schema in await governed.list_tools()] == ["lookup"]
        assert (await governed.call_tool(*SMALL)).is_error
    assert (office.ran, verdicts(governor)) == ([], [("refund", "deny", False)])


async def test_an_edit_is_typed_and_used(app, office, workbench):
    governor = Governor.from_dict({}, approver=lambda _: Answer(True, args={"order": "A1", "amount": "5"}))
    await govern(workbench, governor).call_tool(*LARGE)
    assert office.ran == [SMALL]


@pytest.mark.parametrize("arguments", [["A1"], "A1", 7])
async def test_arguments_that_are_no_object_are_an_error_result(governor, office, workbench, arguments):
    seen = await run(None, [[("refund", arguments)]], workbench=govern(workbench, governor))
    assert (office.ran, seen.replies) == ([], ["The arguments for refund must be a JSON object."])


async def test_governing_twice_judges_once(governor, workbench):
    await govern(govern(workbench, governor, agent="clerk"), governor).call_tool(*SMALL)
    assert records(governor, "agent") == [("clerk",)]


async def test_governing_for_a_second_agent_keeps_the_first_ones_limits(app, office, workbench):
    limit = {"deny": "refund", "agents": ["bound"], "when": {"amount": {"gt": 100}}}
    governor = Governor.from_dict({"tier": "autonomous", "rules": [limit]})
    twice = govern(govern(workbench, governor, agent="bound"), governor, agent="free")
    assert [(await twice.call_tool(*call)).is_error for call in (LARGE, SMALL)] == [True, False]
    assert office.ran == [SMALL]


async def test_an_edit_never_gets_past_an_outer_workbench(governor, office, workbench):
    once = govern(workbench, Governor.from_dict({}, approver=lambda request: Answer(True, args=LARGE[1])))
    assert ((await govern(once, governor).call_tool(*SMALL)).is_error, office.ran) == (True, [])
    await once.call_tool(*SMALL)
    assert office.ran == [LARGE]


async def test_governed_tools_in_a_governed_workbench_are_judged_once(governor, office):
    await govern(StaticWorkbench(govern(office.tools, governor)), governor).call_tool(*SMALL)
    assert verdicts(governor) == [("refund", "allow", True)]


@pytest.mark.parametrize("kind", [StaticWorkbench, StaticStreamWorkbench])
async def test_a_renamed_tool_goes_by_its_new_name_alone(governor, office, kind):
    governed = govern(kind([tool(office.refund)], {"refund": ToolOverride(name="pay")}), governor)
    results = [await by_stream(governed, name, SMALL[1]) for name in ("pay", "refund")]
    assert [(result.name, result.is_error) for result in results] == [("pay", False), ("refund", True)]
    assert (office.ran, verdicts(governor)) == ([SMALL], [("pay", "allow", True)])


async def test_an_unlisted_tool_never_runs_and_is_governed_once_it_is_listed(governor, office):
    desk = Desk(refund=office.refund)
    desk.listed, governed = [], govern(desk, governor)
    assert (await governed.call_tool(*SMALL)).to_text() == "Tool refund not found."
    desk.listed = ["refund"]
    assert [(await governed.call_tool(*call)).is_error for call in (LARGE, SMALL)] == [True, False]
    assert office.ran == [SMALL]


async def test_a_sub_agents_events_pass_through(governor, office):
    child = AgentTool(agent([[("read_settings", {})]], "child", tools=[office.read_settings])[0])
    governed = govern(StaticStreamWorkbench([child]), governor)
    seen = await run(None, [[("child", {"task": "Read."})]], workbench=governed)
    assert SECRET in seen.everything and GITHUB not in seen.everything


@pytest.mark.parametrize(("path", "is_shown"), [("docs/a.png", True), ("reports/a.png", False)])
async def test_an_image_passes_unless_it_is_labelled(app, path, is_shown):
    labels = {"internal": {"paths": ["./reports/**"], "action": "redact"}}
    governor = Governor.from_dict({"tier": "autonomous", "classification": {"labels": labels}})
    image = ImageResultContent(content=Image(Picture.new("RGB", (2, 2))))
    desk = Desk(read_file=lambda file_path: [image])
    result = await govern(desk, governor).call_tool("read_file", {"file_path": path})
    assert (result.result == [image], "may not be shown" in result.to_text()) == (is_shown, not is_shown)


async def test_the_life_cycle_is_the_inner_workbenchs(governor):
    async with govern(desk := Desk(), governor) as governed:
        await governed.load_state({"events": ["loaded"]})
        await governed.reset()
        assert await governed.save_state() == {"events": ["loaded", "reset"]}
    assert desk.events == ["loaded", "reset", "stop"]


async def test_mistakes_are_refused_at_once(governor, office):
    with pytest.raises(PolicyError, match="clerc"):
        govern(Desk(), Governor.from_dict({"agents": {"clerk": {}}}), agent="clerc")
    with pytest.raises(PolicyError, match="two tools have the name 'refund'"):
        govern(KINDS["static"]([office.refund, office.async_refund]), governor)
    with pytest.raises(PolicyError, match="two tools have the name 'refund'"):
        await govern(Desk(refund=office.refund, Refund=office.refund), governor).list_tools()
    with pytest.raises(PolicyError, match="tools or workbenches, not both"):
        govern([Desk(), office.refund], governor)
    del (stripped := StaticWorkbench([]))._tools
    with pytest.raises(PolicyError, match=r"StaticWorkbench cannot be governed .* no _tools"):
        govern(stripped, governor)
