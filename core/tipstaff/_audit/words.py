"""A record in plain words: what the console shows, and so what a search must find.

A device or a later release may have written the record. What is not known here is shown as it stands.
"""

import json
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from tipstaff._audit import asking
from tipstaff._decision import is_stock

# These share their steps with other findings, so the start of the rule or the source tells them apart.
_BY_RULE = {
    "safety gate ": "a safety gate",
    "an ask needs the requester's name": "no requester",
    "The answer that it carries ": "a late or used answer",
    "It is not known where the server ": "a relative path",
}
_BY_SOURCE = {
    "safety_gate:": "a safety gate",
    "floor:crossover": "untrusted content",
    "floor:": "the floor",
    "budget:": "over a budget",
    "tipstaff.lock:": "not as pinned",
    "tipstaff.lock": "a broken lock",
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
_BADGES = {"allow": "Allowed", "ask": "Asked", "deny": "Denied"}
_FACTS = ("agent", "device", "session", "plugin", "server", "mode", "policy", "id")
_CELL_CHARACTERS = 200
_UNLABELLED = "unlabelled data"
UNREPORTED, LATE, PROMPTED = "no run reported", "judged afterwards", "may have run"

OWN = " ".join(
    [
        *(words for table in (_BY_RULE, _BY_SOURCE, _BY_STEP, _BADGES) for words in table.values()),
        asking.OWN_WORDS,
        *_FACTS,
        UNREPORTED,
        LATE,
        PROMPTED,
        _UNLABELLED,
        "Not redacted",
        "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec UTC None Result Why Answers Redacted request",
        "did not run started ran observe mode Approval Rejection Change as told by decides",
    ]
).lower()
"""Every word that a page may add to a record's own. A search for one cannot skip any record."""

as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Line(NamedTuple):
    """A row of the console's log, in the order that it reads. Any part may be empty."""

    time: str
    who: str
    session: str
    told_by: str
    what: str
    about: str
    badge: str
    ending: str = ""
    result: str = ""
    answers: str = ""
    request: str = ""
    why: str = ""
    reason: str = ""
    source: str = ""


def line(record: Any, outcome: Any) -> Line:
    when, ids = moment(record["time"]), asking.requests(record)
    if record["kind"] == "event":
        about, badge = _cut(detail(record.get("detail"))), "Answer" if ids else "Change"
        whole = Line(when, record["by"], "", told_by(record), event_name(record), about, badge)
    else:
        names = record["agent"], record["session"], "", record["tool"]
        whole = Line(
            when,
            *names,
            about=" ".join(f"{name}: {text}" for name, text, _ in gist(record.get("args"))),
            badge=_BADGES[record["verdict"]],
            ending=asking.ending(record),
            result=_result(record, outcome),
            answers=", ".join(asking.other_answers(record)),
            why=why(record),
            reason=own_reason(record),
            source=str(record.get("source") or ""),
        )
    return Line(*map(_cut, whole))._replace(about=whole.about, request=f"request {ids[-1]}" if ids else "")


def gist(args: Any) -> Iterator[tuple[str, str, bool]]:
    """As many arguments as fit in a row: each name, its text or JSON, and whether that is JSON."""
    room = _CELL_CHARACTERS
    for name, value in args.items() if isinstance(args, dict) else ():
        if room <= 0:
            yield _cut(name), "…", False
            return
        is_json = not isinstance(value, str)
        yield _cut(name), (text := _cut(as_json(value) if is_json else value, room)), is_json
        room -= len(f"{name}: {text} ")


def facts(call: Any, outcome: Any) -> dict[str, str]:
    """The list at the top of a call's page."""
    listed = {
        "Result": what_happened(call, outcome),
        "Why": why(call),
        "Answers": ", ".join(asking.answers(call)),
        **{name.capitalize(): call.get(name) for name in _FACTS},
        "Redacted": outcome and _plain(outcome.get("redacted") or ""),
    }
    return {name: str(value) for name, value in listed.items() if value}


def why(call: Any) -> str:
    for field, table in (("rule", _BY_RULE), ("source", _BY_SOURCE)):
        text = str(call.get(field))
        for start, words in table.items():
            if text.startswith(start):
                return words
    if call.get("step") == "label" and str(call.get("rule")).endswith(" is unlabelled"):
        return _UNLABELLED
    return _BY_STEP.get(step := str(call.get("step", "")), step)


def own_reason(record: Any) -> str:
    """The reason for a deny or an ask, where it says more than `why` does."""
    reason = str(record.get("reason") or "")
    return "" if record.get("verdict") == "allow" or is_stock(reason) else reason


def what_happened(call: Any, outcome: Any) -> str:
    return "; ".join(filter(None, (asking.ending(call), _result(call, outcome))))


def _result(call: Any, outcome: Any) -> str:
    if not call.get("ran"):
        result = PROMPTED if call.get("prompted") else "did not run"
    elif not outcome:
        result = "started"
    elif outcome["outcome"] == "unreported":
        result = UNREPORTED
    else:
        result = "ran" if outcome["outcome"] == "ok" else f"ran: {outcome['outcome']}"
    if call.get("late"):
        result += f" ({LATE})"
    elif call.get("ran") and call.get("mode") == "observe" and call["verdict"] != "allow":
        result += " (observe mode)"
    return "; ".join(filter(None, (result, unredacted(outcome))))


def unredacted(outcome: Any) -> str:
    """What was found in a result or an error, and left there for the model to read."""
    return f"not redacted: {_plain(kinds)}" if (kinds := outcome and outcome.get("detected")) else ""


def event_name(event: Any) -> str:
    # One person's approval may not be enough, so its record is not called "Approved".
    if asking.requests(event):
        return "Approval" if event["event"].startswith("approve") else "Rejection"
    return str(event["event"]).replace("_", " ").replace("-", " ").capitalize()


def told_by(event: Any) -> str:
    return f"as told by {event['device']}" if event.get("device") else ""


def detail(value: Any) -> str:
    """An event's detail on one line, such as "agent: bot; devices: a, b"."""
    if not isinstance(value, dict):
        return _plain(value)
    return "; ".join(f"{name.replace('_', ' ')}: {_plain(item)}" for name, item in value.items())


def moment(seconds: float, hours: str = "%H:%M:%S") -> str:
    """In UTC, with the year where it is not this one."""
    then = time.gmtime(seconds)
    year = "" if then.tm_year == time.gmtime().tm_year else " %Y"
    return time.strftime(f"%d %b{year} {hours}", then).strip()


def _plain(value: Any) -> str:
    if value in (None, [], {}):
        return "none"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else as_json(value)


def _cut(text: str, room: int = _CELL_CHARACTERS) -> str:
    return text if len(text) <= room else f"{text[:room]}…"
