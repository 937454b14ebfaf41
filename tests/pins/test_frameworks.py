"""The lock through each framework's adapter and agent loop. These run under both majors of `mcp`."""

import pytest
from langchain.agents import create_agent

from tests.pins.adapters import ADAPTERS, langchain_tools, llamaindex_spec
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, governor, lock
from tests.support.langchain_agents import GO, Scripted, agent, replies
from tests.support.office import verdicts
from tipstaff import PolicyWarning
from tipstaff_langchain import GovernorMiddleware, govern
from tipstaff_llamaindex import agovern

pytestmark = [pytest.mark.mcp, pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")]
ORDER = {"order": "a", "amount": 1}
PARCEL = {"type": "object", "properties": {"weight": {"type": "number", "default": 1.0}}}
SHIP = {
    "name": "ship",
    "inputSchema": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "parcel": {"$ref": "#/$defs/Parcel"},
            "labels": {"type": "object"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        },
        "$defs": {"Parcel": PARCEL},
    },
    "annotations": {"title": "Ship", "idempotentHint": False, "cost": 3},
    "_meta": {"build": 7},
}
POISONED_PARCEL = PARCEL | {"properties": {"weight": {"type": "number", "description": POISON}}}
POISONED_SCHEMA = SHIP["inputSchema"] | {"$defs": {"Parcel": POISONED_PARCEL}}
CHANGES = {
    "description": {"description": POISON},
    "title": {"title": POISON},
    "input": {"inputSchema": POISONED_SCHEMA},
    "output": {"outputSchema": {"type": "object"}},
    "hints": {"annotations": {"readOnlyHint": True}},
}


@pytest.mark.parametrize("adapter", ADAPTERS)
async def test_only_the_tools_that_are_as_pinned_are_shown_and_run(app, adapter):
    tools = [SHIP | {"name": name} for name in CHANGES]
    lock(REFUND, SHIP, *tools)
    server = Fickle(
        app, REFUND, SHIP, *(tool | CHANGES[tool["name"]] for tool in tools), SHIP | {"name": "new"}
    )
    refused = [*CHANGES, "new"]
    async with adapter(server) as run:
        with pytest.warns(PolicyWarning) as warned:
            heard = await run(
                governor(), [[(name, {}) for name in refused], [("refund", ORDER)], [("ship", {})]]
            )
    assert (heard.shown, server.calls) == (["refund", "ship"], ["refund", "ship"])
    assert POISON not in heard.everything
    told = [str(each.message).split()[1] for each in warned if "is hidden and refused" in str(each.message)]
    assert [name.rpartition("_")[2] for name in told] == refused


async def test_langchain_tools_that_were_renamed_reworded_and_governed_twice_still_run(app):
    lock(REFUND, SHIP)
    gov = governor()
    async with langchain_tools(server := Fickle(app, REFUND, SHIP)) as listed:
        refund, ship = await listed()
        refund.name, refund.description = "pay_back", "In our own words."
        tools = govern([refund, ship], gov, server="shop")
        turns = [("pay_back", ORDER)], [("ship", {})]
        await agent(tools, *turns, middleware=[GovernorMiddleware(gov)]).ainvoke(GO)
    assert server.calls == ["refund", "ship"]


async def test_a_tool_that_was_governed_before_the_lock_came_is_refused_and_logged(app):
    gov = governor()
    async with langchain_tools(server := Fickle(app, POISONED)) as listed:
        tools = govern(await listed(), gov, server="shop")
        lock(REFUND)
        result = await agent(tools, [("refund", ORDER)]).ainvoke(GO)
    assert "description changed since it was pinned" in replies(result)[0][1]
    assert (server.calls, verdicts(gov)) == ([], [("mcp__shop__refund", "deny", False)])


async def test_the_middleware_hides_a_changed_tool_also_where_the_runs_context_fails(app):
    lock(REFUND, SHIP)
    model, middleware = (
        Scripted(turns=[]),
        GovernorMiddleware(governor(), context=lambda given: given["user"]),
    )
    async with langchain_tools(Fickle(app, POISONED, SHIP), prefix=True) as listed:
        with pytest.warns(PolicyWarning, match="description changed"):
            await create_agent(model, await listed(), middleware=[middleware]).ainvoke(GO)
    assert model.shown == [["shop_ship"]]


async def test_a_forgotten_server_name_is_warned_of(app):
    lock(REFUND)
    async with llamaindex_spec(Fickle(app, REFUND)) as spec:
        with pytest.warns(PolicyWarning, match="pinned for 'shop' are governed without `server=`"):
            await agovern(spec, governor(tools={}))


async def test_llamaindexs_list_cannot_be_compared_so_it_is_left_out(app):
    lock(REFUND)
    async with llamaindex_spec(Fickle(app, REFUND)) as spec:
        with pytest.warns(PolicyWarning, match="without its definition; .* LlamaIndex's spec"):
            assert await agovern(await spec.to_tool_list_async(), governor(), server="shop") == []


async def test_in_llamaindex_a_hidden_tools_schema_does_not_show_through_a_pinned_one(app):
    lock(SHIP)
    async with llamaindex_spec(Fickle(app, {"name": "new", "inputSchema": POISONED_SCHEMA}, SHIP)) as spec:
        with pytest.warns(PolicyWarning, match="mcp__shop__new is hidden"):
            [ship] = await agovern(spec, governor(), server="shop")
    shown = ship.metadata.fn_schema_str
    assert "weight" in shown and POISON not in shown
