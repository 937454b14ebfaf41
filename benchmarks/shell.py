"""How fast shell lines are judged, how time grows with size, and how many ordinary lines are refused.

    python -m benchmarks.shell [CORPUS.jsonl] [--refusals]

Each line of the corpus is a JSON object with a `command`. Without a corpus, only long lines are judged.
No command is ever run.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tipstaff import Governor
from tipstaff._base.limits import SHELL_BYTES, SHELL_ITEMS


def _filled(unit: str, start: str = "", end: str = "") -> Callable[[int], str]:
    return lambda size: start + unit * ((size - len(start + end)) // len(unit)) + end


def _numbered(unit: str) -> Callable[[int], str]:
    return lambda size: "".join(unit.format(f"{n:06}") for n in range(size // len(unit.format("0" * 6))))


SHAPES = {
    "heredoc": _filled("def f(x):\n    return x * 2  # `twice`\n", "cat > a.py <<'END'\n", "END"),
    "inline python": _filled("print('a', len(\"b\"))  # run\n", "python - <<'END'\n", "END"),
    "commands": _filled("make test; "),
    "&& chain": _filled("make && ", end="make"),
    "pipelines": _filled("ls | " * 199 + "wc\n"),
    "pipes and ||": _filled("a | b | c || ", end="d"),
    "operands": lambda size: "cat " + _numbered("src/{}.py ")(size - 4),
    "deletions": lambda size: "rm -r " + _numbered("{} ")(size - 6),
    "globs": lambda size: "ls " + _numbered("s{}/*.py ")(size - 3),
    "braces": _filled("{a,b} ", "echo "),
    "assignments": _numbered("v{}=1 && ls; "),
    "redirects": _numbered("echo a >> f{}; "),
    "substitutions": _filled('"$(date)" ', "echo "),
    "conditions": _filled("if a; then b; else c; fi\n"),
    "sed script": _filled("s/[a]/b/;/c/d;", "sed '", "' a"),
    "bad syntax": _filled("if a; do b; fi; "),
}
JUDGED_AT_ANY_LENGTH = ("heredoc", "inline python", "sed script")
AT_THE_LIMIT = {
    "pipelines": ("ls | " * 199 + "ls\n") * (SHELL_ITEMS // 400),
    "commands": "a; " * SHELL_ITEMS,
    "substitutions": "echo " + '"$(date)" ' * (SHELL_ITEMS - 1),
    "deletions": "rm -r " + " ".join(map(str, range(SHELL_ITEMS - 1))),
}
PAST_THE_LIMITS = {
    "16 MB line": "a" * (16 * 1024 * 1024 - 100),
    "201 stages": "a | " * 200 + "a",
    "deep nesting": "$(" * 100_000,
    "brace bomb": "echo " + "{a,b}" * 40,
    "option bomb": "sudo --new " * 35 + "ls",
    "call bomb": "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}; " for n in range(30)) + "f0",
}


def seconds(governor: Governor, line: str, runs: int) -> float:
    best = float("inf")
    for _ in range(runs):
        start = time.thread_time()
        governor.check("Bash", {"command": line})
        best = min(best, time.thread_time() - start)
    return best


def report_corpus(governor: Governor, lines: list[str], show_refusals: bool) -> None:
    decisions = [governor.check("Bash", {"command": line}) for line in lines]
    counts = Counter(decision.verdict for decision in decisions)
    for verdict in ("allow", "ask", "deny"):
        print(f"{verdict:>6}: {counts[verdict]:5} of {len(lines)}  {counts[verdict] / len(lines):.2%}")
    for line, decision in zip(lines, decisions, strict=True):
        if show_refusals and decision.verdict != "allow":
            print(f"  {decision.verdict} {decision.source} {line!r}")
    times = sorted(seconds(governor, line, 5) * 1e6 for line in lines)
    median, slow = statistics.median(times), times[len(times) * 99 // 100]
    print(f"whole check of a line: median {median:.0f} us, p99 {slow:.0f} us")


def judged(governor: Governor, line: str) -> tuple[float, str]:
    start = time.thread_time()
    decision = governor.check("Bash", {"command": line})
    return time.thread_time() - start, decision.reason if decision.verdict == "deny" else decision.verdict


def report_growth(governor: Governor) -> None:
    judged(governor, "a | b")
    print(f"{'shape':14}{'16 KB':>10}{'256 KB':>10}  ratio (16 is linear)")
    for name, make in SHAPES.items():
        (small, first), (large, verdict) = (judged(governor, make(SHELL_BYTES // n)) for n in (16, 1))
        assert first == ("ask" if name == "bad syntax" else "allow"), (name, first)
        assert verdict == "allow" if name in JUDGED_AT_ANY_LENGTH else "shell line" in verdict, (
            name,
            verdict,
        )
        print(f"{name:14}{small * 1e3:7.1f} ms{large * 1e3:7.1f} ms  {large / small:4.1f}  {verdict}")
    print(f"\nWith {SHELL_ITEMS:,} commands and file names")
    for name, line in AT_THE_LIMIT.items():
        taken, verdict = judged(governor, line)
        assert verdict == "allow", (name, verdict)
        print(f"{name:14}{taken * 1e3:7.1f} ms  {verdict}")
    print("\nPast the other limits")
    for name, line in PAST_THE_LIMITS.items():
        taken, verdict = judged(governor, line)
        assert verdict not in ("allow", "ask"), name
        print(f"{name:14}{taken * 1e3:7.1f} ms  {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--refusals", action="store_true", help="print each line that is not allowed")
    options = parser.parse_args()
    rows = options.corpus.read_text("utf-8").splitlines() if options.corpus else []
    lines = [json.loads(row)["command"] for row in rows if row]
    # The corpus clears out /tmp now and then, which is rightly refused to an agent that works there.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        folder, home = Path(scratch, "app"), Path(scratch, "home")
        folder.mkdir()
        home.mkdir()
        os.chdir(folder)
        os.environ["HOME"] = str(home)
        Path("tipstaff.yaml").write_text("tier: autonomous\n")
        os.utime("tipstaff.yaml", (0, 0))  # A file that has just changed is read again on every call.
        governor = Governor.from_file("tipstaff.yaml", state="memory")
        if lines:
            report_corpus(governor, lines, options.refusals)
        report_growth(governor)
        os.chdir("/")


if __name__ == "__main__":
    main()
