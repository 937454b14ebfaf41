"""Takes note of each tool as it is governed: checks its names, and records its schema for `lint`."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from tipstaff._engine.engine import Engine, Tool
from tipstaff._errors import StateError, announce, suggestion

KIND, VERSION = "tool", 1


def enrol(engine: Engine, tool: Tool, schema: Mapping[str, Any] | None, description: str) -> None:
    policy = engine.setup().policy
    if policy.agent(tool.agent) is None:
        raise policy.document.error(("agents",), policy.unknown_agent(tool.agent))
    if tool.plugin is not None and policy.plugins and tool.plugin not in policy.plugins:
        announce(
            f"{policy.document.place('plugins')}: the plugin {tool.plugin!r} is not under 'plugins', "
            f"so nothing bounds its tools{suggestion(tool.plugin, policy.plugins)}"
        )
    engine.note_use(tool)
    entry = {
        "version": VERSION,
        "agent": tool.agent,
        "tool": tool.name,
        "plugin": tool.plugin,
        "server": tool.server,
        "root": tool.root,
        "description": description[:1000],
        "schema": schema,
    }
    key, text = f"{tool.agent}\t{tool.name}", json.dumps(entry, default=str)
    try:
        if (known := engine.store.entry(KIND, key)) != text:
            engine.store.swap(KIND, key, known, text)
    except StateError as error:
        # Calls are denied until the store is back, and then work without governing the tool again.
        logging.getLogger("tipstaff").error("%s", error)
