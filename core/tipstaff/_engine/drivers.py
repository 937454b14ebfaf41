"""Thin sync and async drivers: they wait for people, the store and the tool, and decide nothing."""

import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import aclosing, contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from types import CoroutineType
from typing import Any, TypeVar

from tipstaff._approvals.kept_result import Kept
from tipstaff._approvals.request import Unanswered
from tipstaff._approvals.suspension import replays
from tipstaff._approvals.ways import BySuspension
from tipstaff._arguments.changes import has_changed
from tipstaff._base.bulk import Pace
from tipstaff._base.digest import digest
from tipstaff._base.threads import SINKS, STORE, Lane, in_lane, submit
from tipstaff._classification.redaction import Withheld
from tipstaff._decision import ToolDenied
from tipstaff._engine.consent import UNASKED, Question
from tipstaff._engine.edit_note import with_note
from tipstaff._engine.inside import amarked, in_tool, marked
from tipstaff._engine.life import Admitted, Attempt, admit, record_fault
from tipstaff._engine.records import unjudged
from tipstaff._engine.refusals import fault
from tipstaff._engine.replays import POLL_SECONDS, Replayed
from tipstaff._engine.results import result_digest, written
from tipstaff._engine.running import PLAIN, Host, Running
from tipstaff._errors import StateError, TipstaffError
from tipstaff._remember.results import STREAM_ITEMS, of_stream
from tipstaff._state.off_loop import lane_for, off_loop, write_soon
from tipstaff._state.store import Store

T = TypeVar("T")
Run = Callable[[Mapping[str, Any]], T]
Life = Generator[Question, object, Admitted | Replayed]
DENY_SECONDS = 20
"""The longest that an async call waits for a verdict on a store that may wait, whatever is stuck."""
_CHUNKS_KEPT = 1000
_CHANGED = TipstaffError("the program changed the arguments after they were judged")


def call(attempt: Attempt, run: Run[T], host: Host = PLAIN) -> T:
    step = _admit(attempt, host)
    if isinstance(step, Replayed):
        while (kept := step.result.read()).is_awaited:
            time.sleep(POLL_SECONDS)
        with _telling(attempt, kept.note, host):
            return step.outcome(kept)  # type: ignore[no-any-return]
    if step.note is None:
        return _run(step, run, host)
    with _telling(attempt, step.note, host):
        return _run(step, run, host)


def hand_over(attempt: Attempt, longest_wait: float) -> Admitted:
    """Admit a call that another program will run, and that gives up on Tipstaff after a time."""
    step = _admit(attempt, PLAIN, time.monotonic() + longest_wait)
    assert isinstance(step, Admitted)  # Only a suspension replays.
    return step


def _run(admitted: Admitted, run: Run[T], host: Host) -> T:
    args, running = admitted.args, admitted.running
    try:
        token = in_tool.set(True)
        try:
            result = run(args)
        finally:
            in_tool.reset(token)
        if isinstance(result, CoroutineType):
            result.close()
            raise TypeError("the tool is async, so it needs `acall`")
    except BaseException as error:
        if (replacement := _ended(running, error, host)) is error:
            raise
    else:
        return running.succeeded(result, host)  # type: ignore[no-any-return]
    raise replacement


async def acall(attempt: Attempt, run: Run[Any], host: Host = PLAIN) -> Any:
    lane = lane_for(store := attempt.engine.store, attempt.args, attempt.session)
    step = await _aadmit(attempt, admit(attempt), lane, host)
    if isinstance(step, Replayed):
        kept = await _awaited(store, step)
        with _telling(attempt, kept.note, host):
            return step.outcome(kept)
    if step.note is None:
        return await _arun(store, lane, step, run, host)
    with _telling(attempt, step.note, host):
        return await _arun(store, lane, step, run, host)


async def _arun(store: Store, lane: Lane | None, admitted: Admitted, run: Run[Any], host: Host) -> Any:
    args, running = admitted.args, admitted.running
    try:
        token = in_tool.set(True)
        try:
            result = run(args)
            if type(result) is not str and inspect.isawaitable(result):
                result = await result
        finally:
            in_tool.reset(token)
    except BaseException as error:
        if (replacement := await _finish(store, lane, error, _ended, running, error, host)) is error:
            raise
    else:
        return await _finish(store, lane, result, running.succeeded, result, host)
    raise replacement


def stream(attempt: Attempt, run: Run[Iterable[T]], host: Host = PLAIN) -> Generator[T, None, None]:
    step = _admit(attempt, host)
    if isinstance(step, Replayed):
        raise step.notice(Kept())
    args, running = step.args, step.running
    running.mark_session()
    flow = _Flow(running, host)
    with _telling(attempt, step.note, host):
        try:
            for chunk in marked(run(args)):
                yield from flow.feed(chunk)
            yield from flow.finish()
        except BaseException as error:
            if (replacement := flow.ended(error)) is error:
                raise
        else:
            return flow.close()
        raise replacement


async def astream(
    attempt: Attempt, run: Run[AsyncIterable[T]], host: Host = PLAIN
) -> AsyncGenerator[T, None]:
    lane = lane_for(store := attempt.engine.store, attempt.args, attempt.session)
    step = await _aadmit(attempt, _admit_stream(attempt), lane, host)
    if isinstance(step, Replayed):  # What a stream yields is not kept.
        kept = await _awaited(store, step)
        with _telling(attempt, kept.note, host):
            raise kept.error or step.notice(kept)
    flow, pace = _Flow(step.running, host), Pace()
    with _telling(attempt, step.note, host):
        try:
            async with aclosing(amarked(run(step.args))) as chunks:
                async for chunk in chunks:
                    for part in await pace.feed(flow.feed, chunk):
                        yield part
            for part in await pace.run(flow.finish):
                yield part
        except BaseException as error:
            if (replacement := await _finish(store, lane, error, flow.ended, error)) is error:
                raise
        else:
            await _finish(store, lane, flow.kept, flow.close)
            return
        raise replacement


@contextmanager
def _telling(attempt: Attempt, note: str | None, host: Host) -> Iterator[None]:
    """Hand an integration the note on an edit. It puts that beside a result, and an error carries it."""
    if note is None or attempt.on_edit is None:
        yield
        return
    attempt.on_edit(note)
    try:
        yield
    except host.signals:
        raise
    except Exception as error:
        raise with_note(error, note) from error


async def _awaited(store: Store, replayed: Replayed) -> Kept:
    """A framework may replay a call while its first run is still under way."""
    import asyncio

    while (kept := await in_lane(store, STORE, replayed.result.read)).is_awaited:
        await asyncio.sleep(POLL_SECONDS)
    return kept


def _admit(attempt: Attempt, host: Host, deadline: float | None = None) -> Admitted | Replayed:
    life, reply = admit(attempt), None
    while isinstance(step := _advance(life, reply), Question):
        request = step.request
        if deadline is not None:
            request = replace(request, timeout=min(request.timeout, max(0, deadline - time.monotonic())))
        try:
            reply = step.way.ask(request)
        except host.signals:
            raise
        except Exception as error:
            reply = error
        except BaseException:
            _cancel(life)
            raise
    return step


def _admit_stream(attempt: Attempt) -> Life:
    """Marking the session is part of the admission's last step, so no cancellation comes between them."""
    step = yield from admit(attempt)
    if isinstance(step, Admitted):
        step.running.mark_session()
    return step


async def _aadmit(attempt: Attempt, life: Life, lane: Lane | None, host: Host) -> Admitted | Replayed:
    reply: object = None
    store = attempt.engine.store
    while isinstance(
        step := await _in_time(attempt, lane, life, reply) if lane else _advance(life, reply), Question
    ):
        try:
            reply = await step.way.aask(step.request)
        except host.signals:
            raise
        except Exception as error:
            reply = error
        except BaseException:
            await off_loop(store, lane, _cancel, life)
            raise
    # Other tasks have had their turn meanwhile. This runs on the loop, so that none comes before the tool.
    if lane and isinstance(step, Admitted) and has_changed(step.args, step.snapshot):
        raise await in_lane(store, lane, _refuse_changed, attempt, step)
    return step


async def _in_time(attempt: Attempt, lane: Lane, life: Life, reply: object) -> Question | Admitted | Replayed:
    """`_advance` in a thread. Only this task can start the tool, so it never starts once we stop waiting."""
    import asyncio

    engine, tool = attempt.engine, attempt.tool
    advancing = submit(engine.store, lane, _advance, life, reply)
    try:
        async with asyncio.timeout(DENY_SECONDS if engine.store.waits else None):
            return await asyncio.wrap_future(advancing)
    except (asyncio.CancelledError, TimeoutError) as error:
        # Not the loop's own future: the loop may be gone by the time that the thread is done.
        context = copy_context()
        advancing.add_done_callback(lambda done: context.run(_abandon, attempt, life, done))
        if not isinstance(error, TimeoutError):
            raise
    late = StateError(f"the call was not judged and recorded in {engine.store.name} within {DENY_SECONDS} s")
    refusal = fault(tool.called or tool.name, late, engine.policy)
    submit(engine.store, SINKS, _publish, attempt, refusal)
    raise refusal


def _publish(attempt: Attempt, refusal: ToolDenied) -> None:
    """Tell the audit sinks of a refusal that the store cannot take."""
    engine, tool, args, session = attempt[:4]
    engine.publish(unjudged(tool, args, session, engine.policy, refusal.decision, engine.clock()))


def _advance(life: Life, reply: object) -> Question | Admitted | Replayed:
    try:
        return life.send(reply)
    except StopIteration as end:
        admitted: Admitted | Replayed = end.value
        return admitted


def _cancel(life: Life) -> None:
    """Have the log say that the caller stopped waiting for an answer."""
    with suppress(ToolDenied):
        _advance(life, Unanswered("cancelled"))


def _refuse_changed(attempt: Attempt, admitted: Admitted) -> ToolDenied:
    """The log gets the admitted call as cancelled, and the changed one as denied."""
    admitted.running.abandoned()
    return record_fault(attempt._replace(args=admitted.args), _CHANGED, None, UNASKED.heard)


def _ended(running: Running, error: BaseException, host: Host) -> BaseException:
    if isinstance(error, host.signals):
        running.interrupted("suspended", replays=isinstance(error, host.signals[0]))
    elif isinstance(error, Exception | SystemExit):
        return running.failed(error)
    else:
        running.interrupted("cancelled")
    return error


async def _finish(store: Store, lane: Lane | None, given: object, work: Callable[..., T], *args: object) -> T:
    """Check and record what the tool has `given`. That reads the arguments too, whose lane is `lane`."""
    lane = lane or lane_for(store, given, None)
    return work(*args) if lane is None else await in_lane(store, lane, work, *args)


def _abandon(attempt: Attempt, life: Life, advanced: Future[Any]) -> None:
    """Record as cancelled a call that came to its tool or to a question after its task stopped waiting."""
    if advanced.exception() is not None:
        return
    if isinstance(step := advanced.result(), Admitted):
        write_soon(attempt.engine.store, step.running.abandoned)
    elif isinstance(step, Question) and not _is_replayed(attempt, step):
        write_soon(attempt.engine.store, _cancel, life)


def _is_replayed(attempt: Attempt, question: Question) -> bool:
    """Such a question is in the log already, and a replay may still bring its answer."""
    suspension = attempt.suspension
    return isinstance(question.way, BySuspension) and suspension is not None and replays(suspension)


class _Flow:
    """A stream's redaction, and as much of it as the spin guard, the crossover rule and `remember` need."""

    def __init__(self, running: Running, host: Host) -> None:
        self._running, self._host = running, host
        self._redactor = running.assessment.stream(running.report)
        self._seen: list[Any] = []
        self._data: list[Any] = []
        self._rest = ""

    @property
    def kept(self) -> object:
        """What `close` reads."""
        return self._seen, self._data

    def feed(self, chunk: T) -> list[T]:
        return self._noted(self._redactor.feed(chunk))

    def finish(self) -> list[Any]:
        return self._noted(self._redactor.finish())

    def close(self) -> None:
        self._running.streamed([*self._seen, self._rest], of_stream(self._data))

    def ended(self, error: BaseException) -> BaseException:
        if isinstance(error, Withheld):
            return self._running.withheld(error)
        return _ended(self._running, error, self._host)

    def _noted(self, parts: Iterable[T]) -> list[T]:
        parts = list(parts)
        if self._running.remembers and len(self._data) <= STREAM_ITEMS:
            self._data += map(self._host.data_of, parts)
        for part in map(self._host.stable_part, parts) if self._host.stable_part else parts:
            if len(self._seen) < _CHUNKS_KEPT:
                self._seen.append(part)
            else:
                self._rest = digest(self._rest + result_digest(written(part)))
        return parts
