"""How a bundle carries a tool's name that holds a space or needs quotes.

An agent of the first release discards a whole bundle over such a name, and would then miss every pause. So
the name travels URL-encoded, where it matches nothing on that agent, and a deny or ask comes after a
stand-in: the same rule with `*` for each odd character. That agent obeys it, and later ones drop it.
"""

import re
from typing import Any
from urllib.parse import quote, unquote

from tipstaff._base.names import NamePattern, entry_for, split_entry

_ENCODED = "urlencoded:"
_ODD = re.compile(r"[^\w-]+")


def usual(entry: str) -> str:
    """The entry with its name decoded, and in quotes only where it needs them."""
    if not entry.startswith((_ENCODED, '"')):
        return entry
    name, specifier = split_entry(entry)
    if name.startswith(_ENCODED):
        name = unquote(name.removeprefix(_ENCODED), errors="surrogatepass")
    elif (name := NamePattern(written := name).text) == written:
        return entry
    name = entry_for(name)
    return _joined(f'"{name}"' if specifier and " " in name and name[0] != '"' else name, specifier)


def for_bundle(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for row in rows for each in _carried(row)]


def from_bundle(rows: list[Any]) -> list[Any]:
    """The rows without their stand-ins. They may be anything, as they have not been validated."""
    kept: list[Any] = []
    for row in rows:
        tool = row.get("tool") if isinstance(row, dict) else None
        is_encoded = isinstance(tool, str) and tool.startswith(_ENCODED)
        if is_encoded and kept and [kept[-1], row] == _carried(row | {"tool": usual(row["tool"])}):
            kept.pop()
        kept.append(row)
    return kept


def _carried(row: dict[str, Any]) -> list[dict[str, Any]]:
    name, specifier = split_entry(row["tool"])
    tool = NamePattern(name).text
    if tool == name and " " not in name:
        return [row]
    encoded = row | {"tool": _joined(_ENCODED + quote(tool, safe="", errors="surrogatepass"), specifier)}
    stand_in = row | {"tool": _joined(_ODD.sub("*", tool), specifier)}
    return [encoded] if row.get("action") == "allow" else [stand_in, encoded]


def _joined(name: str, specifier: str | None) -> str:
    return f"{name}({specifier})" if specifier else name
