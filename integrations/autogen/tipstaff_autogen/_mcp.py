"""What an MCP server says of its tools. AutoGen drops annotations and `$defs`, so this reads internals."""

from typing import Any

from tipstaff import PolicyError

Listing = dict[str, Any]


def tool_listing(tool: Any) -> Listing:
    if not _is_a(tool, "McpToolAdapter"):
        return {}
    require(tool, repr(tool.name), "_tool")
    return _listing(tool._tool)


def check_workbench(workbench: object) -> None:
    if _is_a(workbench, "McpWorkbench"):
        require(workbench, "McpWorkbench", "_actor", "_override_name_to_original")


async def workbench_listings(workbench: Any) -> dict[str, Listing]:
    """By the names that the workbench lists. It must have been started."""
    if not _is_a(workbench, "McpWorkbench"):
        return {}
    listed = await (await workbench._actor.call("list_tools", None))
    renamed = {original: name for name, original in workbench._override_name_to_original.items()}
    return {renamed.get(tool.name, tool.name): _listing(tool) for tool in listed.tools}


def _listing(tool: Any) -> Listing:
    listing: Listing = tool.model_dump(by_alias=True)
    return listing | {"annotations": listing.get("annotations") or {}}


def require(thing: object, name: str, *attributes: str) -> None:
    for attribute in attributes:
        if not hasattr(thing, attribute):
            raise PolicyError(f"{name} cannot be governed with this AutoGen: it has no {attribute}")


def _is_a(thing: object, class_name: str) -> bool:
    """By name, since autogen-ext need not be installed."""
    return any(kind.__name__ == class_name for kind in type(thing).__mro__)
