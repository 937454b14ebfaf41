"""One call on its way to the tool: judge, ask, judge again, admit. The drivers do the waiting."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from tipstaff._approvals.request import Unanswered
from tipstaff._approvals.suspension import RAN, REFUSED, SESSION_ENDED, WITHDRAWN, Journal, Pause
from tipstaff._approvals.ways import ByPause, as_answer, first_available
from tipstaff._arguments.binding import Marked
from tipstaff._arguments.edits import require_known_names, require_taken, validated_edit
from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.restoring import restored
from tipstaff._audit.record import CallRecord
from tipstaff._base.digest import digest
from tipstaff._base.session_state import Run, SessionState
from tipstaff._decision import ToolDenied
from tipstaff._engine import records, refusals
from tipstaff._engine.consent import Consent, Question, remember, round_for, subject
from tipstaff._engine.engine import Engine, Tool
from tipstaff._engine.judgement import PERMISSION, Judgement
from tipstaff._engine.refusals import UnusableAnswer
from tipstaff._engine.running import Running
from tipstaff._errors import StateError
from tipstaff._finding import ASK, DENY
from tipstaff._permission import rate_limit
from tipstaff._state.store import Transaction

Arguments = Mapping[str, Any]
_LARGE = 16_384
Rebind = Callable[[dict[str, Any]], Arguments]


class Attempt:
    _consent: Consent | None = None
    _journal: Journal | None = None
    _claimed = False
    _reply: tuple[Question, object] | None = None

    def __init__(
        self,
        engine: Engine,
        tool: Tool,
        args: Arguments,
        session: str,
        rebind: Rebind | None = None,
        pause: Pause | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.engine, self._tool, self._args, self._session = engine, tool, args, session
        # The caller may fill the same dictionary again for its next call. A marked one is a copy already.
        if isinstance(args, dict) and type(args) is not Marked:
            self._args = dict(args)
        self._rebind, self._pause, self._schema = rebind, pause, schema

    def advance(self) -> Running | Question:
        """Admit the call, or say what must be asked first. Any fault on the way is an audited deny."""
        try:
            if self._reply is not None:
                self._take_reply(*self._reply)
            while True:
                judgement = self.engine.judge(self._tool, self._args, self._session)
                if step := self._question(judgement) or self._settle(judgement):
                    return step
        except _Refused as refused:
            refusal = refused.args[0]
        except Exception as error:
            refusal = self._fault(error)
        if self._journal is not None and self._journal.rounds:
            with suppress(StateError):
                if self._claimed or self._journal.ended is None:
                    self._journal.end(REFUSED)
                self._journal.close()
        raise refusal

    @property
    def is_large(self) -> bool:
        """Whether judging may take long enough to hold up an event loop."""
        values = self._args.values() if isinstance(self._args, dict) else ()
        return any(type(value) is str and len(value) > _LARGE for value in values)

    def hear(self, question: Question, reply: object) -> None:
        """`reply` is whatever the way of asking returned or raised."""
        self._reply = question, reply

    # Asking

    def _question(self, judgement: Judgement) -> Question | None:
        if self._pause is None and judgement.effect is not ASK:
            return None
        consent = self._consent = self._consent or Consent()
        if self._pause is not None and consent.refusal is None:
            if self._journal is None:
                key = digest(f"{self._pause.key!r} {self._session!r} {judgement.digest}")
                self._journal = Journal(self.engine.store, self._session, key, self._pause.unique)
            if consent.rounds < len(self._journal.rounds):
                return consent.question(ByPause(self._pause), judgement, self._journal.rounds[consent.rounds])
        if judgement.effect is not ASK or consent.refusal or consent.status(judgement):
            return None
        way = first_available(
            judgement.setup.policy.settings.approvals, self.engine.approver, self._pause, self.engine.store
        )
        if way is None:
            consent.refusal = "unavailable"
            return None
        shown = round_for(judgement)
        if self._journal is not None and isinstance(way, ByPause):
            record = records.judged(self._tool, judgement, judgement.decision(), ran=False)
            record["approval"] = "pending"
            self.engine.store.log.append(record)
            self._journal.add(shown)
            judgement.setup.sinks.send(record)
        return consent.question(way, judgement, shown)

    def _take_reply(self, question: Question, reply: object) -> None:
        consent, self._reply = self._consent, None
        assert consent is not None
        if self._journal is not None and self._journal.ended == WITHDRAWN:
            reply = SESSION_ENDED
        if isinstance(reply, Unanswered):
            consent.refusal, consent.detail = reply.status, reply.ticket and f"Its request is {reply.ticket}"
            return
        try:
            if isinstance(reply, Exception):
                raise reply
            answer = as_answer(reply)
            is_edited = answer.approved and answer.args is not None
            if is_edited:
                self._edit(dict(answer.args or {}), question.shown)
        except StateError:
            raise
        except Exception as error:
            raise UnusableAnswer(
                f"the {question.way.name} failed: {type(error).__name__}: {error}"
            ) from error
        call = question.request.digest
        if is_edited:
            call = subject(self.engine.judge(self._tool, self._args, self._session))
            consent.edited |= call != question.request.digest
        consent.hear(question, answer, call)

    def _edit(self, given: dict[str, Any], shown: Arguments) -> None:
        require_known_names(given, shown, self._schema)
        before, edited = self._args, restored(given, shown, self._args)
        self._args = validated_edit(self._rebind, edited) if self._rebind else edited
        require_taken(edited, before, self._args)

    # Admitting and refusing

    def _settle(self, judgement: Judgement) -> Running | None:
        """Record the verdict and move the counts in one step. None if the call must be judged afresh."""
        consent = self._consent
        if (journal := self._journal) is not None and journal.rounds and consent is not None:
            self._claim(journal, judgement, consent)
        refusal = None
        with self.engine.store.transaction(self._tool.agent, self._session) as transaction:
            if transaction.view != judgement.case.view and not judgement.refresh(transaction.view):
                return None
            if judgement.effect is DENY or (consent and consent.refusal):
                refusal = self._refusal(judgement)
                record = self._refuse(transaction, judgement, refusal)
            elif judgement.effect is ASK and not (consent and consent.status(judgement)):
                return None
            else:
                record, run = self._admit(transaction, judgement)
        judgement.setup.sinks.send(record)
        if refusal is not None:
            raise _Refused(refusal)
        return Running(self.engine, judgement, self._args, run, journal if self._claimed else None)

    def _claim(self, journal: Journal, judgement: Judgement, consent: Consent) -> None:
        """A framework may replay a call that is over. It neither runs nor is recorded a second time."""
        if self._claimed:
            return
        is_refused = judgement.effect is DENY or consent.refusal is not None
        if is_refused and journal.ended == REFUSED:
            raise _Refused(self._refusal(judgement))
        if journal.ended == RAN or not (is_refused or journal.end(RAN)):
            consent.refusal = "used"
            raise _Refused(self._refusal(judgement))
        self._claimed = not is_refused

    def _admit(self, transaction: Transaction, judgement: Judgement) -> tuple[CallRecord, Run]:
        case, assessment, consent = judgement.case, judgement.assessment, self._consent
        assert assessment is not None
        record = records.judged(self._tool, judgement, judgement.decision(), ran=True)
        run = Run(record["id"], judgement.digest, None, case.now)
        state = assessment.remember(case.view.session)
        state = SessionState(case.policy.spin.started(state.runs, run), *state[1:])
        if case.reading.profile.persistent:
            state = state.with_folder(self._tool.shell_key, case.reading.folder_after)
        if (
            consent is not None
            and (judgement.effect is ASK or consent.by)
            and (status := consent.status(judgement))
        ):
            record["approval"] = status
            if consent.by:
                record["approver"] = consent.by
                transaction.add_passages(case.policy.crossover.approved(case.call, case.reading))
            if consent.for_session:
                state = state._replace(remembered=remember(judgement, state.remembered))
        transaction.save(state)
        transaction.append(record)
        return record, run

    def _refuse(self, transaction: Transaction, judgement: Judgement, refusal: ToolDenied) -> CallRecord:
        case, consent = judgement.case, self._consent
        record = records.judged(self._tool, judgement, refusal.decision, ran=False)
        status = consent and consent.refusal
        if status:
            record["approval"] = status
            if status == "pending":
                record["verdict"] = str(ASK)
        if consent and consent.by:
            record["approver"] = consent.by
        if judgement.effect is DENY:
            is_counted = judgement.gate == PERMISSION
        else:
            is_counted = status not in ("pending", "cancelled")
        if is_counted:
            obstacle = next(iter(judgement.obstacles), judgement.winner)
            transaction.save(
                case.view.session._replace(denials=rate_limit.counted(case, judgement.tally, obstacle))
            )
        transaction.append(record)
        return record

    def _refusal(self, judgement: Judgement) -> ToolDenied:
        consent, name = self._consent, self._tool.called or self._tool.name
        if judgement.effect is DENY and not (consent and consent.refusal == "used"):
            edit = "A person edited its arguments first." if consent and consent.edited else None
            return refusals.denied_by_gates(name, judgement, edit)
        assert consent is not None and consent.refusal is not None
        what, advice = refusals.UNAPPROVED[consent.refusal]
        reasons = dict.fromkeys(ask.reason for ask in judgement.obstacles)
        detail = (
            f"Their note: {consent.detail}"
            if consent.refusal == "rejected" and consent.detail
            else consent.detail
        )
        told = judgement.mask(" ".join(map(refusals.sentence, filter(None, (what, *reasons, detail)))))
        decision = judgement.decision(judgement.winner._replace(verdict=DENY, reason=told))
        return ToolDenied(refusals.message(name, told, advice), decision)

    def _fault(self, error: Exception) -> ToolDenied:
        setup = self.engine.last_setup
        refusal = refusals.fault(self._tool.called or self._tool.name, error, setup)
        record = records.unjudged(
            self._tool, self._args, self._session, setup, refusal.decision, self.engine.clock()
        )
        # A store that has just failed would most likely make the caller wait as long again.
        if not isinstance(error, StateError):
            try:
                self.engine.store.log.append(record)
            except Exception as second:
                logging.getLogger("tipstaff").error("The denial could not be recorded: %s", second)
        setup.sinks.send(record)
        return refusal


class _Refused(Exception):
    """Tells this call's own refusal from a `ToolDenied` that a provider or approver let out."""
