"""Refuses a call that keeps giving the same result, with nothing new in between.

An exact repeat may run `repeats` times. One that differs only in times and ids may run about ten times, and a
poll with waits between about forty-five. Those counts outlast the window, so each run carries its own.
"""

import json
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from tipstaff._base.digest import digest
from tipstaff._base.names import NamePattern, bare_name, split_entry
from tipstaff._base.session_state import Run
from tipstaff._finding import DENY, SPIN, Finding
from tipstaff._reading.reading import Reading
from tipstaff._spin import likeness
from tipstaff._spin.waits import is_waiting_tool, seconds_waited, without_lengths

MEMORY_SECONDS = 300
ALIKE_REPEATS, WAITING_REPEATS = 10, 45
_UNCOUNTED = 2
"""A first result is not studied, to spare most calls the cost. So the third run is the first stale one."""
_ARGUMENT_BYTES = 2048
_WAITS_USED_UP = "nothing new, so waiting earns no more tries"
_CALL = attrgetter("call")
_encode = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Copy(Protocol):
    """The engine's copy of a call's arguments."""

    size: int
    is_json: bool


Given = tuple[Reading, Copy]


class Watch(NamedTuple):
    """What the guard keeps of a call while its tool runs."""

    run: Run
    like_failure: str = ""
    """Its `like_call` should it fail. A success with another time in its arguments has done other work."""
    is_repeat: bool = False

    def ended(self, result: str, text: str | None, *, raised: bool = False) -> Run:
        """The run with its result, of which `result` is the digest."""
        run = self.run
        if not (self.is_repeat or self.like_failure or raised) or text is None:
            return Run(run.id, run.call, result, *run[3:])
        failed, like_result = raised or likeness.is_failure(text), ""
        if self.is_repeat:
            is_short = len(text) <= likeness.COMPARED_CHARS
            like_result = digest(likeness.steady_result(text, failed=failed)) if is_short else result
        like_call = (failed and self.like_failure) or run.like_call
        return Run(run.id, run.call, result, run.time, like_call, like_result, 0 if raised else run.wait)


class SpinGuard:
    def __init__(self, repeats: int, window: int, exempt: Sequence[str], source: str) -> None:
        self._repeats, self._window, self._source = repeats, window, source
        self._alike, self._waiting = max(repeats, ALIKE_REPEATS), max(repeats, WAITING_REPEATS)
        if any(split_entry(entry)[1] for entry in exempt):
            raise ValueError("'exempt' takes tool names, without a specifier")
        self._exempt = [NamePattern(name) for name in exempt]

    def may_fire(self, runs: Sequence[Run]) -> bool:
        """False where no call at all has repeated enough, so that this one need not be digested."""
        calls = set()
        for run in runs:
            if run.stale:
                return True
            calls.add(run.call)
        return len(runs) - len(calls) >= self._repeats - 1

    def finding(
        self, names: Sequence[str], call: str, runs: Sequence[Run], now: float, given: Given | None = None
    ) -> Finding | None:
        if self._is_exempt(names):
            return None
        runs = runs[-self._window :]
        watch = _watch(names[0], Run("", call, None, now), given)
        if (place := _last_like(watch, runs)) is None:
            return None
        last, since = runs[place], runs[place + 1 :]
        waited = watch.run.wait + sum(run.wait for run in since)
        is_stuck = now - last.time <= MEMORY_SECONDS + waited and not any(map(_is_news, since))
        count = last.stale + _UNCOUNTED if is_stuck and last.stale else 0
        if count >= self._waiting:
            return self._loop(self._waiting, _WAITS_USED_UP)
        if waited:
            return None
        recent = _presumed([run for run in runs if now - run.time <= MEMORY_SECONDS])
        latest_news, limit = _latest_news(recent), self._repeats
        if any(len(times) >= limit and latest_news <= times[1] for times in _repeats(call, recent)):
            return Finding(
                DENY,
                "spin",
                self._source,
                f"the same result {limit} times in the last {self._window} calls, and nothing new since",
                f"This exact call has already been made {limit} times with nothing new to show for it.",
                gate=SPIN,
            )
        return self._loop(self._alike, "nothing new but times and ids") if count >= self._alike else None

    def watch(self, names: Sequence[str], run: Run, runs: Sequence[Run], given: Given | None = None) -> Watch:
        watch = _watch(names[0], run, given)
        return watch if _last_like(watch, runs) is None else Watch(watch.run, watch.like_failure, True)

    def started(self, runs: tuple[Run, ...], run: Run) -> tuple[Run, ...]:
        return (*runs[1 - self._window :], run)

    def finished(self, runs: tuple[Run, ...], run: Run) -> tuple[Run, ...]:
        """A run that gave no result, being cancelled or suspended, is forgotten."""
        for place in range(len(runs) - 1, -1, -1):
            if runs[place].id == run.id:
                before, after = runs[:place], runs[place + 1 :]
                if run.like_result:
                    run = Run(*run[:-1], self._staleness(run, before + after))
                return before + after if run.result is None else (*before, run, *after)
        return runs

    def _staleness(self, run: Run, others: Sequence[Run]) -> int:
        """One more than the last run like it, unless there was news since, or it was too long ago."""
        waited, has_news = 0.0, False
        for other in reversed(others):
            waited += other.wait
            if other.like_result == run.like_result and _is_like(other, run.call, run.like_call):
                is_slow = run.time - other.time - waited > MEMORY_SECONDS / self._repeats
                return 1 if has_news or is_slow else other.stale + 1
            has_news = has_news or _is_news(other)
        return 0

    def _loop(self, times: int, outcome: str) -> Finding:
        rule = f"{times} times in a row, and {outcome}"
        reason = f"This call has already been made {times} times, and has shown {outcome}."
        return Finding(DENY, "spin", self._source, rule, reason, gate=SPIN)

    def _is_exempt(self, names: Sequence[str]) -> bool:
        folded = (name.casefold() for name in names)
        known = [each for name in folded for each in (name, bare_name(name) or name)]
        return any(pattern.matches(name) for pattern in self._exempt for name in known)


def may_run_after_a_wait(loop: Finding) -> bool:
    return not loop.rule.endswith(_WAITS_USED_UP)


def _watch(tool: str, run: Run, given: Given | None) -> Watch:
    if given is None:
        return Watch(run)
    reading, copy = given
    if wait := seconds_waited(tool, reading):
        run = run._replace(wait=wait)
    args = without_lengths(reading.args) if is_waiting_tool(tool) else reading.args
    if (
        copy.size > _ARGUMENT_BYTES
        or not copy.is_json
        or (args is reading.args and not likeness.may_vary(args))
    ):
        return Watch(run)
    paced = likeness.without_sleep_lengths(text := _encode(args))
    if paced != text or args is not reading.args:
        run = run._replace(like_call=digest(f"{tool} {paced}"))
    steady = likeness.steady_arguments(paced)
    return Watch(run, "" if steady == paced else digest(f"{tool} {steady}"))


def _is_like(run: Run, call: str, *like_calls: str) -> bool:
    return run.call == call or (bool(run.like_call) and run.like_call in like_calls)


def _last_like(watch: Watch, runs: Sequence[Run]) -> int | None:
    if not (watch.run.like_call or watch.like_failure or watch.run.call in map(_CALL, runs)):
        return None
    for place in range(len(runs) - 1, -1, -1):
        if _is_like(runs[place], watch.run.call, watch.run.like_call, watch.like_failure):
            return place
    return None


def _is_news(run: Run) -> bool:
    return run.result is not None and not run.stale


def _presumed(runs: list[Run]) -> list[Run]:
    """A run under way is taken to repeat its call's latest result, so the order of ending is no news."""
    latest = {run.call: run.result for run in runs if run.result is not None}
    return [run if run.result else run._replace(result=latest.get(run.call)) for run in runs]


def _repeats(call: str, runs: list[Run]) -> list[list[int]]:
    """Where each result of this call stands."""
    places: dict[str | None, list[int]] = {}
    for place, run in enumerate(runs):
        if run.call == call:
            places.setdefault(run.result, []).append(place)
    return list(places.values())


def _latest_news(runs: list[Run]) -> int:
    """The last place that holds a call or a result which the window had not seen."""
    calls: set[str] = set()
    results: set[str | None] = {None}
    latest = 0
    for place, run in enumerate(runs):
        if run.call not in calls or run.result not in results:
            latest = place
        calls.add(run.call)
        results.add(run.result)
    return latest
