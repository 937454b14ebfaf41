"""Puts what a server returns into a form that the gates can read, and back again."""

import zlib
from collections.abc import Callable
from typing import Any

from mcp.types import INTERNAL_ERROR

from tipstaff._classification.redaction import is_notice
from tipstaff._mcp.messages import Json, is_new, part

_HOLDERS = ("content", "messages")


class _Media(int):
    """An image or a sound, which is not scanned. To the gates it is a number that tells it from others."""

    encoded: str


class Failed(Exception):
    """A tool's error, or a JSON-RPC error in its place. The gates redact the reply with the text."""

    def __init__(self, reply: Json) -> None:
        super().__init__(part(reply, "error").get("message") or "\n".join(_texts(part(reply, "result"))))
        self.reply = reply


def opened(result: Json) -> Json:
    """A copy with each image and sound out of the scanner's reach."""
    return _with_blocks(result, _opened)  # type: ignore[no-any-return]


def closed(result: Json) -> Json:
    return _with_blocks(result, _closed)  # type: ignore[no-any-return]


def for_gates(reply: Json) -> Json:
    """What a governed tool returns for this reply. A failure is raised."""
    if "error" in reply:
        raise Failed(reply)
    if (result := opened(reply["result"])).get("isError") is True:
        raise Failed({"result": result})
    return result


def reply_for(outcome: Json | Exception, notes: list[str], params: Json, has_output_schema: bool) -> Json:
    """What the client gets for the gates' result or error. `notes` tell of a person's edit."""
    if not isinstance(outcome, Exception):
        if is_notice(notice := outcome.get("redacted")):
            # A client rejects a success that lacks the structured content which the tool promised.
            return text_reply([str(notice), *notes], params, is_error=has_output_schema)
        result = outcome
    elif not (reply := outcome.reply if isinstance(outcome, Failed) else None):  # A label empties it.
        return text_reply([str(outcome)], params)
    elif "error" in reply:
        code = reply["error"].get("code")
        code = code if isinstance(code, int) else INTERNAL_ERROR
        return {"error": reply["error"] | {"code": code, "message": str(outcome)}}
    else:
        result = reply["result"]
    if notes:
        result = result | {"content": [*_blocks(result), *map(_text_block, notes)]}
    return {"result": closed(result)}


def text_reply(texts: list[str], params: Json, *, is_error: bool = True) -> Json:
    kind = {"resultType": "complete"} if is_new(params) else {}
    return {"result": {"content": list(map(_text_block, texts)), "isError": is_error, **kind}}


def stable_part(result: Json) -> Any:
    """What the model reads. A server may put a time or a trace id in `_meta`."""
    parts = [block.get("text", block) if isinstance(block, dict) else block for block in _blocks(result)]
    return parts[0] if len(parts) == 1 else parts or result.get("structuredContent")


def data_part(result: Json) -> Any:
    """What `remember` may keep. The SDK wraps a list or a text, since structured content was an object."""
    if (structured := result.get("structuredContent")) is None:
        return _texts(result)
    return (
        structured["result"] if isinstance(structured, dict) and [*structured] == ["result"] else structured
    )


def _blocks(result: Json) -> list[Any]:
    return blocks if isinstance(blocks := result.get("content"), list) else []


def _texts(result: Json) -> list[str]:
    texts = (block.get("text") for block in _blocks(result) if isinstance(block, dict))
    return [text for text in texts if isinstance(text, str)]


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _with_blocks(value: Any, change: Callable[[Json], Json]) -> Any:
    if isinstance(value, list):
        return [_with_blocks(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    return change(value) | {name: _with_blocks(value[name], change) for name in _HOLDERS if name in value}


def _opened(block: Json) -> Json:
    if block.get("type") in ("image", "audio") and isinstance(data := block.get("data"), str):
        media = _Media(zlib.crc32(data.encode(errors="replace")))
        media.encoded = data
        return block | {"data": media}
    return block


def _closed(block: Json) -> Json:
    if isinstance(media := block.get("data"), _Media):
        return block | {"data": media.encoded}
    return block
