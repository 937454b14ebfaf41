import json
import subprocess
import sys

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.tools import BaseStreamTool, BaseTool, StaticWorkbench, Workbench

from tests.contract.autogen_driver import agent, tool
from tests.support.autogen_parts import LARGE, SMALL, StreamedRefund
from tests.support.recording import records
from tipstaff import Governor, PolicyError, ToolDenied
from tipstaff_autogen import govern

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*.*SECURITY WARNING")


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    with open("ran.txt", "a") as file:
        return str(file.write(f"{amount} "))


def through_json(component):
    return json.loads(component.dump_component().model_dump_json())


async def test_a_loaded_tool_has_the_same_governor_and_names(governor, app):
    [governed] = govern(refund, governor, agent="clerk", session="chat", plugin="pay", server="shop")
    loaded = BaseTool.load_component(through_json(governed))
    await loaded.run_json(SMALL[1], CancellationToken())
    with pytest.raises(ToolDenied):
        await loaded.run_json(LARGE[1], CancellationToken())
    assert (app / "ran.txt").read_text() == "5 "
    assert set(records(governor, "agent", "session", "plugin", "tool")) == {
        ("clerk", "chat", "pay", "mcp__shop__refund")
    }


async def test_a_tool_governed_for_two_agents_is_loaded_with_both_gates(governor):
    [twice] = govern(govern(refund, governor, agent="a"), governor, agent="b")
    await BaseTool.load_component(through_json(twice)).run_json(SMALL[1], CancellationToken())
    assert records(governor, "agent") == [("b",), ("a",)]


@pytest.mark.parametrize("option", ["tools", "workbench"])
async def test_a_loaded_agent_is_still_governed(governor, app, option):
    given = [refund] if option == "tools" else StaticWorkbench([tool(refund)])
    assistant, _ = agent([[LARGE], [SMALL]], **{option: govern(given, governor)})
    await AssistantAgent.load_component(through_json(assistant)).run(task="Go.")
    assert (app / "ran.txt").read_text() == "5 "


async def test_a_loaded_sub_agent_still_streams_and_is_governed(app):
    governor = Governor.from_dict({})
    loaded = BaseTool.load_component(through_json(govern(AgentTool(agent([])[0]), governor)[0]))
    assert isinstance(loaded, BaseStreamTool)
    with pytest.raises(ToolDenied):
        await anext(loaded.run_json_stream({"task": "Go."}, CancellationToken()))


def test_another_process_loads_by_the_policys_path_and_otherwise_fails_clearly(governor, policy, tmp_path):
    dumps = [through_json(govern(StaticWorkbench([tool(refund)]), by)) for by in (policy.name, governor)]
    code = f"""
import asyncio
from autogen_core.tools import Workbench
by_path, by_object = {dumps!r}
print(asyncio.run(Workbench.load_component(by_path).call_tool(*{LARGE!r})).to_text())
Workbench.load_component(by_object)
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert run.stdout.startswith("Tipstaff denied the call to refund.")
    assert "give `govern` the policy's path" in run.stderr.splitlines()[-1]


def test_a_policy_that_is_gone_fails_the_load(policy):
    dumped = through_json(govern(StaticWorkbench([]), policy))
    dumped["config"]["policy"] = str(policy.with_name("gone.yaml"))
    with pytest.raises(PolicyError, match=r"gone\.yaml"):
        Workbench.load_component(dumped)


def test_a_tool_that_cannot_be_dumped_still_cannot(governor, office):
    with pytest.raises(NotImplementedError):
        govern(StreamedRefund(office), governor)[0].dump_component()
