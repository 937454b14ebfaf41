"""One description of each tool, made as it is governed, so that every command agrees with a real call."""

import inspect
import json
import logging
import os
import types
import typing
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

from tipstaff._engine.engine import Engine, KnownTool, Tool, tool_of
from tipstaff._errors import StateError
from tipstaff._policy.checks.fit import impossible_agents, misfits
from tipstaff._reading.profile import Profile
from tipstaff._reading.values import simpler
from tipstaff._state.store import Store

KIND, VERSION = "tool", 1
_AGENTS_CHECKED = "agents"
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def enrol(engine: Engine, known: KnownTool, description: str) -> None:
    """Checks the policy against the tool, and records it."""
    setup, tool = engine.setup(), known.tool
    found = [*misfits(setup, tool, known.schema)]
    if _AGENTS_CHECKED not in setup.announced:
        setup.announced.add(_AGENTS_CHECKED)
        found += impossible_agents(setup.policy, engine.overlay.current())
    for misfit in found:
        if misfit.certain:
            setup.warn(misfit.source, misfit.text)
    engine.note_use(tool)
    engine.governed[tool.agent, tool.name.casefold()] = known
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
    key, text = f"{tool.agent}\t{tool.name}", json.dumps(entry, default=str)
    try:
        if (stored := engine.store.entry(KIND, key)) != text:
            engine.store.swap(KIND, key, stored, text)
    except StateError as error:
        # Calls are denied until the store is back, and then work without governing the tool again.
        logging.getLogger("tipstaff").error("%s", error)


def described(engine: Engine, name: str, agent: str | None, plugin: str | None) -> KnownTool:
    """The tool of that name as it was governed, or else just the name."""
    asked = tool_of(name, agent, plugin)
    return known_tool(engine, asked) or KnownTool(asked)


def known_tool(engine: Engine, asked: Tool) -> KnownTool | None:
    name, agent, plugin = asked[:3]
    known = engine.governed.get((agent, name.casefold()))
    # A name that this process hands to `Governor.call` is no governed tool's.
    if known is None and (agent, name, plugin, asked.server) not in engine.tools:
        known = _recorded(engine, name, agent)
    if known is None or (known.tool.agent == agent and plugin in (None, known.tool.plugin)):
        return known
    return known._replace(tool=known.tool._replace(agent=agent, plugin=plugin or known.tool.plugin))


def _recorded(engine: Engine, name: str, agent: str) -> KnownTool | None:
    """Another agent's tool counts last, and only under the very name that rules see."""
    if engine.given and (known := _answering_to(name, engine.given)):
        return known
    if (text := engine.store.entry(KIND, key := f"{agent}\t{name}")) is not None:
        return _read(engine.store, key, text)
    if engine.recorded is None:
        engine.recorded = recorded_tools(engine.store)
    if not (others := (*engine.governed.values(), *engine.recorded)):
        return None
    namesakes = (each for each in others if each.tool.name.casefold() == name.casefold())
    return _answering_to(name, [each for each in others if each.tool.agent == agent]) or next(namesakes, None)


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
        return KnownTool(tool, entry["schema"], entry.get("converts", False))
    except (ValueError, KeyError, TypeError) as error:
        raise StateError(f"{store.name}: the tool {key!r} cannot be read: {error}; use --tools") from None


def function_schema(function: Callable[..., Any], mask: Callable[[object], object]) -> dict[str, Any]:
    """As much of a JSON schema as plain annotations and defaults give. Any other argument may be anything."""
    parameters = list(inspect.signature(function).parameters.values())
    try:
        hints = typing.get_type_hints(function)
    except Exception:  # Evaluating an annotation can raise anything.
        hints = {}
    return {
        "type": "object",
        "properties": {
            each.name: _hint_schema(hints.get(each.name)) | _default(each, mask)
            for place, each in enumerate(parameters)
            if each.kind is not each.VAR_KEYWORD and not (place == 0 and each.name in ("self", "cls"))
        },
        "additionalProperties": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }


def _default(parameter: inspect.Parameter, mask: Callable[[object], object]) -> dict[str, Any]:
    """The schema is stored, so a default that holds a secret is left out."""
    named = {parameter.name: (value := simpler(parameter.default))}
    parts = value if isinstance(value, list) else [value]
    is_plain = all(isinstance(part, str | int | float) for part in parts)
    return {"default": value} if is_plain and mask(named) == named else {}


def _hint_schema(hint: Any) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": list(map(_hint_schema, inner))}
    if origin is list and inner:
        return {"type": "array", "items": _hint_schema(inner[0])}
    if origin is typing.Literal or isinstance(hint, type(Enum)):
        return {"enum": [each.value if isinstance(each, Enum) else each for each in inner or hint]}
    return {"type": _JSON_TYPES[hint]} if type(hint) is type and hint in _JSON_TYPES else {}
