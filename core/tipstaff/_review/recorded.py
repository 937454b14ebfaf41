"""A call from the audit log, as far as it can be judged again."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tipstaff._audit.record import CallRecord
from tipstaff._engine.engine import Engine
from tipstaff._finding import ASK, Verdict
from tipstaff._permission.case import Case
from tipstaff._reading.tool import Tool
from tipstaff._reading.values import MARKER_START

_MARKER = re.compile(re.escape(MARKER_START) + r"[^\]\n]*\]")
_UNAPPROVED = ("rejected", "timeout", "unavailable", "outdated", "cancelled", "pending")


def each_once(records: Iterable[CallRecord]) -> Iterator[CallRecord]:
    """Without the row that said a person was being asked, where a later one says how that call ended.

    `records` come oldest first. A queued request's `pending` ends its call, so it stays.
    """
    waiting: dict[str, list[CallRecord]] = {}
    for record in records:
        if approval := record.get("approval"):
            args = record.get("original_args", record["args"])
            call = repr((record["agent"], record["session"], record["tool"], args))
            if approval == "pending" and not record.get("requests"):
                waiting.setdefault(call, []).append(record)
                continue
            # A prompt has one row, so any others are of calls that were declined. A suspension may have more.
            if (asked := waiting.pop(call, None)) and asked.pop().get("prompted"):
                waiting[call] = asked
        yield record
    for asked in waiting.values():
        yield from asked


def tool_in(record: CallRecord, engine: Engine) -> Tool:
    """The record has the plugin and root of that very call, and the catalogue has the rest."""
    tool = engine.catalogue.described(record["tool"], record["agent"], None).tool
    return tool._replace(plugin=record.get("plugin"), root=record.get("root"))


def verdict_in(record: CallRecord) -> Verdict:
    """The policy's verdict. An ask that nobody approved is recorded as the deny that it ended in."""
    return ASK if record.get("approval") in _UNAPPROVED else Verdict(record["verdict"])


def arguments_in(record: CallRecord) -> dict[str, Any]:
    """Without the log's own markers, which the classification gate would refuse in a write."""
    args = record["args"]
    return {**args, **{name: _unmarked(args[name]) for name in record["altered"] if name in args}}


def altered_context(record: CallRecord) -> set[str]:
    """The names in the context whose values were masked or cut. A record lists only such arguments."""
    shown = {name: repr(value) for name, value in record["context"].items()}
    return {name for name, text in shown.items() if MARKER_START in text or "... [cut" in text}


def counted_by_budgets(case: Case, source: str) -> set[str]:
    """The names in `args`, or in `context`, that the tool's budgets look at."""
    names: list[str] = []
    for rule in case.policy.budgets.naming(case.tool):
        budget = case.policy.budgets.rules[rule]
        names += [*budget.per, *(f"args.{name}" for name in (*rule.when, budget.sum) if name)]
    return {name.split(".")[1] for name in names if name.startswith(f"{source}.")}


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_unmarked, value))
    return _MARKER.sub("masked", value) if isinstance(value, str) else value
