"""Reads one command whose words are expanded, and whatever it wraps."""

import os
from collections.abc import Sequence

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.builtins import BUILTINS
from tipstaff._reading.shell.find import read_find
from tipstaff._reading.shell.git_settings import read_settings
from tipstaff._reading.shell.operands import apply_operands
from tipstaff._reading.shell.options import Call, other_readings, parse_call
from tipstaff._reading.shell.programs import ACTS, PROGRAMS, SYSTEM_FOLDERS, UNKNOWN, known_name
from tipstaff._reading.shell.script import Invoked, Part, Spelling
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import COMPUTED, GUESSED, OUTPUT, Flow, Vague, mixed
from tipstaff._reading.shell.wrappers import run_inner, spell


def run_command(
    shell: Shell, words: Sequence[str], settings: Sequence[str] = (), within: Spelling | None = None
) -> Flow:
    """`settings` are the assignments before it, and `within` the command that holds it."""
    part = Part("command", "", [within] if within else [])
    spell(part, words, settings)
    start, used, looked_at = len(shell.parts), len(shell.files), len(shell.looked_at)
    output = _invoke(shell, words, part)
    part.uses = shell.files[used:] + shell.looked_at[looked_at:]
    if within:
        part.invoked.clear()  # Where it runs, and on which files, is for `find` to say.
    if (body := shell.functions.get(words[0])) is not None:
        # The definition may not have run, so the program of that name has been judged too.
        output = mixed((output, running.call_function(shell, words[0], body, tuple(words[1:]))))
    if part.absorbed and (inner := [inner for inner in shell.parts[start:] if inner.kind == "command"]):
        inner[0].runs += part.runs
        for each in inner:
            each.invoked[:0] = part.invoked
    else:
        shell.add(part)
    return output


def _invoke(shell: Shell, words: Sequence[str], part: Part) -> Flow:
    shell.spend(2 + len(words))
    shell.progress.count(followed=1)
    first = words[0]
    written = first.rpartition("/")[2]
    if isinstance(first, Vague):
        _allow_for_doubt(shell, first, words, part)
        if HOLE in written or (first.glob and any(char in written for char in "*?[")):
            return running.run_unknown(shell, first.flow, part)
    name = known_name(written)
    program = PROGRAMS.get(name, UNKNOWN)
    # The words of `find` are not options and operands.
    call = parse_call(name, program, () if name == "find" else words[1:])
    shell.ran.append(name)
    if not call.doubts:
        return _apply(shell, call, words, part)
    others = [_apply_aside(shell, other, words, part) for other in other_readings(call, program, words[1:])]
    output = _apply(shell, call, words, part)
    return mixed((output, *others), output.text).adding(GUESSED)


def _apply_aside(shell: Shell, call: Call, words: Sequence[str], part: Part) -> Flow:
    """A less likely reading. It counts against the command, and gives an allow nothing to match."""
    before, missed, other = shell.snapshot(), shell.missed, Part("command", "", plain=False)
    shell.spend(4 * len(words))
    with shell.within(part, guessing=True):
        output = _apply(shell, call, words, other)
    shell.restore(before)
    shell.missed = missed
    part.runs += other.runs
    part.steering += other.steering
    return output


def _apply(shell: Shell, call: Call, words: Sequence[str], part: Part) -> Flow:
    first, name = words[0], call.name
    folder, _, written = first.rpartition("/")
    shell.operation = part.operation = call.operation
    _describe(part, call, written, words)
    part.invoked.append(Invoked(call, words, shell.standing.folders, part.plain))
    for act in ACTS & call.traits:
        shell.act(act)
    if folder:
        running.run_file(shell, first, None, words[1:], part)
    if name == "find":
        return read_find(shell, words, part, run_command)
    if name in ("echo", "printf"):
        files.note_listed(shell, words)
    if call.program is UNKNOWN or call.rest_role == "script":
        _look_for_tipstaff(shell, words)

    standing = shell.standing
    output = apply_operands(shell, call)
    has_moved = shell.standing is not standing  # As `git -C` does, for this command only.
    if name == "git":
        read_settings(shell, call, part)
    if call.runs_more:
        output = run_inner(shell, call, part, output, _invoke)
    if has_moved:
        shell.standing = standing
    if builtin := BUILTINS.get(name):
        before = shell.snapshot()
        printed = builtin(shell, call, words[1:])
        if first != name:
            shell.restore(before)  # Only the shell's own `cd` or `read` changes the shell.
        if printed is not None:
            return printed if first == name or folder in SYSTEM_FOLDERS else mixed((OUTPUT, printed))
    return output


def _allow_for_doubt(shell: Shell, first: Vague, words: Sequence[str], part: Part) -> None:
    if (
        first.guessed
        or first.glob
        or (first.splits and first.flow.origins & {COMPUTED, "setup"} == {COMPUTED})
    ):
        part.runs.append(tuple(words))
    if first.splits and first.startswith(HOLE):
        running.note_foreign(shell, first.flow)
    if first.splits and len(words) > 1 and "/" not in first and not shell.guessing:
        with shell.within(part, guessing=True):  # It may be empty, or a wrapper, as `$SUDO` is.
            _invoke(shell, words[1:], Part("command", "", plain=False))


def _describe(part: Part, call: Call, written: str, words: Sequence[str]) -> None:
    """Notes the forms in which rules may know the command."""
    part.runs.append((written, *words[1:]))
    if words[0] != written and type(words[0]) is str:
        part.runs.append(tuple(words))
    part.plain &= call.name == written
    if call.name != written or (call.path[1:] and len(call.path) + len(call.tail) != len(words)):
        without_global_options = (*call.path, *(call.tail if call.path[1:] else words[1:]))
        part.runs.append(without_global_options)
        if part.plain and call.harmless:
            part.spellings.append(Spelling(without_global_options))
    part.steering += call.steering
    if "steered" in call.traits:
        part.steering += call.path[-1:]


def _look_for_tipstaff(shell: Shell, words: Sequence[str]) -> None:
    """A program that is not known may be one more way to launch Tipstaff's own command."""
    for after, word in enumerate(words[1:32], 2):
        if "tipstaff" in word and known_name(os.path.basename(word)).startswith("tipstaff"):
            certain = [word for word in words[after : after + 8] if type(word) is str]
            for act in ACTS & parse_call("tipstaff", PROGRAMS["tipstaff"], certain).traits:
                shell.act(act)
