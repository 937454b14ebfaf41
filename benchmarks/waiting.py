"""What calls cost while they wait in the queue.

python -m benchmarks.waiting [--calls N] [--state URL]
"""

import argparse
import asyncio
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from benchmarks.fleet import console
from tipstaff import Answer, Governor

SECONDS = 10


async def share_of_a_core(policy: dict[str, Any], state: str, calls: int, in_threads: bool) -> float:
    with closing(Governor.from_dict(policy, state=state)) as governor, ThreadPoolExecutor(calls) as pool:

        def start(number: int) -> Any:
            call = "refund", dict, {"order": number}
            return (
                asyncio.wrap_future(pool.submit(governor.call, *call))
                if in_threads
                else governor.acall(*call)
            )

        waiting = asyncio.gather(*map(start, range(calls)))
        while len(requests := await governor.approvals.apending()) < calls:
            await asyncio.sleep(0.5)
        await asyncio.sleep(2)
        before = time.process_time()
        await asyncio.sleep(SECONDS)
        used = time.process_time() - before
        for request in requests:
            await governor.approvals.aanswer(request.id, Answer(True, by="ann"))
        await waiting
        return used / SECONDS


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--state")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, console(folder, f"sqlite:///{folder}/console.db") as client:
        org = {
            "id": "acme",
            "bundle": str(client.base_url.join("/api/policy")),
            "public_key": f"{folder}/org.pub",
        }
        for name, more in {"alone": {}, "with a console": {"org": org}}.items():
            for in_threads in (False, True):
                policy = {"approvals": {"via": "queue"}, **more}
                state = options.state or f"sqlite:///{folder}/state.db"
                share = asyncio.run(share_of_a_core(policy, state, options.calls, in_threads))
                print(
                    f"{options.calls} {'threads' if in_threads else 'tasks'}, {name}: {share:.1%} of a core"
                )


if __name__ == "__main__":
    main()
