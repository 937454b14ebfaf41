"""Asks a server for all its tools, as it lists them."""

import asyncio
from collections.abc import Collection

from mcp.types import METHOD_NOT_FOUND

import tipstaff
from tipstaff._classification.redaction import without_secrets
from tipstaff._errors import TipstaffError
from tipstaff._mcp.messages import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    NEW_REVISION,
    OLD_REVISION,
    REVISION_KEY,
    Json,
    failure,
    notification,
    response,
)
from tipstaff._mcp.server import Server
from tipstaff._mcp.upstream import Upstream

LIST = "tools/list"
_PAGES, _TOOLS, _SECONDS = 10_000, 10_000, 120
# A server may keep some tools from a client that lacks one of these.
_CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
_EMPTY_REPLIES: Json = {"ping": {"result": {}}, "roots/list": {"result": {"roots": []}}}


class Unlisted(TipstaffError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the server's tools could not be listed: {without_secrets(why)[:500]}")


def list_tools(server: Server, secrets: Collection[str] = ()) -> list[Json]:
    """Every tool's wire JSON, from a connection of its own. Raises `TipstaffError`."""
    return asyncio.run(_connect_and_list(server, secrets))


async def all_tools(upstream: Upstream, envelope: Json) -> list[Json]:
    tools: list[Json] = []
    params = envelope
    try:
        async with asyncio.timeout(_SECONDS):
            for page in range(_PAGES):
                reply = await upstream.request(LIST, params)
                if error := reply.get("error"):
                    if error["code"] == METHOD_NOT_FOUND and not page:
                        return []
                    raise Unlisted(error["message"])
                tools += tools_in(reply["result"])
                if len(tools) > _TOOLS:
                    break
                if (cursor := reply["result"].get("nextCursor")) in (None, params.get("cursor", "")):
                    return tools
                params = envelope | {"cursor": cursor}
    except TimeoutError:
        raise Unlisted(f"it took more than {_SECONDS} seconds") from None
    raise Unlisted(f"it has more than {_TOOLS:,} tools or pages")


def tools_in(page: Json) -> list[Json]:
    """What has no name cannot be called, and is left out."""
    if not isinstance(tools := page.get("tools"), list):
        raise Unlisted("its reply holds no list of tools")
    return [tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)]


async def _connect_and_list(server: Server, secrets: Collection[str]) -> list[Json]:
    upstream = Upstream(server, secrets)

    def hear(message: Json) -> None:
        if "id" in message:
            reply = _EMPTY_REPLIES.get(message["method"]) or failure("Method not found", METHOD_NOT_FOUND)
            upstream.send(response(message["id"], reply))

    connection = asyncio.create_task(upstream.run(hear))
    try:
        return await all_tools(upstream, await asyncio.wait_for(_greet(upstream), _SECONDS))
    except TimeoutError:
        raise Unlisted(f"it did not answer within {_SECONDS} seconds") from None
    finally:
        connection.cancel()
        await asyncio.gather(connection, return_exceptions=True)


async def _greet(upstream: Upstream) -> Json:
    """The envelope for later requests. Some old servers stop at an unknown request, so old comes first."""
    client = {"name": "tipstaff", "version": tipstaff.__version__}
    hello = {"protocolVersion": OLD_REVISION, "capabilities": _CAPABILITIES, "clientInfo": client}
    if "result" in (old := await upstream.request("initialize", hello)):
        upstream.send(notification("notifications/initialized"))
        await upstream.request("ping", None)  # By its reply, the server has added its last tools.
        return {}
    envelope = {"_meta": {REVISION_KEY: NEW_REVISION, CAPABILITIES_KEY: _CAPABILITIES, CLIENT_KEY: client}}
    if "result" in await upstream.request("server/discover", envelope):
        return envelope
    raise Unlisted(old["error"]["message"])
