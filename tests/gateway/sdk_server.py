"""A real server on either major of the SDK, over stdio or loopback HTTP. Its tools only record that they ran."""

import json
import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp import types
from pydantic import BaseModel, Field

try:
    from mcp.server.mcpserver import Context, MCPServer
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

LOG, SECRET, *TRANSPORT = sys.argv[1:]
server = MCPServer("shop", log_level="CRITICAL")


class Account(BaseModel):
    token: str


class Size(BaseModel):
    size: str


def record(tool, *values):
    with open(LOG, "a") as file:
        print(json.dumps([tool, *values]), file=file)


@server.tool()
def refund(amount: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Amount"})] = 500) -> str:
    record("refund", amount)
    return "Refunded."


@server.tool()
def close_shop() -> str:
    record("close_shop")
    return "Closed."


@server.tool()
def account() -> Account:
    return Account(token=SECRET)


@server.tool()
async def wait(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, 2)
        await anyio.sleep_forever()
    finally:
        record("stopped waiting")


@server.tool()
async def order(ctx: Context):
    if getattr(ctx, "protocol_version", None) != "2026-07-28":
        size = (await ctx.elicit("Which size?", Size)).data.size
    elif ctx.request_state == "asked":
        size = ctx.input_responses["size"].content["size"]
    else:
        form = types.ElicitRequestFormParams(message="Which size?", requested_schema=Size.model_json_schema())
        return types.InputRequiredResult(
            input_requests={"size": types.ElicitRequest(params=form)}, request_state="asked"
        )
    record("order", size)
    return "Ordered."


@server.resource("note://keys")
def keys() -> str:
    return f"key: {SECRET}"


@server.prompt()
def greeting(name: str) -> str:
    return f"Greet {name}."


if TRANSPORT:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
else:
    server.run()
