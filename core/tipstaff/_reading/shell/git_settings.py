"""Reads the settings that a git command stores or is given. Many of them name a program to run."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.programs.git import (
    HARMLESS_FOR_ONCE,
    HARMLESS_SETTINGS,
    RUNNING_KEYS,
    RUNNING_VARIABLES,
)
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import flow_of, part_of

_NUMBERED_KEY = re.compile(r"GIT_CONFIG_KEY_(\d+)")
_MORE_SETTINGS = ("GIT_CONFIG_PARAMETERS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
_SETS_NOTHING = re.compile(r"(--)?(get|unset)[\w-]*")


def read_settings(shell: Shell, call: Call, part: Part) -> None:
    # What a setting runs may be git again, with the same variables.
    variables = {} if shell.guessing else {name: each.value for name, each in shell.variables.items()}
    shell.spend(len(variables) // 16)
    for name in sorted(RUNNING_VARIABLES.intersection(variables)):
        running.run_aside(shell, flow_of(variables[name]), part)
    for key, value in _for_this_command(call, variables):
        if _runs(shell, key, value, part, more=HOLE) and not HARMLESS_FOR_ONCE.fullmatch(value):
            shell.act("runs_unknown")
    if call.path[1:] == ["config"]:
        stored = _stored(call)
        # To store such a setting is as good as writing a hook.
        if any(_runs(shell, key, value, part) for key, value in stored):
            files.change(shell, "append", ".git/config")
        for role, word in call.arguments:
            if stored and role == "read" and not word.endswith("config"):
                files.change(shell, "append", word)


def _for_this_command(call: Call, variables: dict[str, str]) -> Iterator[tuple[str, str]]:
    for role, word in call.arguments:
        if role == "steer":
            key, _, value = word.partition("=")
            yield key, part_of(word, value)
            if "--config-env" in call.options:  # The value may be only the name of a variable.
                yield word.rpartition("=")[0], HOLE
    if call.path[-1] in ("init", "clone") and "--template" in call.options:
        yield "init.templateDir", call.options["--template"]
    for name, value in variables.items():
        if numbered := _NUMBERED_KEY.fullmatch(name):
            yield value, variables.get(f"GIT_CONFIG_VALUE_{numbered[1]}", HOLE)
        elif name in _MORE_SETTINGS:
            yield "include.path", value


def _stored(call: Call) -> list[tuple[str, str]]:
    """Git takes no option after the key, so whatever follows it is its value."""
    stored: list[tuple[str, str]] = []
    operands = set(call.operands)
    for key, value in pairwise(call.tail):
        if (
            not stored
            and _SETS_NOTHING.fullmatch(key)
            and (key in call.options or [key] == call.operands[:1])
        ):
            break
        if key in operands and (key != HOLE or call.operands[-2:] == [key, value]):
            stored.append((key, value))
    return stored


def _runs(shell: Shell, key: str, value: str, part: Part, more: str = "") -> bool:
    """Whether the setting makes git run a program of the line's choosing. What that plainly does is noted."""
    key = key.lower()
    if key.startswith("alias.") and not value.startswith(("!", HOLE)):
        running.run_aside(shell, flow_of(value)._replace(text=f"git {value} {more}"), part)
        return False
    if not RUNNING_KEYS.fullmatch(key):
        return False
    running.run_aside(shell, flow_of(value)._replace(text=value.lstrip("!")), part)
    return "=" in key or not HARMLESS_SETTINGS.fullmatch(f"{key}={value}")
