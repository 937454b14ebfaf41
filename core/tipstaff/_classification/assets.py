"""The files, hosts and tables that a call touches, and the labels that each of them carries."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal, NamedTuple

from tipstaff._classification.sql_clients import sql_in
from tipstaff._reading.hosts import HostPattern
from tipstaff._reading.paths import FileUse, PathPattern, Place, fold
from tipstaff._reading.values import parts_of, texts_in

if TYPE_CHECKING:
    from tipstaff._classification.settings import LabelSettings
    from tipstaff._reading.reading import Reading
    from tipstaff._reading.sql import Statement

_SCHEMAS = ("schema", "schema_name", "dataset", "dataset_id", "database", "database_name")
_QUOTES = dict.fromkeys(map(ord, "\"'`[]"))


class Asset(NamedTuple):
    """What a provider is asked to label."""

    kind: Literal["path", "host", "table", "tool"]
    name: str
    """An absolute path with links resolved, a host or table in lower case, or the tool's name."""


class Label:
    def __init__(self, name: str, settings: LabelSettings, source: str) -> None:
        self.name, self.source = name, source
        self.action, self.outward = settings.action, settings.outward
        self.paths = [PathPattern(text) for text in settings.paths]
        self.hosts = [HostPattern(text) for text in settings.hosts]
        self.tables = [text.lower() for text in settings.tables]
        self.purview = settings.purview

    @property
    def restricts(self) -> bool:
        return self.action != "allow" or self.outward != "allow"


class Touch(NamedTuple):
    """One asset of a call."""

    kind: Literal["path", "host", "table", "tool"]
    name: str | None
    """None where it is known only at run time."""
    labels: list[Label]
    reads: bool = True
    writes: bool = False
    is_covered: bool = False
    """The policy certainly labels all of it, so `unlabelled` does not apply."""
    doubt: str | None = None
    """Why it may carry one of `suspected` too."""
    suspected: tuple[Label, ...] = ()
    is_around: bool = False
    """It is a folder that only holds something labelled."""


def copy_key(touch: Touch) -> str:
    """How `SessionState.labelled_copies` names the asset."""
    return f"{touch.name}" if touch.kind == "path" else f"{touch.kind}:{touch.name}"


class Labels:
    def __init__(self, settings: Mapping[str, LabelSettings], root: str, place: Callable[..., str]) -> None:
        self._root = root
        self._all = [Label(name, label, place("labels", name)) for name, label in settings.items()]
        self._by_name = {label.name.lower(): label for label in self._all}
        self._purview = [label for label in self._all if label.purview]

    def named(self, name: str) -> Label | None:
        return self._by_name.get(name.lower())

    def known(self, names: Iterable[str]) -> list[Label]:
        """The labels that the policy still has, of those that a session remembers."""
        return [label for name in names if (label := self.named(name))]

    def touches(self, reading: Reading, copies: Mapping[str, str]) -> Iterator[Touch]:
        # A copy into a folder names both the folder and the new file. Only the file takes on a label.
        receivers = {os.path.dirname(use.place.target) for use in reading.files if use.place and use.copy_of}
        for use in dict.fromkeys(reading.files):
            if use.place is None or not _is_standard_stream(use.place):
                touch = self._file(use, copies)
                yield touch._replace(writes=False) if touch.name in receivers and not use.copy_of else touch
            for source in use.copy_of:
                yield self._file(FileUse(source, "read", os.path.isdir(source.target)), copies)
        for host in reading.hosts:
            yield self._host(host)
        yield from self._tables(reading, copies)

    def _file(self, use: FileUse, copies: Mapping[str, str]) -> Touch:
        place, root = use.place, self._root
        reads, writes = use.access == "read", use.access == "write"
        if place is None:
            suspected = tuple(label for label in self._all if label.paths or label.purview)
            return Touch(
                "path", None, [], reads, writes, doubt="it is known only at run time", suspected=suspected
            )
        labels = [
            label
            for label in self._all
            if any(
                p.may_match(place, root) or (use.tree and p.may_lie_inside(place, root)) for p in label.paths
            )
        ]
        is_covered = any(p.covers(place, root) for label in labels for p in label.paths)
        for path, names in copies.items():
            if any(_is_within(name, path) or (use.tree and _is_within(path, name)) for name in place.names):
                labels += self.known(names.split("\n"))
        doubt = None
        for target in (place.target, *place.others, *place.links) if self._purview else ():
            found, problem = self._purview_labels(target, use.tree)
            labels += found
            doubt = doubt or problem
            is_covered |= bool(
                found and not place.others and target == place.target and not os.path.isdir(target)
            )
        suspected = tuple(self._purview) if doubt else ()
        is_around = use.tree and not any(p.may_match(place, root) for label in labels for p in label.paths)
        return Touch("path", place.target, labels, reads, writes, is_covered, doubt, suspected, is_around)

    def _purview_labels(self, path: str, tree: bool) -> tuple[list[Label], str | None]:
        from tipstaff._classification import purview

        mapped = [(purview.normal(entry), label) for label in self._purview for entry in label.purview]
        maps_names = not all(purview.is_id(entry) for entry, _ in mapped)
        labels: list[Label] = []
        doubt = None
        try:
            files = purview.documents_in(path) if tree and os.path.isdir(path) else [path]
        except purview.Unreadable as problem:
            return [], f"its Purview labels cannot be read: {problem}"
        for file in files:
            try:
                for stored in purview.read_labels(file):
                    found = [label for entry, label in mapped if entry in (stored.id, stored.name)]
                    labels += found
                    if not found and stored.name is None and maps_names:
                        doubt = f"its Purview label {stored.id[:40]} has no name in the file; list it by id"
            except purview.Unreadable as problem:
                whose = "its Purview label" if file == path else f"the Purview label of {file}"
                doubt = f"{whose} cannot be read: {problem}"
        return labels, doubt

    def _host(self, host: str | None) -> Touch:
        if host is None:
            suspected = tuple(label for label in self._all if label.hosts)
            return Touch("host", None, [], doubt="it cannot be read from the call", suspected=suspected)
        labels = [label for label in self._all if any(p.may_match(host) for p in label.hosts)]
        is_covered = any(p.covers(host) for label in labels for p in label.hosts)
        return Touch("host", host, labels, is_covered=is_covered)

    def _tables(self, reading: Reading, copies: Mapping[str, str]) -> Iterator[Touch]:
        for statement in statements_of(reading):
            if statement is None:
                suspected = tuple(label for label in self._all if label.tables)
                yield Touch("table", None, [], doubt="the SQL cannot be read", suspected=suspected)
                continue
            for table in sorted(statement.tables):
                yield self._table(table, copies, writes=statement.kinds != {"read"})
        # Such an argument is only guessed to name a table, so it counts only where it names a labelled one.
        named = (self._table(table, copies, writes=False) for table in _named_tables(reading))
        yield from (touch for touch in named if touch.labels)

    def _table(self, table: str, copies: Mapping[str, str], *, writes: bool) -> Touch:
        labels = [label for label in self._all if any(_may_name(p, table) for p in label.tables)]
        is_covered = any(fnmatchcase(table, p) for label in labels for p in label.tables)
        for key, names in copies.items():
            if key.startswith("table:") and _may_name(key.removeprefix("table:"), table):
                labels += self.known(names.split("\n"))
        return Touch("table", table, labels, True, writes, is_covered)


def _named_tables(reading: Reading) -> Iterator[str]:
    """Those in an argument such as `table_names`, which may list several with commas between."""
    schemas = [schema for name in _SCHEMAS if isinstance(schema := reading.args.get(name), str) and schema]
    for argument in reading.profile._tables:
        for text in texts_in(reading.value(argument), decode=True):
            for name in text.split(","):
                yield ".".join((*schemas[:1], name.strip())).translate(_QUOTES).lower()


def statements_of(reading: Reading) -> Iterator[Statement | None]:
    """Each SQL statement of the call, and None for a text that cannot be read."""
    for argument in reading.profile.sql:
        for text in parts_of(reading.value(argument)):
            yield from (reading.statements(text) if isinstance(text, str) else None) or [None]
    for script in reading.scripts:
        for text in sql_in(script):
            yield from (reading.statements(text) if text else None) or [None]


def _may_name(pattern: str, table: str) -> bool:
    """Compared from the right, since a query or the policy may leave the schema out."""
    wanted, parts = pattern.split("."), table.split(".")
    if len(parts) < len(wanted) and wanted[-1] == "*":
        return False  # `hr.*` would otherwise take in every table that is named without a schema.
    return all(map(fnmatchcase, reversed(parts), reversed(wanted)))


def _is_within(path: str, folder: str) -> bool:
    return fold(f"{path}/").startswith(fold(f"{folder.rstrip('/')}/"))


def _is_standard_stream(place: Place) -> bool:
    return place.written in ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty")
