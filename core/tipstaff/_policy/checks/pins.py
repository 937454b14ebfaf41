"""Pins that look as if they hold for a server's tools, and do not."""

from collections.abc import Iterable, Iterator

from tipstaff._base.names import bare_name, served_as
from tipstaff._policy.checks import Problem
from tipstaff._policy.lock import Lock
from tipstaff._reading.tool import Tool


def missed_pins(lock: Lock, server: str | None, tools: Iterable[Tool]) -> Iterator[Problem]:
    """Where one server's tools, for which no pin holds, have the names of a pinned server's."""
    names = {
        tool.fingerprint.name if tool.fingerprint else bare_name(tool.name) or tool.name
        for tool in tools
        if not any(each in lock.servers for each, _ in served_as(tool.name, tool.aliases))
    }
    for pinned in lock.servers.values():
        # Two servers may well share a name such as `search`.
        if 2 * len(names.intersection(pinned.tools)) > min(len(names), len(pinned.tools)):
            how = f"as the server {server!r}" if server else "without `server=`"
            text = f"tools like those pinned for {pinned.name!r} are governed {how}, so no pin holds for them"
            yield Problem(
                "missed-pin",
                pinned.place,
                f"{text}, nor any rule under that name; pin and govern them under one name",
            )
