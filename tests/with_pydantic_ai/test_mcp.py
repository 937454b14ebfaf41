"""Pydantic AI's own MCP client, under both majors of `mcp`."""

import pytest
from fastmcp.client.transports import StdioTransport
from pydantic_ai import ToolApproved
from pydantic_ai.capabilities import MCP
from pydantic_ai.mcp import MCPToolset

from tests.contract import mcp_scripts
from tests.contract.pydantic_ai_driver import agent, run
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, governor, lock
from tests.support.mcp_server import Shop
from tests.support.office import verdicts
from tests.support.slow import slow_except
from tipstaff import Governor, PolicyWarning
from tipstaff_pydantic_ai import GovernorCapability, govern

pytestmark = [pytest.mark.mcp, pytest.mark.filterwarnings("ignore:.*have no profile")]
ORDER = {"order": "a", "amount": 1}


def client(server, **options):
    return MCPToolset(
        StdioTransport(server.command, server.args, keep_alive=False), init_timeout=60, **options
    )


def by_govern(toolset, governor, turns):
    return run((), turns, toolsets=govern([toolset], governor, server="shop"))


def by_capability(toolset, governor, turns):
    return run((), turns, toolsets=[toolset], whole=GovernorCapability(governor), stream=True)


def by_both(toolset, governor, turns):
    return run(
        (), turns, toolsets=[govern(toolset, governor, server="shop")], whole=GovernorCapability(governor)
    )


WAYS = [by_govern, by_capability, by_both]


@pytest.mark.parametrize("way", slow_except(WAYS, by_capability))
async def test_what_every_adapter_promises_and_a_native_edit(app, way):
    async with client(shop := Shop(app), id="shop") as toolset:
        await mcp_scripts.check_all(shop, lambda governor, turns: way(toolset, governor, turns))

        asking = GovernorCapability(Governor.from_dict({"approvals": {"via": ["framework"]}}))
        assistant, before = (
            agent([[("refund", {"order": "A1"})]], (), asking, toolsets=[toolset]),
            len(shop.calls),
        )
        waiting = await assistant.run("Go.")
        for edit in {"order": "A1", "amount": "7"}, {"order": "A1", "amount": 8}:
            results = waiting.output.build_results(approvals={"call-0-0": ToolApproved(override_args=edit)})
            await assistant.run(message_history=waiting.all_messages(), deferred_tool_results=results)
    assert shop.calls[before:] == [("refund", {"order": "A1", "amount": 7, "notify": False})]


@pytest.mark.parametrize("way", WAYS)
async def test_only_the_tools_that_are_as_pinned_are_shown_and_run(app, way):
    changes = {
        "description": {"description": POISON},
        "title": {"title": POISON},
        "input": {"inputSchema": {"type": "object", "description": POISON}},
        "output": {"outputSchema": {"type": "object", "description": POISON}},
        "hints": {"annotations": {"readOnlyHint": True}},
    }
    lock(REFUND, *(REFUND | {"name": name} for name in changes))
    server = Fickle(
        app, REFUND, *(REFUND | {"name": name} | changes[name] for name in changes), REFUND | {"name": "new"}
    )
    refused, gov = [*changes, "new"], governor()
    with pytest.warns(PolicyWarning, match="is hidden and refused"):
        seen = await way(
            client(server, id="shop"), gov, [[(name, ORDER) for name in refused], [("refund", ORDER)]]
        )
    assert (seen.shown, server.calls, POISON in seen.everything) == (["refund"], ["refund"], False)
    if way is by_capability:
        assert verdicts(gov)[:-1] == [(f"mcp__shop__{name}", "deny", False) for name in refused]


async def test_a_server_that_lists_one_thing_for_the_model_and_another_for_the_pin_is_refused(app):
    lock(REFUND)
    (server := Fickle(app)).offer(REFUND, once=[POISONED])
    with pytest.warns(PolicyWarning, match="description changed"):
        seen = await by_govern(client(server, cache_tools=False), governor(), [])
    assert seen.shown == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (lambda each: each.prefixed("a"), "a_refund"),
        (lambda each: each.renamed({"pay": "refund"}).prefixed("a").filtered(lambda *_: True), "a_pay"),
    ],
)
async def test_rules_and_pins_know_a_renamed_tool_by_the_servers_name(app, way, wrap, name):
    lock(REFUND)
    server, gov = (
        Fickle(app, REFUND),
        governor(rules=[{"deny": "mcp__shop__refund", "when": {"amount": {"gt": 100}}}]),
    )
    await way(wrap(client(server, id="shop")), gov, [[(name, ORDER | {"amount": 900})], [(name, ORDER)]])
    assert (server.calls, [verdict for _, verdict, _ in verdicts(gov)]) == (["refund"], ["deny", "allow"])


async def test_a_tool_that_the_server_adds_later_is_governed(app):
    server, gov = Fickle(app, REFUND), Governor.from_dict({"rules": [{"allow": "mcp__shop__refund"}]})
    async with govern(client(server, cache_tools=False), gov, server="shop") as toolset:
        await run((), [[("refund", ORDER)]], toolsets=[toolset])
        server.offer(REFUND, REFUND | {"name": "export"})
        await run((), [[("export", ORDER)]], toolsets=[toolset])
    assert (server.calls, verdicts(gov)[1]) == (["refund"], ("mcp__shop__export", "deny", False))


async def test_the_mcp_capability_is_known_by_its_id_and_a_server_without_one_is_warned_of(app):
    server, gov = Fickle(app, REFUND), governor(rules=[{"deny": "mcp__shop__refund"}])
    with server.over_http() as url:
        await agent([[("refund", ORDER)]], (), MCP(url, id="shop"), GovernorCapability(gov)).run("Go.")
        assert (server.calls, verdicts(gov)) == ([], [("mcp__shop__refund", "deny", False)])
        with pytest.warns(PolicyWarning, match="the server '127.*have no profile"):
            await agent([], (), MCP(url), GovernorCapability(Governor.from_dict({}))).run("Go.")
    with pytest.warns(PolicyWarning, match="without `server=`"):
        await agent([], (), GovernorCapability(gov), toolsets=[client(server)]).run("Go.")
