"""Refuses a pinned server's tool that is not as the lock has it.

A finding names the parts that changed, and never quotes them: their text is what must not reach a model.
"""

import re

from tipstaff._base.names import served_as
from tipstaff._files.watched import Watched
from tipstaff._finding import DENY, Finding
from tipstaff._policy.lock import NAME, Lock, PinnedServer
from tipstaff._reading.tool import Tool

_REVIEW = "A person must review the server's tools and pin them again."
_UNSEEN = "This tool's server is pinned, and its definition cannot be compared. A person must fix the set-up."
_BROKEN = f"The file {NAME} cannot be used, so no MCP server's tool may run. A person must repair it."


def finding(tool: Tool, file: Watched[Lock]) -> Finding | None:
    """None for a tool that is as it was pinned, or that belongs to no pinned server."""
    if not (served := served_as(tool.name, tool.aliases)):
        return None
    lock = file.current()
    if lock.problem:
        return _deny(NAME, lock.problem, _BROKEN)
    # The name that the user gave the server comes before its adapter's.
    server = next((server for server, _ in served if server in lock.servers), None)
    if server is None:
        return None
    return _compared(tool, lock.servers[server], {name for each, name in served if each == server})


def _compared(tool: Tool, server: PinnedServer, names: set[str]) -> Finding | None:
    seen, advice = tool.fingerprint, f"review it with `tipstaff pin --server {server.name} ...`"
    if seen is None:
        # Claude Code writes `_` for any character that a model's API refuses in a name.
        spellings = (
            each for name in server.tools for each in (name, re.sub(r"[^\w-]", "_", name, flags=re.A))
        )
        if not names.isdisjoint(map(str.casefold, spellings)):
            return None
    if seen is None or (pin := server.tools.get(seen.name)) is None:
        reason = f"This tool is new since its server was pinned. {_REVIEW}"
        if seen is not None and not seen.digests:
            advice = (
                "it came with no definition; if it is a prompt, leave those out, as by `load_prompts=False`"
            )
        return _deny(server.place, f"the tool is not among those pinned; {advice}", reason)
    if not (changes := " and ".join(seen.changes_from(pin.forms))):
        return None
    if not seen.digests:
        rule = "the tool came without its definition; govern the adapter's own tools, or LlamaIndex's spec"
        return _deny(pin.place, rule, _UNSEEN)
    reason = f"This tool's {changes} changed since it was pinned. {_REVIEW}"
    return _deny(pin.place, f"the tool's {changes} changed since it was pinned; {advice}", reason)


def _deny(source: str, rule: str, reason: str) -> Finding:
    return Finding(DENY, "undeclared", source, rule, reason, immune=True, priority=0)
