"""What a command pattern hands over, by what Tipstaff knows of programs."""

import os
import shlex

from tipstaff._reading.shell import CommandPattern, read_script
from tipstaff._reading.shell.programs import PROGRAMS, known_name

_GENERAL_LANGUAGES = ("shell", "python", "javascript", "perl")
_ANY_PROGRAM = "some-program"


def covers_what_it_wraps(pattern: str) -> bool:
    """Whether the engine lets this allow alone run a program that it does not name."""
    compiled = CommandPattern(pattern)
    words = [os.path.expanduser(word).rstrip("*") or _ANY_PROGRAM for word in compiled._words]
    if compiled._words[-1] == "*":
        words.append(_ANY_PROGRAM)  # The first may be taken for a host, an image or a duration.
    return all(compiled.covers(part, "/") for part in read_script(shlex.join(words), "/").parts)


def open_program(pattern: str) -> tuple[str, bool] | None:
    """The program whose code or command the pattern leaves open, and whether that is an interpreter."""
    words = CommandPattern(pattern)._words
    if words and not words[0].strip("*"):
        return "any program", True
    name, program = None, None
    for word in words:
        if program is None or word not in program.subcommands:
            operand = program.operands[:1] if program else ("command",)
            if program and (word.startswith("-") or word.isdigit()):
                continue
            if program and not word.strip("*"):
                is_interpreter = program.language in _GENERAL_LANGUAGES
                wraps = {"command", "line"}.intersection(program.operands)
                return (str(name), is_interpreter) if is_interpreter or wraps else None
            if program and "command" not in program.operands and operand != ("line",):
                return None
            name = word.rpartition("/")[2]
            if (program := PROGRAMS.get(known_name(name.rstrip("*")))) is None:
                return None
            if "*" in name and len(words) == 1 and program.language in _GENERAL_LANGUAGES:
                return name, True
        else:
            name, program = f"{name} {word}", program.subcommands[word]
    return None
