"""What the hook can say to Claude Code. An empty reply leaves everything as it was."""

from typing import Any

from tipstaff._hook.event import AFTER, BEFORE, Event
from tipstaff._hook.outputs import has_known_shape, withheld_output

Reply = dict[str, Any]
BLOCKS = 2
"""The exit code that blocks."""


def specific(event: Event, **fields: object) -> Reply:
    given = {name: value for name, value in fields.items() if value is not None}
    return {"hookSpecificOutput": {"hookEventName": event.name, **given}} if given else {}


def stop(reason: str) -> Reply:
    """Ends the agent's turn before the model reads anything more."""
    return {"continue": False, "stopReason": reason}


def withhold(event: Event, notice: str) -> Reply:
    """Claude Code shows the original if it rejects the replacement, so where it may, the turn ends."""
    reply = specific(
        event, updatedToolOutput=withheld_output(event.tool, event.fields.get("tool_response"), notice)
    )
    return reply if has_known_shape(event.tool) else reply | stop(notice)


def block(event: Event, reason: str) -> Reply:
    if event.name == BEFORE:
        return specific(event, permissionDecision="deny", permissionDecisionReason=reason)
    return {"decision": "block", "reason": reason} | (withhold(event, reason) if event.name == AFTER else {})
