"""How long a governed call holds up the event loop of its host.

A task ticks every millisecond beside one call that takes or gives 10 MB. The longest gap between two ticks is
the stall. Its ratio to the time of the whole call is 1 where all the work is done on the loop.
"""

import argparse
import asyncio
import gc
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from tipstaff import Governor

POLICY = {"tier": "autonomous", "tools": {"fetch": {"returns": "untrusted"}}}
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
LINE = "Order {0} went to the depot at https://depot{0}.example/track on Monday, and the customer was told.\n"
Case = Callable[[Governor], Awaitable[object]]


def cases(size: int) -> dict[str, Case]:
    """Each gives the last part of what came through the gates, where a secret was."""
    lines = [*map(LINE.format, range(size // len(LINE.format(10_000)))), SECRET]
    text = "".join(lines)
    rows = [{"id": number, "state": "sent", "note": line} for number, line in enumerate(lines[::-2])][::-1]
    chunks = ["".join(lines[start : start + 20]) for start in range(0, len(lines), 20)]

    def giving(result: Any, tool: str = "read") -> Case:
        async def case(governor: Governor) -> object:
            return (await governor.acall(tool, lambda: result, {}))[-50:]

        return case

    def taking(value: object) -> Case:
        return lambda governor: governor.acall("save", lambda content: SECRET, {"content": value})

    async def raising(governor: Governor) -> object:
        def fail() -> None:
            raise ValueError(text[-size // 2 :])  # Its text and its arguments both count towards the limit.

        try:
            return await governor.acall("read", fail, {})
        except ValueError as error:
            return error.args[0][-50:]

    def streaming(parts: list[str], *, returned: bool = False) -> Case:
        async def read() -> AsyncIterator[str]:
            for part in parts:
                yield part

        async def case(governor: Governor) -> object:
            stream = await governor.acall("read", read, {}) if returned else governor.tool(read)()
            return [part[-50:] async for part in stream][-1]

        return case

    return {
        "result, text": giving(text),
        "result, rows": giving(rows),
        "untrusted result, text": giving(text, "fetch"),
        "untrusted result, rows": giving(rows, "fetch"),
        "argument, text": taking(text),
        "argument, rows": taking(rows),
        "exception, half the size": raising,
        "stream, one chunk": streaming([text]),
        "stream, 2 KB chunks": streaming(chunks),
        "returned stream, one chunk": streaming([text], returned=True),
    }


async def measure(call: Awaitable[object]) -> tuple[float, float]:
    """The longest stall, and the time of the whole call."""
    task, longest = asyncio.ensure_future(call), 0.0
    started = last = time.perf_counter()
    while not task.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, (now := time.perf_counter()) - last), now
    if SECRET in (end := str(task.result())) or "REDACTED" not in end:
        raise SystemExit(f"the secret was not redacted: {end[-100:]}")
    return longest, last - started


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--state", action="append", help="a store's URL; by default memory and SQLite")
    parser.add_argument("--only", default="", help="only the cases whose names hold this")
    options = parser.parse_args()
    chosen = {
        name: case for name, case in cases(int(options.megabytes * 1e6)).items() if options.only in name
    }
    with tempfile.TemporaryDirectory() as folder:
        states = options.state or ["memory", f"sqlite:///{folder}/state.db"]
        governors = [Governor.from_dict(POLICY, folder, state=state) for state in states]
        for governor in governors:  # The first calls import modules and compile patterns.
            for name, case in cases(1000).items():
                with governor.session(f"small {name}"):
                    await case(governor)
        print(f"{'':28}{'store':12}{'stall, ms':>10}{'call, ms':>10}{'ratio':>8}")
        for name, case in chosen.items():
            for state, governor in zip(states, governors, strict=True):
                gc.collect()
                with governor.session(name):
                    stall, whole = await measure(case(governor))
                store = state.partition(":")[0]
                print(f"{name:28}{store:12}{stall * 1e3:10.0f}{whole * 1e3:10.0f}{stall / whole:8.2f}")
        for governor in governors:
            governor.close()


if __name__ == "__main__":
    asyncio.run(main())
