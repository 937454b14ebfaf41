"""What is known of a tool apart from any one call."""

from functools import lru_cache
from typing import NamedTuple

from tipstaff._base.definition import Fingerprint
from tipstaff._base.names import server_of
from tipstaff._reading.profile import Profile

DEFAULT_AGENT = "default"
_NAME = (str, type(None))


class Tool(NamedTuple):
    name: str
    agent: str
    plugin: str | None = None
    root: str | None = None
    profiles: tuple[Profile, ...] = ()
    called: str | None = None
    """The name that the model knows, where rules see another."""
    shell: tuple[str, str | None] | None = None
    """Where the framework restarts a persistent shell: the running one's id, and where it started."""
    aliases: tuple[str, ...] = ()
    """Other names by which rules know it, where an adapter has renamed it."""
    fingerprint: Fingerprint | None = None
    """What the lock is compared with. None for a tool that is known only by its name."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    @property
    def shell_key(self) -> str:
        return self.name if self.shell is None else f"{self.name}\t{self.shell[0]}"

    @property
    def server(self) -> str | None:
        return server_of(self.name)


@lru_cache(maxsize=4096)
def tool_of(name: str, agent: str | None, plugin: str | None) -> Tool:
    if not (isinstance(name, str) and isinstance(agent, _NAME) and isinstance(plugin, _NAME)):
        raise TypeError("tool, agent and plugin are given as text")
    return Tool(name, DEFAULT_AGENT if agent is None else agent, plugin)
