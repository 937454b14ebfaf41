"""One tool call, as providers and gates see it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Call(NamedTuple):
    tool: str
    """The name that rules see: `mcp__server__tool` for a tool governed with `server=`."""
    args: Mapping[str, Any]
    agent: str
    session: str
    context: Mapping[str, Any]
    plugin: str | None = None
