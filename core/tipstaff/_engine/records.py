"""Builds audit records: secrets masked, large values cut."""

import json
from collections.abc import Mapping
from typing import Any

from tipstaff._approvals.request import Heard
from tipstaff._arguments.snapshot import Snapshot, as_json, caller
from tipstaff._audit.record import CallRecord, new_id
from tipstaff._base.digest import digest
from tipstaff._base.names import server_of
from tipstaff._decision import Decision
from tipstaff._engine.judgement import Judgement
from tipstaff._policy.policy import Policy
from tipstaff._reading.tool import Tool

ARGUMENT_CHARS = 16_384
_ARGUMENTS_KEPT, _START_KEPT, _TRACE_KEPT, _NAME_KEPT = 64, 512, 32, 256
_encode_in_pieces = json.JSONEncoder(default=lambda value: "<object>").iterencode


def judged(judgement: Judgement, decision: Decision, *, ran: bool) -> CallRecord:
    case, assessment = judgement.case, judgement.assessment
    call, snapshot = case.call, case.snapshot
    record = _record(case.tool, call.session, case.policy, decision, case.now, ran)
    # It covers generated values too, since it stands for whatever was masked or cut.
    record["args_digest"] = (
        case.digest if snapshot.generated is None else snapshot.digest(caller(call.agent, call.tool))
    )
    if case.observing:
        record["mode"] = "observe"
    if call.context:
        record["context"] = _stored(masked(judgement, call.context))
    if assessment and assessment.args_are_clean and snapshot.is_json and snapshot.size <= ARGUMENT_CHARS:
        record["args"] = snapshot.value
    else:
        clean = assessment and assessment.args_are_clean
        _set_args(record, snapshot.value, snapshot.value if clean else masked(judgement, snapshot.value))
    if not judgement.stands_alone:
        record["trace"] = [list(map(str, entry)) for entry in decision.trace[:_TRACE_KEPT]]
    return record


def unjudged(
    tool: Tool, args: object, session: str, policy: Policy, decision: Decision, now: float
) -> CallRecord:
    """The record of a call that ended in an error, perhaps because of its arguments."""
    record = _record(tool, session, policy, decision, now, ran=False)
    try:
        snapshot = Snapshot(args if isinstance(args, Mapping) else {"...": args})
        record["args_digest"] = snapshot.digest()
        _set_args(record, snapshot.value, policy.classifier.mask(snapshot.value))
    except Exception:
        record["args"], record["altered"] = {"...": "not recorded"}, ["..."]
    return record


def pending(record: CallRecord) -> CallRecord:
    """A record of its own for the time in which a person is being asked about this call."""
    waiting = record.copy()
    waiting["id"], waiting["ran"], waiting["approval"] = new_id(), False, "pending"
    waiting.pop("approver", None)
    return waiting


def add_original(record: CallRecord, original: Judgement | None, edited: Judgement) -> None:
    """`original` is the call as the model made it, where a person has edited it since."""
    if original is not None:
        record["original_args"] = _stored(masked(edited, original.case.snapshot.value, original))


def add_heard(record: CallRecord, heard: Heard) -> None:
    if heard.requests:
        record["requests"] = list(heard.requests)
    if heard.answers:
        record["answers"] = [
            {"by": each.by, "approved": each.approved, "groups": list(each.groups)} for each in heard.answers
        ]


def masked(judgement: Judgement, values: Mapping[str, Any], *others: Judgement) -> Any:
    """`others` are further versions of the call, whose secrets the values may quote."""
    echoes = [echo for each in (judgement, *others) if each.assessment for echo in each.assessment.echoes]
    return judgement.case.policy.classifier.mask(values if type(values) is dict else dict(values), echoes)


def _record(
    tool: Tool, session: str, policy: Policy, decision: Decision, now: float, ran: bool
) -> CallRecord:
    finding = decision._finding
    record: CallRecord = {
        "kind": "call",
        "id": new_id(),
        "time": now,
        "agent": tool.agent,
        "session": session,
        "context": {},
        "plugin": tool.plugin,
        "tool": policy.mask_rule(tool.name)[:_NAME_KEPT],
        "args": {},
        "args_digest": "",
        "altered": [],
        "verdict": str(finding.verdict),
        "gate": decision.gate,
        "step": finding.step,
        "source": finding.source,
        "rule": decision.rule,
        "reason": decision.reason,
        "trace": [],
        "policy": policy.digest,
        "mode": "enforce",
        "ran": ran,
    }
    if server := server_of(tool.name):
        record["server"] = server
    if tool.root is not None:
        record["root"] = tool.root
    return record


def _set_args(record: CallRecord, args: Mapping[str, Any], masked_args: Any) -> None:
    stored = record["args"] = _stored(masked_args)
    record["altered"] = [
        name for name in stored if name not in args or not _is_same(stored[name], args[name])
    ]


def _is_same(stored: Any, given: Any) -> bool:
    """Other objects are never compared, since an array's answer is neither true nor false."""
    if type(stored) is not type(given):
        return False
    if type(stored) is dict:
        return stored.keys() == given.keys() and all(
            _is_same(item, given[key]) for key, item in stored.items()
        )
    if type(stored) is list:
        return len(stored) == len(given) and all(map(_is_same, stored, given))
    return bool(stored == given)


def _stored(values: Mapping[str, Any]) -> dict[str, Any]:
    items = list(values.items())
    stored = {name[:_NAME_KEPT]: _cut(value) for name, value in items[:_ARGUMENTS_KEPT]}
    if len(items) > _ARGUMENTS_KEPT:
        stored["..."] = f"{len(items) - _ARGUMENTS_KEPT} more arguments"
    return stored


def _cut(value: Any) -> Any:
    if isinstance(value, str):
        if len(value) <= ARGUMENT_CHARS:
            return value
        return f"{value[:_START_KEPT]}... [cut from {len(value)} characters, sha256 {digest(value)}]"
    start = ""
    for piece in _encode_in_pieces(value):
        if len(start := start + piece) > ARGUMENT_CHARS:
            return f"{start[:_START_KEPT]}... [cut; the record's args_digest covers all of it]"
    return as_json(value)
