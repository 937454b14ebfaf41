"""The events after a tool: they finish its call, and replace what the model may not read."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from tipstaff._classification.redaction import Withheld, label_notice, withheld
from tipstaff._decision import ToolDenied
from tipstaff._engine.adoption import adopt
from tipstaff._engine.engine import Engine
from tipstaff._engine.running import Host, Running
from tipstaff._hook import admissions, outputs, tools
from tipstaff._hook.entries import Entry
from tipstaff._hook.event import FAILED, Event
from tipstaff._hook.options import Options
from tipstaff._hook.reply import Reply, specific, withhold

_UNREDACTED = "%s failed in call %s, and its error stays unredacted in the conversation. It holds: %s."
_STOPPED = (
    "Tipstaff stopped the agent before it read an error that the policy hides. "
    "Use /rewind or /clear, or your next prompt will send it to the model."
)


def finish(engine: Engine, event: Event, options: Options) -> Reply:
    attempt = tools.attempt_of(engine, event, options)
    entry = Entry.of(engine.store, event, options)
    call, kept, was_started = tools.digest_of(attempt), entry.fields, entry.is_started
    is_same = kept.get("call") == call or (event.tool in tools.INTERACTIVE and kept.get("tool") == event.tool)
    is_admitted = is_same and entry.state != "over"
    # A repeated event is redacted again, and not recorded again.
    is_first = not (is_same and entry.state == "over") and entry.become("over", {"call": call})
    if is_admitted:
        admission = admissions.restored(kept, engine, attempt.tool, event.args, event.session)
        is_forbidden = False
    else:
        # The hook is new to this session, or something changed the input after the admission.
        if was_started and is_first:
            _record_unreported(engine, kept, event, options)
        admission, is_forbidden = adopt(attempt)
    if type(milliseconds := event.fields.get("duration_ms")) is int and 0 <= milliseconds < 10**10:
        admission = admission._replace(started=time.perf_counter() - milliseconds / 1000)
    running = Running(engine, admission)
    if is_first:
        running.confirm()
    else:
        running.mark_session()
    if event.name != FAILED:
        return _replacement(running, event, is_first, is_forbidden)
    if is_first and (reason := _record_failure(running, event)):
        entry.become("over", {"call": call, "stop": reason})  # Only the batch's event can end the turn.
    return {}


def give_up_on(engine: Engine, event: Event, options: Options, entries: Sequence[Entry]) -> None:
    """No event tells of a call that Claude Code or the person refused. Should one come, its outcome wins."""
    for entry in entries:
        if entry.become("unreported", entry.fields):
            _record_unreported(engine, entry.fields, event, options)


def _record_unreported(engine: Engine, fields: dict[str, Any], event: Event, options: Options) -> None:
    admission = admissions.restored(
        fields, engine, tools.tool_named(fields["tool"], options), {}, event.session
    )
    Running(engine, admission).interrupted("unreported")


def _replacement(running: Running, event: Event, records: bool, is_forbidden: bool) -> Reply:
    output = event.fields["tool_response"]
    given = outputs.without_counts(event.tool, output)
    try:
        if is_forbidden:
            problem = withheld("the call was not judged before it ran, and the policy denies it")
            raise running.withheld(problem) if records else problem
        if records:
            shown = running.succeeded(given, Host(data_part=partial(outputs.text_of, event.tool)))
        else:
            shown = running.assessment.redact(given).value
    except (ToolDenied, Withheld) as refusal:
        return withhold(event, str(refusal))
    if shown is given or shown == given:
        return {}
    if label := running.admission.hidden_by:
        return withhold(event, label_notice(label))
    return specific(event, updatedToolOutput=outputs.with_counts(shown, output))


def _record_failure(running: Running, event: Event) -> str | None:
    """No reply can replace an error. Gives a reason to end the turn, where the policy forbids all of it."""
    if event.fields.get("is_interrupt") is True:
        running.interrupted("cancelled")
        return None
    if not (kinds := running.failed_openly(event.fields["error"])):
        return None
    logging.getLogger("tipstaff").warning(
        _UNREDACTED, event.tool, running.admission.watch.run.id, ", ".join(kinds)
    )
    try:
        running.assessment.check_blocked(set(kinds))
    except Withheld:
        return _STOPPED
    return _STOPPED if running.admission.hidden_by else None
