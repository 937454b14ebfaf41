"""The shell lines that a command argument may stand for, where it is more than one piece of text."""

import os
import re
import shlex
from typing import Any

from tipstaff._base.limits import SHELL_BYTES
from tipstaff._errors import LimitError
from tipstaff._reading.values import parts_of

_ONE_WORD = re.compile(r"[\w./+-]+")


def ways_to_run(argument: str, value: Any, words: Any) -> list[list[str]]:
    """Each way is a list of lines that run in turn. `words` is the call's `args`, where it has them."""
    items = list(map(_as_text, parts_of(value)))
    if not items:
        return []
    after = words if isinstance(words, str) else shlex.join(map(_as_text, parts_of(words or None)))
    if sum(map(len, items)) + len(items) + len(after) > SHELL_BYTES:
        raise LimitError(f"a shell line is longer than {SHELL_BYTES // 1024} KB")
    is_program = bool(_ONE_WORD.fullmatch(items[0]))
    if len(items) == 1:
        # A tool that takes a whole line may ignore `args`, so they cannot soften what the line says.
        return [[f"{items[0]} {after}"]] + ([] if is_program else [items]) if after else [items]
    as_words = [f"{shlex.join(items)} {after}".rstrip()]
    if argument.endswith("argv"):
        return [as_words]
    # LangChain's shell joins the list into one line. Other tools run the items one by one.
    as_lines = [[";".join(items)], items]
    return [as_words, *as_lines] if is_program and not argument.endswith(("commands", "cmds")) else as_lines


def _as_text(part: Any) -> str:
    if isinstance(part, bytes | os.PathLike):
        return os.fsdecode(part)
    # What is not text runs something that cannot be known.
    return str(part) if isinstance(part, str | int | float) else '"$unreadable"'
