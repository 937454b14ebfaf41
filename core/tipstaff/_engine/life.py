"""The life of a call, up to its tool: judge, ask, judge again, admit.

`admit` is a generator. It yields each question and is sent the reply, so one piece of code serves sync and
async callers, whose drivers only wait. It returns the admitted or replayed call, or raises `ToolDenied`.
"""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from tipstaff._approvals.one_question import Asking, for_new_question, for_old_question
from tipstaff._approvals.quorum import NotCounted
from tipstaff._approvals.request import Answer, Dismissed, Heard, Unanswered, as_heard
from tipstaff._approvals.suspension import RAN, SESSION_ENDED, WITHDRAWN, Journal, Suspension, replays
from tipstaff._approvals.ways import ByPrompt, ByQueue, BySuspension, Handover, first_available
from tipstaff._arguments.binding import Rebind, Values
from tipstaff._arguments.edits import apply_edit
from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._audit.record import CallRecord
from tipstaff._base.session_state import Passage, Run, SessionState, View
from tipstaff._budgets.charges import receipt
from tipstaff._budgets.tally import spends, tally
from tipstaff._crossover import rule as crossover
from tipstaff._decision import ToolDenied
from tipstaff._engine import records, refusals
from tipstaff._engine.consent import (
    UNASKED,
    Consent,
    Question,
    brief_reasons,
    quorum_for,
    remembered_by,
    round_for,
    subject,
)
from tipstaff._engine.edit_note import edit_note
from tipstaff._engine.engine import Engine
from tipstaff._engine.judgement import Judgement, recounted
from tipstaff._engine.replays import Replayed
from tipstaff._engine.running import Admission, Deferred, Running
from tipstaff._errors import StateError
from tipstaff._finding import ALLOW, ASK, DENY, PERMISSION
from tipstaff._permission import rate_limit
from tipstaff._reading.tool import Tool
from tipstaff._remember.keeping import Lookup
from tipstaff._state.store import Transaction

_CANNOT_ASK = "the framework could not ask about a call to {}; its page in the docs says what that needs"


class Attempt(NamedTuple):
    """A call that a program wants to make."""

    engine: Engine
    tool: Tool
    args: Values
    session: str
    rebind: Rebind | None = None
    """Validates and completes arguments that a person has edited."""
    schema: Schema | None = None
    suspension: Suspension | None = None
    """The framework's own way to wait for a person, where it has one just now."""
    on_edit: Callable[[str], object] | None = None
    """Takes the note that tells a model of a person's edit."""
    handover: Handover | None = None


class Admitted(NamedTuple):
    args: Values
    """What the tool gets: the caller's own objects, or an approved edit."""
    snapshot: Snapshot
    """The copy of them that was judged."""
    running: Running
    note: str | None
    """What to tell the model, where a person has edited the call."""
    judgement: Judgement


def admit(attempt: Attempt) -> Generator[Question, object, Admitted | Replayed]:
    engine, tool, args, session, _, _, suspension, _, _ = attempt
    consent, journal = UNASKED, None
    original: Judgement | None = None  # The call as the model made it, once a person has edited it.
    try:
        may_replay = suspension is not None and replays(suspension)
        unchecked_view = None if may_replay else engine.store.last_view(session)
        view: View | None = None  # The session, where the turn before has just read it.
        for turn in count():
            # Judge. This is done afresh after every answer, so no approval outlives a new deny.
            # The first turn leaves the budgets' totals to the admission, unless a person must see them.
            if turn == 0 and unchecked_view is not None:
                judgement = _judge_before_reading(attempt, unchecked_view)
            else:
                judgement = engine.judge(
                    tool, args, session, as_unspent=turn == 0, was_asked=consent is not UNASKED, view=view
                )
                view = None
            if turn == 0 and judgement.effect is ASK and judgement.case.tallies:
                continue
            if suspension is not None and journal is None and replays(suspension):
                journal = Journal.of(engine.store, session, suspension, judgement.case.digest)

            # Ask. An edit replaces the arguments, and the answer then covers the edited call.
            promised: Consent | None = None  # The consent that there will be if a prompt is approved.
            if journal is not None or judgement.effect is ASK:
                question = next_question(attempt, judgement, consent, journal, original)
                if question and isinstance(question.way, ByPrompt):
                    promised = consent.answered(question, Answer(True), question.request.digest)
                elif question:
                    reply = yield question
                    if journal is not None and journal.ended == WITHDRAWN:
                        reply = SESSION_ENDED
                    if (
                        isinstance(reply, Dismissed)
                        and "queue" in judgement.case.policy.settings.approvals.via
                    ):
                        attempt = attempt._replace(suspension=None)
                        continue
                    if isinstance(reply, Unanswered):
                        consent = consent.unanswered(reply)
                        continue
                    consent = consent.hearing(heard := _heard(question, reply))
                    if isinstance(answer := _settled(question, heard), NotCounted):
                        consent = consent.uncounted(answer)
                        continue
                    about = question.request.digest
                    if answer.approved and answer.args is not None:
                        with _blaming("a person's edit could not be used"):
                            args = apply_edit(
                                answer.args, question.shown, args, attempt.schema, attempt.rebind
                            )
                        about = subject(engine.judge(tool, args, session).case)
                        if about != question.request.digest:
                            original = original or judgement
                    consent = consent.answered(question, answer, about)
                    continue
                elif consent.is_missing(judgement):
                    consent = consent.unanswered(_nobody_to_ask(attempt, judgement))

            # A framework may replay a call that is over. It neither runs nor is recorded a second time.
            is_refused = consent.refuses(judgement)
            note = original and edit_note(original, judgement, consent.detail)
            if journal is not None and (
                ended := journal.claim(not is_refused, note, _needs_approvers(judgement))
            ):
                if ended == RAN:
                    return Replayed(judgement, journal.result)
                refusal = refusals.refusal(judgement, consent)
                break

            # Admit or refuse. The record, the counts and the spending are written together, under locks.
            tallies, now = judgement.case.tallies, judgement.case.now
            accounts = [each.charge.account for each in tallies if each.charge.account] if tallies else ()
            with engine.store.transaction(tool.agent, session, accounts) as transaction:
                if tallies:
                    tallies = [tally(each.charge, transaction.ends, now) for each in tallies]
                final = recounted(judgement, transaction.view, tallies)
                given = promised or consent
                if final is None or given.is_missing(final) or given.refuses(final) != is_refused:
                    view = transaction.view
                    continue  # The session or a budget has moved since the call was judged.
                if is_refused:
                    refusal = refusals.refusal(final, consent)
                    record = _record_refusal(transaction, final, consent, refusal)
                else:
                    record, admission = record_admission(transaction, final, given, attempt, bool(promised))
                if consent is not UNASKED:
                    records.add_original(record, original, final)
                    records.add_heard(record, consent.heard)
                if promised:
                    record = records.pending(record)
                    record["prompted"] = True
                transaction.append(record)
            engine.publish(record)
            if is_refused:
                break
            return Admitted(args, final.case.snapshot, Running(engine, admission, journal), note, final)
    except Exception as error:
        # Any fault on the way is a deny. It is logged, unless the store itself has failed.
        refusal = record_fault(attempt._replace(args=args), error, original, consent.heard)
    if journal is not None:
        journal.refused()
    raise refusal


def _judge_before_reading(attempt: Attempt, unchecked_view: View) -> Judgement:
    """Saves a read, by judging from the session as this process last saw it.

    Only an allow may rest on that, since its admission checks the view under the lock. Anything else, a fault
    included, is judged again if the session has changed.
    """
    engine, tool, args, session = attempt[:4]
    try:
        judgement = engine.judge(tool, args, session, as_unspent=True, view=unchecked_view)
    except StateError:
        raise
    except Exception:
        if (view := engine.store.view(tool.agent, session)) is unchecked_view:
            raise
    else:
        if judgement.effect is ALLOW or (view := engine.store.view(tool.agent, session)) is unchecked_view:
            return judgement
    return engine.judge(tool, args, session, as_unspent=True, view=view)


def next_question(
    attempt: Attempt,
    judgement: Judgement,
    consent: Consent,
    journal: Journal | None,
    original: Judgement | None,
) -> Question | None:
    """None where nothing needs asking, or there is nobody to ask."""
    engine, suspension = attempt.engine, attempt.suspension
    # A replay asks what was asked before, whatever the policy says now, so that each answer is heard.
    if suspension and journal and not consent.refusal and consent.rounds < len(journal.rounds):
        again = BySuspension(for_old_question(suspension, journal))
        return consent.question(again, judgement, journal.rounds[consent.rounds])
    if not consent.is_missing(judgement) or (journal and journal.is_spent):
        return None
    settings, org = judgement.case.policy.settings.approvals, judgement.case.policy.org
    queue = ByQueue(engine.queue, settings.expires, quorum_for(judgement), org.catch_up if org else None)
    way = first_available(
        engine.approver, for_new_question(suspension), queue, settings.via, attempt.handover
    )
    if way is None:
        return None
    shown = round_for(judgement, consent.objection)
    if journal is not None and isinstance(way, BySuspension):
        record = records.pending(records.judged(judgement, judgement.decision(), ran=False))
        records.add_original(record, original, judgement)
        engine.store.log.append(record)
        journal.add(shown, subject(judgement.case) if isinstance(suspension, Asking) else None)
        engine.publish(record)
    elif isinstance(way, BySuspension):  # A form, which has little room.
        shown = shown._replace(reasons=[*brief_reasons(judgement), *shown.reasons[len(shown.keys) :]])
    return consent.question(way, judgement, shown)


def _nobody_to_ask(attempt: Attempt, judgement: Judgement) -> Unanswered:
    if isinstance(asking := attempt.suspension, Asking):
        if asking.is_answered:
            return Unanswered("outdated")
        if "framework" in (policy := judgement.case.policy).settings.approvals.via:
            policy.warn("approvals.via", _CANNOT_ASK.format(attempt.tool.name))
    return Unanswered("unavailable")


def _needs_approvers(judgement: Judgement) -> bool:
    return any(ask.approvers for ask in judgement.obstacles)


def _heard(question: Question, reply: object) -> Heard:
    """`reply` may be what the asking raised."""
    with _blaming(f"the {question.way.name} failed"):
        if isinstance(reply, Exception):
            raise reply
        return as_heard(reply)


def _settled(question: Question, heard: Heard) -> Answer | NotCounted:
    """The answers as one. Where they fall short, a framework can ask again; any other way has failed."""
    quorum = question.quorum
    try:
        if answer := quorum.settled(heard.answers, question.shown):
            return answer
        missing = quorum.missing(quorum.counted(heard.answers, question.shown))
        raise NotCounted(f"{' and '.join(map(str, missing))} must still approve the same arguments")
    except NotCounted as objection:
        if isinstance(question.way, BySuspension):
            return objection
        raise refusals.UnusableAnswer(
            f"the {question.way.name}'s answer is not enough: {objection}"
        ) from None


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except Exception as error:
        raise refusals.UnusableAnswer(f"{culprit}: {type(error).__name__}: {error}") from error


def record_admission(
    transaction: Transaction, judgement: Judgement, consent: Consent, attempt: Attempt, defers: bool
) -> tuple[CallRecord, Admission]:
    """Where it `defers`, the budgets are spent, and what would say that the call ran is kept for later."""
    case, profile, assessment = judgement.case, judgement.case.reading.profile, judgement.assessment
    assert assessment is not None
    record = records.judged(judgement, judgement.decision(), ran=True)
    state, spin = assessment.remember(case.view.session), case.policy.spin
    run = Run(record["id"], case.digest, None, case.now)
    watch = spin.watch(case.tool.names, run, state.runs, (case.reading, case.snapshot))
    if not defers:
        state = SessionState(spin.started(state.runs, watch.run), *state[1:])
    approved: Sequence[Passage] = ()
    if profile.persistent and not attempt.handover:
        state = state.with_folder(case.tool.shell_key, case.reading.folder_after)
    if (judgement.effect is ASK or consent.by) and (status := consent.status(judgement)):
        record["approval"] = status
        if consent.by:
            record["approver"] = consent.by
            approved = crossover.approved(case.call.tool, case.reading)
        elif by := remembered_by(judgement):
            record["approver"] = by
        if consent.for_session:
            state = state._replace(remembered=consent.remembered(judgement))
    if approved and not defers:
        transaction.add_passages(approved)
    if case.tallies:
        transaction.spend(spends(case.tallies, case.now))
    elif case.receipt:
        place = state.receipts.index(case.receipt)
        state = state._replace(receipts=state.receipts[:place] + state.receipts[place + 1 :])
    lookup = None
    if case.policy.recipes and (recipes := case.policy.recipes.fed_by(case.tool)):
        state = state._replace(lookups=state.lookups + 1)
        lookup = Lookup(recipes, state.lookups)
    transaction.save(state)
    was_marked, now = state.untrusted is not None, time.perf_counter()
    paid = None if attempt.suspension is None else case.receipt
    if attempt.suspension is not None and case.tallies:
        paid = receipt(case.digest, [each.charge for each in case.tallies])
    return record, Admission(
        watch,
        case.call,
        profile,
        assessment.hidden_by,
        assessment.echoes,
        was_marked,
        now,
        lookup,
        paid,
        assessment.is_exempt,
        Deferred(record, [each._replace(text=judgement.mask(each.text)) for each in approved])
        if defers
        else None,
    )


def _record_refusal(
    transaction: Transaction, judgement: Judgement, consent: Consent, refusal: ToolDenied
) -> CallRecord:
    record = records.judged(judgement, refusal.decision, ran=False)
    if consent.refusal:
        record["approval"] = consent.refusal
    if consent.refusal == "pending":
        record["verdict"] = str(ASK)
    if consent.by:
        record["approver"] = consent.by
    if judgement.effect is DENY:
        counts_towards_limit = judgement.winner.gate == PERMISSION
    else:
        counts_towards_limit = consent.refusal not in ("pending", "cancelled")
    causes = [each for each in judgement.obstacles or [judgement.winner] if not each.overrun]
    if counts_towards_limit and causes:
        denials = rate_limit.counted(judgement.case, causes[0])
        transaction.save(judgement.case.view.session._replace(denials=denials))
    return record


def record_fault(attempt: Attempt, error: Exception, original: Judgement | None, heard: Heard) -> ToolDenied:
    engine, tool = attempt.engine, attempt.tool
    refusal = refusals.fault(tool.called or tool.name, error, engine.policy)
    record = records.unjudged(
        tool, attempt.args, attempt.session, engine.policy, refusal.decision, engine.clock()
    )
    if original is not None:
        records.add_original(record, original, original)
    records.add_heard(record, heard)
    # A store that has just failed would most likely make the caller wait as long again.
    if not isinstance(error, StateError):
        try:
            engine.store.log.append(record)
        except Exception as second:
            logging.getLogger("tipstaff").error("The denial could not be recorded: %s", second)
    engine.publish(record)
    return refusal
