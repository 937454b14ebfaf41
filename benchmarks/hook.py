"""How long each of Claude Code's events takes, as a whole process, beside `tipstaff explain`.

python -m benchmarks.hook [--rounds N] [--preset NAME]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("tipstaff"))
HOOK = ["hook", "claude-code"]


def steps(folder: str, number: int) -> Iterator[tuple[str, list[str], dict[str, object]]]:
    """A turn with one shell call. Each round's differs, so that the spin guard lets it run."""
    args = {"command": f"grep -rn TODO{number} src | head"}
    use = {"tool_name": "Bash", "tool_input": args, "tool_use_id": f"toolu_{number}"}
    output = {"stdout": f"src/a.py:{number}: TODO\n" * 100, "stderr": "", "interrupted": False}
    events: dict[str, dict[str, object]] = {
        "UserPromptSubmit": {"prompt": f"Find what is left to do, part {number}."},
        "PreToolUse": {**use},
        "PostToolUse": {**use, "tool_response": output},
        "PostToolBatch": {"tool_calls": [use]},
    }
    for name, fields in events.items():
        yield name, HOOK, {"hook_event_name": name, "session_id": "s", "cwd": folder, **fields}
    yield "tipstaff explain", ["explain", "Bash", "--args", json.dumps(args)], {}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--preset", default="coding")
    options = parser.parse_args()
    times: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode. The first round writes it, and is not counted.
        environment = {"HOME": folder, "CLAUDE_PROJECT_DIR": folder, "PYTHONPYCACHEPREFIX": f"{folder}/pyc"}
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

        def run(words: list[str], given: object = None) -> str:
            return subprocess.run(
                [COMMAND, *words],
                input=json.dumps(given),
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                check=True,
            ).stdout

        run(["init", "--preset", options.preset])
        for number in range(options.rounds + 1):
            for name, words, event in steps(folder, number):
                start, used = time.perf_counter(), processor_seconds()
                printed = run(words, event)
                if number:
                    times.setdefault(name, []).append(
                        (time.perf_counter() - start, processor_seconds() - used)
                    )
                if event and printed != "{}":
                    raise SystemExit(f"{name} did not pass: {printed}")
    print(f"{'milliseconds':18} {'median':>7} {'slowest':>8} {'processor':>10}")
    for name, pairs in times.items():
        wall, processor = ([1000 * each for each in column] for column in zip(*pairs, strict=True))
        print(
            f"{name:18} {statistics.median(wall):7.0f} {max(wall):8.0f} {statistics.median(processor):10.0f}"
        )


if __name__ == "__main__":
    main()
