"""The shapes of tools' outputs. Given a replacement of another shape, Claude Code shows the original."""

from typing import Any

from tipstaff._base.limits import VALUE_DEPTH

_TEXT_FIELD = {
    "Bash": "stdout",
    "Grep": "content",
    "WebFetch": "result",
    **dict.fromkeys(("Read", "Glob", "Edit", "Write", "NotebookEdit", "WebSearch", "Agent", "Task")),
    "ReadMcpResourceTool": None,
}
"""Claude Code's own tools whose shapes are known, each with the field that holds all its text, if any."""
_KINDS = ("type", "mode", "status", "cell_type", "old_cell_type", "edit_mode", "service_tier")
"""Fields that take one of a few fixed words."""


def is_served(tool: str) -> bool:
    return tool.startswith("mcp__")


def has_known_shape(tool: str) -> bool:
    return is_served(tool) or tool in _TEXT_FIELD


def withheld_output(tool: str, output: Any, notice: str) -> Any:
    """The notice in place of all content."""
    if output is None or isinstance(output, str):
        return notice
    if is_served(tool):
        return [{"type": "text", "text": notice}]
    if tool == "Bash":  # Without the path of any saved copy.
        return {"stdout": notice, "stderr": "", "interrupted": False, "isImage": False}
    if tool == "Read":  # An image, a PDF or a notebook becomes text too.
        file = {"filePath": "", "content": notice, "numLines": 1, "startLine": 1, "totalLines": 1}
        return {"type": "text", "file": file}
    return _blanked(output, notice, 0)


def _blanked(value: Any, notice: str, depth: int) -> Any:
    if depth > VALUE_DEPTH or (isinstance(value, str) and value):  # An empty `error` must stay empty.
        return notice
    if isinstance(value, list):
        return [_blanked(item, notice, depth + 1) for item in value[:1]]
    if isinstance(value, dict):
        return {
            key: item if key in _KINDS and _is_word(item) else _blanked(item, notice, depth + 1)
            for key, item in value.items()
        }
    return 0 if type(value) in (int, float) else value


def _is_word(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 20 and value.replace("_", "").isalpha()


def without_counts(tool: str, output: Any) -> Any:
    """Its own tools' numbers are sizes and times, which are no news, and where no marker would fit."""

    def strip(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strip(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(strip, value))
        return None if type(value) in (int, float) else value

    return strip(output) if tool in _TEXT_FIELD else output


def with_counts(redacted: Any, output: Any) -> Any:
    """Undoes `without_counts`."""
    if isinstance(redacted, dict) and isinstance(output, dict):
        return {key: with_counts(item, output.get(key)) for key, item in redacted.items()}
    if isinstance(redacted, list) and isinstance(output, list) and len(redacted) == len(output):
        return list(map(with_counts, redacted, output))
    return output if redacted is None and type(output) in (int, float) else redacted


def text_of(tool: str, output: Any) -> Any:
    """What the tool gave, without Claude Code's wrapping, for `remember`."""
    if not isinstance(output, dict):
        return output
    if tool == "Read" and isinstance(file := output.get("file"), dict):
        return file.get("content")
    return output.get(field) if (field := _TEXT_FIELD.get(tool)) else output
