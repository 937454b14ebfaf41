"""One call's arguments, each parsed at most once, for the rules, the floor and the gates to share."""

import io
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Final, Generic, Self, TypeVar, overload

from tipstaff._errors import LimitError
from tipstaff._reading.commands import ways_to_run
from tipstaff._reading.filters import folders_listed, names_picked
from tipstaff._reading.hosts import read_host
from tipstaff._reading.mounts import locate_mounted, mounts_below, with_reading_under
from tipstaff._reading.paths import (
    PATH_LENGTH,
    FileUse,
    Place,
    either,
    locate,
    locate_plain,
    path_of_file_url,
    repository_top,
)
from tipstaff._reading.profile import WORDS, Profile
from tipstaff._reading.values import MISSING, is_unreadable, parts_of, value_at

if TYPE_CHECKING:
    from tipstaff._reading.shell import Script
    from tipstaff._reading.sql import Statement

__all__ = ["MISSING", "UNSET", "Reading"]

UNSET: Final[Any] = object()
_COPIES = 10_000
_T = TypeVar("_T")


class _once(Generic[_T]):
    """`functools.cached_property` without the lock that it shares between all instances in Python 3.11."""

    def __init__(self, compute: Callable[["Reading"], _T]) -> None:
        self._compute, self._name = compute, compute.__name__

    @overload
    def __get__(self, reading: None, owner: type) -> Self: ...
    @overload
    def __get__(self, reading: "Reading", owner: type) -> _T: ...
    def __get__(self, reading: "Reading | None", owner: type) -> "_T | Self":
        if reading is None:
            return self
        # To touch `__dict__` would slow down every later use of an attribute.
        setattr(reading, self._name, value := self._compute(reading))
        return value


class Reading:
    """`folder` is where a persistent shell stands, as in `Script.folder_after`, if it has moved."""

    def __init__(
        self,
        args: Mapping[str, Any],
        profile: Profile,
        root: str,
        tool_root: str | None = None,
        folder: str | None = UNSET,
    ) -> None:
        self.args, self.profile, self.root = args, profile, root
        self._folders = folder if type(folder) is str and "\0" in folder else None
        self._tool_root, self._folder = tool_root or profile.root, None if self._folders else folder
        self._places: dict[str, Place | None] = {}
        self._parsed: dict[object, Any] = {}
        if profile.mounts and dict(profile.mounts).get("/", "/") != "/":
            self.args = self._searching("/")
        # Most calls have little to read, and then these cost nothing.
        if not profile.command:
            self.scripts = ()
            if not profile.url:
                self.urls = self.hosts = ()
                self.uses_network = profile.network
                if not profile._paths:
                    self.files = ()
        if not profile.sql:
            self.tables = ()

    def value(self, dotted: str) -> Any:
        """The argument of that name, or MISSING."""
        if "." not in dotted:
            return self.args.get(dotted, MISSING)
        if dotted not in self._parsed:
            self._parsed[dotted] = value_at(self.args, dotted)
        return self._parsed[dotted]

    def unreadable_argument(self) -> str | None:
        """One that says which files are touched or what is run, and cannot be read."""
        for name in self.profile._must_be_read:
            for part in () if type(value := self.value(name)) is str else parts_of(value):
                # A file that the program has already opened is not the model's choice.
                if is_unreadable(part) and not isinstance(part, io.IOBase):
                    return name
        return None

    # Paths

    def searching_here(self) -> "Reading":
        """This call, for a search tool that starts in its working folder where it is given no path."""
        args = self._searching(".")
        return Reading(args, self.profile, root=self.root, tool_root=self._tool_root, folder=self._folder)

    def _searching(self, folder: str) -> Mapping[str, Any]:
        reads = self.profile.reads
        if (
            not reads
            or self.profile.writes
            or any(self.args.get(n.partition(".")[0]) is not None for n in reads)
        ):
            return self.args
        return {**self.args, **dict.fromkeys(reads, folder)}

    @_once
    def base(self) -> str:
        """The folder where relative paths start."""
        if self.profile.cwd and isinstance(cwd := self.value(self.profile.cwd), str) and cwd:
            is_mounted = self._is_mounted(cwd)
            place = locate_mounted(cwd, self.profile.mounts) if is_mounted else locate(cwd, self._standing())
            if place is None:
                raise LimitError(f"the argument `{self.profile.cwd}` cannot be read as a path")
            return place.target
        return self._standing()

    def _standing(self) -> str:
        return self._folder if isinstance(self._folder, str) else self._own_folder()

    def _own_folder(self) -> str:
        root = self._tool_root
        if root is None:
            return os.getcwd()
        if root[0] in "~$" and (place := locate(root, os.getcwd())):
            return place.written
        return root if root[0] == "/" else f"{os.getcwd()}/{root}"

    def place(self, text: str) -> Place | None:
        place = self._places.get(text)
        if place is None:
            is_mounted = self.profile.mounts and self._is_mounted(text)
            place = locate_mounted(text, self.profile.mounts) if is_mounted else self._locate(text)
            if is_mounted or text[:1] == "/":
                place = with_reading_under(self._own_folder(), place)
            self._places[text] = place
        return place

    def _is_mounted(self, text: str) -> bool:
        """A relative path starts at the top of the tool's tree, unless the call names a working folder."""
        mounts, cwd = self.profile.mounts, self.profile.cwd and self.value(self.profile.cwd)
        has_other_start = isinstance(cwd, str) and cwd not in ("", text)
        return bool(mounts) and (text[:1] == "/" or (mounts[-1][0] == "/" and not has_other_start))

    def _locate(self, text: str) -> Place | None:
        profile = self.profile
        if self._tool_root is None and self._folder is UNSET and profile.cwd is None:
            folder = os.getcwd()
            return locate_plain(text, folder) or locate(text, folder)
        place = locate(text, self.base)
        if profile.cwd is not None and text == self.value(profile.cwd):
            # The working folder does not start from itself, though another path may have the same text.
            itself = locate(text, self._standing())
            place = itself if profile._paths == (profile.cwd,) else either(itself, place)
        return either(place, locate(text, self._own_folder())) if profile._may_stay else place

    @_once
    def files(self) -> tuple[FileUse, ...]:
        """Every file that the call touches, through its paths, its `file:` URLs and its shell lines."""
        profile = self.profile
        if len(profile._paths) == 1 and not (
            profile.url
            or profile.command
            or profile.folders
            or profile._filters
            or profile._globs
            or profile.mounts
        ):
            text = self.value(profile._paths[0])  # the usual call
            if type(text) is str and (place := self.place(text)) is not None:
                read = (FileUse(place, "read"),) if profile.reads else ()
                return (*read, FileUse(place, "write")) if profile.writes else read
        uses: list[FileUse] = []
        for name in profile._paths:
            uses += self.files_of(name)
        if profile._searches and not uses and self._searching(".") is not self.args:
            return self.searching_here().files
        if profile._paths and not uses:
            uses.append(FileUse(None, "write" if profile.writes else "read"))
        if profile._filters:
            searched: list[Place | None] = [use.place for use in uses if use.place] or [self.place(".")]
            folders = (place for place in searched if not (place and os.path.isfile(place.written)))
            uses += self._reached(folders, profile._filters, names_picked)
        for name in profile.url:
            for url in parts_of(self.value(name)):
                if isinstance(url, str) and (path := path_of_file_url(url.strip())):
                    uses += [FileUse(place, "read") for place in self._places_of(path)]
        for script in self.scripts:
            uses += script.files
        return tuple(uses)

    @_once
    def known_files(self) -> tuple[FileUse, ...] | None:
        """The files of a call that is known to do nothing but read and write them. Otherwise, None."""
        if self.profile.command or not self._is_known:
            return None
        return self.files

    @property
    def is_known_shell(self) -> bool:
        """Whether the call is known to do nothing but run its shell lines."""
        return bool(self.profile.command) and self._is_known

    @property
    def _is_known(self) -> bool:
        profile = self.profile
        is_placed = not profile._is_served or bool(self._tool_root) or "/" in dict(profile.mounts)
        return profile._is_complete and is_placed

    def files_of(self, argument: str) -> list[FileUse]:
        """What the call does to the files that one of its path arguments names."""
        profile = self.profile
        places = self._places_of(self.value(argument))
        whole = argument in profile.folders
        if whole:
            places = list(dict.fromkeys(places))  # Each may be searched on the disk.
        if whole and argument == "repo_path":  # From any folder of a repository, git shows all of it.
            tops = [(repository_top(place.target), place.target) for place in places if place]
            places += [Place(top, top) for top, folder in tops if top and top not in ("/", folder)]
        if whole and profile.mounts:
            places += [self.place(path) for place in places for path in mounts_below(place, profile.mounts)]
        uses = [FileUse(place, "read", whole) for place in places] if argument in profile.reads else []
        if uses and profile._globs:
            uses += self._reached(places, profile._globs, folders_listed)
        if argument in profile.writes:
            sources = () if argument in profile.reads or not profile.reads else self._sources
            if len(sources) > 1 and len(places) > 1 and len(sources) * len(places) > _COPIES:
                raise LimitError(f"a call has more than {_COPIES} pairs of a file read and a file written")
            for place in places:
                uses += self._written(place, whole, sources)
        return uses

    def _reached(
        self,
        folders: Iterable[Place | None],
        arguments: tuple[str, ...],
        paths_in: Callable[[str], list[str]],
    ) -> list[FileUse]:
        """What the globs in these arguments reach from each folder."""
        globs = [glob for name in arguments for glob in parts_of(self.value(name)) if isinstance(glob, str)]
        starts = [place.inner or place.written for place in folders if place]
        paths = (
            path if path.partition("/")[0] == "~" else os.path.join(start, path)
            for glob in globs
            for path in paths_in(glob)
            for start in starts
        )
        if len(globs) > _COPIES or len(reached := list(islice(paths, _COPIES + 1))) > _COPIES:
            raise LimitError(f"a call has more than {_COPIES} pairs of a folder and a glob")
        return [FileUse(place, "read") for place in self._places_of(reached)]

    @_once
    def _sources(self) -> tuple[Place, ...]:
        places = (place for name in self.profile.reads for place in self._places_of(self.value(name)))
        return tuple(dict.fromkeys(filter(None, places)))

    def _written(self, place: Place | None, whole: bool, sources: tuple[Place, ...]) -> list[FileUse]:
        if not (place and sources and self.profile.folders):
            return [FileUse(place, "write", whole, sources)]
        if not os.path.isdir(place.target):
            return [FileUse(place, "write", True, sources)]
        # Copied or moved into a folder, each source keeps its own name.
        inside = (locate(f"./{os.path.basename(source.written)}", place.target) for source in sources)
        copies = (
            FileUse(copy, "write", True, (source,)) for copy, source in zip(inside, sources, strict=True)
        )
        return [FileUse(place, "write", whole), *copies]

    def _places_of(self, value: Any) -> list[Place | None]:
        if type(value) is str and (place := self.place(value)) is not None:
            return [place]
        places: list[Place | None] = []
        for part in parts_of(value):
            text = os.fsdecode(part) if isinstance(part, str | bytes | os.PathLike) else None
            if text is not None and len(text) > PATH_LENGTH >= len(
                os.path.normpath(text.replace("\0", "?").strip())
            ):
                # No system opens a path this long, but a tool that tidies it first would.
                raise LimitError(f"a path is longer than {PATH_LENGTH} characters")
            places.append(None if text is None else self.place(text))
            if text is not None and places[-1] is None:
                # A tool may stop at a NUL, or replace what it cannot encode and carry on.
                mended = text.encode(errors="replace").decode()
                guesses = (mended.partition("\0")[0], mended.replace("\0", "?"))
                places += filter(None, map(self.place, guesses))
        return places

    # Shell lines

    def script(self, text: str) -> "Script":
        return self._script(text, self._shell_folder)

    @_once
    def scripts(self) -> tuple["Script", ...]:
        return tuple(script for name in self.profile.command for script in self.scripts_of(name))

    def scripts_of(self, argument: str) -> list["Script"]:
        """Every way in which a tool may run that argument, the likeliest last. Empty where it is missing."""
        value = self.value(argument)
        given = map(self.args.get, WORDS)
        words = next((each for each in given if is_unreadable(each) or each), None)
        if argument not in self.profile.command or argument in WORDS:
            words = None
        elif is_unreadable(words):
            words = [words]
        runs = [[value]] if isinstance(value, str) and not words else ways_to_run(argument, value, words)
        # The floor judges a line where it most likely stands, so each other folder gets its turn.
        folders = [*(self._shell_folder or "").split("\0")[1:], self._shell_folder]
        if self.profile._may_stay and (own := os.path.normpath(self._own_folder())) not in folders:
            folders.insert(0, own)
        scripts = []
        for start in folders:
            for lines in runs:
                folder = start
                for line in lines:
                    scripts.append(self._script(line, folder))
                    folder = scripts[-1].folder_after
        return scripts

    @_once
    def folder_after(self) -> str | None:
        """Where a persistent shell stands after this call, or None where that cannot be known."""
        if self.args.get("restart") is True:
            return None if self.scripts else self._own_folder()
        return self.scripts[-1].folder_after if self.scripts else self._shell_folder

    @_once
    def _shell_folder(self) -> str | None:
        if self._folder is None:
            cwd = self.value(self.profile.cwd) if self.profile.cwd else None
            if isinstance(cwd, str) and cwd:
                return self.base if cwd[0] == "/" else None
            return self._folders
        return os.path.normpath(self.base)

    def _script(self, text: str, folder: str | None) -> "Script":
        script: Script | None = self._parsed.get((text, folder))
        if script is None:
            script = self._parsed[text, folder] = _shell().read_script(text, folder)
        return script

    # Hosts

    @_once
    def urls(self) -> tuple[str | None, ...]:
        """Each URL or host that the call contacts, with None for one that cannot be known."""
        given = [url for name in self.profile.url for url in parts_of(self.value(name))]
        urls = [url if isinstance(url, str) else None for url in given] or (
            [None] if self.profile.url else []
        )
        return (*urls, *(url for script in self.scripts for url in script.urls))

    @_once
    def hosts(self) -> tuple[str | None, ...]:
        return tuple(None if url is None else read_host(url) for url in self.urls)

    @_once
    def uses_network(self) -> bool:
        profile = self.profile
        return profile.network or bool(profile.url) or any(script.uses_network for script in self.scripts)

    # SQL

    def statements(self, text: str) -> "tuple[Statement, ...] | None":
        """None where any of the text is in doubt."""
        statements = self._sql(text)
        return (
            None if statements is None or any(each.unknown_functions for each in statements) else statements
        )

    def unknown_functions(self, text: str) -> tuple[str, ...]:
        """The functions that put this SQL in doubt."""
        return tuple(dict.fromkeys(name for each in self._sql(text) or () for name in each.unknown_functions))

    def _sql(self, text: str) -> "tuple[Statement, ...] | None":
        from tipstaff._reading.sql import read_sql

        if (text,) not in self._parsed:
            self._parsed[text,] = read_sql(text, {name.lower() for name in self.profile.harmless_functions})
        statements: tuple[Statement, ...] | None = self._parsed[text,]
        return statements

    @_once
    def tables(self) -> tuple[str | None, ...]:
        """The tables that the call's SQL names, in lower case, with None for SQL that is in doubt."""
        tables: list[str | None] = []
        for name in self.profile.sql:
            for text in parts_of(self.value(name)):
                statements = self.statements(text) if isinstance(text, str) else None
                tables += [None] if statements is None else [t for each in statements for t in each.tables]
        return tuple(dict.fromkeys(tables))

    @property
    def operation(self) -> str | None:
        for name in self.profile.operation:
            if isinstance(value := self.value(name), str):
                return value
        return None


def _shell() -> Any:
    from tipstaff._reading import shell

    return shell
