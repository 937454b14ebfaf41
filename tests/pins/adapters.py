"""Each way to bring a server's tools to a real agent loop.

Each is a context that gives `run(governor, turns)`, which lists the tools anew and governs them as `shop`.
"""

from contextlib import asynccontextmanager
from importlib.metadata import version

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.contract.driver import Transcript

IS_CURRENT = not version("mcp").startswith("1.")


@asynccontextmanager
async def langchain_tools(server, prefix=False):
    """Gives a function that lists them, by whichever of the two adapters fits the installed `mcp`."""
    connection = {"command": server.command, "args": server.args}
    if not IS_CURRENT:
        from langchain_mcp_adapters.client import MultiServerMCPClient
        from langchain_mcp_adapters.tools import load_mcp_tools

        async with MultiServerMCPClient({"shop": connection | {"transport": "stdio"}}).session(
            "shop"
        ) as session:
            yield lambda: load_mcp_tools(
                session, server_name="shop" if prefix else None, tool_name_prefix=prefix
            )
        return
    from langchain.mcp import MCPAdapter

    # With several servers, the adapter lists them through a proxy that rewrites titles and schemas.
    servers = dict.fromkeys(["shop", "depot"][: 1 + prefix], connection | {"keep_alive": False})
    async with MCPAdapter({"mcpServers": servers}) as adapter:

        async def listed():
            return [tool for tool in await adapter.list_tools() if not tool.name.startswith("depot_")]

        yield listed


@asynccontextmanager
async def langchain(server):
    from tests.contract.langchain_driver import govern, run

    async with langchain_tools(server) as listed:

        async def governed(governor, turns):
            return await run(govern(await listed(), governor, server="shop"), turns)

        yield governed


@asynccontextmanager
async def langchain_middleware(server):
    """It takes no `server=`, so the name is the adapter's, which is also in front of each tool's."""
    from langchain.agents import create_agent

    from tests.support.langchain_agents import GO, Scripted, replies
    from tipstaff_langchain import GovernorMiddleware

    async with langchain_tools(server, prefix=True) as listed:

        async def governed(governor, turns):
            model = Scripted(turns=[[(f"shop_{name}", args) for name, args in turn] for turn in turns])
            agent = create_agent(model, await listed(), middleware=[GovernorMiddleware(governor)])
            result = await agent.ainvoke(GO)
            shown = [name.removeprefix("shop_") for name in model.shown[0]]
            return Transcript(replies(result), shown, everything=repr(result))

        yield governed


@asynccontextmanager
async def llamaindex_spec(server):
    from llama_index.tools.mcp import McpToolSpec

    parameters = StdioServerParameters(command=server.command, args=server.args)
    async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield McpToolSpec(session)


@asynccontextmanager
async def llamaindex(server):
    from tests.contract.llamaindex_driver import run
    from tipstaff_llamaindex import agovern

    async with llamaindex_spec(server) as spec:

        async def governed(governor, turns):
            return await run(await agovern(spec, governor, server="shop"), turns)

        yield governed


def autogen_parameters(server):
    from autogen_ext.tools.mcp import StdioServerParams

    return StdioServerParams(command=server.command, args=server.args, read_timeout_seconds=60)


@asynccontextmanager
async def autogen_tools(server):
    from autogen_ext.tools.mcp import create_mcp_server_session, mcp_server_tools

    from tests.contract.autogen_driver import govern, run

    async with create_mcp_server_session(parameters := autogen_parameters(server)) as session:
        await session.initialize()

        async def governed(governor, turns):
            return await run(
                govern(await mcp_server_tools(parameters, session), governor, server="shop"), turns
            )

        yield governed


@asynccontextmanager
async def autogen_workbench(server):
    from autogen_ext.tools.mcp import McpWorkbench

    from tests.contract.autogen_driver import govern, run

    async with McpWorkbench(autogen_parameters(server)) as workbench:
        yield lambda governor, turns: run(None, turns, workbench=govern(workbench, governor, server="shop"))


ADAPTERS = [
    langchain,
    langchain_middleware,
    llamaindex,
    *(() if IS_CURRENT else (autogen_tools, autogen_workbench)),
]
