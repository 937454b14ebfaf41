"""One description of each tool, made as it is governed, so that every command agrees with a real call."""

import json
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tipstaff._arguments.json_schema import Schema, bind_schema
from tipstaff._arguments.validated import VALIDATED, as_validated
from tipstaff._base.definition import Fingerprint
from tipstaff._errors import StateError
from tipstaff._org.source import GovernedTool
from tipstaff._policy.checks.fit import impossible_agents, misfits
from tipstaff._policy.overlay import Overlay
from tipstaff._policy.policy import Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import Tool, tool_of
from tipstaff._state.memory import MemoryStore
from tipstaff._state.off_loop import write_soon
from tipstaff._state.store import Store

KIND, VERSION = "tool", 1
_TOOLS_REPORTED = 10_000


class KnownTool(NamedTuple):
    """All that governing a tool has learnt of it."""

    tool: Tool
    schema: Schema | None = None
    converts: bool = False
    """Its arguments are given the schema's types before they are judged."""

    def bound(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """The arguments as the gates would see them in a real call."""
        if self.schema is None or not isinstance(args, Mapping):
            return args
        bound = bind_schema(args, self.schema)
        if self.schema.get(VALIDATED):
            bound = as_validated(bound, self.schema, self.schema)
        return bound if self.converts else {**bound, **args}


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_shared = not isinstance(store, MemoryStore)
        """Whether the store may hold a tool that was not governed here."""
        self._used: set[GovernedTool] = set()
        self.in_use = self._used.copy
        self.governed: dict[tuple[str, str], KnownTool] = {}
        """The tools that this process has governed, by agent and case-folded name."""
        self.given: list[KnownTool] = []
        """Those that a command was given, which stand for any agent's."""
        self.recorded: list[KnownTool] | None = None
        """Those that the store knew of when one was first looked for there."""

    def note_use(self, tool: Tool) -> None:
        if len(self._used) < _TOOLS_REPORTED:
            self._used.add(tool[:3])

    def enrol(self, known: KnownTool, description: str, policy: Policy, overlay: Overlay) -> None:
        """Warn of rules that do not fit the tool, and record it."""
        tool = known.tool
        agents = impossible_agents(policy, overlay) if policy.is_news("agents") else ()
        for misfit in (*misfits(policy, tool, known.schema), *agents):
            if misfit.certain:
                policy.warn(misfit.source, misfit.text)
        self.note_use(tool)
        self.governed[tool.agent, tool.name.casefold()] = known
        entry = {
            "version": VERSION,
            "agent": tool.agent,
            "tool": tool.name,
            "plugin": tool.plugin,
            "server": tool.server,
            # A command may be started in another folder.
            "root": tool.root and (tool.root if tool.root[0] in "~$" else os.path.abspath(tool.root)),
            "description": description[:1000],
            "schema": known.schema,
            "profiles": [profile._fields() for profile in tool.profiles],
            "called": tool.called,
            "aliases": tool.aliases,
            "converts": known.converts,
        }
        if tool.fingerprint:
            entry["fingerprint"] = tool.fingerprint
        write_soon(self._store, self._record, f"{tool.agent}\t{tool.name}", json.dumps(entry, default=str))

    def _record(self, key: str, text: str) -> None:
        try:
            if (stored := self._store.entry(KIND, key)) != text:
                self._store.swap(KIND, key, stored, text)
        except StateError as error:
            # Calls are denied until the store is back, and then work without governing the tool again.
            logging.getLogger("tipstaff").error("%s", error)

    def described(self, name: str, agent: str | None, plugin: str | None) -> KnownTool:
        """The tool of that name as it was governed, or else just the name."""
        asked = tool_of(name, agent, plugin)
        return self.find(asked) or KnownTool(asked)

    def find(self, asked: Tool) -> KnownTool | None:
        name, agent, plugin = key = asked[:3]
        known = self.governed.get((agent, name.casefold()))
        # A name that this process hands to `Governor.call` is no governed tool's.
        if known is None and key not in self._used:
            known = self._find_recorded(name, agent)
        if known is None or (known.tool.agent == agent and plugin in (None, known.tool.plugin)):
            return known
        return known._replace(tool=known.tool._replace(agent=agent, plugin=plugin or known.tool.plugin))

    def _find_recorded(self, name: str, agent: str) -> KnownTool | None:
        """Look in the store. Another agent's tool counts last, and only under the name that rules see."""
        if self.given and (known := _answering_to(name, self.given)):
            return known
        if self._is_shared and (text := self._store.entry(KIND, key := f"{agent}\t{name}")) is not None:
            return _read(self._store, key, text)
        if self.recorded is None:
            self.recorded = recorded_tools(self._store)
        if not (self.governed or self.recorded):
            return None
        others = (*self.governed.values(), *self.recorded)
        own = [each for each in others if each.tool.agent == agent]
        namesakes = (each for each in others if each.tool.name.casefold() == name.casefold())
        return _answering_to(name, own) or next(namesakes, None)


def _answering_to(name: str, tools: Iterable[KnownTool]) -> KnownTool | None:
    """The tool of that name, or else the only one that a model or an adapter calls so."""
    name = name.casefold()
    found = [each for each in tools if name in map(str.casefold, (*each.tool.names, each.tool.called or ""))]
    is_clear = len({each.tool.name for each in found}) == 1
    return next((each for each in found if is_clear or each.tool.name.casefold() == name), None)


def recorded_tools(store: Store) -> list[KnownTool]:
    return [_read(store, key, text) for key, text in sorted(store.entries(KIND))]


def _read(store: Store, key: str, text: str) -> KnownTool:
    try:
        entry = json.loads(text)
        if entry["version"] != VERSION:
            raise ValueError("it was recorded by another version of Tipstaff")
        profiles = tuple(Profile(**fields) for fields in entry.get("profiles", ()))
        tool = Tool(
            entry["tool"], entry["agent"], entry["plugin"], entry["root"], profiles, entry.get("called")
        )
        tool = tool._replace(aliases=tuple(entry.get("aliases", ())))
        if seen := entry.get("fingerprint"):
            tool = tool._replace(fingerprint=Fingerprint(seen[0], tuple(dict(seen[1]).items())))
        return KnownTool(tool, entry["schema"], entry.get("converts", False))
    except (ValueError, KeyError, TypeError) as error:
        raise StateError(f"{store.name}: the tool {key!r} cannot be read: {error}; use --tools") from None
