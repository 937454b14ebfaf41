"""This tree beside the first release, on the 100 rules and the calls of `peers.py`.

The first release comes from git, so this needs a clone. Each tree runs in child processes of its own, which
take turns on one core. A ratio is the median over the turns, in processor time.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.workload import arguments, calls_of, tipstaff_policy, tool

FIRST_RELEASE = "aabe4af"
RULES, PAIRS, TURNS, PASSES = 100, 3, 40, 15
PROJECT = Path(__file__).resolve().parents[1]


def serve(core, folder):
    """In a child: does a turn of the work that each line names, and prints the microseconds for each call."""
    os.chdir(folder)
    sys.path.insert(0, core)
    import tipstaff

    assert tipstaff.__file__.startswith(core)
    governor, calls = tipstaff.Governor.from_file("tipstaff.yaml", state="memory"), calls_of(RULES)
    for name, amount, is_allowed in calls:
        assert (governor.check(name, arguments(amount)).verdict == "allow") == is_allowed
    allowed, loop = [call for call in calls if call[2]], asyncio.new_event_loop()

    def check(batch):
        for name, args in batch:
            governor.check(name, args)

    def call(batch):
        for name, args in batch:
            assert governor.call(name, tool, args) == "done"

    async def acall(batch):
        for name, args in batch:
            assert await governor.acall(name, tool, args) == "done"

    works = {
        "check": (check, calls),
        "call": (call, allowed),
        "acall": (lambda batch: loop.run_until_complete(acall(batch)), allowed),
    }
    for line in sys.stdin:
        work, chosen = works[line.strip()]
        batch = [(name, arguments(amount)) for name, amount, _ in chosen * PASSES]
        started = time.process_time()
        work(batch)
        print((time.process_time() - started) / len(batch) * 1e6, flush=True)


def start(core, folder):
    command = [sys.executable, "-m", __spec__.name, core, folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=PROJECT)


def turn(child, work):
    print(work, file=child.stdin, flush=True)
    return json.loads(child.stdout.readline())


def main():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "core"], cwd=PROJECT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        (folder / "tipstaff.yaml").write_text(tipstaff_policy(RULES))
        (folder / "notes").mkdir()
        (folder / "notes/report.md").touch()
        times = {work: [] for work in ("check", "call", "acall")}
        # One process may be a few percent slower than its twin, by where things fall in memory.
        for _ in range(PAIRS):
            with ExitStack() as stack:
                children = [stack.enter_context(start(top / "core", folder)) for top in (folder, PROJECT)]
                for _ in range(TURNS):
                    for work, pairs in times.items():
                        pairs.append([turn(child, work) for child in children])
    print("work    first us    now us   ratio")
    for work, pairs in times.items():
        first, now = map(statistics.median, zip(*pairs, strict=True))
        print(f"{work:<6} {first:9.1f} {now:9.1f} {statistics.median(b / a for a, b in pairs):7.2f}")


if __name__ == "__main__":
    serve(*sys.argv[1:]) if sys.argv[1:] else main()
