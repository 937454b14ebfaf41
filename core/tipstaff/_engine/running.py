"""Finishes an admitted call: redacts its result or error, notes it, and records the outcome."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from tipstaff._approvals.kept_result import KeptResult
from tipstaff._approvals.suspension import Journal
from tipstaff._audit.record import CallRecord, OutcomeRecord, new_id
from tipstaff._base.digest import digest
from tipstaff._base.locks import ForkSafeLock
from tipstaff._base.session_state import Passage, Run, SessionState
from tipstaff._call import Call
from tipstaff._classification.redaction import Withheld
from tipstaff._crossover.leads import leads_from
from tipstaff._crossover.memory import passages_from
from tipstaff._decision import ToolDenied
from tipstaff._engine.engine import Engine
from tipstaff._engine.refusals import error_decision
from tipstaff._engine.results import result_digest, written
from tipstaff._errors import StateError
from tipstaff._finding import CLASSIFICATION
from tipstaff._reading.profile import Profile
from tipstaff._reading.values import UNREADABLE
from tipstaff._remember.keeping import Harvest, Lookup, harvest, shelve
from tipstaff._spin.guard import Watch
from tipstaff._state.off_loop import write_soon
from tipstaff._state.store import Store

Outcome = Literal["ok", "error", "cancelled", "suspended", "withheld", "unreported"]
_NOT_AGAIN = "Running it again will not help."
_RECEIPTS_KEPT = 200
_reporting = ForkSafeLock()


class Host(NamedTuple):
    """What must be known of the framework that a call runs in."""

    signals: tuple[type[BaseException], ...] = ()
    """Exceptions by which it suspends or steers a run. After the first of them it starts the call again."""
    stable_part: Callable[[Any], Any] | None = None
    """Reduces a result to what the model reads, without ids or times that differ on every call."""
    data_part: Callable[[Any], Any] | None = None
    """Takes from a result what `remember` may keep, which is nothing of a failure."""

    def data_of(self, result: Any) -> Any:
        part = self.data_part or self.stable_part
        return part(result) if part else result


PLAIN = Host()


class Deferred(NamedTuple):
    """What is written only once it is known that the tool ran."""

    record: CallRecord
    approved: Sequence[Passage]


class Admission(NamedTuple):
    """All that finishing needs to know of a call. It is plain data, so another process can finish."""

    watch: Watch
    call: Call
    profile: Profile
    hidden_by: str | None
    """The label for which the result must not be shown."""
    echoes: Sequence[str]
    """Secrets in the arguments that an error may quote."""
    was_marked: bool
    """Whether the session had read untrusted content already."""
    started: float
    lookup: Lookup | None
    """Set where the result is to be remembered."""
    receipt: str | None
    """Set where the call has spent from a budget, and the framework could start it again."""
    is_exempt: bool = False
    """The result comes from files that are exempt from detection."""
    deferred: Deferred | None = None


def mark_untrusted(store: Store, agent: str, session: str, source: str) -> None:
    """Note that the session has read untrusted content. The first source stays."""
    with store.transaction(agent, session) as transaction:
        state = transaction.view.session
        transaction.save(state._replace(untrusted=state.untrusted or source))


class Running:
    _redacted: frozenset[str] = frozenset()
    _detected: frozenset[str] = frozenset()
    _record: OutcomeRecord | None = None

    def __init__(self, engine: Engine, admission: Admission, journal: Journal | None = None) -> None:
        self._engine, self._admission, self._call, self._journal = engine, admission, admission.call, journal
        self._store, self._classifier = engine.store, engine.policy.classifier
        self._marks_session = admission.profile.returns == "untrusted"
        self.assessment = self._classifier.for_result(
            admission.hidden_by, admission.echoes, admission.is_exempt
        )

    @property
    def admission(self) -> Admission:
        return self._admission

    def confirm(self) -> None:
        """The tool has run, so write what the admission deferred."""
        if (deferred := self._admission.deferred) is None:
            return
        record = deferred.record.copy()
        record["time"] = self._engine.clock()
        with self._store.transaction(self._call.agent, self._call.session) as transaction:
            state = transaction.view.session
            runs = self._engine.policy.spin.started(state.runs, self._admission.watch.run)
            transaction.save(state._replace(runs=runs))
            transaction.add_passages(deferred.approved)
            transaction.append(record)
        self._engine.publish(record)

    def succeeded(self, result: Any, host: Host = PLAIN) -> Any:
        """The result, redacted."""
        try:
            value, redacted, detected = self.assessment.redact(result, self.report)
            seen = host.stable_part(value) if host.stable_part else value
            passages = self._learn(seen, text := written(seen))
            if detected:
                self.report(redacted, detected)
            run = self._admission.watch.ended(result_digest(text), text)
            harvests = self._harvest(host.data_of(value)) if self._admission.lookup else ()
        except Exception as error:
            refusal = self.withheld(error)
        else:
            self._close("ok", run, passages, harvests, value=(value,))
            return value
        raise refusal

    @property
    def remembers(self) -> bool:
        return self._admission.lookup is not None

    def streamed(self, seen: Sequence[Any], data: object) -> None:
        run = self._admission.watch.ended(result_digest(text := written(seen)), text)
        self._close("ok", run, self._learn(seen), self._harvest(data))

    def report(self, redacted: Collection[str], detected: Collection[str]) -> None:
        """Note what was found. A result may be read after its outcome is recorded, which is then amended."""
        with _reporting:
            if self._redacted.issuperset(redacted) and self._detected.issuperset(detected):
                return
            self._redacted, self._detected = self._redacted.union(redacted), self._detected.union(detected)
            if (last := self._record) is None:
                return
            # Readers take the outcome with the highest id, and ids of one millisecond are in no order.
            id = max(new_id(), f"{int(last['id'], 16) + 1:0{len(last['id'])}x}")
            record = self._record = self._outcome(id, last["outcome"], last["seconds"])
        write_soon(self._store, self._amend, record)

    def _amend(self, record: OutcomeRecord) -> None:
        try:
            self._store.log.append(record)
        except StateError as error:
            self._unrecorded(error)
        self._engine.publish(record)

    def failed(self, error: BaseException) -> BaseException:
        """The error to raise in its place, outside the `except` block so that the original is not chained."""
        try:
            redacted = self.assessment.redact_error(error)
            text = f"{type(error).__name__}: {redacted.value}"
            passages = self._learn(text)
        except Exception as second:
            return self.withheld(second)
        self.report(redacted.redacted, redacted.detected)
        replacement: BaseException = redacted.value
        self._close("error", self._raised(text), passages, error=replacement)
        return replacement

    def failed_openly(self, text: str) -> Collection[str]:
        """Record an error that the model reads as it is. Gives the kinds that should have been taken out."""
        redacted = self.assessment.redact_error(Exception(text))
        self.report((), redacted.detected)
        self._close("error", self._raised(clean := str(redacted.value)), self._learn(clean))
        return redacted.redacted

    def withheld(self, error: Exception) -> ToolDenied:
        """The tool has run, and what it gave may not be shown."""
        name = self._call.tool
        if isinstance(error, Withheld):
            cause = told = str(error)
            self.report(error.detected, error.detected)
        else:
            cause = self._classifier.mask_text(f"{type(error).__name__}: {error}", self._admission.echoes)
            told = f"{name} ran, but Tipstaff could not check its result and has withheld it."
            logging.getLogger("tipstaff").error("The result of %s was withheld: %s", name, cause)
        refusal = ToolDenied(f"{told} {_NOT_AGAIN}", error_decision(CLASSIFICATION, "result", cause))
        self._close("withheld", self._raised(cause), error=refusal)
        return refusal

    def interrupted(self, outcome: Outcome, *, replays: bool = False) -> None:
        """Record that the tool was cancelled or suspended. Where it `replays`, it is paid for already."""
        if not replays and self._journal is not None and self._journal.about:
            self._journal = None  # Its one answer is spent, since the tool has run and only its result waits.
        self._close(outcome, self._admission.watch.run, receipt=self._admission.receipt if replays else None)

    def abandoned(self) -> None:
        """Record that the call was cancelled before its tool started. A replay may still use the approval."""
        journal, self._journal = self._journal, None
        self.interrupted("cancelled", replays=True)
        if journal is not None:
            journal.finished(is_suspended=True)

    def mark_session(self) -> None:
        """Mark the session as untrusted now, since a stream is read before its outcome is recorded."""
        call = self._call
        if self._marks_session:
            try:
                mark_untrusted(self._store, call.agent, call.session, call.tool)
            except StateError as error:
                raise self._unmarked(error) from None

    def _raised(self, text: str) -> Run:
        return self._admission.watch.ended(digest(text), text, raised=True)

    def _learn(self, result: object, text: str | None = None) -> Sequence[Passage]:
        """What the crossover rule keeps of the result."""
        call, profile = self._call, self._admission.profile
        passages = passages_from(call.tool, call.args, profile, result, text)
        thorough = self._admission.was_marked or self._engine.policy.observes
        if leads := leads_from(call.tool, call.args, profile, result, text, thorough):
            passages = [*passages, *leads]
        return passages and [each._replace(text=self._classifier.mask_text(each.text)) for each in passages]

    def _harvest(self, data: object) -> Sequence[Harvest]:
        if (lookup := self._admission.lookup) is None:
            return ()
        if f"label:{self._admission.hidden_by}" in self._redacted:
            data = UNREADABLE
        now, is_news = self._engine.clock(), self._engine.policy.is_news
        return harvest(lookup, self._call, data, now, self._classifier.mask, is_news)

    def _outcome(self, id: str, outcome: Outcome, seconds: float) -> OutcomeRecord:
        return {
            "kind": "outcome",
            "id": id,
            "time": time.time(),
            "call": self._admission.watch.run.id,
            "outcome": outcome,
            "seconds": seconds,
            "redacted": sorted(self._redacted) if self._redacted else [],
            "detected": sorted(self._detected - self._redacted) if self._detected else [],
        }

    def _close(
        self,
        outcome: Outcome,
        run: Run,
        passages: Sequence[Passage] = (),
        harvests: Sequence[Harvest] = (),
        receipt: str | None = None,
        value: tuple[Any] | None = None,
        error: BaseException | None = None,
    ) -> None:
        call, marks = self._call, self._marks_session
        record = self._record = self._outcome(
            new_id(), outcome, time.perf_counter() - self._admission.started
        )
        try:
            with self._store.transaction(call.agent, call.session) as transaction:
                state = transaction.view.session
                state = SessionState(self._engine.policy.spin.finished(state.runs, run), *state[1:])
                if marks and state.untrusted is None:
                    state = state._replace(untrusted=call.tool)
                if harvests:
                    state = shelve(transaction, state, call.context, harvests)
                if receipt:
                    state = state._replace(receipts=(*state.receipts, receipt)[-_RECEIPTS_KEPT:])
                transaction.save(state)
                transaction.append(record)
                if passages:
                    transaction.add_passages(passages)
        except StateError as failure:
            self._unrecorded(failure)
            # The tool's work is done, so its result is kept, unless later calls must be judged by it.
            if harvests or (marks and outcome in ("ok", "error") and not self._admission.was_marked):
                raise self._unmarked(failure) from None
        finally:
            self._engine.publish(record)
        if self._journal is not None:
            self._journal.finished(is_suspended=outcome == "suspended")
            if self._journal.result.is_reserved and outcome == "cancelled":
                self._journal.result.keep_unfinished()
            elif self._journal.result.is_reserved:
                self._keep(self._journal.result, value, error)

    def _keep(self, kept: KeptResult, value: tuple[Any] | None, error: BaseException | None) -> None:
        """Keep the outcome for replays, unless it is labelled and only audit mode let it by."""
        label, mask = self._admission.hidden_by, partial(self._classifier.mask, echoes=self._admission.echoes)
        if label and f"label:{label}" not in self._redacted:
            kept.keep_nothing()
        elif value is not None:
            kept.keep_value(value[0], mask)
        elif error is not None:
            kept.keep_error(error, mask)
        else:
            kept.keep_nothing()

    def _unrecorded(self, error: StateError) -> None:
        logging.getLogger("tipstaff").error(
            "The outcome of call %s was not recorded: %s", self._admission.watch.run.id, error
        )

    def _unmarked(self, error: StateError) -> ToolDenied:
        told = "Tipstaff has withheld the result, because its state store cannot be used. It may work later."
        return ToolDenied(told, error_decision(CLASSIFICATION, "state", str(error)))
