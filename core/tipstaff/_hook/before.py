"""`PreToolUse`: admits a call, and tells Claude Code whether to refuse it, ask about it or carry on."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tipstaff._base.names import bare_name
from tipstaff._base.printable import printable
from tipstaff._decision import ToolDenied
from tipstaff._engine.consent import brief_reasons, round_for
from tipstaff._engine.drivers import hand_over
from tipstaff._engine.engine import Engine
from tipstaff._engine.life import Admitted, Attempt
from tipstaff._engine.turned_away import refuse
from tipstaff._errors import TipstaffError
from tipstaff._finding import ALLOW, ASK, SPIN
from tipstaff._hook import admissions, prompts, tools
from tipstaff._hook.entries import Entry
from tipstaff._hook.event import Event
from tipstaff._hook.options import Options
from tipstaff._hook.reply import Reply, block, specific
from tipstaff._reading import relative

_POLL_SECONDS = 0.05
_ADVICE = "Choosing not to be asked again does not stop this question. A change to the policy does."


def admit(engine: Engine, event: Event, options: Options, longest_wait: float) -> Reply:
    attempt = tools.attempt_of(engine, event, options)
    tools.enrol(engine, [event.tool], options)
    # Two settings files may each name this hook, and then the same event comes twice at once.
    while True:
        entry = Entry.of(engine.store, event, options)
        if entry.state == "admitted" and _still_stands(entry, attempt):
            return _reply(event, options, entry)
        if entry.state != "judging" and entry.become("judging"):
            break
        time.sleep(_POLL_SECONDS)
    try:
        _require_known_start(attempt)
        admitted = hand_over(attempt, longest_wait)
    except BaseException as error:
        with suppress(TipstaffError):
            entry.become(None)
        if isinstance(error, ToolDenied):
            return block(event, str(error))
        raise
    is_edited = admitted.args is not attempt.args
    prompts.note_if_scheduled(engine.store, event.tool, admitted.args)
    asks, reasons = round_for(admitted.judgement).keys, brief_reasons(admitted.judgement)
    fields = admissions.stored(admitted.running.admission)
    fields |= {"asks": asks, "reasons": reasons, "basis": _basis(admitted, is_edited)}
    if not entry.become("admitted", fields):
        raise TipstaffError("another event of this call came while it was being judged")
    return _reply(event, options, entry, admitted if is_edited else None)


def _require_known_start(attempt: Attempt) -> None:
    """Claude Code gives every server its roots, and a hook cannot stop that."""
    engine, tool, args, session = attempt[:4]
    profile_of = partial(engine.policy.profile_of, tool.name)
    if not relative.start_is_known(bare_name(tool.name) or "", args, profile_of, has_client_roots=True):
        refuse(engine, tool, args, relative.ADVICE, session)


def _basis(admitted: Admitted, is_edited: bool) -> str:
    """Why the call may go on."""
    if admitted.running.admission.deferred:
        return "prompt"
    if admitted.judgement.effect is ASK or is_edited:
        return "approved"
    return "allowed" if admitted.judgement.winner.verdict is ALLOW else "observed"


def _still_stands(entry: Entry, attempt: Attempt) -> bool:
    """A repeated event is judged again, but for the counts and totals that its first time has moved."""
    if entry.fields["call"] != tools.digest_of(attempt):
        return False
    judgement = attempt.engine.judge(
        attempt.tool, attempt.args, attempt.session, as_unspent=True, was_asked=True
    )
    keys = zip(judgement.obstacles, round_for(judgement).keys, strict=True)
    return all(key in entry.fields["asks"] or each.gate == SPIN or each.overrun for each, key in keys)


def _reply(event: Event, options: Options, entry: Entry, edited: Admitted | None = None) -> Reply:
    basis, decision, reason = entry.fields["basis"], None, None
    may_skip = event.tool not in tools.INTERACTIVE and event.fields.get("permission_mode") != "plan"
    may_skip &= not event.args.get("dangerouslyDisableSandbox")  # A rule on the command did not weigh that.
    if basis == "prompt":
        decision, reason = "ask", _question(entry.fields["reasons"])
    elif basis == "approved" and may_skip:
        decision, reason = "allow", "Tipstaff: a person approved this call."
    elif basis == "allowed" and may_skip and options.skips_prompt:
        decision, reason = "allow", "Tipstaff: the policy allows this call."
    return specific(
        event,
        permissionDecision=decision,
        permissionDecisionReason=reason,
        updatedInput=dict(edited.args) if edited else None,
        additionalContext=edited.note if edited else None,
    )


def _question(reasons: Sequence[str]) -> str:
    listed = "".join(f"- {printable(each)}\n" for each in reasons)
    return f"Tipstaff asks:\n{listed}{_ADVICE}"
