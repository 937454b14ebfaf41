"""Pins that look as if they hold for a server's tools, and do not."""

from collections.abc import Sequence

from tipstaff._base.names import bare_name, served_as
from tipstaff._policy.lock import Lock
from tipstaff._policy.policy import Policy
from tipstaff._reading.tool import Tool


def check_missed_pins(policy: Policy, lock: Lock, server: str | None, tools: Sequence[Tool]) -> None:
    """Warn where tools that no pin holds for have the names of a pinned server's."""
    if not lock.servers:
        return
    names = {
        tool.fingerprint.name if tool.fingerprint else bare_name(tool.name) or tool.name
        for tool in tools
        if not any(each in lock.servers for each, _ in served_as(tool.name, tool.aliases))
    }
    for pinned in lock.servers.values():
        # Two servers may well share a name such as `search`.
        if 2 * len(names.intersection(pinned.tools)) > min(len(names), len(pinned.tools)):
            how = f"as the server {server!r}" if server else "without `server=`"
            policy.warn(
                pinned.place,
                f"tools like those pinned for {pinned.name!r} are governed {how}, so no pin holds for them; "
                "use one name for both",
            )
