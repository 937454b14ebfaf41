"""What LangChain's two MCP adapters keep of a server's own words about a tool."""

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.tools import BaseTool

from tipstaff_langchain._internals import closure_of, unsupported

_ADAPTERS = ("langchain_mcp_adapters.", "langchain.mcp.")


def annotations_of(tool: BaseTool, *, is_served: bool) -> Mapping[str, Any] | None:
    """`langchain.mcp` nests a server's hints, and `langchain-mcp-adapters` puts them at the top."""
    match metadata := tool.metadata or {}:
        case {"mcp": {"tool": {"annotations": dict(annotations)}}}:
            return annotations
    hints = {key: value for key, value in metadata.items() if key.endswith("Hint")}
    return hints if hints or is_served else None


def on_server(tool: BaseTool, coroutine: object) -> tuple[str, Mapping[str, Any]] | tuple[None, None]:
    """The tool's name and definition as its server listed them, whatever has become of them since.

    The name is `mcp__server__tool` where the adapter has named the server.
    """
    if not (module := str(getattr(coroutine, "__module__", ""))).startswith(_ADAPTERS):
        return None, None
    kept = closure_of(coroutine)
    try:
        server, name = _route(kept["client"], kept["tool"].name) if "client" in kept else _plain(kept)
        definition = _definition(kept["tool"], name)
    except (KeyError, AttributeError) as error:
        raise unsupported(tool.name, module.partition(".")[0], f"the adapter's {error}") from None
    return f"mcp__{server}__{name}" if server and "__" not in server else name, definition


def _definition(listed: Any, name: str) -> Mapping[str, Any]:
    """One client of several servers gives a tool without a title one, made of its prefixed name."""
    definition: dict[str, Any] = listed.model_dump(by_alias=True) | {"name": name}
    if listed.name != name and definition.get("title") == re.sub("[-_]", " ", listed.name).title():
        del definition["title"]
    return definition


def _plain(kept: Mapping[str, Any]) -> tuple[str | None, str]:
    return kept.get("server_name"), kept["tool"].name


def _route(client: Any, name: str) -> tuple[str | None, str]:
    """A group of clients puts each server's name in front, and so does one client of several servers."""
    if hasattr(client, "resolve_tool"):
        route = client._tool_routes[name]
        return route.server_name, route.upstream_name
    servers = list(getattr(getattr(client.transport, "config", None), "mcpServers", ()))
    if len(servers) == 1:
        return servers[0], name
    fitting = [each for each in servers if client.transport.name_as_prefix and name.startswith(f"{each}_")]
    server = max(fitting, key=len, default=None)
    return server, name if server is None else name.removeprefix(f"{server}_")
