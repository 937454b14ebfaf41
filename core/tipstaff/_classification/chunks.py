"""Where a stream's chunk keeps its share of the running text."""

import copy
from typing import Any

from tipstaff._classification.detector import decode, encode
from tipstaff._classification.shapes import attributes, set_attributes

Route = tuple[str | int, ...]
"""The keys, attributes and indexes that lead from a chunk to a text."""

# In order of preference, since a chunk with a `delta` may also repeat all the text so far.
_FIELDS = (
    *("delta", "text", "content", "choices", "candidates", "parts", "message", "response", "chunk", "data"),
    *("tool_calls", "function", "arguments", "partial_json", "thinking", "reasoning_content"),
)
_DEPTH = 8


def texts_of(chunk: Any) -> list[tuple[Route, bytes]]:
    kind = type(chunk).__name__
    carries_text = isinstance(chunk, str | bytes | bytearray | dict) or "Chunk" in kind or "Delta" in kind
    return _texts(chunk, (), set()) if carries_text else []


def _texts(value: Any, route: Route, seen: set[int]) -> list[tuple[Route, bytes]]:
    if isinstance(value, str | bytes | bytearray):
        return [(route, encode(value) if isinstance(value, str) else bytes(value))] if value else []
    if len(route) == _DEPTH or id(value) in seen:
        return []
    seen.add(id(value))
    if type(value) in (list, tuple):
        return [text for n, item in enumerate(value) for text in _texts(item, (*route, n), seen)]
    fields = value if isinstance(value, dict) else attributes(value)
    for name in _FIELDS:
        if fields.get(name) is not None and (texts := _texts(fields[name], (*route, name), seen)):
            return texts
    return []


def with_texts(value: Any, texts: list[tuple[Route, bytes]]) -> Any:
    """A copy with these texts at the ends of their routes."""
    if isinstance(value, str | bytes | bytearray):
        data = texts[0][1]
        return decode(data) if isinstance(value, str) else type(value)(data)
    below: dict[Any, list[tuple[Route, bytes]]] = {}
    for route, data in texts:
        below.setdefault(route[0], []).append((route[1:], data))
    if type(value) in (list, tuple):
        return type(value)(with_texts(item, below[n]) if n in below else item for n, item in enumerate(value))
    fields = value if isinstance(value, dict) else attributes(value)
    changes = {name: with_texts(fields[name], inner) for name, inner in below.items()}
    rebuilt = copy.copy(value)
    if isinstance(value, dict):
        rebuilt.update(changes)
    else:
        set_attributes(rebuilt, changes)
    return rebuilt
