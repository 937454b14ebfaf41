"""Generated lines are run by real bash, and the reading must account for all that happened.

bash gets an empty PATH and a scratch folder. Every program is a recorder that notes its arguments, and no
line can hold a slash or a dot.
"""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from tests.support.needs import missing
from tests.support.slow import slow_except
from tipstaff._reading.shell import CommandPattern, read_script

LINES = int(os.environ.get("BASH_LINES", 400))
RECORDER = """
FUNCNEST=3
ulimit -t 2 -f 64
command_not_found_handle() { local IFS=$'\\1'; printf %s "$*" > "$RECORD/$BASHPID"; [[ $1 == ok || $1 == mark ]]; }
"""
WORDS = [
    *("a", "b", "'c d'", '"e f"', "g\\ h", "$x", '"$x"', "${y}", "$x$y", "{a,b}", "i{1,2}", "''", "$'j\\tk'"),
    *(
        "'$(mark)'",
        '"\\$(mark)"',
        "\\`mark\\`",
        "'`mark`'",
        "${z:-q}",
        '"${x:-q}"',
        "$((1+2))",
        "a#b",
        "$1",
        '"$@"',
    ),
]
NESTED_WORDS = [
    *("$(@ )", '"$(@ )"', "<(@ )", "${z:-$(@ )}", '"${z:-"$(@ )"}"', "${x#$(@ )}", "$(($(@ )+1))", "a$(@ )b"),
    *("`%`", '"`%`"', "${z:-`%`}", "`%` `%`", "`echo \\`%\\``", "${x:$(@ )}", "${z:-<(@ )}"),
]
FORMS = [
    *("@; @", "@\n@", "@ && @", "@ || @", "@ | @", "@ |& @", "( @ )", "{ @\n}", "! %", "time %", "% & wait"),
    *("if @\nthen @\nfi", "if @\nthen @\nelif @\nthen @\nelse @\nfi", "for x in a mark; do @\ndone"),
    *(
        "while read l; do @\ndone <<< a",
        "case a in b) % ;; a|c) @\n;& *) % ;; esac",
        "f() { %; }; f a b",
        "[[ -n & ]] && %",
    ),
    *(
        "x=& ; @",
        "y=mark; @",
        "x='ok a'; @",
        "no && x=mark; @",
        "x=& %",
        "export y=&; @",
        "read x <<< mark; @",
    ),
    *("% > out", "> out %", "% 2>&1", "% >> &", "% <<< &", "{ @\n} > out", "% # mark\n@", "% \\\n a"),
    *(
        "ok <<E\n& &\n  &\nE\n@",
        "ok <<'E'\n& &\nE\n@",
        "ok <<-E | %\n\t&\n\tE\n@",
        "ok <<E; ok <<F\n&\nE\n&\nF\n@",
    ),
    *(
        "ok \"$(ok <<'E'\n& )\nE\n)\"",
        "eval 'ok a; mark'",
        "eval $x",
        "command %",
        "$x a",
        "$y",
        "\\mark",
        "m'ar'k",
    ),
]
NOISE = [*"'\"`\\\n#$(){};&|<> =!", "\\\n", "$(", "${", "<<", "mark", "E", " mark ", "[", "]", "\t", "\r"]


def word(chance, depth):
    if depth and chance.random() < 0.3:
        return fill(chance, chance.choice(NESTED_WORDS), depth - 1)
    return chance.choice(WORDS)


def simple(chance, depth):
    program = chance.choice(["ok", "ok", "ok", "echo", "no", "mark"])
    return " ".join([program, *(word(chance, depth) for _ in range(chance.randrange(3)))])


def fill(chance, form, depth):
    """`@` is any commands, `%` a simple command, and a lone `&` a word."""
    filled = []
    for at, char in enumerate(form):
        around = form[max(at - 1, 0) : at + 2]
        if char == "@":
            filled.append(fill(chance, chance.choice(FORMS), depth - 1) if depth > 0 else simple(chance, 0))
        elif char == "%":
            filled.append(
                chance.choice(["ok a", "mark", "mark $x"]) if "`" in form else simple(chance, max(depth, 0))
            )
        elif (
            char == "&"
            and not any(operator in around for operator in ("&&", "|&", ";&", ">&"))
            and "wait" not in form
        ):
            filled.append(word(chance, max(depth, 0)))
        else:
            filled.append(char)
    return "".join(filled)


def mangled(chance, line):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(line) + 1)
        line = line[:at] + chance.choice([*NOISE, "", "", ""]) + line[at + chance.randrange(2) :]
    return line


@pytest.fixture
def run_in_bash(app, tmp_path):
    bash = shutil.which("bash") or missing("install bash")
    record, startup, nothing = tmp_path / "record", tmp_path / "startup", tmp_path / "empty"
    startup.write_text(RECORDER)
    nothing.mkdir()
    record.mkdir()

    def run(line):
        """The commands that ran, and the files that were written."""
        assert "/" not in line and "." not in line
        environment = {
            "PATH": str(nothing),
            "BASH_ENV": str(startup),
            "RECORD": str(record),
            "HOME": str(app),
        }
        subprocess.run(
            [bash, "--norc", "-c", "--", line],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )
        written = sorted(app.iterdir())
        commands = [path.read_bytes().decode(errors="replace") for path in record.iterdir()]
        for path in (*written, *record.iterdir()):
            path.unlink()
        return [command.split("\1") for command in commands], written

    return run


def overlooked(script, root, commands, written):
    """What bash did that a rule would have got wrong."""
    harmless = [CommandPattern(f"{name} *") for name in ("ok", "no", "echo", "wait", "read", "export", "[[")]
    if all(any(pattern.covers(part, root) for pattern in harmless) for part in script.parts):
        yield from (f"allowed {command}" for command in commands if command[0] not in ("ok", "no"))
        yield from (f"allowed a write to {path}" for path in written)
    for command in commands:
        if command[0].strip() and not set("".join(command)) & set("*|&;<>\n/"):
            denial = CommandPattern(shlex.join(command))
            if not any(denial.may_match(part, root) for part in script.parts):
                yield f"missed {command}"
    if not any(part.kind == "opaque" for part in script.parts):
        seen = {use.place and use.place.target for use in script.files if use.access == "write"}
        yield from (f"missed a write to {path}" for path in written if not {None, str(path)} & seen)


@pytest.mark.parametrize("damage", slow_except([False, True], False), ids=["well formed", "mangled"])
def test_nothing_that_bash_does_is_overlooked(run_in_bash, app, damage):
    chance = random.Random(int(os.environ.get("BASH_SEED", 0)))
    faults, ran = {}, 0
    for _ in range(LINES):
        line = fill(chance, "@", chance.randint(1, 2))
        line = mangled(chance, line) if damage else line
        script = read_script(line, str(app))
        commands, written = run_in_bash(line)
        ran += bool(commands)
        if found := list(overlooked(script, str(app), commands, written)):
            faults[line] = found
    assert faults == {}
    assert ran > LINES / 4


def test_what_bash_can_parse_is_readable(app):
    bash = shutil.which("bash") or missing("install bash")
    chance = random.Random(1)
    lines = [fill(chance, "@", 2) for _ in range(LINES)]
    unreadable = [line for line in lines if ("unreadable", "unreadable") in read_script(line, str(app)).acts]
    assert [
        line for line in unreadable if not subprocess.run([bash, "-nc", line], capture_output=True).returncode
    ] == []
