"""Large values, a large policy, start-up, and memory over a million calls."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import make_dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import create_model

from benchmarks.peers import tipstaff_policy
from tipstaff import Governor, ToolDenied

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


def kinds_of_rows():
    numbers, start = range(MB // 120), datetime(2025, 1, 1)
    plain = [
        {"id": n, "name": f"customer {n}", "city": "Lisbon", "note": "x" * 40, "paid": True} for n in numbers
    ]
    urls = [{**row, "note": f"https://shop.example.com/orders/{row['id']}?page=2"} for row in plain]
    dated = [
        {"id": n, "name": f"customer {n}", "placed": start + timedelta(minutes=n), "total": Decimal(n) / 100}
        | {"due": date(2025, 1, 1 + n % 28)}
        for n in numbers
    ]

    def as_models(rows):
        model = create_model("Row", **{name: (type(value), ...) for name, value in rows[0].items()})
        return [model(**row) for row in rows]

    record = make_dataclass("Row", plain[0])
    return {
        "plain": plain,
        "with URLs": urls,
        "with dates and decimals": dated,
        "as pydantic models": as_models(plain),
        "as models with dates": as_models(dated),
        "as dataclasses": [record(**row) for row in plain],
    }


def row_results():
    governor, kinds = Governor.from_dict({"tier": "autonomous"}), kinds_of_rows()
    spent = {name: [] for name in kinds}
    for turn in range(7):
        for name, rows in kinds.items():
            started = time.process_time()
            result = governor.call("t", lambda rows=rows: rows, {}, session=f"{name} {turn}")
            spent[name].append(time.process_time() - started)
            assert result is rows
    print("A whole call with a 1 MB result of rows, and its ratio to plain rows")
    for name, rows in kinds.items():
        with_secret = [*rows, {"password": "hunter" + "2xyz"}]
        assert (
            "REDACTED" in governor.call("t", lambda rows=with_secret: rows, {}, session=name)[-1]["password"]
        )
        taken = statistics.median(spent[name])
        print(f"  {name:26}{taken * 1000:6.0f} ms{taken / statistics.median(spent['plain']):6.1f}x")


def shared_paths():
    governor, pair = (
        Governor.from_dict({"tier": "autonomous"}),
        create_model("Pair", a=(Any, ...), b=(Any, ...)),
    )
    doublers = {
        "lists": lambda x: [x, x],
        "dicts": lambda x: {"a": x, "b": x},
        "models": lambda x: pair(a=x, b=x),
    }
    ways = {
        "an argument": lambda value: governor.call("t", lambda x: "", {"x": value}),
        "a result": lambda value: governor.call("t", lambda n: value, {"n": id(value)}),
    }

    def refused(way, value):
        try:
            way(value)
        except ToolDenied as denied:
            assert "16 MB" in str(denied)
        else:
            raise AssertionError("it was not refused")

    print("Refusing 2^40 shared paths, and the ratio to refusing 2^25")
    for kind, double in doublers.items():
        values = ["x"]
        for _ in range(40):
            values.append(double(values[-1]))
        for name, way in ways.items():
            small, large = (milliseconds(lambda _, w=way, v=values[n]: refused(w, v), 1) for n in (25, 40))
            tracemalloc.start()
            refused(way, values[40])
            peak = tracemalloc.get_traced_memory()[1] / MB
            tracemalloc.stop()
            print(f"  {kind + ' as ' + name:26}{large:6.0f} ms{large / small:6.1f}x{peak:6.1f} MB")


def start_up(folder):
    (large := folder / "large.yaml").write_text(tipstaff_policy(10_000))
    print(f"loading 10,000 rules: {milliseconds(lambda _: Governor.from_file(large), 5):.0f} ms")

    def python(*args):
        # As in an installed package, the bytecode is cached: only the first run compiles.
        cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        return subprocess.check_output(
            [sys.executable, *args], cwd=folder, env=cached, stderr=subprocess.PIPE
        )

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
    parser.add_argument("--only", choices=["values"], help="only the large values")
    options = parser.parse_args()
    if not options.only:
        memory(options.calls)
    large_values()
    row_results()
    shared_paths()
    if not options.only:
        with tempfile.TemporaryDirectory() as scratch:
            start_up(Path(scratch))
