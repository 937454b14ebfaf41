"""What each tool's arguments mean."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any, Literal, NamedTuple

from tipstaff._base.names import NamePattern, bare_name, limiting_names
from tipstaff._reading.mounts import Mounts
from tipstaff._reading.sql_functions import check_harmless

Names = str | Iterable[str]
Returns = Literal["trusted", "untrusted"]

WORDS = ("args", "arguments")
"""The arguments that add words to a command."""
_ARGUMENT_KEYS = ("command", "reads", "writes", "folders", "url", "sql", "operation", "recipients", "targets")
_NAME_KEYS = (*_ARGUMENT_KEYS, "trusted_fields", "harmless_functions")
_KEYS = (*_NAME_KEYS, "records", "cwd", "root", "mounts", "returns", "acts", "persistent", "network")
_CHOSEN: dict[str, object] = {
    **dict.fromkeys(("_filters", "_globs", "_tables", "_must_be_read", "_operations"), ()),
    "_may_stay": False,
    "_may_be_local": False,
    "_stated": None,
    **dict.fromkeys(("_is_complete", "_is_served", "_searches"), False),
}
"""What is worked out for each tool as its profile is chosen, and what it is until then."""
_SQL_KINDS = ("read", "write", "schema")
_PLAIN_PATH = re.compile(r"[./~$]|(?=.*[./])[^\s:]+\Z")
_OPERATION = re.compile(r"[\w*]+")


class Records(NamedTuple):
    """A result lists records. One that the user called by its `name` may be a `target` by its `id`."""

    id: str
    name: str
    target: str


class Profile:
    """Says what a tool's arguments mean, with the keys of an entry under `tools:` in a policy.

    `command`, `reads`, `writes`, `folders`, `url`, `sql`, `operation`, `recipients` and `targets` each take
    the name of an argument, or several. A nested argument has a dotted name.
    """

    __slots__ = (*_KEYS, "_paths", "_guards", *_CHOSEN)

    command: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    folders: tuple[str, ...]
    """Those of `reads` and `writes` that may name a folder which is copied, moved or deleted whole."""
    url: tuple[str, ...]
    sql: tuple[str, ...]
    operation: tuple[str, ...]
    recipients: tuple[str, ...]
    targets: tuple[str, ...]
    trusted_fields: tuple[str, ...]
    """Fields of the result whose values may be recipients. `.` is the result itself."""
    harmless_functions: tuple[str, ...]
    """SQL functions that only compute, and so leave a read a read."""
    records: Records | None
    cwd: str | None
    """The argument that names the folder where the call works."""
    root: str | None
    """The folder where the tool's relative paths start."""
    mounts: Mounts
    """For a tool with a file tree of its own: the folder behind `/`, or behind other paths in that tree."""
    returns: Returns | None
    acts: bool
    persistent: bool
    """The tool is a shell that keeps its folder between calls."""
    network: bool
    """The tool reaches the network, although no argument is a URL."""
    _paths: tuple[str, ...]
    _guards: bool
    _stated: frozenset[str] | None
    """The kinds of argument that are built in or declared. None for a profile that stands alone."""
    _may_stay: bool
    """`cwd` or `persistent` is only a guess from a name, so the tool may work in its own root after all."""
    _may_be_local: bool
    """`network` is true of only some tools of this name, and there is no argument to tell them apart."""
    _operations: tuple[str, ...]
    """Those of a built-in editor."""
    _is_complete: bool
    """The call does no more than its paths or its shell lines say."""
    _is_served: bool
    """The tool is an MCP server's, so its files may be on another machine."""
    _searches: bool
    """Given no path, it reads its working folder."""
    _filters: tuple[str, ...]
    """The arguments that pick, by name, which files a search of `reads` opens."""
    _globs: tuple[str, ...]
    """The arguments that hold a glob which is listed from `reads`, and may lead out of it."""
    _tables: tuple[str, ...]
    """The arguments that seem to name a table outside of any SQL."""
    _must_be_read: tuple[str, ...]
    """The arguments that are known, and not just guessed, to say which files are touched or what is run."""

    def __init__(
        self,
        *,
        command: Names = (),
        reads: Names = (),
        writes: Names = (),
        folders: Names = (),
        url: Names = (),
        sql: Names = (),
        operation: Names = (),
        recipients: Names = (),
        targets: Names = (),
        trusted_fields: Names = (),
        records: Mapping[str, str] | Records | None = None,
        cwd: str | None = None,
        root: str | None = None,
        returns: Returns | None = None,
        acts: bool = False,
        persistent: bool = False,
        network: bool = False,
        mounts: Mapping[str, str | None] | Mounts = (),
        harmless_functions: Names = (),
    ) -> None:
        if returns not in (None, "trusted", "untrusted"):
            raise ValueError(f"`returns` is 'trusted' or 'untrusted', not {returns!r}")
        if not (isinstance(acts, bool) and isinstance(persistent, bool) and isinstance(network, bool)):
            raise ValueError("`acts`, `persistent` and `network` are true or false")
        if not (isinstance(cwd, str | None) and isinstance(root, str | None)):
            raise ValueError("`cwd` and `root` are text")
        if records is not None and not isinstance(records, Records):
            records = _records(records)
        mounts = _mounts(mounts) if mounts else ()
        given = locals()
        for key in _KEYS:
            object.__setattr__(self, key, _names(key, given[key]) if key in _NAME_KEYS else given[key])
        for name in self.harmless_functions:
            check_harmless(name)
        object.__setattr__(self, "_paths", tuple(dict.fromkeys(self.reads + self.writes)))
        object.__setattr__(self, "_guards", bool(self.recipients or self.targets or acts))
        for key, value in _CHOSEN.items():
            object.__setattr__(self, key, value)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Profile cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(tuple(self._fields().items()))

    def __repr__(self) -> str:
        return f"Profile({', '.join(f'{key}={value!r}' for key, value in self._fields().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_fields, (self._fields(),)

    def _fields(self) -> dict[str, Any]:
        return {key: value for key in _KEYS if (value := getattr(self, key))}

    def _merged(self, other: "Profile") -> "Profile":
        """Both profiles together. Nothing that this one says is lost, and untrusted outweighs trusted."""
        mine, theirs = self._fields(), other._fields()
        fields = theirs | mine | {key: mine.get(key, ()) + theirs.get(key, ()) for key in _NAME_KEYS}
        fields["mounts"] = dict(other.mounts) | dict(self.mounts)
        if other.returns == "untrusted":
            fields["returns"] = "untrusted"
        return Profile(**fields)

    def _specifier_basis(self) -> tuple[object, ...]:
        """All that `_specifier_test` looks at."""
        return self.command, self._paths, self.url, self.sql, self.operation, self._operations, self._stated

    def _specifier_test(self, spec: str) -> tuple[tuple[str, ...], str, str] | None:
        """What `Tool(spec)` tests: the arguments, the test and its operand. None where that is in doubt."""
        tested = {"command": self.command, "path": self._paths, "host": self.url, "sql": self.sql}
        if self.url and spec[:7].lower() == "domain:":
            return self.url, "host", spec[7:].strip()
        if self._operations:
            return self._editor_test(spec)
        # The model chooses the arguments, so one that it adds must not change what the specifier means.
        kinds = _kinds(self) if self._stated is None else self._stated
        is_guess = self._stated is not None and not kinds
        kinds = kinds or _kinds(self)
        looks_like_path = "/" in spec or "." in spec or spec[:1] in "~$"
        if "command" in kinds:
            kind = None if is_guess and len(kinds) > 1 else "command"
        elif "sql" in kinds and spec.lower() in _SQL_KINDS:
            return self.sql, "sql", spec.lower()
        elif "operation" in kinds and not ("path" in kinds and looks_like_path):
            return self.operation, "glob" if "*" in spec else "eq", spec
        elif is_guess and len(kinds) > 1:
            kind = "path" if "path" in kinds and spec[:1] in "./~$" else None
        else:
            kind = next((kind for kind in tested if kind in kinds), None)
        return None if kind is None else (tested[kind], kind, spec)

    def _editor_test(self, spec: str) -> tuple[tuple[str, ...], str, str] | None:
        """What is plainly neither an operation nor a path stays in doubt, so that a deny goes on denying."""
        if self.command:
            return None
        if _PLAIN_PATH.match(spec):
            return self._paths, "path", spec
        if _OPERATION.fullmatch(spec) and any(fnmatchcase(each, spec) for each in self._operations):
            return self.operation, "glob" if "*" in spec else "eq", spec
        return None


def _kinds(profile: Profile) -> frozenset[str]:
    names = (profile.command, profile._paths, profile.url, profile.sql, profile.operation)
    return frozenset(compress(("command", "path", "host", "sql", "operation"), names))


def _from_fields(fields: Mapping[str, Any]) -> Profile:
    return Profile(**fields)


def _names(key: str, given: Names) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"`{key}` takes a name or a list of names, not {given!r}")
    return tuple(dict.fromkeys(names))


def _records(given: Mapping[str, str]) -> Records:
    is_complete = isinstance(given, Mapping) and given.keys() == set(Records._fields)
    if not (is_complete and all(isinstance(name, str) and name for name in given.values())):
        raise ValueError("`records` takes one name each for `id`, `name` and `target`")
    return Records(**given)


def _mounts(given: Mapping[str, str | None] | Mounts) -> Mounts:
    mounts = {}
    for path, folder in dict(given).items():
        if not (isinstance(path, str) and path[:1] == "/"):
            raise ValueError(f"a path under `mounts` starts with '/', which {path!r} does not")
        if folder is not None and not (isinstance(folder, str) and folder and "\0" not in folder):
            raise ValueError(f"the mount {path!r} needs a folder, not {folder!r}")
        mounts[os.path.normpath("/" + path.lstrip("/"))] = folder
    return tuple(sorted(mounts.items(), key=lambda mount: (-len(mount[0]), mount[0])))


def tightening(profile: Profile) -> Profile:
    """The profile without what could loosen a verdict, for a provider that the policy does not name."""
    fields = profile._fields()
    loosens = {"trusted_fields", "records", "cwd", "root", "mounts", "persistent", "operation"}
    loosens.add("harmless_functions")
    if profile.returns == "trusted":
        loosens.add("returns")
    return Profile(**{key: value for key, value in fields.items() if key not in loosens})


class ProfileTable:
    """Profiles by tool name, matched as a rule's names are."""

    def __init__(self, profiles: Mapping[str, Profile]) -> None:
        self._exact: dict[str | None, list[Profile]] = {}
        self._globs: list[tuple[NamePattern, Profile]] = []
        for name, profile in profiles.items():
            pattern = NamePattern(name.strip())
            if pattern.prefix is None:
                self._exact.setdefault(pattern.exact, []).append(profile)
            else:
                self._globs.append((pattern, profile))

    def matching(self, *tools: str) -> list[Profile]:
        """A profile for a bare name also describes that tool behind an MCP server's prefix."""
        names = limiting_names(*tools)
        found = [profile for name in names for profile in self._exact.get(name, ())]
        return found + [profile for pattern, profile in self._globs if any(map(pattern.matches, names))]


def bare_names(tools: Iterable[str]) -> list[str]:
    """Without a server's prefix, and in their own letter case, which inference needs."""
    return list(dict.fromkeys(bare_name(tool[:5].lower() + tool[5:]) or tool for tool in tools))


def arguments_of(profile: Profile) -> set[str]:
    """The top-level arguments that the profile gives a meaning."""
    names = [name for key in _ARGUMENT_KEYS for name in getattr(profile, key)]
    names += profile._filters + profile._globs
    return {name.partition(".")[0] for name in (*names, profile.cwd) if name}
