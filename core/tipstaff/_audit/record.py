"""The audit record. The store adds its place in the hash chain."""

import os
import time
from typing import Any, Literal, NotRequired, TypedDict


class CallRecord(TypedDict):
    """A verdict that took effect. Where `ran` is true, it was committed before the tool started.

    The exceptions are a `late` record, and a call that was approved in another program's own prompt.
    """

    kind: Literal["call"]
    id: str
    time: float
    agent: str
    session: str
    context: dict[str, Any]
    plugin: str | None
    tool: str
    args: dict[str, Any]
    """Plain JSON, with secrets masked and large values cut."""
    args_digest: str
    altered: list[str]
    """The arguments that were masked or cut."""
    verdict: str
    gate: str
    step: str
    source: str
    rule: str
    reason: str
    trace: list[list[str]]
    """Rows of gate, step, verdict, source, rule and effect. Empty where one finding stood alone."""
    policy: str
    """The policy's digest."""
    mode: str
    ran: bool
    approval: NotRequired[str]
    """For an ask: how it ended, such as approved or pending. docs/reference/audit.md lists them all."""
    original_args: NotRequired[dict[str, Any]]
    """Where a person edited the call: the arguments before that, masked and cut as `args` are."""
    approver: NotRequired[str]
    """Whose answer decided, also on a call that their approval for the session covered."""
    answers: NotRequired[list[dict[str, Any]]]
    """Everyone who answered, in order, each with `by`, `approved` and `groups`."""
    requests: NotRequired[list[str]]
    """The ids of the call's queued requests. The event of each answer names one as its `request`."""
    late: NotRequired[bool]
    """Tipstaff heard of the call only after its tool had run, so the verdict had no effect."""
    prompted: NotRequired[bool]
    """Another program asks the person and then starts the tool itself, so it may have run despite `ran`."""
    server: NotRequired[str]
    root: NotRequired[str]
    """The tool's own root folder, where it has one."""
    device: NotRequired[str]
    """On a record that a console took in: where it came from."""


class OutcomeRecord(TypedDict):
    kind: Literal["outcome"]
    id: str
    time: float
    call: str
    """The id of the call's record."""
    outcome: Literal["ok", "error", "cancelled", "suspended", "withheld", "unreported"]
    seconds: float
    redacted: list[str]
    """The detectors and labels that removed something."""
    detected: list[str]
    """Those that found something and, by their action or in audit mode, left it."""
    device: NotRequired[str]


class EventRecord(TypedDict):
    """Something that a person did, such as a pause or a change of scope."""

    kind: Literal["event"]
    id: str
    time: float
    event: str
    by: str
    detail: dict[str, Any]
    device: NotRequired[str]


Record = CallRecord | OutcomeRecord | EventRecord


RECORD_VERSION = 1


def new_id() -> str:
    """Unique, and in order of time, so that an index of ids grows only at its end."""
    return ((time.time_ns() // 1_000_000).to_bytes(6) + os.urandom(8)).hex()


def event(name: str, by: str, **detail: Any) -> EventRecord:
    return {"kind": "event", "id": new_id(), "time": time.time(), "event": name, "by": by, "detail": detail}
