"""The host's tools by name, from which each agent takes only what it declares."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from tipstaff._engine.visibility import is_declared
from tipstaff._errors import PolicyError, announce, suggestion
from tipstaff._integration.terms import GovernorOrPath, as_governor
from tipstaff._reading.tool import tool_of


class _Entry(NamedTuple):
    name: str
    make: Callable[[], Any]
    plugin: str | None


class ToolRegistry:
    def __init__(self, governor: GovernorOrPath) -> None:
        self._governor = as_governor(governor)
        self._entries: dict[str, _Entry] = {}

    def register(
        self,
        name: str,
        tool: Any = None,
        *,
        factory: Callable[[], Any] | None = None,
        plugin: str | None = None,
    ) -> None:
        """Give a tool, or a `factory` that makes it only once an agent declares it."""
        if (tool is None) == (factory is None):
            raise TypeError(f"register {name!r} with either a tool or a factory")
        if name.casefold() in self._entries:
            raise PolicyError(f"a tool named {name!r} is already registered")
        self._entries[name.casefold()] = _Entry(name, factory or (lambda: tool), plugin)

    def resolve(
        self, govern: Callable[..., list[Any]], *, agent: str | None = None, session: str | None = None
    ) -> list[Any]:
        """The agent's declared tools, governed by an integration's `govern`. Missing ones get a warning."""
        engine = self._governor._engine
        who = tool_of("", agent, None).agent
        engine.current_policy().require(who)
        for name in self.missing(agent):
            known = [entry.name for entry in self._entries.values()]
            announce(f"the agent {who!r} declares {name!r}, which nothing provides{suggestion(name, known)}")
        declared = [
            entry
            for entry in self._entries.values()
            if is_declared(engine, tool_of(entry.name, agent, entry.plugin))
        ]
        return [
            tool
            for plugin, entries in groupby(declared, key=lambda entry: entry.plugin)
            for tool in govern(
                [_made(entry) for entry in entries],
                self._governor,
                agent=agent,
                session=session,
                plugin=plugin,
            )
        ]

    def missing(self, agent: str | None = None) -> list[str]:
        """The names that the agent's skills declare and that nothing is registered for."""
        skills = (
            self._governor._engine.current_policy().agent_or_unlisted(tool_of("", agent, None).agent).skills
        )
        names = {
            entry.name.text: entry.name
            for skill in skills
            if (tools := skill.tools())
            for entry in tools.rules
        }
        return [text for text, name in names.items() if not any(map(name.matches, self._entries))]


def _made(entry: _Entry) -> Any:
    """Rules go by a tool's own name, so it may not hide behind another in the registry."""
    tool = entry.make()
    own = (
        getattr(tool, "name", None)
        or getattr(getattr(tool, "metadata", None), "name", None)
        or getattr(tool, "__name__", None)
    )
    if isinstance(own, str) and own.casefold() != entry.name.casefold():
        raise PolicyError(f"the tool registered as {entry.name!r} calls itself {own!r}")
    return tool
