"""A record as a row of `tipstaff log`. What a later release may write is shown as it stands."""

import json
from typing import Any

from tipstaff._audit import asking
from tipstaff._audit.words import LATE, PROMPTED, UNREPORTED, own_reason, unredacted, why
from tipstaff._cli.stored import local_time
from tipstaff._cli.table import WIDEST

HEADINGS = ("TIME", "AGENT", "SESSION", "TOOL", "VERDICT", "WHY", "OUTCOME", "ARGUMENTS")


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
    return [when, *names, why(record), _result(record, outcome), _json(record.get("args"))]


def notes(record: Any, outcome: Any) -> list[str]:
    """What does not fit in the row: the reason for a deny or an ask, an edit, a leak, a broken file, and who
    answered.
    """
    lines = [reason] if (reason := own_reason(record)) else []
    before, after = record.get("original_args"), record.get("args")
    if isinstance(before, dict) and isinstance(after, dict):
        same = {name for name in before.keys() & after.keys() if _json(before[name]) == _json(after[name])}
        for label, args in (("before the edit:", before), ("after the edit: ", after)):
            lines.append(f"{label} {_json({name: args[name] for name in args if name not in same})}")
    if record["kind"] == "event":
        return lines
    lines += _broken_edits(record)
    if left := unredacted(outcome):
        lines.append(left)
    if record.get("approver") and len(_result(record, outcome)) > WIDEST:
        lines.append(asking.ending(record))  # The row cuts the names short.
    if answers := asking.other_answers(record):
        lines.append(f"answers: {', '.join(answers)}")
    if ids := asking.requests(record):
        lines.append(f"request: {', '.join(ids)}")  # The row of each answer has the same id.
    return lines


def _broken_edits(record: Any) -> list[str]:
    trace = trace if isinstance(trace := record.get("trace"), list) else []
    rows = (row for row in trace if isinstance(row, list) and len(row) > 4)
    return [f"broken edit: {row[4]}" for row in rows if row[3] == "broken edit"]


def _result(record: Any, outcome: Any) -> str:
    if outcome and outcome["outcome"] == "unreported":
        result = UNREPORTED
    elif outcome or record.get("ran"):
        result = f"ran: {outcome['outcome']}" if outcome else "started"
        result += ", redacted" if outcome and outcome.get("redacted") else ""
    elif record.get("prompted"):
        result = PROMPTED
    else:
        result = "not run" if record.get("approval") == "pending" else "refused"
    if asked := asking.ending(record):
        return f"{result} ({asked})"
    if record.get("late"):
        return f"{result} ({LATE})"
    if record.get("ran") and record["verdict"] != "allow":
        return f"{result} ({record.get('mode')} mode)"
    return result


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
