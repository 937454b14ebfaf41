"""Tells stopping some processes from stopping them all."""

import re
from collections.abc import Sequence

from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.values import flow_of

_KEEPS_LINES = frozenset(("cat", "cut", "tr", "sort", "uniq", "tac", "tee", "xargs", "echo"))
_PRINTS_A_COLUMN = re.compile(r"\s*+(?:NR\s?(?:>|!=)\s?1\s*+)?\{\s*+print\s*+\$\d;?\s*+\}\s*+")
_DROPS_HEADING = re.compile(r"(?:-n)?\+2|1d")


def keeps_every_line(call: Call) -> bool:
    if call.program.language == "awk":
        return bool(call.operands and _PRINTS_A_COLUMN.fullmatch(call.operands[0]))
    if call.name in ("tail", "sed"):
        return any(map(_DROPS_HEADING.fullmatch, call.tail))
    if call.name == "grep":
        return "-v" in call.options and len(call.operands) == 1
    return call.name in _KEEPS_LINES


def kill(shell: Shell, call: Call, words: Sequence[str]) -> None:
    signal = words[: 2 if words[0] in ("-s", "-n") else 1] if words and words[0].startswith("-") else []
    names = {word.removeprefix("-").removeprefix("SIG") for word in signal}
    targets = words[len(signal) :]
    listed = not shell.is_picking and any("processes" in flow_of(word).origins for word in targets)
    if ((listed or "-1" in targets) and "0" not in names) or (
        "1" in targets and names.isdisjoint(("0", "l", "L", "HUP", "1"))
    ):
        shell.act("kills_everything")
