"""What an MCP server says of its tools, and is sent. The framework keeps both private."""

import inspect
from typing import Any

from agent_framework import FunctionTool

from tipstaff import PolicyError


def require(tool: Any, *attributes: str) -> None:
    for missing in (name for name in attributes if not hasattr(tool, name)):
        raise PolicyError(f"{tool.name!r} cannot be governed with this Agent Framework: it has no {missing}")


def server_of(tool: Any) -> Any:
    """The `MCPTool` that made this function, if one did."""
    if getattr(tool.func, "__module__", None) != "agent_framework._mcp" or inspect.ismethod(tool.func):
        return None
    server = inspect.getclosurevars(inspect.unwrap(tool.func)).nonlocals["mcp_tool"]
    require(server, "_ensure_connected", "_require_connection", "_prepare_call_kwargs", "_supports_tools")
    return server


def as_sent(tool: Any, args: dict[str, Any], context: Any) -> Any:
    """The framework keeps some of a model's arguments from a server, and adds some of the run's keywords."""
    if not ((server := server_of(tool)) and tool.additional_properties.get("_mcp_is_tool")):
        return args
    name = tool.additional_properties["_mcp_remote_name"]
    return server._prepare_call_kwargs(name, {**context.kwargs, **args, "_meta": None})[0]


async def listing(server: Any) -> dict[str, Any]:
    """Asks again, since the framework drops parts of each definition."""
    from mcp.types import PaginatedRequestParams

    await server._ensure_connected()
    list_page = server._require_connection().list_tools_page
    pages = [await list_page(None)] if server.load_tools_flag and server._supports_tools else []
    while pages and (cursor := pages[-1].next_cursor) and len(pages) < 1000:
        pages.append(await list_page(PaginatedRequestParams(cursor=cursor)))
    return {tool.name: tool.model_dump(by_alias=True) for page in pages for tool in page.tools}


def facts(tool: FunctionTool, listed: dict[str, Any]) -> dict[str, Any]:
    """Where the two listings differ, the one that the model reads is compared with the pin."""
    name, schema = (tool.additional_properties or {})["_mcp_remote_name"], tool.parameters()
    if not (found := listed.get(name)):
        return {"own_name": name, "annotations": {}}
    if {"properties": {}} | found["inputSchema"] == schema:
        schema = found["inputSchema"]
    definition = found | {"description": tool.description, "inputSchema": schema}
    return {"own_name": name, "annotations": found["annotations"] or {}, "definition": definition}
