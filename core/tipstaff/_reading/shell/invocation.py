"""Reads one command whose words are expanded, and whatever it wraps."""

import os
import re
from collections.abc import Sequence

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.builtins import BUILTINS
from tipstaff._reading.shell.find import read_find
from tipstaff._reading.shell.one_liners import read_program
from tipstaff._reading.shell.operands import apply_operands
from tipstaff._reading.shell.options import Call, parse_call
from tipstaff._reading.shell.programs import (
    ACTS,
    HARMLESS_VARIABLES,
    PROGRAMS,
    SYSTEM_FOLDERS,
    UNKNOWN,
    known_name,
)
from tipstaff._reading.shell.script import Part, Spelling
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import (
    COMPUTED,
    OUTPUT,
    Flow,
    Vague,
    as_guess,
    as_word,
    flow_of,
    mixed,
    vague,
)

_SETTING = re.compile(r"[A-Za-z_]\w*+=")


def run_command(
    shell: Shell, words: Sequence[str], settings: Sequence[str] = (), within: Spelling | None = None
) -> Flow:
    part = Part("command", "", [within] if within else [])
    _spell(part, words, settings)
    first = len(shell.parts)
    output = _invoke(shell, words, part)
    if (body := shell.functions.get(words[0])) is not None:
        # The definition may not have run, so the program of that name has been judged too.
        output = mixed((output, running.call_function(shell, words[0], body, tuple(words[1:]))))
    inner = (
        next((inner for inner in shell.parts[first:] if inner.kind == "command"), None)
        if part.absorbed
        else None
    )
    if inner:
        inner.runs += part.runs
    else:
        shell.add(part)
    return output


def _spell(part: Part, words: Sequence[str], settings: Sequence[str]) -> None:
    """Adds the ways in which an allow may name the command."""
    if not part.plain:
        return
    part.spellings.append(Spelling((*settings, *words)))
    if settings and not all(HARMLESS_VARIABLES.fullmatch(setting.partition("=")[0]) for setting in settings):
        part.plain = False
        return
    folder, _, name = words[0].rpartition("/")
    if folder in SYSTEM_FOLDERS and type(words[0]) is str:
        part.spellings.append(Spelling((name, *words[1:])))
    elif words[0] != name or type(words[0]) is not str:
        part.plain = False
    if settings:
        part.spellings.append(Spelling(tuple(words)))


def _invoke(shell: Shell, words: Sequence[str], part: Part) -> Flow:
    shell.spend(2 + len(words))
    first = words[0]
    written = first.rpartition("/")[2]
    if isinstance(first, Vague):
        _doubtful_program(shell, words, part)
        if HOLE in written or (first.glob and any(char in written for char in "*?[")):
            return running.run_unknown(shell, first.flow, part)
    name = known_name(written)
    call = parse_call(name, PROGRAMS.get(name, UNKNOWN), words[1:])
    shell.operation = part.operation = call.operation
    shell.ran.append(name)
    _note_runs(part, call, written, words)
    for act in ACTS & call.traits:
        shell.act(act)
    if "/" in first:
        running.run_file(shell, first, None, words[1:], part)
    if name == "find":
        return read_find(shell, words, part, run_command)
    if call.program is UNKNOWN:
        _look_for_tipstaff(shell, words)

    standing = shell.standing
    output = apply_operands(shell, call)
    moved = shell.standing
    if (
        call.rest
        or call.program.language
        or not call.traits.isdisjoint(("opens_shell", "feeds"))
        or any(role in ("shell", "hook") for role, _ in call.arguments)
    ):
        output = _run_inner(shell, call, part, output)
    if moved is not standing:
        shell.standing = standing
    if builtin := BUILTINS.get(name):
        # Only the shell's own `cd` or `read` changes the shell, and only the real `echo` is predictable.
        before = shell.snapshot()
        printed = builtin(shell, call, words[1:])
        if first != name:
            shell.restore(before)
        if printed is not None:
            return (
                printed
                if first == name or first.rpartition("/")[0] in SYSTEM_FOLDERS
                else mixed((OUTPUT, printed))
            )
    return output


def _doubtful_program(shell: Shell, words: Sequence[str], part: Part) -> None:
    first = words[0]
    assert isinstance(first, Vague)
    if first.guessed or first.glob or (first.splits and COMPUTED in first.flow.origins):
        part.runs.append(tuple(words))
    if (
        "download" in first.flow.origins
        and HOLE not in first.rpartition("/")[2]
        and first.splits
        and first.startswith(HOLE)
    ):
        shell.act("runs_download")
    if first.splits and len(words) > 1 and "/" not in first and not shell.guessing:
        with shell.within(part, guessing=True):  # It may be empty, or a wrapper, as `$SUDO` is.
            _invoke(shell, words[1:], Part("command", "", plain=False))


def _note_runs(part: Part, call: Call, written: str, words: Sequence[str]) -> None:
    part.runs.append((written, *words[1:]))
    if "/" in words[0] and type(words[0]) is str:
        part.runs.append(tuple(words))
    if call.name != written or len(call.path) + len(call.tail) != len(words):
        bare = (*call.path, *call.tail)
        part.runs.append(bare)
        if part.plain and call.harmless and call.name == written:
            part.spellings.append(Spelling(bare))
    if part.plain or len(part.runs) <= 3:
        part.steering += call.steering
    if "steered" in call.traits:
        part.steering += call.operands[:1]
    if call.name == "git" and any(
        role == "steer" and word.startswith("alias.") for role, word in call.arguments
    ):
        part.runs.append(("git", vague(HOLE, guessed=True)))


def _look_for_tipstaff(shell: Shell, words: Sequence[str]) -> None:
    """A program that is not known may be one more way to launch Tipstaff's own command."""
    for index, word in enumerate(words[1:32], 2):
        if "tipstaff" in word and known_name(os.path.basename(word)).startswith("tipstaff"):
            call = parse_call(
                "tipstaff",
                PROGRAMS["tipstaff"],
                [word for word in words[index : index + 8] if type(word) is str],
            )
            for act in ACTS & call.traits:
                shell.act(act)


def _run_inner(shell: Shell, call: Call, part: Part, output: Flow) -> Flow:
    traits = call.traits
    if part.plain and not ("transparent" in traits and call.harmless and not call.steering):
        part.plain = False
    before, missed = shell.snapshot(), shell.missed
    elsewhere = "elsewhere" in traits
    outputs = []
    with shell.within(None if part.plain else part, elsewhere=elsewhere):
        if elsewhere:
            shell.standing = before.standing._replace(
                folder=f"/{files.SOME_NAME}/{files.SOME_NAME}", known=False, strays=()
            )
        for role, word in call.arguments:
            if role == "shell":
                arguments = call.operands[2:] if call.program.language else ()
                outputs.append(running.run_text(shell, flow_of(word), part, tuple(arguments)))
            elif role == "hook":
                with shell.within(part, guessing=True):
                    running.run_text(shell, flow_of(word), part, None)
                shell.restore(before)
                shell.literal_variables &= call.name != "trap"
        if call.rest_role in ("command", "module"):
            outputs.append(_run_wrapped(shell, call, part, output))
        elif call.rest_role == "line":
            outputs.append(_run_line(shell, call, part))
        elif call.program.language and not outputs and "idle" not in traits:
            outputs.append(_interpret(shell, call, part, output))
        elif "opens_shell" in traits and not outputs:
            outputs.append(_open_shell(shell, call, part))
    if "here" not in traits:
        shell.restore(before)
        shell.missed = missed
    if not outputs:
        return output
    return outputs[0] if len(outputs) == 1 and not elsewhere else mixed((OUTPUT, *outputs))


def _run_wrapped(shell: Shell, call: Call, part: Part, output: Flow) -> Flow:
    words, settings = list(call.rest), []
    if "assigns" in call.traits:
        count = next(
            (i for i, word in enumerate(words) if not _SETTING.match(word) and word != "-"), len(words)
        )
        words, settings = words[count:], words[:count]
        for setting in settings:
            name, _, value = setting.partition("=")
            shell.bind(name, as_word(flow_of(setting), value))
        if not words:
            return output.adding("environment") if "bare_environment" in call.traits else output
    if "feeds" in call.traits:
        words = _fed(shell, call, words, output)
    if "root" in call.traits and _is_bare_shell(words) and shell.stdin is None:
        shell.act("root_shell")
    if part.plain or "transparent" in call.traits:
        part.spellings = [spelling._replace(wrapped=words[0]) for spelling in part.spellings]
    _spell(part, words, settings)
    return _invoke(shell, words, part)


def _fed(shell: Shell, call: Call, words: list[str], output: Flow) -> list[str]:
    """The words with what `xargs` adds to them."""
    given = output if "-a" in call.options or "--arg-file" in call.options else shell.stdin or OUTPUT
    shell.stdin = None
    unknown = vague(HOLE, given)
    unknown.splits = True
    known = (
        [as_guess(as_word(given, name)) for name in given.text.split()[:64]] if HOLE not in given.text else []
    )
    items = [*(given.names or known or [unknown])]
    marker = (
        call.options.get("-I")
        or call.options.get("-J")
        or ("{}" if {"-i", "--replace"} & call.options.keys() else "")
    )
    if not marker:
        return words + items
    line = given.text.strip() if known and "\n" not in given.text.strip() else HOLE
    shell.spend(len(words) * len(items) + sum(word.count(marker) for word in words) * len(line) // 64)
    fed: list[str] = []
    for word in words:
        if word == marker and line == HOLE:
            fed += items
        else:
            fed.append(
                vague(word.replace(marker, line), given, guessed=line != HOLE) if marker in word else word
            )
    return fed


def _run_line(shell: Shell, call: Call, part: Part) -> Flow:
    words = list(call.rest)
    if "feeds" in call.traits:
        split = words.index(":::") if ":::" in words else len(words)
        added = words[split + 1 :] or [vague(HOLE, shell.stdin or OUTPUT)]
        words = [word.replace("{}", HOLE) if "{}" in word else word for word in words[:split]] + added
    code = mixed(map(flow_of, words), " ".join(words))
    if "sends" in call.traits:
        shell.send(code.without("token"))
    return running.run_text(shell, code, part, None, here="here" in call.traits)


def _interpret(shell: Shell, call: Call, part: Part, output: Flow) -> Flow:
    language = call.program.language
    sources = [flow_of(word) for role, word in call.arguments if role == "code"]
    if sources:
        return mixed([output, *(read_program(shell, language, source, part) for source in sources)])
    if language in ("sed", "awk"):
        return output
    script = call.rest[0] if call.rest else "-"
    if script not in files.INPUTS and not (isinstance(script, Vague) and script.stream):
        part.plain = False
        given = [
            files.read(shell, word)
            for word in call.rest[1:]
            if not word.startswith("-") and "://" not in word and "\n" not in word
        ]
        for url in (word for word in call.rest[1:] if "://" in word[:40]):
            files.contact(shell, url)
        ran = running.run_file(shell, script, language, call.rest[1:], part, here="here" in call.traits)
        return mixed([output, ran, *given])
    source = files.read(shell, script)
    if script in files.INPUTS:
        if shell.stdin is None:
            return output.adding("shell") if language == "shell" else output
        shell.stdin = None
    if language != "shell":
        return mixed((output, read_program(shell, language, source, part, piped=True)))
    if (
        source.files
        and source.text == HOLE
        and not shell.forks
        and not {"download", "decoded"} & source.origins
    ):
        return output  # `sh < file` is `sh file`.
    return running.run_text(shell, source, part, None, here="here" in call.traits).adding(
        *["shell"] * (HOLE in source.text)
    )


def _open_shell(shell: Shell, call: Call, part: Part) -> Flow:
    if shell.stdin is not None:
        source, shell.stdin = shell.stdin, None
        return running.run_text(shell, source, part, None)
    user = (
        call.options.get("-u")
        or call.options.get("--user")
        or next((word for word in call.operands if word != "-"), "root")
    )
    if user == "root":
        shell.act("root_shell")
    return OUTPUT


def _is_bare_shell(words: Sequence[str]) -> bool:
    program = PROGRAMS.get(os.path.basename(words[0]))
    return bool(program and program.language == "shell") and all(
        word in ("-i", "-l", "-p", "--login") for word in words[1:]
    )
