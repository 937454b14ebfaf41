"""A built-in profile, and what tells its tool from others of the same name."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from tipstaff._reading.profile import Profile

LOOKS_UP = Profile(returns="untrusted", network=True)
FETCHES = Profile(url="url", returns="untrusted")


def edits(path: str) -> Profile:
    """An edit shows the text around it, so it reads too."""
    return Profile(reads=path, writes=path)


def moves(source: str, destination: str) -> Profile:
    return Profile(reads=source, writes=[source, destination], folders=source)


class Origin(NamedTuple):
    """Where a tool comes from. The model chooses a call's arguments, but cannot choose this."""

    server: str = ""
    """The name of its MCP server, in lower case."""
    acts: bool = False
    """Its annotations say that it acts."""


class Known(NamedTuple):
    names: str
    profile: Profile
    given: str | None = None
    """An argument that tells this tool from the rest. A call with no arguments at all fits too."""
    needs: str = ""
    """Arguments that the call must all have, unless `on` tells the tool."""
    on: Callable[[Origin], bool] | None = None
    not_files: str = ""
    """Arguments that are named like local paths and are not. This loosens, so never rest it on arguments."""

    def fits(self, arguments: Collection[str], origin: Origin) -> bool:
        if arguments and self.given and self.given not in arguments:
            return False
        if self.on and self.on(origin):
            return True
        return all(name in arguments for name in self.needs.split()) if self.needs else self.on is None
