"""A real stdio server, through whichever of LangChain's two adapters fits the installed `mcp`."""

from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec

import pytest

from tests.contract import mcp_scripts
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.langchain_agents import FINAL, GO, Events, agent, replies, statuses
from tests.support.mcp_server import Shop
from tests.support.recording import records
from tipstaff import Governor, PolicyWarning
from tipstaff_langchain import GovernorMiddleware, govern

pytestmark = pytest.mark.mcp
OPEN = {"tier": "autonomous"}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@asynccontextmanager
async def connected(shop):
    """Gives a function that lists the server's tools."""
    if find_spec("langchain_mcp_adapters"):
        from langchain_mcp_adapters.client import MultiServerMCPClient
        from langchain_mcp_adapters.tools import load_mcp_tools

        client = MultiServerMCPClient(
            {"shop": {"transport": "stdio", "command": shop.command, "args": shop.args}}
        )
        async with client.session("shop") as session:
            yield partial(load_mcp_tools, session)
    else:
        from fastmcp.client.transports import StdioTransport
        from langchain.mcp import MCPAdapter

        async with MCPAdapter(StdioTransport(shop.command, shop.args, keep_alive=False)) as adapter:
            yield adapter.list_tools


async def run(listed, governor, *calls, config=None):
    tools = govern(await listed(), governor, server="shop")
    result = await agent(tools, *([call] for call in calls)).ainvoke(GO, config)
    assert result["messages"][-1].text == FINAL
    return result


async def test_rules_see_the_servers_names_types_and_defaults(shop):
    rules = [
        {"allow": "mcp__shop"},
        {"deny": "mcp__shop__refund", "when": {"amount": {"gt": 100, "optional": True}}},
        {"deny": "refund", "when": {"notify": True}},
        {"deny": "mcp__shop__ship", "when": {"parcel.express": {"eq": True, "optional": True}}},
    ]
    governor = Governor.from_dict({"rules": rules, "denial_limit": None})
    async with connected(shop) as listed:
        result = await run(
            listed,
            governor,
            ("refund", {"order": "a", "amount": "500"}),
            ("refund", {"order": "a"}),
            ("refund", {"order": "a", "amount": 5, "notify": "yes"}),
            ("ship", {"parcel": {"weight": 1}}),
            ("refund", {"order": "a", "amount": "7"}),
        )
    ran = {"order": "a", "amount": 7, "notify": False}
    assert statuses(result) == ["error"] * 4 + ["success"]
    assert (shop.calls, records(governor, "tool", "args")[-1]) == (
        [("refund", ran)],
        ("mcp__shop__refund", ran),
    )


@pytest.mark.slow
async def test_structured_content_is_remembered(shop):
    async with connected(shop) as listed:
        await mcp_scripts.check_remember(
            lambda governor, turns: run(listed, governor, *(call for [call] in turns)), lambda: shop.calls
        )


@pytest.mark.slow
async def test_structured_content_and_errors_are_redacted(shop):
    label = {"paths": ["./**"], "action": "redact"}
    labelled = {"tools": {"crash": {"reads": "file"}}, "classification": {"labels": {"internal": label}}}
    events = Events()
    async with connected(shop) as listed:
        result = await run(
            listed, Governor.from_dict(OPEN), ("account", {}), ("crash", {}), config={"callbacks": [events]}
        )
        blanked = await run(listed, Governor.from_dict(OPEN | labelled), ("crash", {"file": "a.txt"}))
    assert result["messages"][2].artifact == {"structured_content": {"owner": "ada", "token": SECRET}}
    assert [(status, SECRET in text) for status, text in replies(result)] == [
        ("success", True),
        ("error", True),
    ]
    assert GITHUB not in repr((result, events.seen))
    assert [(status, "bad token" in text) for status, text in replies(blanked)] == [("error", False)]


@pytest.mark.slow
async def test_annotations_tighten_a_verdict_and_never_loosen_one(shop):
    async with connected(shop) as listed:
        clear = ("clear_stock", {})
        tightened = await run(listed, Governor.from_dict(OPEN), clear, ("reviews", {}), clear)
        unmoved = await run(listed, Governor.from_dict({}), ("close_shop", {}))
    assert (statuses(tightened), statuses(unmoved)) == (["success", "success", "error"], ["error"])
    assert shop.calls == [("clear_stock", {}), ("reviews", {})]


@pytest.mark.slow
async def test_a_loop_is_stopped_and_a_tool_added_later_is_governed(shop):
    governor = Governor.from_dict({"rules": [{"allow": ["mcp__shop__upgrade", "mcp__shop__account"]}]})
    async with connected(shop) as listed:
        await run(listed, governor, *[("account", {})] * 4, ("upgrade", {}))
        await run(listed, governor, ("export", {}))
    assert shop.calls == [("account", {})] * 3 + [("upgrade", {})]
    assert records(governor, "tool", "verdict")[-1] == ("mcp__shop__export", "deny")


@asynccontextmanager
async def prefixed(shop, way):
    """The server's tools, each with `shop_` in front of its name."""
    servers = {name: {"command": shop.command, "args": shop.args} for name in ("shop", "depot")}
    if find_spec("langchain_mcp_adapters"):
        from langchain_mcp_adapters.client import MultiServerMCPClient
        from langchain_mcp_adapters.tools import load_mcp_tools

        client = MultiServerMCPClient(
            {"shop": {"transport": "stdio", **servers["shop"]}}, tool_name_prefix=True
        )
        async with client.session("shop") as session:
            listing = load_mcp_tools(session, server_name="shop", tool_name_prefix=True) if way else None
            yield await (listing or client.get_tools())
    else:
        from fastmcp.client.group import ClientGroup
        from langchain.mcp import MCPAdapter

        config = {"mcpServers": servers}
        async with MCPAdapter(ClientGroup.from_config(config) if way else config) as adapter:
            yield [tool for tool in await adapter.list_tools() if tool.name.startswith("shop_")]


@pytest.mark.slow
@pytest.mark.parametrize("way", [0, 1])
async def test_rules_see_the_servers_own_name_behind_an_adapters_prefix(shop, way):
    allows = {"allow": ["mcp__shop__account", "mcp__shop__shop_reviews", "mcp__shop__c*"]}
    named = Governor.from_dict({"tier": "restricted", "rules": [allows, {"deny": "mcp__shop__clear_stock"}]})
    unnamed = Governor.from_dict(OPEN | {"rules": [{"deny": ["mcp__shop__clear_stock", "close_shop"]}]})
    turns = [[(f"shop_{name}", {})] for name in ("clear_stock", "account", "reviews")]
    async with prefixed(shop, way) as tools:
        with pytest.warns(PolicyWarning, match="'shop' have no profile"):
            await agent(govern(tools, named, server="shop"), *turns).ainvoke(GO)
        middleware = [GovernorMiddleware(unnamed)]
        await agent(tools, turns[0], [("shop_close_shop", {})], middleware=middleware).ainvoke(GO)
    assert shop.calls == [("account", {}), ("reviews", {})]
    assert records(named, "tool")[0] == ("mcp__shop__clear_stock",)


@pytest.mark.slow
async def test_a_forgotten_server_name_is_warned_of(shop):
    async with connected(shop) as listed:
        with pytest.warns(PolicyWarning, match="without `server=`"):
            govern(await listed(), Governor.from_dict({"rules": [{"deny": "mcp__shop__refund"}]}))
