import pytest
from autogen_core.tools import ToolOverride
from autogen_ext.tools.mcp import McpWorkbench, StdioServerParams, create_mcp_server_session, mcp_server_tools

from tests.contract import mcp_scripts
from tests.contract.autogen_driver import run
from tests.support.mcp_server import Shop
from tests.support.office import verdicts
from tests.support.slow import slow_except
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff_autogen import govern

pytestmark = pytest.mark.mcp


@pytest.fixture
def shop(app):
    return Shop(app)


@pytest.fixture
def server(shop):
    return StdioServerParams(command=shop.command, args=shop.args, read_timeout_seconds=60)


async def test_the_workbench_is_governed(shop, server):
    async with McpWorkbench(server) as workbench:
        await mcp_scripts.check_all(
            shop,
            lambda governor, turns: run(None, turns, workbench=govern(workbench, governor, server="shop")),
        )


async def test_the_tool_adapters_are_governed(shop, server):
    async with create_mcp_server_session(server) as session:
        await session.initialize()
        tools = await mcp_server_tools(server, session)
        await mcp_scripts.check_all(
            shop, lambda governor, turns: run(govern(tools, governor, server="shop"), turns)
        )

    del tools[0]._tool
    with pytest.raises(PolicyError, match=r"'refund' cannot be governed .* no _tool"):
        govern(tools, Governor.from_dict({}))


@pytest.mark.slow
async def test_a_tool_that_the_server_adds_in_mid_run_is_governed(shop, server):
    governor = Governor.from_dict({"rules": [{"allow": "mcp__shop__upgrade"}]})
    async with govern(McpWorkbench(server), governor, server="shop") as workbench:
        await run(None, [[("upgrade", {})], [("export", {})]], workbench=workbench)
    assert shop.calls == [("upgrade", {})]
    assert verdicts(governor)[1] == ("mcp__shop__export", "deny", False)


@pytest.mark.slow
async def test_a_renamed_tool_keeps_its_annotations_and_its_old_name_runs_nothing(shop, server):
    governor = Governor.from_dict({"tier": "autonomous"})
    inner = McpWorkbench(server, {"clear_stock": ToolOverride(name="tidy")})
    async with govern(inner, governor, server="shop") as workbench:
        for name in ("clear_stock", "reviews", "tidy"):
            await workbench.call_tool(name)
    assert shop.calls == [("reviews", {})]
    assert verdicts(governor)[1] == ("mcp__shop__tidy", "deny", False)


@pytest.mark.parametrize(
    "rule", slow_except(["mcp__shop__clear_stock", "clear_stock", "mcp__shop__tidy"], "clear_stock")
)
async def test_a_deny_holds_under_either_name_of_a_renamed_tool(shop, server, rule):
    governor = Governor.from_dict({"tier": "autonomous", "rules": [{"deny": rule}]})
    inner = McpWorkbench(server, {"clear_stock": ToolOverride(name="tidy")})
    async with govern(inner, governor, server="shop") as workbench:
        for name in ("tidy", "close_shop"):
            await workbench.call_tool(name)
    assert shop.calls == [("close_shop", {})]


@pytest.mark.slow
async def test_a_forgotten_server_name_is_warned_of(server):
    async with McpWorkbench(server) as workbench:
        governed = govern(workbench, Governor.from_dict({"rules": [{"deny": "mcp__shop__refund"}]}))
        with pytest.warns(PolicyWarning, match="without `server=`"):
            await governed.list_tools()
