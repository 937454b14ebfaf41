"""What a person is shown of a call. No argument can start a line of its own, or hide a character."""

import json
import textwrap
from collections.abc import Collection
from unicodedata import east_asian_width

from tipstaff._approvals.request import ApprovalRequest
from tipstaff._base.printable import printable
from tipstaff._mcp.messages import Json

# What Claude Code shows whole in a terminal of 80 columns. Its fields scroll, and its message does not.
_LINES, _LINE_WIDTH, _FIELD_WIDTH = 4, 72, 46
_FIELDS_EACH = 40


def form_for(request: ApprovalRequest, given: Collection[str], client: object) -> Json:
    """`given` names the arguments that the model gave, which come before the defaults."""
    title = printable(f"Tipstaff: allow {request.tool} to run once?")
    reasons = [("Why", printable(reason)) for reason in request.reasons]
    arguments = [
        ("Argument" if name in given else "Default", _shown(name, value))
        for name, value in sorted(request.args.items(), key=lambda item: item[0] not in given)
    ]
    rows = reasons + arguments
    if client != "claude-code":
        return _form([title, *(f"{label}: {text}" for label, text in rows)], [])
    for count in len(rows), len(reasons), 0:
        message = [title, *(f"{label}: {text}" for label, text in rows[:count])]
        fields = [field for row in rows[count:] for field in _fields(*row)]
        if any(label == "CUT" for label, _ in fields):
            message.insert(1, "Not all of this call is shown: see CUT below.")
        lines = [line for text in message for line in _wrapped(text[: _LINES * _LINE_WIDTH])]
        if len(lines) <= _LINES:
            break
    return _form(lines, fields)


def _form(lines: list[str], fields: list[tuple[str, str]]) -> Json:
    """A choice of one can be read and not edited."""
    properties = {
        f"line{number}": {"type": "string", "title": label, "enum": [text], "default": text}
        for number, (label, text) in enumerate(fields)
    }
    return {"message": "\n".join(lines), "requestedSchema": {"type": "object", "properties": properties}}


def _fields(label: str, text: str) -> list[tuple[str, str]]:
    """Claude Code may show a value as JSON, in which a quote takes two columns."""
    fields, room = [(label, "")], _FIELD_WIDTH
    for place, character in enumerate(text):
        if (width := 2 if character in '"\\' or _is_wide(character) else 1) > room:
            if len(fields) == _FIELDS_EACH:
                return [*fields, ("CUT", f"{len(text) - place:,} more characters")]
            fields.append(("...", ""))
            room = _FIELD_WIDTH
        fields[-1], room = (fields[-1][0], fields[-1][1] + character), room - width
    return fields


def _wrapped(text: str) -> list[str]:
    width = _LINE_WIDTH // 2 if any(map(_is_wide, text)) else _LINE_WIDTH
    return textwrap.wrap(text, width, subsequent_indent="  ", drop_whitespace=False, break_on_hyphens=False)


def _is_wide(character: str) -> bool:
    return east_asian_width(character) in ("W", "F")


def _shown(name: str, value: object) -> str:
    """With single quotes where it can, since Claude Code escapes the others once more."""
    text = repr(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return printable(f"{name if name.isidentifier() else repr(name)} = {text}")
