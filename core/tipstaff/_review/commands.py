"""What a command pattern hands over, by what Tipstaff knows of programs."""

from tipstaff._reading.shell import CommandPattern
from tipstaff._reading.shell.programs import PROGRAMS, known_name

_GENERAL_LANGUAGES = ("shell", "python", "javascript", "perl")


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
