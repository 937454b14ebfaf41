"""What the framework keeps private of a tool: how it is run, and what its MCP server says and is sent."""

import inspect
from typing import Any

from tipstaff import PolicyError
from tipstaff.integration import require_attributes
from tipstaff_agent_framework._hooks import invoke


def check_tool(tool: Any) -> None:
    entry = inspect.unwrap(getattr(tool.invoke, "__func__", tool), stop=lambda each: each is invoke)
    if tool.declaration_only or entry is not invoke:
        raise PolicyError(f"{tool.name!r} cannot be governed: it has no function, or its invoke is replaced")
    require_attributes(tool, "_instance", "_context_parameter_name", "_invoke_function", "_prepare_arguments")


def is_handoff(tool: Any) -> bool:
    return getattr(tool.func, "__module__", None) == "agent_framework_orchestrations._handoff"


def server_of(tool: Any) -> Any:
    """The `MCPTool` that made this function, if one did."""
    if getattr(tool.func, "__module__", None) != "agent_framework._mcp" or inspect.ismethod(tool.func):
        return None
    return inspect.getclosurevars(inspect.unwrap(tool.func)).nonlocals["mcp_tool"]


def as_sent(tool: Any, args: dict[str, Any], context: Any) -> Any:
    """The framework keeps some of a model's arguments from a server, and adds some of the run's keywords."""
    server = server_of(tool)
    if not (server and tool.additional_properties.get("_mcp_is_tool")):
        return args
    name = tool.additional_properties["_mcp_remote_name"]
    return server._prepare_call_kwargs(name, {**context.kwargs, **args, "_meta": None})[0]


async def listing(server: Any) -> dict[str, Any]:
    """Asks again, since the framework drops parts of each definition."""
    from mcp.types import PaginatedRequestParams

    require_attributes(server, "_ensure_connected", "_require_connection", "_prepare_call_kwargs")
    await server._ensure_connected()
    list_page = server._require_connection().list_tools_page
    pages = [await list_page(None)] if server.load_tools_flag and server._supports_tools else []
    while pages and (cursor := pages[-1].next_cursor) and len(pages) < 1000:
        pages.append(await list_page(PaginatedRequestParams(cursor=cursor)))
    return {tool.name: tool.model_dump(by_alias=True) for page in pages for tool in page.tools}


def facts(tool: Any, listed: dict[str, Any]) -> dict[str, Any]:
    """Where the two listings differ, the one that the model reads is compared with the pin."""
    name = tool.additional_properties["_mcp_remote_name"]
    if name not in listed:
        return {"own_name": name, "annotations": {}}
    definition = listed[name] | {"description": tool.description}
    schema = {"properties": {}} | definition["inputSchema"]
    # The OpenAI client closes the tool's own schema, in place.
    if tool.parameters() not in (schema, schema | {"additionalProperties": False}):
        definition["inputSchema"] = tool.parameters()
    return {"definition": definition}
