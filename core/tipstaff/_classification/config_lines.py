"""A setting on a line of its own, as in YAML or a properties file, where the value runs to the line's end."""

import re

_LEAD_BYTES, _VALUE_BYTES = 100, 256

# A viewer may put a file's name, a line's number or a diff's sign in front.
_LEAD = re.compile(
    rb"""[\r\n\x00\\"'](?:(?<=[\r\n\x00])|(?P<in_string>(?<=\\)n|(?<=["'])))(?:[\w./-]++:)?"""
    rb"(?:[ \t\d:|#+>-]|\\t|\xe2\x86\x92)*+(?:export )?\Z"
)
_VALUE = r"({0}++(?: \w{0}*+)*+)(?:[ \t]++(?:#|//|;)|[ \t]*+(?:[\r\n\x00{1}]|\Z))"
_IN_FILE = re.compile(_VALUE.format(r"[^\s\x00]", "").encode())
_IN_STRING = re.compile(_VALUE.format(r"""[^\s\x00"'\\]""", r""""'\\""").encode())
# A connection string, a query or a log line.
_NEXT_FIELD = re.compile(rb"[,;&](?:[A-Z]?[a-z]{2,}+[ _]?)++=| [\w.-]++[:=]")
# Approval prompts and the log are masked too, and must still show what a line would run.
_ASSIGNS = re.compile(rb"\w++=")
_THEN_RUNS = re.compile(rb" |(?:;|&&)[a-z./-]++\Z")
_SHELL_SYNTAX = re.compile(rb"[;&|`(]")


def rest_of_line(data: bytes, name_start: int, start: int) -> bytes:
    """The value that begins at `start`, less a comment. Empty unless the line holds just this setting."""
    before = (
        data[name_start - _LEAD_BYTES : name_start] if name_start > _LEAD_BYTES else b"\n" + data[:name_start]
    )
    if not (lead := _LEAD.search(before, before.rfind(b"\n"))):
        return b""
    found = (_IN_FILE if lead["in_string"] is None else _IN_STRING).match(data, start, start + _VALUE_BYTES)
    if not found or len(found[0]) == _VALUE_BYTES or _NEXT_FIELD.search(found[1]):
        return b""
    if _ASSIGNS.fullmatch(data, name_start, start):
        may_run = _THEN_RUNS.search(found[1])
    else:
        may_run = _SHELL_SYNTAX.search(found[1]) if b" " in found[1] else None
    return b"" if may_run else found[1]
