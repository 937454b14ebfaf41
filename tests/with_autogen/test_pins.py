"""A workbench lists its server's tools on every turn, so it meets a change at once."""

import pytest
from autogen_core.tools import ToolOverride
from autogen_ext.tools.mcp import McpWorkbench

from tests.contract.autogen_driver import run
from tests.pins.adapters import autogen_parameters
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND, governor, lock
from tests.support.office import verdicts
from tipstaff import PolicyWarning
from tipstaff_autogen import govern

pytestmark = [pytest.mark.mcp, pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")]
ORDER = {"order": "a", "amount": 1}
WIDER = REFUND["inputSchema"] | {"properties": {"order": {"description": POISON}}}


async def test_a_tool_that_changes_in_mid_session_is_hidden_until_it_is_pinned_again(app):
    lock(REFUND)
    server, gov = Fickle(app, REFUND), governor()
    ours = {"refund": ToolOverride(name="pay_back", description="In our own words.")}
    async with govern(McpWorkbench(autogen_parameters(server), ours), gov, server="shop") as workbench:

        async def shown():
            return (await run(None, [[("pay_back", ORDER)]], workbench=workbench)).shown

        assert await shown() == ["pay_back"]
        server.offer(POISONED)
        with pytest.warns(PolicyWarning, match="description changed"):
            assert await shown() == []
            assert (await workbench.call_tool("pay_back", ORDER)).is_error
        assert (server.calls, verdicts(gov)[-1][1:]) == (["refund"], ("deny", False))
        lock(POISONED)
        assert await shown() == ["pay_back"]
    assert server.calls == ["refund", "refund"]


@pytest.mark.parametrize("changed", [POISONED, REFUND | {"inputSchema": WIDER}])
async def test_the_listing_that_a_model_would_read_is_the_one_compared(app, changed):
    lock(REFUND)
    (server := Fickle(app)).offer(REFUND, once=[changed])
    async with govern(McpWorkbench(autogen_parameters(server)), governor(), server="shop") as workbench:
        with pytest.warns(PolicyWarning, match="changed since it was pinned"):
            assert await workbench.list_tools() == []
        assert len(await workbench.list_tools()) == 1
