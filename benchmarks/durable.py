"""What a durable call adds, with an empty log and with a large one, and how fast that log reads.

python -m benchmarks.durable [--records N] [--state URL]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from tipstaff import Governor
from tipstaff._audit.log import Query
from tipstaff._audit.record import new_id
from tipstaff._state.opening import default_url, open_store
from tipstaff._state.sql_store import SqlStore
from tipstaff._state.verify import verify

POLICY = """
rules:
  - allow: write_file
    when: {file_path: {path: ./notes/**}}
"""
DAY = 86_400
ROUNDS = 20
_numbers = count()


def write_file(file_path: str, text: str, append: bool) -> str:
    return file_path


def time_calls(governor: Governor, folder: Path, calls: int) -> list[float]:
    """Microseconds for each whole call. The tool's own time is negligible."""
    times = []
    for _ in range(calls):
        args = {"file_path": f"{folder}/notes/{next(_numbers)}.md", "text": "Minutes.", "append": False}
        start = time.perf_counter()
        result = governor.call("write_file", write_file, args, agent="bot")
        times.append((time.perf_counter() - start) * 1e6)
        assert result == args["file_path"]
    return times


def report_calls(governors: dict[str, Governor], folder: Path, calls: int) -> None:
    """The governors take turns, so that a change in the machine's load reaches them all alike."""
    times: dict[str, list[float]] = {label: [] for label in governors}
    for _ in range(ROUNDS):
        for label, governor in governors.items():
            times[label] += time_calls(governor, folder, calls // ROUNDS)
    first = next(iter(times.values()))
    for label, each in times.items():
        median, mean = statistics.median(each), statistics.mean(each)
        print(
            f"{label:<36} median {median:5.0f} us ({median / statistics.median(first):.1f}x)   "
            f"mean {mean:5.0f} us ({mean / statistics.mean(first):.1f}x)   "
            f"p99 {statistics.quantiles(each, n=100)[-1]:6.0f} us"
        )


def fill(store: SqlStore, calls: int) -> None:
    """A day of calls by 200 agents, shaped like the engine's own records, each with its outcome."""
    call, outcome = store.log.search(Query(kind="call"), limit=1).rows[0]
    assert outcome
    start = time.time() - DAY
    for first in range(0, calls, 5000):
        batch: list[Any] = []
        for number in range(first, min(first + 5000, calls)):
            when, id = start + DAY * number / calls, new_id()
            names = {"agent": f"agent-{number % 200}", "session": f"session-{number // 20}"}
            verdict = "deny" if number % 50 == 0 else "ask" if number % 10 == 0 else "allow"
            batch.append(call | names | {"id": id, "time": when, "verdict": verdict})
            batch.append({**outcome, "id": new_id(), "call": id, "time": when})
        store.log.take_in(batch)


def report_read(label: str, read: Callable[[], object], tries: int = 3) -> None:
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        read()
        times.append(time.perf_counter() - start)
    print(f"{label:<36} {min(times) * 1000:8.1f} ms")


def last_hours() -> list[float]:
    """They start anew each time, so that no count is remembered."""
    start = time.time() - DAY
    return [start + 3600 * hour for hour in range(25)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="calls in the large log")
    parser.add_argument("--calls", type=int, default=5000, help="calls to time")
    parser.add_argument("--state", help="an empty PostgreSQL database to use instead of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (policy := folder / "tipstaff.yaml").write_text(POLICY)
        url = options.state or default_url(folder)
        governor, store = Governor.from_file(policy, state=url), open_store(url)
        assert isinstance(store, SqlStore)
        time_calls(governor, folder, 1)
        fill(store, options.records)
        governors = {
            "memory store": Governor.from_file(policy, state="memory"),
            "SQLite, new log": Governor.from_file(policy, state=default_url(folder / "new")),
            f"{'SQLite' if store.files else 'PostgreSQL'}, {options.records:,} calls logged": governor,
        }
        report_calls(governors, folder, options.calls)
        log = store.log
        report_read("newest page", log.search)
        for query in (
            Query(verdict="deny"),
            Query(agent="agent-7"),
            Query(session="none"),
            Query(tool="no*"),
        ):
            field, value = next(pair for pair in query._asdict().items() if pair[1])
            report_read(f"page of {field} {value}", partial(log.search, query))
        report_read("page of text with no match", lambda: log.search(Query(text="absent")))
        report_read("verdicts by hour", lambda: log.counts(Query(), last_hours()))
        report_read("one agent's verdicts by hour", lambda: log.counts(Query(agent="agent-7"), last_hours()))
        report_read("verify", lambda: verify(store.database), tries=1)
        if store.files:
            print(f"{'file':<36} {Path(store.files[0]).stat().st_size / 1e6:8.0f} MB")
        for each in governors.values():
            each.close()


if __name__ == "__main__":
    main()
