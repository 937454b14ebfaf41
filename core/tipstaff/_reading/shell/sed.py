"""Reads a sed script for the files that it reads and writes, and the commands that it runs."""

import re

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import OUTPUT, Flow, as_word, flow_of, mixed


def _regex(end: str) -> str:
    """Up to the delimiter of that name, which has no meaning between brackets."""
    brackets = r"\[\^?+\]?+(?:\[:\w*+:\]|\[\..\.\]|\[=.=\]|[^\]\n])*+\]?"
    return rf"(?:(?!(?P={end}))(?:\\.|{brackets}|[^\n]))*+(?P={end})?"


# No part can fail once it has begun, so a script is gone through once. What matches nothing is passed over.
_TOKEN = re.compile(
    rf"(?:\\|(?=/))(?P<address>.){_regex('address')}"
    rf"|s(?P<s>.){_regex('s')}(?P<replacement>(?:(?!(?P=s))\\?.)*+)(?P=s)?(?P<flags>[gpiImMe\d \t]*+)"
    r"|y(?P<y>.)(?:(?:(?!(?P=y))\\?.)*+(?P=y)?){2}"
    r"|(?P<command>[rRwWe])[ \t]*+(?P<argument>[^\n]*+)"
    r"|[aic](?:\\.|[^\n])*+|#[^\n]*+|[:btT][ \t]*+[^;\s]*+",
    re.DOTALL,
)
_FROM_THE_INPUT = re.compile(r"&|\\\d")


def read_sed(shell: Shell, call: Call, scripts: list[Flow], part: Part, output: Flow) -> Flow:
    if (
        "-i" in call.options
        and "no_pattern" not in call.traits
        and call.operands[1:]
        and call.operands[0][:1] in "."
    ):
        scripts = [*scripts, flow_of(call.operands[1])]  # BSD's `-i` takes the next word for a suffix.
    script = mixed(scripts, "\n".join(each.text for each in scripts))
    shell.spend(len(script.text) // 16)
    outputs, steers = [output, OUTPUT], False
    for token in _TOKEN.finditer(script.text):
        command, argument = token["command"], token["argument"]
        if "e" in (token["flags"] or ""):
            command, argument = "e", _FROM_THE_INPUT.sub(HOLE, token["replacement"]).replace("\\", "")
        if not command:
            continue
        if command in "rR":
            outputs.append(files.read(shell, as_word(script, argument)))
            continue
        steers = True
        if command in "wW":
            files.change(shell, "write", as_word(script, argument), output)
        else:
            code = output._replace(text=argument or (shell.stdin or output).text)
            outputs.append(running.run_aside(shell, code, part))
    if steers:
        part.steering += (each.text for each in scripts)
    return mixed(outputs)
