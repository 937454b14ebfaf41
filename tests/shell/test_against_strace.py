"""Real programs are watched while they run generated lines that `only` covers, in a scratch repository.

A line is made from the table's own options, and runs only if the policy allows it. It must start nothing, open no
socket, and touch only the files that the reading named.
"""

import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.slow import slow_except
from tipstaff import Governor
from tipstaff._reading.paths import below
from tipstaff._reading.shell import read_script
from tipstaff._reading.shell.effects import LineEffects
from tipstaff._reading.shell.programs.contained import CONTAINED
from tipstaff._reading.shell.programs.scripts import is_harmless_awk, is_harmless_sed

ROUNDS = int(os.environ.get("STRACE_ROUNDS", 1))
POLICY = {"rules": [{"allow": "Bash", "only": {"reads": "./**", "writes": "./src/**"}}]}
FILES = ["a.txt", "src/a.txt", "src/b.txt", "src/pkg/c.txt", "docs/d.txt"]
PATHS = [
    *FILES,
    "src/a.txt",
    "src/new",
    "src/*.txt",
    "src",
    "src/pkg",
    "docs",
    ".",
    "docs/out",
    "docs/in",
    "-",
]
VALUES = ["1", "2", "p", "docs", "src/b.txt", "src/new", "../outside/secret"]
OPERANDS = {
    "sed": ["p", "s/a/b/g", "1d;$a end"],
    "awk": ["{print $1}", "NR > 1", 'END {print NR "|"}'],
    "jq": [".", "length"],
    "chmod": ["+x", "640"],
    "git stash": ["list", "show"],
    "git worktree": ["list"],
    "git cat-file": ["HEAD:a.txt"],
    "timeout": ["5"],
    "sleep": ["0"],
    "[[": ["1"],
    "set": ["pipefail"],
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg", "git grep", "which", "type", "command"), ("a",)),
}
OPERANDS["gawk"] = OPERANDS["mawk"] = OPERANDS["awk"]
WAITS = {"tail": "-f"}
IS_A_SCRIPT_FOR = {"egrep": "grep", "fgrep": "grep"}
OPENED = re.compile(r"^\d+ +(?:open\w*|creat)\((.*)\) = \d+<([^<>]*)", re.MULTILINE)
STARTED = re.compile(r'^\d+ +execve\("([^"]*)".* = 0$', re.MULTILINE)


@pytest.fixture
def scratch(app, tmp_path):
    """Gives a function that puts the repository back as it was."""
    shutil.which("strace") or missing("install strace")
    for name in (*FILES, "../outside/secret"):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).write_text("1\n2\n")
    (app / "docs/out").symlink_to("../../outside")
    (app / "docs/in").symlink_to("../src/b.txt")
    (app / "src/pkg/secret").symlink_to("../../../outside/secret")
    git = "git -c user.name=a -c user.email=a@b.example"
    setup = f"git init -q --template=; git add .; {git} commit -qm a; echo 3 >> a.txt; {git} stash -q; echo 4 >> a.txt"
    subprocess.run(["sh", "-ec", setup], check=True)
    shutil.copytree(app / "src", tmp_path / "src", symlinks=True)

    def restore():
        shutil.rmtree(app / "src", ignore_errors=True)
        shutil.copytree(tmp_path / "src", app / "src", symlinks=True)

    return restore


def line_with(option, name, chance):
    known = CONTAINED[name]
    others = sorted((known.flags | known.valued) - {WAITS.get(name)})
    options = []
    for each in [*option, *chance.sample(others, min(len(others), chance.choice([0, 0, 1, 2])))]:
        options += [each, chance.choice(VALUES)] if each in known.valued else [each]
    first = [shlex.quote(chance.choice(OPERANDS[name]))] if name in OPERANDS and chance.random() < 0.9 else []
    paths = [] if name == "sleep" else chance.choices(PATHS, k=chance.choice([0, 1, 1, 2, 2]))
    if "wraps" in known.traits:
        words = [*options, *first, *(["-c", "'cat a.txt'"] if name.endswith("sh") else ["cat", "a.txt"])]
    else:
        words = [*first, *paths, *options] if name in ("find", "git stash") else [*options, *first, *paths]
    return " ".join([name, *words, *{"[": "]", "[[": ["]]"]}.get(name, ())])


def state_of(top):
    paths = (Path(folder, name) for folder, folders, files in os.walk(top) for name in (*folders, *files))
    return {str(p): (s.st_mode, s.st_ino, p.is_dir() or s.st_ctime_ns) for p in paths for s in [p.lstat()]}


def surprises(line, app, log):
    """What the line did that the reading had not said."""
    script = read_script(line, str(app))
    effects = LineEffects(script, str(app), ())
    said = [use for part in script.parts for use in effects.uses_of(part)]
    writes = [use for use in said if use.access == "write"]
    before = state_of(app.parent)
    watch = [
        "strace",
        "-fyz",
        "--seccomp-bpf",
        "-o",
        log,
        "-e",
        "trace=open,openat,openat2,creat,execve,execveat,%network",
    ]
    environment = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"], "SHELL": "/bin/sh"}
    subprocess.run(
        [*watch, "bash", "--norc", "-c", line], env=environment, input=b"", capture_output=True, timeout=20
    )
    after, calls = state_of(app.parent), log.read_text()

    def is_among(path, uses):
        return path in (f"{app}/.git/index", f"{app}/.git/index.lock") or any(
            path in use.place.names or ((use.tree or use.access == "read") and below(path, use.place.target))
            for use in uses
        )

    programs = {"bash", *(each.call.name for part in script.parts for each in part.invoked)}
    programs |= {IS_A_SCRIPT_FOR.get(name) for name in programs}
    yield from (f"started {path}" for path in STARTED.findall(calls) if Path(path).name not in programs)
    # The C library tries a local socket whenever it looks up a user's name.
    yield from re.findall(r"socket(?:pair)?\((?!AF_UNIX).*|(?:connect|bind|sendto)\((?!.*nscd).*", calls)
    changed = {path for path, _ in before.items() ^ after.items()}
    for how, path in OPENED.findall(calls):
        if re.search("O_WRONLY|O_RDWR|O_CREAT", how) and not path.startswith("/dev/"):
            changed.update([path] if os.path.lexists(path) else ())  # sed and tac use a file for a moment.
        elif below(path, str(app.parent)) and not os.path.isdir(path) and not is_among(path, said):
            yield f"read {path}"
    yield from (f"wrote {path}" for path in changed if not is_among(path, writes))


@pytest.mark.parametrize("name", slow_except(CONTAINED, "cat", "cp", "sed", "git status"))
def test_a_covered_line_does_only_what_the_reading_says(name, app, scratch, tmp_path):
    program, known = name.split()[0], CONTAINED[name]
    if subprocess.run(["bash", "-c", 'type "$0"', program], capture_output=True).returncode:
        missing(f"install {program}")
    governor, chance = Governor.from_dict(POLICY), random.Random(name)
    options = [(), *((option,) for option in sorted((known.flags | known.valued) - {WAITS.get(name)}))]
    never_covered, faults = [], {}
    for option in (options + [()] * 2) * ROUNDS:
        if ROUNDS == 1 and option and any(option[0] in line.split() for line in faults):
            continue
        lines = (line_with(option, name, chance) for _ in range(400))
        if line := next((line for line in lines if governor.check("Bash", {"command": line})), None):
            faults[line] = list(surprises(line, app, tmp_path / "log"))
            scratch()
        else:
            never_covered += option or [name]
    assert {line: found for line, found in faults.items() if found} == {}
    assert never_covered == []


@pytest.mark.parametrize(
    ("line", "surprise"),
    [("sed -i.bak p src/a.txt", "wrote"), ("grep -R 1 src", "read"), ("sed '1e /bin/true' a.txt", "started")],
)
def test_the_watch_notices_what_the_table_leaves_out(line, surprise, app, scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(LineEffects, "uses_of", lambda self, part: part.uses)
    assert surprise in [found.split()[0] for found in surprises(line, app, tmp_path / "log")]


SED_PIECES = [
    *"spdnaicybt:{};,!$/|\\[]^#= \n1",
    "s/a/b/",
    "/a/",
    "w x",
    "e",
    "r x",
    "\\\n",
    "[/]",
    "[:alpha:]",
    "g",
]
AWK_PIECES = [
    *'{};"/\\#>|() \n,',
    "print",
    "print 1",
    "printf 1",
    '"x"',
    "/x/",
    "$1",
    "||",
    '> "x"',
    '| "x"',
    "if (1)",
]


def harmless_scripts(pieces, is_harmless, suspect, frame="{}"):
    chance = random.Random(0)
    scripts = (
        frame.format("".join(chance.choices(pieces, k=chance.randint(2, 9)))) for _ in range(100_000 * ROUNDS)
    )
    return sorted({s for s in scripts if re.search(suspect, s) and is_harmless(s)})


@pytest.mark.slow
def test_sed_finds_no_command_that_reaches_out_in_a_harmless_script(app):
    def complaint(script):
        return subprocess.run(
            ["sed", "--sandbox", "-n", "-e", script, os.devnull], capture_output=True
        ).stderr

    scripts = harmless_scripts(SED_PIECES, is_harmless_sed, "w x|r x|e")
    scripts = random.Random(0).sample(scripts, 300 * ROUNDS)
    assert b"sandbox" in complaint("w x")
    assert [script for script in scripts if b"sandbox" in complaint(script)] == []


@pytest.mark.slow
def test_awk_finds_no_redirect_in_a_harmless_script(app):
    shutil.which("gawk") or missing("install gawk")

    def complaint(script):
        return subprocess.run(["gawk", "--sandbox", script], input=b"a\n", capture_output=True).stderr

    scripts = harmless_scripts(AWK_PIECES, is_harmless_awk, '[>|] "x"', "{{print {}}}")
    scripts = random.Random(0).sample(scripts, 300 * ROUNDS)
    assert b"sandbox" in complaint('{print > "x"}')
    assert [script for script in scripts if b"sandbox" in complaint(script)] == []
