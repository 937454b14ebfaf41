"""One of Claude Code's events, checked for the fields that the hook relies on."""

import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from tipstaff._base.limits import MB, VALUE_BYTES
from tipstaff._errors import TipstaffError

PROMPT, BEFORE, AFTER = "UserPromptSubmit", "PreToolUse", "PostToolUse"
FAILED, BATCH = "PostToolUseFailure", "PostToolBatch"
EVENT_BYTES = 4 * VALUE_BYTES + MB
"""Room for arguments and a result that are each past their own limit, so that the usual refusal is given."""

_CALL: dict[str, type] = {"cwd": str, "tool_name": str, "tool_input": dict, "tool_use_id": str}
_NEEDS: dict[str, dict[str, type]] = {
    PROMPT: {"prompt": str},
    BEFORE: _CALL,
    AFTER: {**_CALL, "tool_response": object},
    FAILED: {**_CALL, "error": str},
    BATCH: {"tool_calls": list},
}
_NOT_EMPTY = ("session_id", "tool_name", "tool_use_id")


class Event(NamedTuple):
    name: str
    fields: dict[str, Any]

    @property
    def session(self) -> str:
        return self.fields["session_id"]  # type: ignore[no-any-return]

    @property
    def tool(self) -> str:
        return str(self.fields.get("tool_name", "the tool"))

    @property
    def args(self) -> dict[str, Any]:
        return self.fields["tool_input"]  # type: ignore[no-any-return]

    def check(self) -> None:
        for name, kind in {"session_id": str, **_NEEDS[self.name]}.items():
            value = self.fields.get(name)
            if name not in self.fields or not isinstance(value, kind) or (name in _NOT_EMPTY and not value):
                raise TipstaffError(f"the {self.name} event has no usable `{name}`")
            if name == "cwd" and not os.path.isabs(str(value)):
                raise TipstaffError(f"the {self.name} event's `cwd` is not an absolute path")


def read_event(read: Callable[[int], bytes]) -> Event:
    """Only its name is checked here, so that any other fault can be answered in this event's own form."""
    if len(data := read(EVENT_BYTES + 1)) > EVENT_BYTES:
        raise TipstaffError(f"the event is larger than the limit of {EVENT_BYTES >> 20} MB")
    try:
        fields = json.loads(data.decode())
    except (ValueError, RecursionError) as error:
        raise TipstaffError(f"standard input does not hold an event as JSON: {error}") from None
    name = fields.get("hook_event_name") if isinstance(fields, dict) else None
    if not isinstance(name, str):
        raise TipstaffError("the event has no `hook_event_name`")
    if name not in _NEEDS:
        raise TipstaffError(f"it has no answer to {name[:60]!r}; set it only for {', '.join(_NEEDS)}")
    return Event(name, fields)
