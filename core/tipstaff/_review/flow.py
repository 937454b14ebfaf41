"""Writes values as one line of YAML that reads back the same."""

import json
import re
from typing import Any

from tipstaff._files.yaml import _scalar

_PLAIN = re.compile(r"[A-Za-z_./][\w./*@()-]*(?: [\w./*@()=-]+)*", re.A)


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and _scalar(value) == value:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def rule_lines(rule: dict[str, Any], note: str = "") -> list[str]:
    first, *rest = (f"{key}: {flow(value)}" for key, value in rule.items())
    return [f"  - {first}{f'  # {note}' if note else ''}", *(f"    {line}" for line in rest)]
