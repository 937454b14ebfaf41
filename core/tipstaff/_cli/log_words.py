"""A record of the audit log in plain words. What a later release may write is shown as it stands."""

import json
from typing import Any

from tipstaff._audit import asking
from tipstaff._cli.stored import local_time
from tipstaff._cli.table import WIDEST
from tipstaff._decision import is_stock
from tipstaff._permission import requester

HEADINGS = ("TIME", "AGENT", "SESSION", "TOOL", "VERDICT", "WHY", "OUTCOME", "ARGUMENTS")

# These share their steps with rules, so the start of the source tells them apart.
_BY_SOURCE = {
    "floor:crossover": "untrusted content",
    "floor:": "the floor",
    "budget:": "over a budget",
    "session scope": "the session's scope",
}
_BY_STEP = {
    "paused": "the agent is paused",
    "undeclared": "not the agent's tool",
    "rate_limit": "refused too often",
    "floor": "the floor",
    "org_deny": "the org's policy",
    "deny": "a deny rule",
    "firm_ask": "an ask rule",
    "org_allow": "the org's policy",
    "plugin": "the plugin's autonomy",
    "ask": "an ask rule",
    "allow": "an allow rule",
    "tier": "the tier's default",
    "default": "no rule matched",
    "auto_approve": "approved by policy",
    "error": "an error",
    "label": "labelled data",
    "outward": "labelled data was read",
    "detect": "sensitive data",
    "marker": "a redaction marker",
    "spin": "repeated too often",
}


def cells(record: Any, outcome: Any) -> list[str]:
    when = local_time(record["time"])
    if record["kind"] == "event":
        return [
            when,
            "",
            "",
            f"[{record['event']}]",
            "",
            "",
            f"by {record['by']}",
            _json(record.get("detail")),
        ]
    names = [record[field] for field in ("agent", "session", "tool", "verdict")]
    return [when, *names, _why(record), _result(record, outcome), _json(record.get("args"))]


def notes(record: Any, outcome: Any) -> list[str]:
    """What does not fit in the row: the reason for a deny or an ask, an edit, and who answered."""
    lines = []
    if record.get("verdict") != "allow" and (reason := record.get("reason")) and not is_stock(reason):
        lines.append(str(reason))
    before, after = record.get("original_args"), record.get("args")
    if isinstance(before, dict) and isinstance(after, dict):
        same = {name for name in before.keys() & after.keys() if _json(before[name]) == _json(after[name])}
        for label, args in (("before the edit:", before), ("after the edit: ", after)):
            lines.append(f"{label} {_json({name: args[name] for name in args if name not in same})}")
    if record["kind"] == "event":
        return lines
    if record.get("approver") and len(_result(record, outcome)) > WIDEST:
        lines.append(asking.ending(record))  # The row cuts the names short.
    if answers := asking.other_answers(record):
        lines.append(f"answers: {', '.join(answers)}")
    if ids := asking.requests(record):
        lines.append(f"request: {', '.join(ids)}")  # The row of each answer has the same id.
    return lines


def _why(record: Any) -> str:
    step, source = str(record.get("step")), str(record.get("source"))
    if str(record.get("rule")).startswith("safety gate ") or source.startswith("safety_gate:"):
        return "a safety gate"
    if str(record.get("rule")).startswith(requester.RULE):
        return "no requester"
    by_source = (words for start, words in _BY_SOURCE.items() if source.startswith(start))
    return next(by_source, _BY_STEP.get(step, step))


def _result(record: Any, outcome: Any) -> str:
    if outcome or record.get("ran"):
        result = f"ran: {outcome['outcome']}" if outcome else "started"
        result += ", redacted" if outcome and outcome.get("redacted") else ""
    else:
        result = "not run" if record.get("approval") == "pending" else "refused"
    if asked := asking.ending(record):
        return f"{result} ({asked})"
    if record.get("ran") and record["verdict"] != "allow":
        return f"{result} ({record.get('mode')} mode)"
    return result


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
