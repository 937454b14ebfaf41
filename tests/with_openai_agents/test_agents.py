"""`govern_agent` reaches every agent that a run can reach, and what an agent is given later."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from agents import Runner, WebSearchTool, handoff
from agents.sandbox import SandboxAgent
from pydantic import BaseModel

from tests.contract.driver import FINAL
from tests.contract.openai_agents_driver import agent, govern, tool
from tests.support.fake_secrets import GITHUB
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_openai_agents import govern_agent

LIMITED = {"tier": "autonomous", "rules": [{"deny": "refund", "when": {"amount": {"gt": 100}}}]}
LARGE, SMALL = (("refund", {"order": "A1", "amount": amount}) for amount in (900, 20))
TRANSFER, HELP = ("transfer_to_billing", {}), ("helper", {"input": "Refund."})
JUDGED = [("refund", "deny", False), ("refund", "allow", True)]


@pytest.fixture
def governor():
    return Governor.from_dict(LIMITED)


@pytest.fixture
def billing(office):
    return agent([tool(office.refund)], [[LARGE], [SMALL]], "billing")


@pytest.mark.parametrize("form", [lambda target: target, handoff])
async def test_a_handoffs_target_is_governed_in_the_same_session(office, governor, billing, form):
    triage = agent([tool(office.lookup)], [[("lookup", {"key": "a"})], [TRANSFER]], handoffs=[form(billing)])
    await Runner.run(govern_agent(triage, governor), "Go.")
    assert (verdicts(governor)[1:], len(set(records(governor, "session")))) == (JUDGED, 1)
    await Runner.run(triage, "Go.")
    assert office.ran[-2:] == [LARGE, SMALL]


@pytest.mark.parametrize("form", [lambda target: target, handoff])
async def test_agents_may_hand_off_in_a_circle(office, governor, form):
    back = [[("transfer_to_assistant", {})]]
    billing = agent([], back, "billing")
    triage = agent([tool(office.refund)], [[TRANSFER], [LARGE], [SMALL]], handoffs=[form(billing)])
    billing.handoffs.append(form(triage))
    result = await Runner.run(governed := govern_agent(triage, governor), "Go.")
    assert (verdicts(governor), result.last_agent is governed) == (JUDGED, True)


async def test_a_target_that_is_governed_keeps_its_name_and_joins_the_session(office, billing):
    skills = {"pay": {"allowed_tools": ["refund"]}, "find": {"allowed_tools": ["lookup"]}}
    agents = {"triage": {"skills": ["find"]}, "billing": {"skills": ["pay"]}}
    governor = Governor.from_dict(LIMITED | {"skills": skills, "agents": agents})
    billing.tools.append(tool(office.lookup))
    triage = agent([], [[TRANSFER]], handoffs=[govern_agent(billing, governor, agent="billing")])
    await Runner.run(govern_agent(triage, governor, agent="triage", session="chat"), "Go.")
    assert (office.ran, records(governor, "agent", "session")) == ([SMALL], [("billing", "chat")] * 2)
    assert [each.name for each in billing.model.last_call.tools] == ["refund"]


@pytest.mark.parametrize("form", [lambda target: target, handoff])
async def test_a_target_without_the_context_that_its_parent_has_is_refused(governor, billing, form):
    target = form(kept := govern_agent(billing, governor, agent="billing"))
    with pytest.raises(PolicyError, match=f"'{kept.name}' needs `context=` too"):
        govern_agent(agent([], [], handoffs=[target]), governor, context=lambda ctx: {})
    triage = govern_agent(agent([], [[TRANSFER]]), governor, context=lambda ctx: {})
    triage.handoffs.append(target)
    with pytest.raises(PolicyError, match="'billing' was added after"):
        await Runner.run(triage, "Go.")


@pytest.mark.parametrize("governed_first", [False, True])
async def test_a_turn_that_starts_at_the_last_agent_has_its_own_context(office, billing, governed_first):
    rules = [{"allow": "refund"}, {"deny": "refund", "unless": "args.order in context.orders"}]
    governor = Governor.from_dict({"rules": rules})
    if governed_first:
        billing = govern_agent(billing, governor, agent="billing", context=lambda ctx: ctx.context)
    triage = govern_agent(agent([], [[TRANSFER]], handoffs=[billing]), governor, context=lambda c: c.context)
    with governor.session("chat"):
        first = await Runner.run(triage, "Go.", context={"orders": ["A1"]})
        await Runner.run(first.last_agent, "Go.", context={"orders": ["B1"]})
    assert [ran for *_, ran in verdicts(governor)] == [True, True, False, False]


async def test_tools_are_hidden_after_a_handoff_and_after_a_call_to_no_tool(office):
    billing = agent([tool(office.refund)], [[SMALL]], "billing")
    governor = Governor.from_dict({"rules": [{"deny": "refund"}]})
    result = await Runner.run(govern_agent(agent([], [[TRANSFER]], handoffs=[billing]), governor), "Go.")
    assert ([call.tools for call in billing.model.calls], result.final_output) == ([[], []], FINAL)


async def test_an_agent_as_a_tool_is_judged_and_so_are_its_tools(office, governor, billing):
    helper = govern_agent(billing, governor).as_tool("helper", "Help.")
    await Runner.run(govern_agent(agent([helper], [[HELP]]), governor), "Go.")
    assert (office.ran, verdicts(governor)) == ([SMALL], [("helper", "allow", True), *JUDGED])


def test_an_agent_as_a_tool_is_refused_unless_the_same_governor_governs_it(governor, billing):
    for inner in billing, govern_agent(billing, Governor.from_dict({})):
        with pytest.raises(PolicyError, match="'helper' runs an agent: give that to govern_agent"):
            govern_agent(agent([inner.as_tool("helper", "Help.")], []), governor)


async def test_another_governors_handoff_target_must_pass_both(office, governor, billing):
    target = govern_agent(billing, Governor.from_dict({"tier": "autonomous"}))
    await Runner.run(govern_agent(agent([], [[TRANSFER]], handoffs=[target]), governor), "Go.")
    assert (office.ran, verdicts(governor)) == ([SMALL], JUDGED)


async def test_no_span_or_event_of_a_sub_agent_holds_a_secret(office, governor, spans):
    helper, events = agent([tool(office.read_settings)], [[("read_settings", {})]], "helper"), []
    helper = govern_agent(helper, governor)
    tools = [helper.as_tool("helper", "Help.", on_stream=lambda each: events.append(each["event"]))]
    await Runner.run(govern_agent(agent(tools, [[HELP]]), governor), "Go.")
    outputs = [getattr(getattr(each, "item", None), "output", "") for each in events]
    assert ("hosts" in str(outputs), "hosts" in str(spans), GITHUB in f"{outputs} {spans}") == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize("way", ["clone", "append", "handoff"])
async def test_what_is_added_later_stops_the_run_until_it_is_governed(office, governor, billing, way):
    turns = [[TRANSFER]] if way == "handoff" else [[LARGE], [SMALL]]
    governed = govern_agent(agent([], turns), governor)
    if way == "append":
        governed.tools += govern(tool(office.refund), Governor.from_dict({"tier": "autonomous"}))
    elif way == "handoff":
        governed.handoffs.append(handoff(billing))
    else:
        governed = governed.clone(tools=[tool(office.refund)])
    with pytest.raises(PolicyError, match=r"'(refund|billing)' was added after govern_agent"):
        await Runner.run(governed, "Go.")
    await Runner.run(govern_agent(governed, governor), "Go.")
    assert (office.ran, verdicts(governor)) == ([SMALL], JUDGED)


@pytest.mark.parametrize("names", [("a", "b"), ("a", None), (None, "b")])
async def test_an_agent_may_be_governed_again_under_another_name(office, governor, billing, names):
    for name in names:
        billing = govern_agent(billing, governor, agent=name, context=lambda ctx: {})
    await Runner.run(billing, "Go.")
    assert office.ran == [SMALL]


def test_what_cannot_be_judged_is_warned_of_or_refused(governor, billing):
    class Note(BaseModel):
        text: str

    with pytest.warns(PolicyWarning, match="web_search: OpenAI runs this tool"):
        govern_agent(agent([WebSearchTool()], []), governor)
    noting = handoff(billing, on_handoff=lambda ctx, note: None, input_type=Note)
    with pytest.warns(PolicyWarning, match="transfer_to_billing: .*on_handoff"):
        govern_agent(agent([], [], handoffs=[noting]), governor)
    with pytest.raises(PolicyError, match="'coder' cannot be governed"):
        govern_agent(agent([], [], handoffs=[SandboxAgent("coder")]), governor)
    with pytest.raises(PolicyError, match="'transfer_to_billing' cannot be governed"):
        govern_agent(agent([], [], handoffs=[replace(handoff(billing), on_invoke_handoff=print)]), governor)


def test_the_example_allows_asks_and_denies(app, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/openai_agents_agent.py"), run_name="__main__")
    question, allowed, approved, denied, _ = capsys.readouterr().out.splitlines()
    assert ("400" in question, allowed, approved) == (True, "Refunded 20 on A1.", "Refunded 400 on B2.")
    assert denied.startswith("Tipstaff denied the call to refund. Finance makes large refunds.")
