"""Reads `allowed-tools` and `disallowed-tools` from a `SKILL.md`.

Public skills often have frontmatter that is not strict YAML, and entries that YAML splits in the wrong
place, so only these fields are read, and by their own grammar.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from textwrap import dedent

from tipstaff._base.printable import printable
from tipstaff._errors import PolicyError

Found = tuple[list[str], int] | None
"""A field's entries and its line, or None where the skill has no such field."""

_KEY = re.compile(r"""["']?([\w-]{1,40})["']?[ \t]*:""")
_FRONTMATTER = re.compile(r"(\s*---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_BETWEEN = re.compile(r"(?:[\s,\[\]]+|-(?=\s)|#.*)*+")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+\'""", re.S)
_TOOL = re.compile(r"([\w*][\w*.:/@-]*+)(?<!:)(?:([ \t]*\()|(?=[\s,\]]|\Z))")


def read_allowed_tools(content: bytes, name: str) -> Found:
    return _read("allowed-tools", content, name)


def read_disallowed_tools(content: bytes, name: str) -> Found:
    return _read("disallowed-tools", content, name)


def _read(field: str, content: bytes, name: str) -> Found:
    opens = re.compile(rf"""["']?{field.replace("-", "[-_ ]?")}["']?[ \t]*:""", re.I)
    try:
        text = "\n".join(re.split(r"\r\n?", content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PolicyError(f"{name}:{line}: not UTF-8 text; save the file as UTF-8") from None
    frontmatter = _FRONTMATTER.match(text)
    if frontmatter is None:
        if text.lstrip().startswith("---") or "\0" in text or any(map(opens.match, text.split("\n"))):
            raise PolicyError(
                f"{name}:1: the frontmatter must open the file, between two --- lines, in UTF-8"
            )
        return None
    first = frontmatter[1].count("\n") + 1
    lines = dedent(frontmatter[2]).split("\n")
    starts = [number for number, line in enumerate(lines) if opens.match(line)]
    if len(starts) > 1:
        raise PolicyError(f"{name}:{first + starts[1]}: {field!r} is written twice")
    if not starts:
        for number in _misplaced(lines, field, opens):
            raise PolicyError(f"{name}:{first + number}: write '{field}:' so, at the start of its own line")
        return None
    try:
        return list(_entries(_value(lines[starts[0] :]))), first + starts[0]
    except ValueError as error:
        raise PolicyError(printable(f"{name}:{first + starts[0]}: {field!r} {error}")) from None


def _misplaced(lines: list[str], field: str, opens: re.Pattern[str]) -> Iterator[int]:
    """Lines that were meant as the field. Overlooking one would leave the skill with no limit."""
    word = re.compile(rf"""["']?{field.replace("-", "[-_]?")}\b""", re.I)
    in_text = False
    for number, line in enumerate(lines):
        if key := _KEY.match(line):
            given = key[1].lower()
            in_text = line[key.end() :].strip().startswith(("|", ">"))
            is_same_kind = given.startswith("dis") == field.startswith("dis")
            if is_same_kind and SequenceMatcher(None, given, field).ratio() > 0.85:
                yield number
        elif line.startswith("{"):
            if re.search(rf"(?<!\w){opens.pattern}", line, re.I):
                yield number
        elif word.match(line if in_text else line.lstrip()):
            yield number


def _value(lines: list[str]) -> str:
    end = next((number for number, line in enumerate(lines) if number and _KEY.match(line)), len(lines))
    head = lines[0].partition(":")[2]
    return "\n".join([re.sub(r"^\s*[|>][-+\d]*(?=\s|$)", "", head), *lines[1:end]])


def _entries(text: str) -> Iterator[str]:
    position = 0
    while (between := _BETWEEN.match(text, position)) and (position := between.end()) < len(text):
        if quoted := _QUOTED.match(text, position):
            double = quoted[0].startswith('"')
            yield from _entries(
                json.loads(quoted[0], strict=False) if double else quoted[0][1:-1].replace("''", "'")
            )
            position = quoted.end()
        elif not (tool := _TOOL.match(text, position)):
            raise ValueError(f"cannot be read at {text[position:].splitlines()[0]!r:.60}")
        elif not tool[2]:
            yield tool[1]
            position = tool.end()
        else:
            position = _closing(text, tool.end())
            specifier = re.sub(r"^domain:\s+", "domain:", " ".join(text[tool.end() : position - 1].split()))
            yield f"{tool[1]}({specifier})"


def _closing(text: str, start: int) -> int:
    depth = 1
    for bracket in re.compile(r"[()]").finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return bracket.end()
    raise ValueError("has a ( that is never closed")
