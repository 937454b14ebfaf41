"""Tool names: any letter case, `*` anywhere, and `mcp__server` for all of a server's tools."""

import re

_ENTRY = re.compile(r"(?P<name>[^(),]+?)\s*(?:\((?P<specifier>.*)\))?", re.S)
_REGEX = re.compile(r"[|^$\\]|(?:^|_)\.[*+]")
_MCP = "mcp__"


class NamePattern:
    __slots__ = ("_pieces", "exact", "prefix", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        name = text.casefold()
        self.exact: str | None = None if "*" in name else name
        """The one name that this spells out, if it has no `*`."""
        if self.exact and name.startswith(_MCP) and "__" not in name[len(_MCP) :]:
            name += "__*"
        self._pieces = name.split("*")
        self.prefix: str | None = self._pieces[0] if len(self._pieces) > 1 else None
        """How every other name that matches must start. None where there are no others."""

    def matches(self, name: str) -> bool:
        """`name` is already case-folded."""
        if self.prefix is None or name == self.exact:
            return name == self.exact
        first, *middle, last = self._pieces
        if not name.startswith(first):
            return False
        position = len(first)
        for piece in middle:
            if (position := name.find(piece, position)) < 0:
                return False
            position += len(piece)
        return name.endswith(last, position)


def split_entry(entry: str) -> tuple[str, str | None]:
    """`Bash(git add *)` as a name and a specifier."""
    match = _ENTRY.fullmatch(entry.strip())
    if match is None:
        several = "; write several as a list: [a, b]" if "," in entry else ""
        raise ValueError(f"{entry!r:.80} is not a tool name or Tool(specifier){several}")
    name, specifier = match["name"], match["specifier"]
    if len(name.split()) > 1:
        raise ValueError(f"the tool name {name!r:.80} holds a space; write a list, or Tool(specifier)")
    if _REGEX.search(name):
        raise ValueError(
            f"the tool name {name!r:.80} looks like a regex; use * as a glob, and a list for several"
        )
    if specifier is not None and not specifier.strip():
        raise ValueError(f"{entry!r} has an empty specifier; write {name} for every call")
    return name, specifier and specifier.strip()


def served_name(server: str, tool: str) -> str:
    return f"{_MCP}{server}__{tool}"


def server_of(*names: str) -> str | None:
    """The first server in any of one tool's names."""
    for name in names:
        if bare_name(name) and (server := name.split("__")[1]):
            return server
    return None


def full_names(name: str, aliases: tuple[str, ...]) -> list[str]:
    """The case-folded names by which a tool may be allowed: its own, and any other under the same server."""
    server = server_of(name) if aliases else None
    return [each.casefold() for each in (name, *(a for a in aliases if server and server_of(a) == server))]


def limiting_names(*names: str) -> list[str]:
    """The case-folded names by which a tool may be limited or described: those given, and their bare ones."""
    folded = [name.casefold() for name in names]
    return list(dict.fromkeys(filter(None, (*folded, *map(bare_name, folded)))))


def bare_name(name: str) -> str | None:
    """`create_issue` for `mcp__github__create_issue`."""
    return name[len(_MCP) :].partition("__")[2] or None if name.startswith(_MCP) else None
