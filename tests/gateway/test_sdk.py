"""The SDK's own client and server on either side, on each revision that the installed major speaks."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import mcp
import pytest
from mcp import types

from tests.gateway.wired import ENVIRONMENT, until
from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.slow import slow_except

pytestmark = pytest.mark.mcp

REVISIONS = ["2025-11-25", "2026-07-28"] if hasattr(mcp, "Client") else ["2025-11-25"]
POLICY = """
rules:
  - allow: [mcp__shop__account, mcp__shop__wait]
  - allow: mcp__shop__refund
    when: {amount: {lte: 100}}
  - deny: close_shop
approvals: {via: framework}
"""


@pytest.fixture(params=slow_except(["stdio", "http"], "stdio"))
def reach(request, tmp_path):
    command = [sys.executable, Path(__file__).with_name("sdk_server.py"), tmp_path / "ran", GITHUB]
    if request.param == "stdio":
        yield ["--", *command]
        return
    with subprocess.Popen([*command, "http"], stdout=subprocess.PIPE) as server:
        yield ["--url", f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"]
        server.kill()


@asynccontextmanager
async def connected(arguments, revision, answer):
    gateway = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=ENVIRONMENT)
    if hasattr(mcp, "Client"):
        mode = "legacy" if revision == REVISIONS[0] else "auto"
        async with mcp.Client(mcp.stdio_client(gateway), mode=mode, elicitation_callback=answer) as client:
            assert client.protocol_version == revision
            yield client
    else:
        async with (
            mcp.stdio_client(gateway) as streams,
            mcp.ClientSession(*streams, elicitation_callback=answer) as client,
        ):
            await client.initialize()
            yield client


async def cancel(client, call):
    if not hasattr(mcp, "Client"):  # The first major tells the server only when it is made to.
        params = types.CancelledNotificationParams(requestId=client._request_id - 1)
        await client.send_notification(types.ClientNotification(types.CancelledNotification(params=params)))
    call.cancel()


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_whole_conversation(revision, reach, own_office, tmp_path):
    own_office.write(POLICY)
    actions, prompts = ["decline", "accept", "accept", "accept"], []

    async def answer(_, params):
        prompts.append(params.message.partition("\n")[0])
        return types.ElicitResult(
            action=actions.pop(0), content={"size": "M"} if "size" in params.message else {}
        )

    async def call(name, **arguments):
        return (await client.call_tool(name, arguments)).model_dump(by_alias=True)

    def ran():
        return list(map(json.loads, (tmp_path / "ran").read_text().splitlines()))

    async with connected(own_office.arguments(*reach), revision, answer) as client:
        assert (await call("refund", amount="20"))["isError"] is False
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "refund",
            "account",
            "wait",
            "order",
        ]
        assert (await call("close_shop"))["isError"] is True
        assert "A person rejected" in (await call("refund"))["content"][0]["text"]
        assert (await call("refund"))["structuredContent"] == {"result": "Refunded."}
        assert (await call("order"))["content"][0]["text"] == "Ordered."
        assert prompts[-2:] == ["Tipstaff: allow mcp__shop__order to run once?", "Which size?"]

        assert (await call("account"))["structuredContent"] == {"token": SECRET}
        assert (await client.read_resource("note://keys")).contents[0].text == f"key: {SECRET}"
        assert (await client.get_prompt("greeting", {"name": "Ada"})).messages[0].content.text == "Greet Ada."

        progress = asyncio.Queue()
        waiting = asyncio.create_task(
            client.call_tool("wait", {}, progress_callback=lambda *said: progress.put(said))
        )
        assert await progress.get() == (1, 2, None)
        await cancel(client, waiting)
        await asyncio.to_thread(until, lambda: len(ran()) == 4)

    assert ran() == [["refund", 20], ["refund", 500], ["order", "M"], ["stopped waiting"]]
    assert own_office.outcomes() == ["ok", "ok", "ok", "ok", "cancelled"]
