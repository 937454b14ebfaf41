"""A decorated function as a tool of an MCP server, which hands it a context."""

from importlib.metadata import version

import pytest

from tests.support.recording import records

pytestmark = pytest.mark.mcp
# fastmcp's server is installed only beside the current SDK.
SERVERS = ["mcp 1"] if version("mcp").startswith("1.") else ["mcp 2", "fastmcp"]


def parts(name):
    """The classes of the server and of its context, and the way to connect to it in memory."""
    if name == "mcp 1":
        from mcp.server.fastmcp import Context, FastMCP
        from mcp.shared.memory import create_connected_server_and_client_session

        return FastMCP, Context, create_connected_server_and_client_session
    if name == "mcp 2":
        from mcp import Client
        from mcp.server.mcpserver import Context, MCPServer

        return MCPServer, Context, Client
    from fastmcp import Client, Context, FastMCP

    return FastMCP, Context, Client


@pytest.mark.parametrize("name", SERVERS)
async def test_a_servers_context_is_hidden_and_its_client_reads_the_refusal(name, governor):
    (Server, Context, connect), ran = parts(name), []
    server = Server("till")

    @server.tool()
    @governor.tool(on_denied="return")
    async def pay(amount: int, ctx: Context | None = None) -> str:
        ran.append((amount, isinstance(ctx, Context)))
        return "Paid."

    async with connect(server) as client:
        paid, refused = [(await client.call_tool("pay", {"amount": n})).content[0].text for n in (5, 900)]
    assert paid == "Paid." and "That is too much." in refused and ran == [(5, True)]
    assert records(governor, "args") == [({"amount": 5},), ({"amount": 900},)]
