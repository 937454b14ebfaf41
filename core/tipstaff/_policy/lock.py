"""`tipstaff.lock`: the definitions of MCP servers' tools, as a person last accepted them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._base.definition import FIELDS, PARTS, digests_of
from tipstaff._base.schema_forms import inlined
from tipstaff._errors import suggestion
from tipstaff._files.document import Document, Key
from tipstaff._files.watched import Watched

NAME, VERSION = "tipstaff.lock", 1
DIGESTS = "digests"
"""A tool's key for the digests of those parts in which a secret was masked."""


class Pin(NamedTuple):
    forms: Sequence[Mapping[str, str]]
    """The digests of its parts: as they were listed, and with the schemas' references written out."""
    place: str


class PinnedServer(NamedTuple):
    name: str
    tools: Mapping[str, Pin]
    place: str


class Lock(NamedTuple):
    servers: Mapping[str, PinnedServer] = {}
    """By case-folded name."""
    problem: str | None = None
    """Why the file cannot be used. Nobody can then tell which servers it pins."""


def watch_lock(root: str) -> Watched[Lock]:
    """It is first read when a server's tool needs it."""
    path = os.path.join(root, NAME)
    return Watched(path, NAME, _parse, if_absent=Lock(), if_broken=lambda problem: Lock(problem=problem))


def _parse(content: bytes) -> Lock:
    from tipstaff._files.yaml import parse_document

    return read_lock(parse_document(content, NAME))


def read_lock(document: Document) -> Lock:
    if not isinstance(document.data, dict) or "version" not in document.data:
        raise document.error((), "it is empty or has no `version`; restore it, or delete it and pin again")
    if type(version := document.data["version"]) is not int or version != VERSION:
        advice = "upgrade Tipstaff" if type(version) is int and version > VERSION else "restore the file"
        raise document.error(
            ("version",), f"this Tipstaff reads version {VERSION}, not {version!r}; {advice}"
        )
    _mapping(document, known=("version", "servers"))
    servers: dict[str, PinnedServer] = {}
    for name in _mapping(document, "servers"):
        if name.casefold() in servers:
            raise document.error(("servers", name), f"the server {name!r} is pinned twice")
        tools = {tool: _pin(document, "servers", name, tool) for tool in _mapping(document, "servers", name)}
        servers[name.casefold()] = PinnedServer(name, tools, document.place("servers", name))
    return Lock(servers)


def _pin(document: Document, *keys: Key) -> Pin:
    fields = _mapping(document, *keys, known=(*FIELDS, DIGESTS))
    if DIGESTS in fields:
        _mapping(document, *keys, DIGESTS, known=PARTS)
    flat = fields | {key: inlined(fields[key]) for key in ("inputSchema", "outputSchema") if key in fields}
    forms = [fields] if flat == fields else [fields, flat]
    return Pin(list(map(pinned_digests, forms)), document.place(*keys))


def pinned_digests(entry: Mapping[str, Any]) -> dict[str, str]:
    return {**digests_of(entry), **entry.get(DIGESTS, {})}


def _mapping(document: Document, *keys: Key, known: tuple[str, ...] = ()) -> dict[str, Any]:
    value = document.data
    for key in keys:
        value = value.get(key)
    if not isinstance(value, dict):
        raise document.error(keys, f"{keys[-1]!r} needs a mapping of keys to values")
    for key in value if known else ():
        if key not in known:
            raise document.error((*keys, key), f"unknown key {key!r}{suggestion(key, known)}")
    return value
