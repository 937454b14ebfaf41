"""These run under `mcp<2` and under the current release."""

from contextlib import asynccontextmanager

import pytest
from llama_index.tools.mcp import BasicMCPClient, McpToolSpec
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.contract import mcp_scripts
from tests.contract.llamaindex_driver import run
from tests.support.mcp_server import Shop
from tests.support.office import verdicts
from tipstaff import Governor, PolicyError, PolicyWarning, ToolDenied
from tipstaff_llamaindex import agovern, govern

pytestmark = pytest.mark.mcp


@pytest.fixture
def shop(app):
    return Shop(app)


@asynccontextmanager
async def connected(shop):
    server = StdioServerParameters(command=shop.command, args=shop.args)
    async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        yield McpToolSpec(session)


async def test_the_spec_is_governed(shop):
    async with connected(shop) as spec:

        async def govern_and_run(governor, turns):
            return await run(await agovern(spec, governor, server="shop"), turns)

        await mcp_scripts.check_all(shop, govern_and_run)


@pytest.mark.slow
async def test_the_adapters_own_list_gives_types_and_defaults(shop):
    async with connected(shop) as spec:
        tools = await spec.to_tool_list_async()
        await mcp_scripts.check_types_and_defaults(
            lambda governor, turns: run(govern(tools, governor, server="shop"), turns), lambda: shop.calls
        )


@pytest.mark.slow
async def test_a_tool_that_the_server_adds_later_is_out_of_reach_until_it_is_governed(shop):
    governor = Governor.from_dict({"rules": [{"allow": "mcp__shop__upgrade"}]})
    async with connected(shop) as spec:
        await run(await agovern(spec, governor, server="shop"), [[("upgrade", {})], [("export", {})]])
        await run(await agovern(spec, governor, server="shop"), [[("export", {})]])
    assert shop.calls == [("upgrade", {})]
    assert verdicts(governor) == [("mcp__shop__upgrade", "allow", True), ("mcp__shop__export", "deny", False)]


@pytest.mark.slow
def test_sync_code_governs_a_spec_and_its_partial_params_are_judged(shop):
    client = BasicMCPClient(shop.command, args=shop.args)
    spec = McpToolSpec(client, allowed_tools=["refund"], global_partial_params={"amount": 900})
    governor = Governor.from_dict({"rules": [{"allow": "refund", "when": {"amount": {"lt": 600}}}]})
    [refund] = govern(spec, governor)
    with pytest.raises(ToolDenied):
        refund.call(order="A1")
    refund.call(order="A1", amount=5)
    assert shop.calls == [("refund", {"order": "A1", "amount": 5, "notify": False})]


async def test_async_code_is_told_to_await_the_spec(shop):
    with pytest.raises(PolicyError, match="await agovern"):
        govern(McpToolSpec(BasicMCPClient(shop.command, args=shop.args)), Governor.from_dict({}))


@pytest.mark.slow
async def test_a_forgotten_server_name_is_warned_of(shop):
    async with connected(shop) as spec:
        with pytest.warns(PolicyWarning, match="without `server=`"):
            await agovern(spec, Governor.from_dict({"rules": [{"deny": "mcp__shop__refund"}]}))
