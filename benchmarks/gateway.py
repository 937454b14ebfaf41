"""What `tipstaff mcp` adds to a call, with the SQLite log, against the same client and server without it.

python -m benchmarks.gateway [--calls N]
"""

import argparse
import asyncio
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import mcp
from mcp.client.streamable_http import streamable_http_client

import tipstaff

POLICY = """
rules:
  - allow: mcp__notes__write_note
    when: {path: {path: ./notes/**}}
tools:
  mcp__notes__write_note: {writes: [path]}
approvals: {via: framework}
"""
ROUNDS, WARM_UP = 20, 50
SERVER = [sys.executable, __file__, "--serve"]
_numbers = count()


def serve(transport: str) -> None:
    import uvicorn

    try:
        from mcp.server.mcpserver import MCPServer
    except ImportError:
        from mcp.server.fastmcp import FastMCP as MCPServer

    server = MCPServer("notes", log_level="CRITICAL")

    @server.tool()
    async def write_note(path: str, text: str, append: bool = False) -> str:
        return f"Wrote {path}."

    if transport == "stdio":
        return server.run()
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    return uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])


async def decline(*_: object) -> Any:
    """Nothing is asked, but a client that could be asked costs a call more."""
    return mcp.types.ElicitResult(action="decline")


@asynccontextmanager
async def connected(target: str | list[str], is_new: bool) -> AsyncIterator[Any]:
    if isinstance(target, str):
        transport = streamable_http_client(target)
    else:
        source = {"PYTHONPATH": str(Path(tipstaff.__file__).parents[1])}
        transport = mcp.stdio_client(
            mcp.StdioServerParameters(command=target[0], args=target[1:], env=source)
        )
    async with transport as streams, mcp.ClientSession(*streams[:2], elicitation_callback=decline) as client:
        await (client.discover() if is_new else client.initialize())
        yield client


async def time_calls(client: Any, folder: str, calls: int) -> list[float]:
    times = []
    for _ in range(calls):
        arguments = {"path": f"{folder}/notes/{next(_numbers)}.md", "text": "Minutes."}
        start = time.perf_counter()
        result = await client.call_tool("write_note", arguments)
        times.append((time.perf_counter() - start) * 1e3)
        assert result.content[0].text.startswith("Wrote"), result
    return times


async def compare(label: str, server: str | list[str], is_new: bool, calls: int) -> None:
    """The two take turns, so that a change in the machine's load reaches both alike."""
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        (policy := Path(folder, "tipstaff.yaml")).write_text(POLICY)
        reach = ["--url", server] if isinstance(server, str) else ["--", *server]
        gateway = [
            sys.executable,
            "-m",
            "tipstaff",
            "mcp",
            "--server",
            "notes",
            "--policy",
            str(policy),
            *reach,
        ]
        clients = [await stack.enter_async_context(connected(each, is_new)) for each in (server, gateway)]
        for client in clients:
            await time_calls(client, folder, WARM_UP)
        direct, governed = [], []
        for _ in range(ROUNDS):
            direct += await time_calls(clients[0], folder, calls // ROUNDS)
            governed += await time_calls(clients[1], folder, calls // ROUNDS)
    before, after = statistics.median(direct), statistics.median(governed)
    tails = [statistics.quantiles(each, n=100)[-1] for each in (direct, governed)]
    print(
        f"{label:<20} direct {before:5.2f} ms   gateway {after:5.2f} ms   added {after - before:5.2f} ms   "
        f"p99 {tails[0]:5.2f} and {tails[1]:5.2f} ms"
    )


async def main(calls: int) -> None:
    print(f"mcp {version('mcp')}; medians of {calls} calls.")
    revisions = {"2025-11-25": False} | ({"2026-07-28": True} if hasattr(mcp, "Client") else {})
    with subprocess.Popen([*SERVER, "http"], stdout=subprocess.PIPE) as remote:
        try:
            url = f"http://127.0.0.1:{int(remote.stdout.readline())}/mcp"
            for transport, server in ("stdio", [*SERVER, "stdio"]), ("HTTP", url):
                for revision, is_new in revisions.items():
                    await compare(f"{transport}, {revision}", server, is_new, calls)
        finally:
            remote.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve(options.serve) if options.serve else asyncio.run(main(options.calls))
