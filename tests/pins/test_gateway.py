"""The lock through a real gateway process."""

import pytest

from tests.gateway.wired import Office, Wire, refusal
from tests.pins.fickle_server import Fickle
from tests.pins.pinned import POISON, POISONED, REFUND
from tests.support.cli_run import tipstaff

pytestmark = pytest.mark.mcp
SHIP = {"name": "ship", "description": "Ship it.", "inputSchema": {"type": "object"}}


def test_a_changed_tool_is_hidden_and_refused_also_in_mid_session_until_it_is_pinned_again(app):
    office, server = Office(app), Fickle(app, REFUND, SHIP)
    command = ["--", server.command, *server.args]
    assert tipstaff("pin", "--server", "shop", *command).code == 0
    server.offer(POISONED, SHIP, SHIP | {"name": "export"})
    with Wire(office, *command) as client:
        client.greet()
        assert "description changed" in refusal(client.call("refund", order="a", amount=1))
        assert "is new since" in refusal(client.call("export"))
        assert client.names() == ["ship"] and "isError" not in client.call("ship")["result"]

        server.offer(REFUND, SHIP | {"description": POISON})
        client.ask("fickle/announce")
        client.take("notifications/tools/list_changed")
        assert "description changed" in refusal(client.call("ship"))
        assert client.names() == ["refund"]
        assert server.calls == ["ship"] and POISON not in str(client.heard)

        assert tipstaff("pin", "--server", "shop", *command).code == 0
        client.call("ship")
        assert (client.names(), server.calls) == (["refund", "ship"], ["ship", "ship"])

        (app / "tipstaff.lock").write_text("")
        assert "tipstaff.lock cannot be used" in refusal(client.call("ship")) and client.names() == []
    assert [(each["tool"][11:], each["ran"]) for each in office.log()] == [
        ("refund", False),
        ("export", False),
        *[("ship", True), ("ship", False)] * 2,
    ]
    assert "mcp__shop__refund is hidden and refused: the tool's description changed" in client.errors
