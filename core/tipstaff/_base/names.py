"""Tool names: any letter case, `*` anywhere, and `mcp__server` for all of a server's tools.

In double quotes a name means just itself, whatever it holds. A quote inside it is written twice.
"""

import re
from contextlib import suppress
from functools import lru_cache

_ENTRY = re.compile(r"(?P<name>[^(),]+?)\s*(?:\((?P<specifier>.*)\))?", re.S)
_QUOTED = re.compile(r'(?P<name>"(?:[^"]|"")+")\s*(?:\((?P<specifier>.*)\))?', re.S)
_REGEX = re.compile(r"[|^$\\]|(?:^|_)\.[*+]")
_MCP = "mcp__"


class NamePattern:
    __slots__ = ("_pieces", "exact", "prefix", "text")

    def __init__(self, text: str) -> None:
        is_quoted = text.endswith('"') and _QUOTED.fullmatch(text)
        self.text = text[1:-1].replace('""', '"') if is_quoted else text
        name = self.text.casefold()
        self.exact: str | None = None if "*" in name and not is_quoted else name
        """The one name that this spells out, if it has no `*`."""
        is_server = self.exact and name.startswith(_MCP) and "__" not in name[len(_MCP) :]
        self._pieces = [name] if is_quoted else (f"{name}__*" if is_server else name).split("*")
        self.prefix: str | None = self._pieces[0] if len(self._pieces) > 1 else None
        """How every other name that matches must start. None where there are no others."""

    def matches(self, name: str) -> bool:
        """`name` is already case-folded."""
        if self.prefix is None or name == self.exact:
            return name == self.exact
        return fits_glob(name, self._pieces)


def fits_glob(name: str, pieces: list[str]) -> bool:
    """`pieces` are what stands round the stars of a glob that has at least one."""
    first, *middle, last = pieces
    if not name.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        if (position := name.find(piece, position)) < 0:
            return False
        position += len(piece)
    return name.endswith(last, position)


def split_entry(entry: str) -> tuple[str, str | None]:
    """`Bash(git add *)` as a name and a specifier. The name keeps its quotes, for `NamePattern`."""
    match = _QUOTED.fullmatch(entry.strip()) or _ENTRY.fullmatch(entry.strip())
    if match is None:
        several = "; write several as a list: [a, b]" if "," in entry else ""
        raise _misspelt(f"{entry!r:.80} is not a tool name or Tool(specifier){several}", entry)
    name, specifier = match["name"], match["specifier"]
    if match.re is _ENTRY:
        if len(name.split()) > 1 and not (specifier is None and _is_phrase(name)):
            raise _misspelt(
                f"the tool name {name!r:.80} holds a space; write a list, or Tool(specifier)", name
            )
        if _REGEX.search(name):
            advice = "use * as a glob, and a list for several"
            raise _misspelt(f"the tool name {name!r:.80} looks like a regex; {advice}", name)
    if specifier is not None and not specifier.strip():
        raise ValueError(f"{entry!r} has an empty specifier; write {name} for every call")
    return name, specifier and specifier.strip()


def entry_for(tool: str) -> str:
    """How a rule names just this tool, in quotes only where it must be."""
    with suppress(ValueError):
        pattern = NamePattern(tool)
        if split_entry(tool) == (tool, None) and pattern.prefix is None and pattern.text == tool:
            return tool
    return _quoted(tool)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _is_phrase(name: str) -> bool:
    """`Search the web`, and not a slip such as `read_file write_file`, `Read Write` or `Bash git push`."""
    words = name.split(" ")
    is_prose = all(word.replace("'", "").replace("-", "").isalnum() for word in words)
    return is_prose and words[0].istitle() and words[0] != "Bash" and words[1].islower()


def _misspelt(problem: str, name: str) -> ValueError:
    return ValueError(f"{problem}; if one tool has that very name, keep it in quotes: {_quoted(name)!r:.90}")


def served_name(server: str, tool: str) -> str:
    return f"{_MCP}{server}__{tool}"


@lru_cache(maxsize=4096)
def served_as(name: str, aliases: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """The server and the bare name, case-folded, in each of one tool's names that has them."""
    pieces = (each.casefold().split("__", 2) for each in (name, *aliases))
    return tuple((each[1], each[2]) for each in pieces if len(each) == 3 and each[0] == "mcp")


@lru_cache(maxsize=4096)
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
