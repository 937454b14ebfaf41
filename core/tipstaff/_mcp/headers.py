"""The headers in which the new revision repeats parts of a request, for whatever routes it over HTTP."""

import base64
import json
import re
from collections.abc import Iterator

from tipstaff._mcp.messages import CALL, REVISION_KEY, Json, part

REVISION_HEADER = "mcp-protocol-version"
_NAMED_BY = {CALL: "name", "prompts/get": "name", "resources/read": "uri"}
_PLAIN = re.compile(r"(?!=\?base64\?)(?:[!-~](?:[ -~]*[!-~])?)?")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def routing_headers(request: Json, schema: Json | None) -> dict[str, str]:
    """They are made from the request as it is sent, and so from the arguments that were judged."""
    method, params = request["method"], request["params"]
    name = params.get("taskId" if method.startswith("tasks/") else _NAMED_BY.get(method))
    headers = {REVISION_HEADER: params["_meta"][REVISION_KEY], "mcp-method": method, "mcp-name": name}
    headers.update(_mirrored(schema or {}, part(params, "arguments")))
    return {key: _spelt(value) for key, value in headers.items() if isinstance(value, str | int | float)}


def _mirrored(schema: Json, arguments: Json) -> Iterator[tuple[str, object]]:
    for name, value in arguments.items():
        described = part(schema, "properties", name)
        if isinstance(header := described.get("x-mcp-header"), str) and _TOKEN.fullmatch(header):
            yield f"mcp-param-{header}", value
        elif described and isinstance(value, dict):
            yield from _mirrored(described, value)


def _spelt(value: str | float) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if _PLAIN.fullmatch(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="
