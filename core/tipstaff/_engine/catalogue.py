"""Takes note of each tool as it is governed: checks the policy against it, and records it for `lint`."""

import inspect
import json
import logging
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from tipstaff._engine.engine import Engine, Tool
from tipstaff._engine.fit import impossible_agents, misfits
from tipstaff._errors import StateError

KIND, VERSION = "tool", 1
_AGENTS_CHECKED = "agents"
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def enrol(engine: Engine, tool: Tool, schema: Mapping[str, Any] | None, description: str) -> None:
    setup = engine.setup()
    policy = setup.policy
    found = [*misfits(setup, tool, schema)]
    if _AGENTS_CHECKED not in setup.announced:
        setup.announced.add(_AGENTS_CHECKED)
        found += impossible_agents(policy, engine.overlay.current())
    for misfit in found:
        if misfit.certain:
            setup.warn(misfit.source, misfit.text)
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
        "profiles": [profile._fields() for profile in tool.profiles],
    }
    key, text = f"{tool.agent}\t{tool.name}", json.dumps(entry, default=str)
    try:
        if (known := engine.store.entry(KIND, key)) != text:
            engine.store.swap(KIND, key, known, text)
    except StateError as error:
        # Calls are denied until the store is back, and then work without governing the tool again.
        logging.getLogger("tipstaff").error("%s", error)


def function_schema(function: Callable[..., Any]) -> dict[str, Any]:
    """As much of a JSON schema as plain annotations give. Any other argument may be anything."""
    parameters = list(inspect.signature(function).parameters.values())
    try:
        hints = typing.get_type_hints(function)
    except Exception:  # Evaluating an annotation can raise anything.
        hints = {}
    return {
        "type": "object",
        "properties": {
            each.name: _hint_schema(hints.get(each.name))
            for place, each in enumerate(parameters)
            if each.kind is not each.VAR_KEYWORD and not (place == 0 and each.name in ("self", "cls"))
        },
        "additionalProperties": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }


def _hint_schema(hint: Any) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": list(map(_hint_schema, inner))}
    if origin is list and inner:
        return {"type": "array", "items": _hint_schema(inner[0])}
    if origin is typing.Literal or isinstance(hint, type(Enum)):
        return {"enum": [each.value if isinstance(each, Enum) else each for each in inner or hint]}
    return {"type": _JSON_TYPES[hint]} if type(hint) is type and hint in _JSON_TYPES else {}
