"""Refuses a call that has returned one result `repeats` times, with nothing new since the second."""

from collections.abc import Sequence
from operator import attrgetter

from tipstaff._base.names import NamePattern, bare_name, split_entry
from tipstaff._base.session_state import Run
from tipstaff._finding import DENY, SPIN, Finding

MEMORY_SECONDS = 300
_CALL = attrgetter("call")


class SpinGuard:
    def __init__(self, repeats: int, window: int, exempt: Sequence[str], source: str) -> None:
        self._repeats, self._window = repeats, window
        if any(split_entry(entry)[1] for entry in exempt):
            raise ValueError("'exempt' takes tool names, without a specifier")
        self._exempt = [NamePattern(name) for name in exempt]
        self._finding = Finding(
            DENY,
            "spin",
            source,
            f"the same result {self._repeats} times in the last {self._window} calls, and nothing new since",
            f"This exact call has already been made {self._repeats} times with nothing new to show for it.",
            gate=SPIN,
        )

    def may_fire(self, runs: Sequence[Run]) -> bool:
        """False where no call at all has repeated enough, so that this one need not be digested."""
        return bool(runs) and len(runs) - len(set(map(_CALL, runs))) >= self._repeats - 1

    def finding(self, names: Sequence[str], call: str, runs: Sequence[Run], now: float) -> Finding | None:
        if any(self._is_exempt(name.casefold()) for name in names):
            return None
        recent = _presumed([run for run in runs[-self._window :] if now - run.time <= MEMORY_SECONDS])
        latest_news = _latest_news(recent)
        if any(len(times) >= self._repeats and latest_news <= times[1] for times in _repeats(call, recent)):
            return self._finding
        return None

    def started(self, runs: tuple[Run, ...], run: Run) -> tuple[Run, ...]:
        return (*runs[1 - self._window :], run)

    def _is_exempt(self, tool: str) -> bool:
        names = (tool, bare_name(tool) or tool)
        return any(pattern.matches(name) for pattern in self._exempt for name in names)


def finished(runs: tuple[Run, ...], run: Run, result: str | None) -> tuple[Run, ...]:
    """A run that gave no result, being cancelled or suspended, is forgotten."""
    for place in range(len(runs) - 1, -1, -1):
        if runs[place].id == run.id:
            ended = () if result is None else (Run(run.id, run.call, result, run.time),)
            return runs[:place] + ended + runs[place + 1 :]
    return runs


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
