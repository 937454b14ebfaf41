"""Audit records for tests that fill a store without an engine."""

import time

from tipstaff._audit.record import new_id


def call_record(**fields):
    return {
        "kind": "call", "id": new_id(), "time": time.time(), "agent": "bot", "session": "s", "context": {},
        "plugin": None, "tool": "read_file", "args": {"file_path": "notes/a.md"}, "args_digest": "0" * 32,
        "altered": [], "verdict": "allow", "gate": "permission", "step": "allow", "source": "tipstaff.yaml:3",
        "rule": "allow read_file", "reason": "", "trace": [], "policy": "1" * 16, "mode": "enforce",
        "ran": fields.get("verdict", "allow") == "allow",
    } | fields  # fmt: skip


def outcome_record(call, **fields):
    return {
        "kind": "outcome", "id": new_id(), "time": call["time"], "call": call["id"], "outcome": "ok",
        "seconds": 0.25, "redacted": [], "detected": [],
    } | fields  # fmt: skip
