"""What a call costs on PostgreSQL in round trips, and how calls fare when it is crowded or frozen.

python -m benchmarks.server

It starts a server of its own, and reaches it through a proxy on loopback that counts the turns of the wire.
"""

import argparse
import asyncio
import logging
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from typing import Any

from tests.support.postgres import Server
from tests.support.wire import Wire
from tipstaff import Governor, ToolDenied

CALLS, THREADS, CALLERS = 50, 40, 100
DELAY = 0.002
BUDGET = {"budgets": {"daily": {"tools": "refund", "max": 10**6, "per": "all", "within": "1d"}}}
SEEN = {
    "remember": {"order": {"from": "get_order", "key": "result.id"}},
    "rules": [{"deny": "refund", "unless": "seen.order[args.order].paid"}],
}
KINDS: dict[str, tuple[dict[str, Any], str, Callable[[int], object]]] = {
    "a call": ({}, "refund", lambda _: None),
    "with a budget": (BUDGET, "refund", lambda _: None),
    "with a condition on seen": (SEEN, "refund", lambda _: None),
    "with both": (BUDGET | SEEN, "refund", lambda _: None),
    "with a result that is remembered": (SEEN, "get_order", lambda number: {"id": number}),
    "with a result that leaves passages": ({}, "refund", lambda number: f"Mail ann{number}@example.com."),
}
_numbers = count()


def governor_for(url: str, policy: dict[str, Any]) -> Governor:
    governor = Governor.from_dict({"tier": "autonomous", "spin": {"exempt": ["*"]}, **policy}, state=url)
    governor.call("get_order", lambda: {"id": "A-7", "paid": True}, {})
    return governor


def call(governor: Governor, tool: str = "refund", result: object = None, session: str | None = None) -> None:
    args = {"order": "A-7", "note": next(_numbers)}
    assert governor.call(tool, lambda **_: result, args, session=session) == result


def report_trips(server: Server) -> None:
    print(f"Round trips, and the time with {DELAY * 1000:g} ms added to each")
    for label, (policy, tool, result) in KINDS.items():
        with Wire(server.new_database(), DELAY) as wire, closing(governor_for(wire.url, policy)) as governor:
            call(governor, tool, result(-1))
            before, times = wire.turns, []
            for number in range(CALLS):
                start = time.perf_counter()
                call(governor, tool, result(number))
                times.append(time.perf_counter() - start)
            trips, median = (wire.turns - before) / CALLS, statistics.median(times)
            print(f"  {label:<36} {trips:4.1f} {median * 1000:6.1f} ms")


def report_crowd(server: Server) -> None:
    def timed(session: str) -> float:
        start = time.perf_counter()
        call(governor, session=session)
        return time.perf_counter() - start

    with Wire(server.new_database(), 5 * DELAY) as wire, closing(governor_for(wire.url, {})) as governor:
        alone, beside = [timed("quiet") for _ in range(10)], []
        with ThreadPoolExecutor(THREADS) as threads:
            crowd = [threads.submit(timed, "busy") for _ in range(3 * THREADS)]
            while not crowd[-1].done():
                beside.append(timed("quiet"))
        ran = len([each.result() for each in crowd])
    ratio = statistics.median(beside) / statistics.median(alone)
    print(
        f"{THREADS} threads on one session: all {ran} calls ran; another session's took {ratio:.1f}x as long"
    )


async def report_freeze(server: Server) -> None:
    ran: list[None] = []

    def refund() -> None:
        ran.append(None)

    async def deny_all(label: str, calls: list[Any]) -> None:
        start = time.perf_counter()
        ends = await asyncio.gather(*calls, return_exceptions=True)
        assert all(isinstance(each, ToolDenied) for each in ends)
        print(f"Frozen: {len(ends)} {label} were all denied within {time.perf_counter() - start:.0f} s")

    with Wire(server.new_database()) as wire, closing(governor_for(wire.url, {})) as governor:
        sessions = [f"s{number % 20}" for number in range(CALLERS)]
        wire.freeze()
        with ThreadPoolExecutor(CALLERS) as threads:
            calls = [threads.submit(governor.call, "refund", refund, {}, session=each) for each in sessions]
            await asyncio.gather(
                deny_all("threads", [asyncio.wrap_future(each) for each in calls]),
                deny_all("tasks", [governor.acall("refund", refund, {}, session=each) for each in sessions]),
            )
        wire.thaw()
        call(governor)
    assert not ran


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    logging.getLogger("tipstaff").setLevel(logging.CRITICAL)
    with Server() as server:
        report_trips(server)
        report_crowd(server)
        asyncio.run(report_freeze(server))


if __name__ == "__main__":
    main()
