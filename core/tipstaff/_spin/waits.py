"""How long a call means to wait. It goes by what the call says, since a tool may wait out of sight."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from tipstaff._base.names import bare_name
from tipstaff._reading.reading import Reading

SHORTEST_WAIT = 1.0
_LONGEST_WAIT = 3600.0
_NUMBER = r"(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})"
_DURATION = re.compile(rf"({_NUMBER}) ?(ms|milli|[smhd]|)[a-z]*")
_SECONDS = {"ms": 0.001, "milli": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_IN_BACKGROUND = re.compile(rf"\bsleep +({_NUMBER}[smhd]?) *&(?![&>])")
_IN_CODE = re.compile(rf"\b(?:time|asyncio)\.sleep\(({_NUMBER})\)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_WAITING_TOOL = re.compile(r"(wait|sleep)( .*)?|.* (wait|wait for|sleep)|pause|delay")
_LENGTH_ARGUMENT = re.compile(
    r"(?:(?:sleep|wait|delay|duration|time|timeout)_?)*(?:in_)?(ms|milli|s|m(?=in)|h(?=our)|)"
    r"(?:ecs?|econds?|seconds|s|ins?|inutes?|ours?)?"
)


def seconds_waited(tool: str, reading: Reading) -> float:
    """Zero for a wait too short to count. One of unknown length counts as the shortest."""
    args = reading.args
    if is_waiting_tool(tool) or (type(action := args.get("action")) is str and action == "wait"):
        seconds = _asked_for(args)
    elif reading.profile.command or "code" in args:
        seconds = _slept(reading)
    else:
        return 0
    return min(seconds, _LONGEST_WAIT) if seconds >= SHORTEST_WAIT else 0


def without_lengths(args: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments of a waiting tool, less those that say how long. An agent may back off as it polls."""
    return {name: value for name, value in args.items() if not _LENGTH_ARGUMENT.fullmatch(name[:40].lower())}


@lru_cache(maxsize=1024)
def is_waiting_tool(name: str) -> bool:
    return bool(_WAITING_TOOL.fullmatch(" ".join(_WORD.findall((bare_name(name) or name)[:200])).lower()))


def _asked_for(args: Mapping[str, Any]) -> float:
    for name, value in args.items():
        if type(value) in (int, float, str) and (named := _LENGTH_ARGUMENT.fullmatch(name[:40].lower())):
            return _seconds(value, named[1])
    return SHORTEST_WAIT


def _slept(reading: Reading) -> float:
    given = map(reading.value, (*reading.profile.command, "code"))
    if "sleep" not in (text := " ".join(str(each) for each in given if type(each) in (str, list))):
        return 0
    commands = (
        words for script in reading.scripts for part in script.parts if (words := _sleep_in(part.runs))
    )
    seconds = sum(_seconds(word) for words in commands for word in words[1:] if not word.startswith("-"))
    seconds += sum(map(_seconds, _IN_CODE.findall(text)))
    return seconds - sum(map(_seconds, _IN_BACKGROUND.findall(text)))


def _sleep_in(commands: Sequence[tuple[str, ...]]) -> tuple[str, ...] | None:
    return next((words for words in commands if words and words[0] == "sleep"), None)


def _seconds(length: str | float, unit: str = "") -> float:
    if not isinstance(length, str):
        return min(max(length, 0), 1e9) * _SECONDS[unit]
    given = _DURATION.fullmatch(length[:40])
    return float(given[1]) * _SECONDS[given[2] or unit] if given else SHORTEST_WAIT
