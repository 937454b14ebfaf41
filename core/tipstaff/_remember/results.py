"""Finds the objects in a tool's result."""

import re
from collections.abc import AsyncIterable, Iterable, Iterator
from typing import Any

from tipstaff._base.limits import VALUE_DEPTH
from tipstaff._classification.shapes import is_mcp_result
from tipstaff._reading.values import MARKER_START, UNREADABLE, from_json, simpler

STREAM_ITEMS = 10_000
_TEXT_BLOCK = {"type", "text", "annotations", "meta", "_meta"}
_STRING_OR_MARKER = re.compile(rf'"(?:[^"\\]|\\.)*+"?|({re.escape(MARKER_START)}[^\]"\\]{{0,200}}\])', re.S)


def objects_in(result: Any, depth: int = 0) -> Iterator[Any]:
    """Each object as a `dict`, and UNREADABLE for a part that may hold some and cannot be read."""
    if depth > VALUE_DEPTH:
        yield UNREADABLE
        return
    if is_mcp_result(result):
        result = _content(result.model_dump(by_alias=True))
    value = simpler(result)
    if type(value) is bytes:
        value = value.decode(errors="replace")
    if type(value) is str:
        value = _parsed(value)
    if type(value) is list:
        for item in value:
            yield from objects_in(item, depth + 1)
    elif type(value) is dict:
        if value.get("type") == "text" and "text" in value and value.keys() <= _TEXT_BLOCK:
            yield from objects_in(value["text"], depth + 1)
        else:
            yield value
    elif value is UNREADABLE or (type(value) is not str and isinstance(value, Iterable | AsyncIterable)):
        yield UNREADABLE  # Reading a generator or a cursor would use it up.
    elif value is not result and type(value) is not str:
        yield from objects_in(value, depth + 1)


def of_stream(items: list[Any]) -> Any:
    """What a stream comes to: its items, or the one JSON text that they are the pieces of."""
    if len(items) > STREAM_ITEMS:
        return [*items, UNREADABLE]
    if all(type(item) is str for item in items) and type(whole := _parsed("".join(items))) in (dict, list):
        return whole
    return items


def _content(result: dict[str, Any]) -> Any:
    if result["isError"]:
        return None
    if (structured := result.get("structuredContent")) is None:
        return [block for block in result["content"] if block["type"] == "text"]
    # The MCP SDK wraps a list or a text in this way, since structured content must be an object.
    return structured["result"] if type(structured) is dict and [*structured] == ["result"] else structured


def _parsed(text: str) -> Any:
    if MARKER_START not in text or text.lstrip()[:1] not in ("{", "["):
        return from_json(text)
    # A marker stands without quotes where a number was redacted.
    value = from_json(_STRING_OR_MARKER.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text))
    return UNREADABLE if type(value) is str else value
