"""Large values, a large policy, start-up, and memory over a million calls."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import tipstaff_policy
from tipstaff import Governor

MB = 2**20
IMPORT = """
import time
started = time.perf_counter()
from tipstaff import Governor
print(time.perf_counter() - started)
"""


def milliseconds(work, times):
    spent = []
    for number in range(times):
        started = time.perf_counter()
        work(number)
        spent.append(time.perf_counter() - started)
    return statistics.median(spent) * 1000


def large_values():
    sources = sorted(Path(argparse.__file__).parent.glob("*.py"))
    text = "".join(path.read_text(errors="replace") for path in sources)[:MB]
    rows = [
        {"id": n, "name": f"customer {n}", "city": "Lisbon", "note": "x" * 40, "paid": True}
        for n in range(MB // 120)
    ]
    governor = Governor.from_dict({"tier": "autonomous"})
    for kind, value in (("text", text), ("rows", rows)):
        as_argument = milliseconds(
            lambda n, v=value: governor.call("t", lambda **_: "", {"n": n, "data": v}), 21
        )
        as_result = milliseconds(lambda n, v=value: governor.call("t", lambda **_: v, {"n": n}), 21)
        print(f"1 MB of {kind}: {as_argument:.1f} ms as an argument, {as_result:.1f} ms as a result")


def start_up(folder):
    (large := folder / "large.yaml").write_text(tipstaff_policy(10_000))
    print(f"loading 10,000 rules: {milliseconds(lambda _: Governor.from_file(large), 5):.0f} ms")

    def python(*args):
        # As in an installed package, the bytecode is cached: only the first run compiles.
        cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        return subprocess.check_output([sys.executable, *args], cwd=folder, env=cached)

    seconds = statistics.median(float(python("-c", IMPORT)) for _ in range(9))
    print(f"importing Governor: {seconds * 1000:.0f} ms")
    python("-m", "tipstaff", "init")
    explain = ("-m", "tipstaff", "explain", "write_file", "--args", '{"file_path": "notes/a.md"}')
    print(f"tipstaff explain, whole process: {milliseconds(lambda _: python(*explain), 9):.0f} ms")


def memory(calls):
    governor, peaks = Governor.from_dict({"tier": "autonomous"}), []
    for number in range(1, calls + 1):
        governor.call("t", lambda **args: str(args), {"file_path": f"notes/{number}.md"}, session="one")
        if number % (calls // 10) == 0:
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(f"peak memory in MB after each tenth of {calls:,} calls:", *(f"{peak:.0f}" for peak in peaks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    memory(parser.parse_args().calls)
    large_values()
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
