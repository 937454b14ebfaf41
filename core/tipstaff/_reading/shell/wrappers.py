"""Reads what a command goes on to run: a wrapped command, shell text, or a program in another language."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.one_liners import read_program
from tipstaff._reading.shell.operands import apply_operands
from tipstaff._reading.shell.options import Call, parse_call
from tipstaff._reading.shell.programs import COMMAND_SETTINGS, HARMLESS_VARIABLES, SYSTEM_FOLDERS, UNKNOWN
from tipstaff._reading.shell.script import Part, Spelling
from tipstaff._reading.shell.sed import read_sed
from tipstaff._reading.shell.state import Shell, Standing
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import OUTPUT, Flow, Vague, as_guess, as_word, flow_of, mixed, vague

Invoke: TypeAlias = Callable[[Shell, Sequence[str], Part], Flow]

_SETTING = re.compile(r"[A-Za-z_]\w*+=|-\Z")
_ANOTHER_MACHINE = Standing(f"/{files.SOME_NAME}/{files.SOME_NAME}", known=False)
_MOST_ITEMS = 64


def spell(part: Part, words: Sequence[str], settings: Sequence[str]) -> None:
    """Adds the ways in which a pattern may name the command."""
    if settings:
        part.runs.append((*map(str, settings), *words))
    if not part.plain:
        return
    part.spellings.append(Spelling((*settings, *words)))
    if settings:
        part.plain = all(HARMLESS_VARIABLES.fullmatch(setting.partition("=")[0]) for setting in settings)
        if not part.plain:
            return
        part.spellings.append(Spelling(tuple(words)))
    folder, slash, name = words[0].rpartition("/")
    if type(words[0]) is not str or (slash and folder not in SYSTEM_FOLDERS):
        part.plain = False
    elif slash:
        part.spellings.append(Spelling((name, *words[1:])))


def run_inner(shell: Shell, call: Call, part: Part, output: Flow, invoke: Invoke) -> Flow:
    traits = call.traits
    part.plain &= "transparent" in traits and call.harmless and not call.steering
    before, missed, was_root = shell.snapshot(), shell.missed, shell.as_root
    elsewhere = "elsewhere" in traits
    with shell.within(None if part.plain else part, elsewhere=elsewhere):
        if elsewhere:
            shell.standing, shell.as_root = _ANOTHER_MACHINE, False
        elif "root" in traits:
            shell.as_root = _user(call) == "root"
        outputs = _run_arguments(shell, call, part)
        if call.rest_role in ("command", "module"):
            outputs.append(_run_wrapped(shell, call, part, output, invoke))
        elif call.rest_role == "line":
            outputs.append(_run_line(shell, call, part))
        elif call.program.language and not outputs and "idle" not in traits:
            outputs.append(_interpret(shell, call, part, output))
        elif "opens_shell" in traits and not outputs:
            outputs.append(_run_input(shell, part, here=False))
    shell.as_root = was_root
    if "here" not in traits:
        shell.restore(before)
        shell.missed = missed
    if not outputs:
        return output
    return outputs[0] if len(outputs) == 1 and not elsewhere else mixed((OUTPUT, *outputs))


def _user(call: Call) -> str:
    named = (call.options.get("-u"), call.options.get("--user"), *call.operands)
    return next((name for name in named if name and name != "-"), "root")


def _run_arguments(shell: Shell, call: Call, part: Part) -> list[Flow]:
    outputs = []
    for role, word in call.arguments:
        if role == "shell":
            arguments = call.operands[2:] if call.program.language else ()
            outputs.append(running.run_text(shell, flow_of(word), part, tuple(arguments)))
        elif role == "hook":
            running.run_aside(shell, flow_of(word), part)
            shell.literal_variables &= call.name != "trap"  # It may run between any two commands.
        elif role == "steer" and (setting := COMMAND_SETTINGS.match(word)):
            running.run_aside(shell, flow_of(word)._replace(text=word[setting.end() :]), part)
    return outputs


def _run_wrapped(shell: Shell, call: Call, part: Part, output: Flow, invoke: Invoke) -> Flow:
    words, count = list(call.rest), 0
    while "assigns" in call.traits and count < len(words) and _SETTING.match(words[count]):
        name, _, value = words[count].partition("=")
        shell.bind(name, as_word(flow_of(words[count]), value))
        count += 1
    settings, words = words[:count], words[count:]
    if not words:
        return output.adding("environment") if "bare_environment" in call.traits else output
    if "feeds" in call.traits:
        words = _fed(shell, call, words, output)
    if "transparent" in call.traits:
        part.spellings = [spelling._replace(wrapped=words[0]) for spelling in part.spellings]
    spell(part, words, settings)
    return invoke(shell, words, part)


def _fed(shell: Shell, call: Call, words: list[str], output: Flow) -> list[str]:
    """The words with what `xargs` adds to them."""
    given = output if call.options.keys() & {"-a", "--arg-file"} else shell.stdin or OUTPUT
    shell.stdin = None
    text = given.text.strip()
    shell.spend(len(text) // 64)
    items = list(given.names)
    if not items and HOLE not in text:
        items = [as_guess(as_word(given, name)) for name in text.split(maxsplit=_MOST_ITEMS)]
    if not items:
        unknown = vague(HOLE, given)
        unknown.splits = True
        items = [unknown]
    default = "{}" if call.options.keys() & {"-i", "--replace"} else ""
    marker = call.options.get("-I") or call.options.get("-J") or call.options.get("--replace") or default
    if not marker:
        return words + items
    line = HOLE if given.names or "\n" in text else text
    fed: list[str] = []
    for word in words:
        shell.spend(word.count(marker) * (len(items) + len(line) // 64))
        if word == marker and HOLE in line:
            fed += items
        else:
            fed.append(
                vague(word.replace(marker, line), given, guessed=HOLE not in line) if marker in word else word
            )
    return fed


def _run_line(shell: Shell, call: Call, part: Part) -> Flow:
    words = list(call.rest)
    if "feeds" in call.traits:
        split = words.index(":::") if ":::" in words else len(words)
        added = words[split + 1 :] or [vague(HOLE, shell.stdin or OUTPUT)]
        words = [word.replace("{}", HOLE) if "{}" in word else word for word in words[:split]] + added
    if "transparent" in call.traits:
        part.spellings = [spelling._replace(wrapped=words[0]) for spelling in part.spellings]
    code = mixed(map(flow_of, words), " ".join(words))
    if "sends" in call.traits:
        shell.send(code.without("secret", "token"))
    return running.run_text(shell, code, part, None, here="here" in call.traits)


def _interpret(shell: Shell, call: Call, part: Part, output: Flow) -> Flow:
    language, here = call.program.language, "here" in call.traits
    sources = [flow_of(word) for role, word in call.arguments if role == "code"]
    if language in ("sed", "awk") and (path := call.options.get("-f") or call.options.get("--file")):
        sources.append(files.read(shell, path))  # Its text is known where this line wrote it.
    if language == "sed":
        return read_sed(shell, call, sources, part, output)
    if sources or language == "awk":
        return mixed([output, *(read_program(shell, language, source, part) for source in sources)])
    script, *arguments = call.rest or ["-"]
    if isinstance(script, Vague) and script.stream:
        shell.stdin = script.flow
    elif script not in files.INPUTS:
        part.plain = False
        given = _give_to_script(shell, arguments)
        return mixed([output, running.run_file(shell, script, language, arguments, part, here=here), given])
    if language == "shell":
        return _run_input(shell, part, here=here)
    source, shell.stdin = shell.stdin, None
    return mixed((output, read_program(shell, language, source, part, piped=True))) if source else output


def _give_to_script(shell: Shell, words: Sequence[str]) -> Flow:
    """As to a program that is not known, except that no option spares the word after it."""
    call = parse_call("", UNKNOWN, words)
    operands = set(call.operands)
    call.arguments += (("any", word) for word in words if word[:1] != "-" and word not in operands)
    return apply_operands(shell, call)


def _run_input(shell: Shell, part: Part, *, here: bool) -> Flow:
    """A shell that takes its commands from its input."""
    source, shell.stdin = shell.stdin, None
    if source is None:
        if shell.as_root:
            shell.act("root_shell")
        return OUTPUT.adding("shell")
    if source.files and source.text == HOLE and not shell.forks:  # `sh < file` is `sh file`.
        running.note_foreign(shell, source)
        return OUTPUT
    output = running.run_text(shell, source, part, None, here=here)
    return output.adding("shell") if HOLE in source.text else output
