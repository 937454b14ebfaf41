"""A bounded atheris run on the shell reader, the floor and the safety gates. No input is ever run.

    python -m benchmarks.fuzz_shell [SECONDS]

It fails on a crash, on an input that takes over five seconds, and where what cannot be read is allowed.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tipstaff"]):
    from tipstaff._errors import LimitError
    from tipstaff._floor.floor import floor_findings
    from tipstaff._floor.safety_gates import SafetyGates
    from tipstaff._floor.settings import SafetyGateSettings
    from tipstaff._reading.profile import Profile
    from tipstaff._reading.reading import Reading
    from tipstaff._reading.shell import CommandPattern
    from tipstaff._reading.shell.programs import PROGRAMS

SEEDS = Path(__file__).parent.parent / "tests" / "floor"
PROFILE = Profile(command=("command",))
PATTERNS = [
    CommandPattern(text) for text in ("*", "git push *", "rm -rf *", "ls * a*b", "~/x *", "> ./out/**")
]


def check(gates: SafetyGates, root: str, data: bytes) -> None:
    reading = Reading({"command": data.decode(errors="surrogateescape")}, PROFILE, root=root)
    try:
        (script,) = reading.scripts
    except LimitError:
        return
    findings = [*floor_findings(reading), *gates.findings(reading)]
    assert script.parts
    for part in script.parts:
        for pattern in PATTERNS:
            covered, met = pattern.covers(part, root), pattern.may_match(part, root)
            assert part.kind != "opaque" or (met and not covered), (part, pattern)
    if any(act.name in ("unreadable", "runs_unknown") for act in script.acts):
        assert findings


def main() -> None:
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    lines = [line for path in SEEDS.glob("*.txt") for line in path.read_text("utf-8").splitlines()]
    scratch = Path(tempfile.mkdtemp(prefix="fuzz-shell-"))  # libFuzzer exits without returning.
    corpus, root = scratch / "corpus", scratch / "app"
    corpus.mkdir()
    root.mkdir()
    for number, line in enumerate(lines):
        (corpus / str(number)).write_text(line.replace("↵", "\n"), "utf-8")
    words = {
        word for name, program in PROGRAMS.items() for word in (name, *program.options, *program.subcommands)
    }
    (scratch / "words").write_text(
        "".join(f'" {word} "\n' for word in sorted(words) if re.fullmatch(r"[\w.-]+", word))
    )
    os.chdir(root)
    gates = SafetyGates(SafetyGateSettings(), str(root), str, [str(root / "tipstaff.yaml")])
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=5",
        "-max_len=400",
        f"-dict={scratch / 'words'}",
        "-seed=1",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *flags], lambda data: check(gates, str(root), data))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
