"""JSON-RPC messages as plain data.

Each is parsed once and written anew, so no peer can read into its bytes what the gateway did not.
"""

import json
import logging
import math
from typing import Any

from mcp import types
from pydantic import BaseModel, ValidationError

from tipstaff._base.limits import MB, VALUE_BYTES
from tipstaff._errors import TipstaffError

Json = dict[str, Any]
Id = str | int

MESSAGE_BYTES = 2 * VALUE_BYTES
"""A server sends most results twice, as text and as structured content."""
TOO_LARGE = f"a message larger than the limit of {MESSAGE_BYTES // MB} MB"
NEW_REVISION, OLD_REVISION = "2026-07-28", "2025-11-25"
REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
CALL, CANCELLED, LISTEN = "tools/call", "notifications/cancelled", "subscriptions/listen"


class Ended(TipstaffError):
    """A peer is gone, or cannot be understood any more."""


class Malformed(Exception):
    """Its text quotes nothing of the message, which may hold a secret."""

    def __init__(self, problem: str, code: int = types.INVALID_REQUEST, message: Json | None = None) -> None:
        super().__init__(problem)
        id, is_request = as_id(part(message).get("id")), "method" in part(message)
        self.code, self.request_id, self.reply_id = (
            code,
            id if is_request else None,
            None if is_request else id,
        )


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("JSON has no such number")
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def parse(line: bytes, reply_to: Id | None = None) -> Json:
    """`reply_to` stands in for the id of a message that can only answer that request."""
    try:
        value = _decode(line.decode())
    except (ValueError, RecursionError):
        raise Malformed("a message is not JSON", types.PARSE_ERROR) from None
    return checked(value | {"id": reply_to} if reply_to is not None and isinstance(value, dict) else value)


def checked(value: object) -> Json:
    """The message with only the members of its kind. Some parsers would take a `Method` for `method`."""
    if not isinstance(value, dict):
        raise Malformed("a message must be one JSON object, and not a batch")
    model, id = model_of(value), value.get("id")
    message = {name: value[name] for name in _MEMBERS[model] if name in value}
    try:
        model.model_validate(message, strict=model is not types.JSONRPCError)
    except ValidationError:
        raise Malformed("a message is not valid JSON-RPC", message=message) from None
    if model is not types.JSONRPCNotification and as_id(id) is None:
        raise Malformed("an id must be text or a whole number")
    return message


_MEMBERS: dict[type[BaseModel], tuple[str, ...]] = {
    types.JSONRPCRequest: ("jsonrpc", "id", "method", "params"),
    types.JSONRPCNotification: ("jsonrpc", "method", "params"),
    types.JSONRPCResponse: ("jsonrpc", "id", "result"),
    types.JSONRPCError: ("jsonrpc", "id", "error"),
}


def model_of(message: Json) -> type[BaseModel]:
    """Chosen here, since the SDK's own union takes a request with a bad id for a notification."""
    if "method" in message:
        return types.JSONRPCRequest if "id" in message else types.JSONRPCNotification
    return types.JSONRPCResponse if message.get("error") is None else types.JSONRPCError


def encode(message: Json) -> bytes:
    return _encode(message).encode()


def as_id(value: Any) -> Id | None:
    return value if type(value) in (str, int) else None


def part(value: Any, *names: str) -> Json:
    """The object under these names, or an empty one where the peer sent something else."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def is_new(params: object) -> bool:
    """Whether a request is of the new revision. One connection may carry both."""
    return REVISION_KEY in part(params, "_meta")


def envelope(params: object) -> Json:
    """The parameters that make a request of the gateway's own one of the same revision and client."""
    meta = part(params, "_meta")
    kept = {key: meta[key] for key in (REVISION_KEY, CAPABILITIES_KEY, CLIENT_KEY) if key in meta}
    return {"_meta": kept} if is_new(params) else {}


def notification(method: str, params: Json | None = None) -> Json:
    return {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})


def request(id: Id, method: str, params: Json | None) -> Json:
    return notification(method, params) | {"id": id}


def response(id: Id | None, reply: Json) -> Json:
    """A reply is a response without its address: `{"result": ...}` or `{"error": ...}`."""
    return {"jsonrpc": "2.0", "id": id, **reply}


def reply_in(message: Json) -> Json:
    return {name: message[name] for name in ("result", "error") if name in message}


def failure(text: str, code: int = types.INTERNAL_ERROR) -> Json:
    return {"error": {"code": code, "message": text}}


def fault(error: Exception) -> Json:
    """Report a message that could not be handled. Another's error may quote a secret, so only its type is."""
    cause = str(error) if isinstance(error, TipstaffError) else type(error).__name__
    logging.getLogger("tipstaff").error("A message was not passed on: %s", cause)
    return failure("Tipstaff could not check this, and has withheld it. Its standard error says why.")
