"""Reads code that a command runs: text given to a shell, a script written earlier, a function."""

import re
from collections.abc import Sequence

from tipstaff._reading.shell import files
from tipstaff._reading.shell.folders import allow_for_failure
from tipstaff._reading.shell.scanner import parse
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE, Node
from tipstaff._reading.shell.values import GUESSED, OUTPUT, Flow, mixed

_OTHER_INTERPRETER = re.compile(r"#!(?![^\n]*sh\b)")


def run_text(
    shell: Shell, code: Flow, part: Part, arguments: tuple[str, ...] | None, *, here: bool = False
) -> Flow:
    shell.spend(len(code.text) // 2)
    certain = HOLE not in code.text and GUESSED not in code.origins
    if not certain and code.text.strip() != HOLE:
        shell.doubt("opaque", part.operation)  # What is filled in may end one command and begin another.
    part.absorbed = part.plain and certain
    with shell.within(None if part.absorbed else part):
        shell.filling = code
        if not here:
            shell.doubt_variables()  # Only those that are exported reach it.
            shell.arguments = arguments
        output = shell.walk(parse(code.text, shell.progress))
    allow_for_failure(shell)
    if here and not certain:
        shell.doubt_variables()
    return output


def run_aside(shell: Shell, code: Flow, part: Part, arguments: tuple[str, ...] | None = None) -> Flow:
    """For code that may run later or never. What it plainly does counts, and what is unknown does not."""
    before, missed = shell.snapshot(), shell.missed
    part.plain = False
    with shell.within(part, guessing=True):
        output = run_text(shell, code, part, arguments)
    shell.restore(before)
    shell.missed = missed
    return output


def run_unknown(shell: Shell, source: Flow, part: Part) -> Flow:
    """The program to run is known only at run time."""
    part.operation = shell.operation = shell.operation if shell.filling else "unknown"
    part.spellings.clear()
    if not note_foreign(shell, source) and "setup" in source.origins:
        part.kind = "construct"
        return OUTPUT
    part.kind = "opaque"
    if not shell.guessing:
        shell.uses_network = shell.sends_data = True
        shell.urls.append(None)
        shell.act("runs_unknown")
    return OUTPUT


def note_foreign(shell: Shell, source: Flow) -> bool:
    """Notes that the code was downloaded or decoded, if it was."""
    for origin in ("download", "decoded"):
        if origin in source.origins:
            shell.act(f"runs_{origin}")
            return True
    return False


def run_file(
    shell: Shell, word: str, language: str | None, arguments: Sequence[str], part: Part, *, here: bool = False
) -> Flow:
    """A script is not opened. Only what this same line has put in it can be judged."""
    if language is None and not shell.written:
        return OUTPUT
    if language:
        content = files.read(shell, word)
    else:
        places = files.find(shell, word).likely
        content = next((shell.written[p.target] for p in places if p.target in shell.written), OUTPUT)
    if content.text == HOLE:
        note_foreign(shell, content)
    elif language == "shell" or (language is None and not _OTHER_INTERPRETER.match(content.text)):
        run_aside(shell, content, part, tuple(arguments))
    if here:
        shell.doubt_variables()
    return OUTPUT


def call_function(shell: Shell, name: str, body: Node, arguments: tuple[str, ...] | None) -> Flow:
    shell.uncalled.pop(id(body), None)
    if name in shell.calling:
        forks, conditions = shell.calling[name]
        if shell.forks > forks and shell.conditions == conditions:
            shell.operation = "function"
            shell.act("fork_bomb")
        shell.doubt_variables()
        return OUTPUT
    shell.calling[name] = shell.forks, shell.conditions
    before = shell.snapshot()
    shell.arguments = arguments
    shell.progress.descend()
    output = shell.walk(body)
    shell.progress.depth -= 1
    shell.arguments = before.arguments
    shell.merge(before)  # It may return early, and its variables may be local.
    del shell.calling[name]
    return mixed((OUTPUT, output))
