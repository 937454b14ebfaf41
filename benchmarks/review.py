"""How fast `replay` and `diff` are, and how many prompts `suggest` removes from runs that it has not seen.

python -m benchmarks.review [--only replay|diff|globs|suggest] [--runs airline-runs.jsonl] [--show]

Each command runs as a process of its own, so its time includes starting up and loading the policies.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tipstaff import Governor, ToolDenied
from tipstaff._audit.record import new_id
from tipstaff._review.diff import compare_files

RULES = 1000


class Measured(NamedTuple):
    report: Any
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s ({self.cpu_seconds:4.1f} s of CPU), {self.megabytes:3.0f} MB"


def tipstaff(*words: str) -> Measured:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "tipstaff", *words, "--json"], stdout=subprocess.PIPE)
    assert process.stdout is not None
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Measured(report, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def write(name: str, policy: dict[str, Any]) -> str:
    Path(name).write_text(json.dumps(policy, indent=1))
    return name


def replay() -> None:
    def policy(limit: int, folder: str) -> dict[str, Any]:
        rules = [
            {"allow": ["search", "Bash(git status *)", "Bash(ls *)"]},
            {"allow": "refund", "when": {"amount": {"lte": limit}}},
            {"allow": "write_file", "when": {"file_path": {"path": f"./{folder}/**"}}},
        ]
        return {"mode": "observe", "rules": rules}

    governor = Governor.from_file(write("tipstaff.yaml", policy(100, "notes")))
    for n in range(250):
        calls: dict[str, dict[str, Any]] = {
            "search": {"query": f"topic {n}"},
            "refund": {"order_id": f"A{n}", "amount": n},
            "write_file": {"file_path": f"notes/{n % 5}/{n}.md", "text": "words " * 40},
            "Bash": {"command": f"git status --short && ls -la src/{n}"},
        }
        for tool, args in calls.items():
            governor.call(tool, lambda **args: "done", args, session=str(n))
    log: Any = governor._engine.store.log
    recorded, total = [row.record for row in log.scan()], 1000
    for wanted in (10_000, 100_000):
        while total < wanted:
            total += log.take_in([{**record, "id": new_id()} for record in recorded])
        measured = tipstaff("replay", write("new.yaml", policy(200, "notes/1")))
        counts = ", ".join(f"{measured.report[name]:,} {name}" for name in ("calls", "looser", "tighter"))
        print(f"replay  {measured}  {counts}")


def mixed_rule(n: int, step: int) -> dict[str, Any]:
    kinds: list[dict[str, Any]] = [
        {"allow": f"tool_{n}", "when": {"amount": {"lte": 100 + step}}},
        {"allow": f"tool_{n}", "when": {"path": {"path": f"./data/{n}/{'a/' * (1 - step)}**"}}},
        {"allow": f"Bash(program{n} {'run ' * (1 - step)}*)"},
        {"deny": f"mcp__server{n % 20}__drop_{n}_{'all' * step}*"},
        {"ask": f"tool_{n}", "when": {"amount": {"gt": 100 + step}}, "agents": f"bot{n % 7}"},
    ]
    return kinds[n % 5]


SHAPES: dict[str, Callable[[int, int], dict[str, Any]]] = {
    "mixed rules": mixed_rule,
    "one tool, bounds": lambda n, step: {
        "allow": "pay",
        "when": {"to": f"a{n}", "amount": {"lte": n + step}},
    },
    "one tool, paths": lambda n, step: {"allow": f"Read(./data/{n}/{'a/' * (1 - step)}**)"},
    "one tool, commands": lambda n, step: {"allow": f"Bash(program{n} {'run ' * (1 - step)}*)"},
}
"""Rule `n`, which is the looser where `step` is 1."""


def diff() -> None:
    for name, rule in SHAPES.items():
        tight = write("tight.yaml", {"rules": [rule(n, 0) for n in range(RULES)]})
        for changed in (10, RULES):
            steps = [int(n * 101 % RULES < changed) for n in range(RULES)]
            loose = write("loose.yaml", {"rules": [rule(n, step) for n, step in enumerate(steps)]})
            for way, files in (("narrowed", (loose, tight)), ("widened", (tight, loose))):
                measured = tipstaff("diff", *files)
                found = f"{measured.report['result']}, {len(measured.report['widenings'])} calls"
                left = f", {len(measured.report['undecided'])} undecided"
                print(f"diff    {measured}  {name}, {changed} {way}: {found}{left}")


VERBS = ["delete", "remove", "drop", "destroy", "purge", "erase", "wipe", "kill", "terminate", "revoke"]


def globs() -> None:
    """Denies such as `*delete*`, which overlap in every way. The sizes take turns."""
    names = [f"*{verb}*" for verb in VERBS] + [f"*{noun}_{verb[:3]}_*" for noun in "abcd" for verb in VERBS]
    files = {
        count: [
            write(
                f"{count}-{len(more)}.yaml", {"tier": "autonomous", "rules": [{"deny": names[:count] + more}]}
            )
            for more in ([], ["*shutdown*"])
        ]
        for count in (1, 8, 20, 50)
    }
    for way, step, result in (("added", 1, "equal or tighter"), ("removed", -1, "looser")):
        seconds: dict[int, list[tuple[float, float]]] = {count: [] for count in files}
        for _ in range(3):
            for count, pair in files.items():
                measured = tipstaff("diff", *pair[::step])
                assert (measured.report["result"], measured.report["undecided"]) == (result, [])
                started = time.process_time()
                old, new = map(Path, pair[::step])
                compare_files(old, new)
                seconds[count].append((measured.cpu_seconds, time.process_time() - started))
        medians = {
            count: list(map(statistics.median, zip(*each, strict=True))) for count, each in seconds.items()
        }
        for count, (whole, alone) in medians.items():
            print(
                f"globs   {whole:5.2f} s of CPU, {whole / medians[1][0]:3.1f}x; without starting up "
                f"{alone * 1000:4.0f} ms, {alone / medians[1][1]:4.1f}x  {count} denies, one {way}: {result}"
            )


def suggest(path: Path, show: bool) -> None:
    """The halves share no task, and so no trial of one task helps another."""
    runs = [json.loads(line) for line in path.read_text().splitlines()]
    tasks = list(dict.fromkeys(run["run"].partition("/")[0] for run in runs))
    seen = [run for run in runs if run["run"].partition("/")[0] in tasks[::2]]
    unseen = [call for run in runs if run not in seen for call in run["calls"]]
    governor = Governor.from_file(write("tipstaff.yaml", {"mode": "observe", "tier": "supervised"}))
    for run in seen:
        for call in run["calls"]:
            with suppress(ToolDenied):
                governor.call(call["tool"], lambda **args: new_id(), call["args"], session=run["run"])
    report = tipstaff("suggest").report
    rules = [each["rule"] for each in report["suggestions"]]
    check = Governor.from_dict({"tier": "supervised", "rules": rules}).check
    allowed = sum(check(call["tool"], call["args"]).verdict == "allow" for call in unseen)
    print(
        f"suggest {len(rules)} rules from {len(seen)} runs remove {report['removed']} of their "
        f"{report['prompts']} prompts, and {allowed} of {len(unseen)} ({allowed / len(unseen):.1%}) "
        f"in the other {len(runs) - len(seen)} runs"
    )
    for each in report["suggestions"] if show else ():
        print(f"  {each['count']:4} {json.dumps(each['rule'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["replay", "diff", "globs", "suggest"])
    parser.add_argument("--runs", type=lambda text: Path(text).resolve(), help="tau-bench's airline runs")
    parser.add_argument("--show", action="store_true", help="list the suggested rules")
    options = parser.parse_args()
    os.environ.pop("TIPSTAFF_STATE", None)
    parts: dict[str, Callable[[], None]] = {
        "replay": replay,
        "diff": diff,
        "globs": globs,
        "suggest": lambda: suggest(options.runs, options.show),
    }
    for name, part in parts.items():
        if options.only not in (None, name):
            continue
        if name == "suggest" and options.runs is None:
            print("suggest needs --runs")
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            part()


if __name__ == "__main__":
    main()
