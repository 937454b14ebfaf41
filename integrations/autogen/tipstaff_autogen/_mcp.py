"""What an MCP server says of its tools. AutoGen drops annotations and `$defs`, so this reads internals."""

from collections.abc import Mapping
from typing import Any

from autogen_core.tools import ToolSchema

from tipstaff.integration import require_attributes

Listing = dict[str, Any]


def tool_listing(tool: Any) -> Listing:
    if not _is_a(tool, "McpToolAdapter"):
        return {}
    require_attributes(tool, "_tool")
    listing: Listing = tool._tool.model_dump(by_alias=True)
    return listing


def check_workbench(workbench: object) -> None:
    if _is_a(workbench, "McpWorkbench"):
        require_attributes(workbench, "_actor", "_tool_overrides", "_override_name_to_original")


async def list_workbench(workbench: Any) -> tuple[list[ToolSchema], dict[str, Listing]]:
    """What a workbench shows a model, and by the same names what its MCP server listed."""
    shown: list[ToolSchema] = await workbench.list_tools()
    if not _is_a(workbench, "McpWorkbench"):
        return shown, {}
    listed = await (await workbench._actor.call("list_tools", None))
    renamed = {original: name for name, original in workbench._override_name_to_original.items()}
    listings = {renamed.get(tool.name, tool.name): tool.model_dump(by_alias=True) for tool in listed.tools}
    for each in shown:
        if listing := listings.get(each["name"]):
            _take_what_is_shown(listing, each, workbench._tool_overrides.get(listing["name"]))
    return shown, listings


def _take_what_is_shown(listing: Listing, shown: ToolSchema, override: Any) -> None:
    """The server was asked twice. Where its answers differ, the one that the model reads is to be judged."""
    if override is None or override.description is None:
        listing["description"] = shown.get("description")
    parameters: Mapping[str, Any] = shown.get("parameters", {})
    for key, default in ("properties", {}), ("required", []), ("additionalProperties", False):
        if parameters.get(key, default) != listing["inputSchema"].get(key, default):
            listing["inputSchema"][key] = parameters.get(key, default)


def _is_a(thing: object, class_name: str) -> bool:
    """By name, since autogen-ext need not be installed."""
    return any(kind.__name__ == class_name for kind in type(thing).__mro__)
