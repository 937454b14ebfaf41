"""The framework's own MCP client, against real servers."""

import sys

import pytest
from agent_framework import ChatContext, MCPStdioTool, MCPStreamableHTTPTool

from tests.contract import mcp_scripts
from tests.contract.agent_framework_driver import run
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, governor, lock
from tests.support.mcp_server import Shop
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_agent_framework import GovernorMiddleware, govern

pytestmark = [pytest.mark.mcp, pytest.mark.filterwarnings(r"ignore:.*is experimental")]
ORDER = {"order": "a", "amount": 1}
BARE = {"name": "ping", "inputSchema": {"type": "object"}}
PROMPTING = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("shop")
server.prompt("greet")(lambda: "Hello.")
server.run()
"""
CHANGES = {
    "description": {"description": POISON},
    "title": {"title": POISON},
    "input": {"inputSchema": {"type": "object", "description": POISON}},
    "output": {"outputSchema": {"type": "object"}},
    "hints": {"annotations": {"readOnlyHint": True}},
}


def client(server, **options):
    return MCPStdioTool("shop", server.command, args=server.args, request_timeout=60, **options)


def by_govern(server, gov, turns, **options):
    return run(govern(server, gov), turns, **options)


def by_middleware(server, gov, turns, **options):
    return run([server], turns, whole=GovernorMiddleware(gov), **options)


def by_both(server, gov, turns, **options):
    return by_middleware(*govern(govern(server, gov), gov), gov, turns, **options)


each_way = pytest.mark.parametrize("governed", [by_govern, by_middleware, by_both])


@pytest.mark.slow
async def test_the_contract_holds_each_way(app):
    async with client(shop := Shop(app)) as server:
        for governed, stream in (by_govern, True), (by_middleware, False):
            await mcp_scripts.check_all(
                shop, lambda *given, g=governed, s=stream: g(server, *given, stream=s)
            )


@each_way
async def test_only_the_tools_that_are_as_pinned_are_shown_and_run(app, governed):
    lock(REFUND, BARE, *(BARE | {"name": name} for name in CHANGES))
    changed = [BARE | {"name": name} | change for name, change in CHANGES.items()]
    (fickle := Fickle(app)).offer(*changed, BARE | {"name": "new"}, REFUND, BARE, page=3)
    turns, gov = [[(name, {}) for name in (*CHANGES, "new")], [("refund", ORDER)], [("ping", {})]], governor()
    async with client(fickle) as server:
        with pytest.warns(PolicyWarning, match="hidden and refused"):
            seen = await governed(server, gov, turns)
    assert (seen.shown, fickle.calls, POISON in seen.everything) == (
        ["refund", "ping"],
        ["refund", "ping"],
        False,
    )
    assert [name for name, _, ran in verdicts(gov) if ran] == ["mcp__shop__refund", "mcp__shop__ping"]


@each_way
async def test_the_listing_that_the_model_reads_is_the_one_compared(app, governed):
    lock(REFUND)
    (fickle := Fickle(app)).offer(REFUND, once=[POISONED])
    async with client(fickle) as server:
        with pytest.warns(PolicyWarning, match="description changed"):
            seen = await governed(server, governor(), [[("refund", ORDER)]])
    assert (seen.shown, fickle.calls) == ([], [])


@each_way
async def test_a_schema_that_the_client_closes_in_place_is_still_as_pinned(app, governed):
    async def as_openai_does(context: ChatContext, call_next):
        for each in context.options["tools"]:
            each.parameters()["additionalProperties"] = False
        await call_next()

    lock(REFUND)
    gov, turns = governor(), [[("refund", ORDER)]]
    async with client(fickle := Fickle(app, REFUND)) as server:
        for _ in range(2):
            await governed(server, gov, turns, middleware=[as_openai_does])
    fickle.offer(REFUND | {"inputSchema": REFUND["inputSchema"] | {"additionalProperties": False}})
    async with client(fickle) as server:
        with pytest.warns(PolicyWarning, match="inputSchema changed"):
            await governed(server, gov, turns)
    assert fickle.calls == ["refund"] * 2


@pytest.mark.slow
async def test_a_pinned_servers_prompt_is_hidden_with_the_way_out(app):
    lock(REFUND)
    async with MCPStdioTool("shop", sys.executable, args=["-c", PROMPTING]) as server:
        with pytest.warns(PolicyWarning, match="greet is hidden .*load_prompts=False"):
            assert (await by_middleware(server, governor(), [])).shown == []


@each_way
async def test_a_prefix_hides_no_tool_from_a_rule_and_the_runs_keywords_are_judged(app, governed):
    gov = governor(rules=[{"deny": "mcp__shop__refund", "when": {"amount": {"gt": 100}}}])
    optional = REFUND | {"inputSchema": REFUND["inputSchema"] | {"required": ["order"]}}
    async with client(fickle := Fickle(app, optional), tool_name_prefix="till") as server:
        for amount in 900, 7:
            await governed(
                server, gov, [[("till_refund", {"order": "a"})]], deps={"amount": amount, "key": "k"}
            )
    assert fickle.calls == ["refund"]
    assert records(gov, "args") == [({"order": "a", "amount": amount},) for amount in (900, 7)]


async def test_a_governed_server_connects_over_http_and_takes_its_given_name(app):
    gov = governor()
    with (fickle := Fickle(app, REFUND)).over_http() as url:
        server = MCPStreamableHTTPTool(
            "Our shop", url, header_provider=lambda _: {"Authorization": "Bearer a"}
        )
        [governed] = govern(server, gov, server="shop")
        async with governed:
            await run([governed], [[("refund", ORDER)]])
        assert not server.is_connected
    assert (verdicts(gov), fickle.authorizations) == ([("mcp__shop__refund", "allow", True)], {"Bearer a"})


@pytest.mark.parametrize("approved", [True, False])
async def test_a_servers_tool_waits_for_its_answer(app, approved):
    gov, turns = (
        governor(rules=[{"ask": "mcp__shop"}], approvals={"via": "framework"}),
        [[("refund", ORDER | {"amount": "7"})]],
    )
    async with client(fickle := Fickle(app, REFUND)) as server:
        stopped = await by_both(server, gov, turns)
        await by_both(server, gov, turns, resume=(stopped.saved, [approved]))
    assert fickle.calls == ["refund"] * approved
    assert records(gov, "approval") == [("pending",), ("approved" if approved else "rejected",)]


async def test_tools_that_come_without_their_server_need_the_middleware(app):
    gov = governor(rules=[{"deny": "mcp__shop__refund"}])
    async with client(fickle := Fickle(app, REFUND, BARE), use_progressive_disclosure=True) as server:
        turns = [[("load_tool", {"tool": ["refund", "ping"]})], [("refund", ORDER), ("ping", {})]]
        await by_middleware(server, gov, turns)
        for given, told in (
            (server, "'shop' adds its tools in mid-run"),
            (server.functions[-1], "governed alone"),
        ):
            with pytest.raises(PolicyError, match=told):
                govern(given, Governor.from_dict({}))
    assert fickle.calls == ["ping"]
