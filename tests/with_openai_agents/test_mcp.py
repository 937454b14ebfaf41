"""The SDK's own MCP client. These run under both majors of `mcp`."""

import pytest
from agents import Agent, RunContextWrapper
from agents.mcp import MCPServerStdio, MCPUtil

from tests.contract import mcp_scripts
from tests.contract.driver import FINAL
from tests.contract.openai_agents_driver import govern, run, whole
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, governor, lock
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.mcp_server import Shop
from tests.support.office import verdicts
from tests.support.recording import records
from tipstaff import Answer, Governor, PolicyError, PolicyWarning

pytestmark = [pytest.mark.mcp, pytest.mark.filterwarnings("ignore:.*have no profile")]
ASKING = {"approvals": {"via": "framework"}}
ORDER = ("refund", {"order": "a", "amount": 1})


def connected(server, name="shop", **options):
    parameters = {"command": server.command, "args": server.args}
    return MCPServerStdio(parameters, name=name, client_session_timeout_seconds=60, **options)


@pytest.mark.slow
async def test_a_server_is_governed_alone_or_with_its_agent_and_no_span_gets_a_secret(app, spans):
    kept = []
    async with connected(shop := Shop(app), custom_data_extractor=kept.append) as server:
        await mcp_scripts.check_all(shop, lambda gov, turns: run(govern(server, gov, server="shop"), turns))
        await mcp_scripts.check_all(
            shop, lambda gov, turns: run([server], turns, whole=whole(gov), stream=True)
        )
        assert (SECRET in str(spans), "ada" in str(kept), GITHUB in f"{spans} {kept}") == (True, True, False)

        upgrading = Governor.from_dict({"rules": [{"allow": "mcp__shop__upgrade"}]})
        await run(govern(server, upgrading), [[("upgrade", {})], [("export", {})]])
        assert (shop.calls[-1], verdicts(upgrading)[1]) == (
            ("upgrade", {}),
            ("mcp__shop__export", "deny", False),
        )


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("refund", {"convert_schemas_to_strict": True}),
        ("mcp_shop__refund", {"include_server_in_tool_names": True, "tool_needs_approval": True}),
    ],
)
async def test_an_answer_releases_a_servers_call_once_and_a_rejection_is_logged(app, name, config):
    optional = REFUND | {"inputSchema": REFUND["inputSchema"] | {"required": ["order"]}}
    args = {"order": "a", "amount": None if name == "refund" else 1}
    gov, turns = Governor.from_dict(ASKING), [[(name, args), (name, args | {"order": "b"})]]
    async with connected(fickle := Fickle(app, optional)) as server:
        options = {"whole": whole(gov), "mcp_config": config}
        stopped = await run([server], turns, **options)
        for _ in range(2):
            seen = await run([server], turns, resume=(stopped.saved, [True, False]), **options)
    assert (fickle.calls, seen.final, "already run" in seen.replies[0]) == (["refund"], FINAL, True)
    assert sorted(records(gov, "tool", "approval")) == [
        ("mcp__shop__refund", each) for each in ("approved", "pending", "pending", "rejected")
    ]


async def test_a_governed_server_is_connected_and_closed_by_async_with(app):
    gov = Governor.from_dict({"rules": [{"allow": "mcp__shop__refund", "when": {"amount": 1}}]})
    [governed] = govern(connected(fickle := Fickle(app, REFUND)), gov)
    async with governed as server:
        await run([server], [[ORDER], [("refund", {"order": "a", "amount": 2})]])
    assert (fickle.calls, governed.session) == (["refund"], None)


async def test_the_servers_own_settings_hold_and_a_call_is_judged_once(app):
    metas, gov = (
        [],
        Governor.from_dict({}, approver=lambda asked: Answer(True, args={**asked.args, "amount": 2})),
    )
    options = {
        "require_approval": "always",
        "tool_meta_resolver": metas.append,
        "use_structured_content": True,
    }
    async with connected(fickle := Fickle(app, REFUND), "Our shop", **options) as server:
        servers = govern(server, gov, server="shop")
        stopped = await run(servers, [[ORDER]], whole=whole(gov))
        seen = await run(servers, [[ORDER]], whole=whole(gov), resume=(stopped.saved, [True]))
    assert (fickle.calls, len(metas), verdicts(gov)) == (["refund"], 1, [("mcp__shop__refund", "ask", True)])
    assert seen.replies[0].startswith("Done.") and "It ran with amount=2" in seen.replies[0]


@pytest.mark.parametrize("way", ["govern", "whole"])
async def test_only_the_tools_that_are_as_pinned_are_shown_and_run(app, way):
    lock(REFUND, ship := REFUND | {"name": "ship"})
    async with connected(fickle := Fickle(app, POISONED, ship, REFUND | {"name": "new"})) as server:
        tools, options = (
            (govern(server, governor()), {}) if way == "govern" else ([server], {"whole": whole(governor())})
        )
        with pytest.warns(PolicyWarning, match="is hidden and refused"):
            seen = await run(tools, [[(name, ORDER[1])] for name in ("refund", "new", "ship")], **options)
    assert (seen.shown, fickle.calls, POISON in seen.everything) == (["ship"], ["ship"], False)


async def test_a_server_without_a_name_a_direct_call_and_tools_apart_from_their_server(app):
    gov = Governor.from_dict({"rules": [{"deny": "mcp__shop__refund"}]})
    async with connected(fickle := Fickle(app, REFUND), None) as server:
        [governed] = govern(server, gov)
        with pytest.warns(PolicyWarning, match="without `server=`"):
            await governed.list_tools()
        assert ("nobody to ask" in str(await governed.call_tool(*ORDER)), fickle.calls) == (True, [])
        tools = await MCPUtil.get_function_tools(server, False, RunContextWrapper(None), Agent("a"))
    with pytest.raises(PolicyError, match="'refund' cannot be governed apart from its MCP server"):
        govern(tools, gov)
