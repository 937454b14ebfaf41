"""Finds the files that an operand names, and records what is done to them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from tipstaff._reading.paths import FileUse, Place, locate
from tipstaff._reading.shell.links import detours
from tipstaff._reading.shell.script import Change, Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import COMPUTED, GUESSED, NOTHING, OUTPUT, Flow, Vague, mixed, part_of

ChangeKind = Literal["create", "write", "append", "delete", "move", "attributes"]

SOME_NAME = "\N{HORIZONTAL ELLIPSIS}"
"""Takes a hole's place in a path, so that the rest of the path can be judged."""

INPUTS = frozenset(("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"))
OUTPUTS = frozenset(("/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"))
_SINKS = OUTPUTS | {"/dev/null", "/dev/tty"}
_ENDLESS = frozenset(("/dev/zero", "/dev/random", "/dev/urandom"))
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]*)")
_ENVIRONMENT = re.compile(r"/proc/[^/]+/environ")
_WILD = re.compile(r"[*?\[]")
_EVERYTHING = re.compile(r"\*+|\*\.\*|\.\*|\.\[[!^]\.\]\*|\.\?\?\*")
_LONGEST_PATH = 4096
_STEPS_PER_MATCH = 20
_STEPS_PER_LISTING = 100


class Located(NamedTuple):
    likely: list[Place]
    """Where the word leads if each `cd` worked: as written, then whatever a glob matches now."""
    possible: list[Place | None]
    """Those and every other place that it may lead to. None is known only at run time."""


def find(shell: Shell, word: str, *, to_the_end: bool = True) -> Located:
    """Without `to_the_end`, a link of the line's own making is not followed where the word ends in it."""
    found = places_of(shell, word, to_the_end)
    shell.touched_by.update(dict.fromkeys(found.possible, shell.operation))
    return found


def places_of(shell: Shell, word: str, to_the_end: bool = True) -> Located:
    shell.progress.count(followed=1)
    standing = shell.standing
    text = word.replace(HOLE, SOME_NAME)
    pattern, certain = None, HOLE not in word
    if isinstance(word, Vague):
        pattern, certain = None if word.deep else word.glob, certain and not word.guessed
    folders: tuple[str, ...] = ("/",)
    if not text.startswith("/"):
        folders, certain = (standing.folder, *standing.strays), certain and standing.known
    found = Located([], [] if certain else [None])
    for folder in folders:
        places = [place_of(shell, path := os.path.join(folder, text))]
        if pattern and not shell.elsewhere and len(pattern) <= _LONGEST_PATH:
            places += _matches(shell, folder, pattern)
        if shell.links and not shell.elsewhere:
            for way in detours(shell, path, is_glob=bool(pattern), to_the_end=to_the_end):
                places += [place_of(shell, way), *(_matches(shell, "/", way) if pattern else ())]
        if folder is folders[0]:
            found.likely.extend(filter(None, places))
        found.possible.extend(places)
    return found


def at_home(text: str) -> str:
    """For a path in which the program, and not the shell, expands `~`."""
    return os.path.expanduser("~") + text[1:] if text == "~" or text.startswith("~/") else text


def place_of(shell: Shell, path: str) -> Place | None:
    if path not in shell.located:
        shell.spend(1 + len(path) // 16)
        shell.located[path] = locate(path, "/")
    return shell.located[path]


def _matches(shell: Shell, folder: str, pattern: str) -> list[Place | None]:
    found, doubt = [place_of(shell, folder)], False
    # A shell may take `**` for any number of folders. At the end, it matches the files in them too.
    for segment in filter(None, (f"{pattern}/*" if pattern.endswith("**") else pattern).split("/")):
        parents, found = filter(None, found), []
        for parent in parents:
            if segment == "**":
                found += (inside := list(_folders_from(shell, parent)))
                doubt |= inside[-1] is None
            elif not _WILD.search(segment):
                shell.entries_left -= 1
                found.append(locate(os.path.join(parent.written, segment), "/"))
            else:
                found += children(shell, parent, segment.replace("[^", "[!"))
            if shell.entries_left < 0:
                return [*found, None]
    exists = os.path.isdir if pattern.endswith("/") else os.path.lexists
    return [*(place for place in found if place and exists(place.written)), *[None] * doubt]


def _folders_from(shell: Shell, top: Place) -> Iterator[Place | None]:
    """It and the folders inside it, nearest first, and None past the limit. Links are not entered."""
    folders = [top]
    for folder in folders:
        with suppress(OSError, ValueError), os.scandir(folder.target) as entries:
            for entry in entries:
                shell.deep_entries_left -= 1
                if shell.deep_entries_left < 0:
                    yield from (top, None) if folder is top else (None,)
                    return
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Place(os.path.join(folder.written, entry.name), entry.path))
        yield folder


def children(shell: Shell, folder: Place, pattern: str | None = None) -> list[Place | None]:
    found: list[Place | None] = []
    if pattern and "[:" in pattern:
        pattern = pattern[: pattern.index("[")] + "*"  # fnmatch knows no named classes.
    try:
        with os.scandir(folder.target) as entries:
            for entry in entries:
                shell.entries_left -= 1
                if shell.entries_left < 0:
                    return [*found, None]
                name = entry.name
                if pattern is None or ((name[0] != "." or pattern[0] == ".") and fnmatchcase(name, pattern)):
                    shell.spend(-_STEPS_PER_MATCH)  # A large folder is not the line's fault.
                    written = os.path.join(folder.written, name)
                    found.append(locate(written, "/") if entry.is_symlink() else Place(written, entry.path))
    except (OSError, ValueError):
        pass  # The shell finds nothing there either.
    return found


def look(shell: Shell, word: str, access: Literal["read", "write"] = "read") -> None:
    if word and word not in _SINKS and not shell.elsewhere:
        shell.looked_at += (FileUse(place, access) for place in find(shell, word).possible)


def note_listed(shell: Shell, words: Iterable[str]) -> None:
    """A glob shows what it matches, also to a loop or a program that opens nothing."""
    for word in words if shell.is_wary else ():
        if isinstance(word, Vague) and word.glob:
            shell.inputs += (FileUse(place, "read") for place in places_of(shell, word).possible)


def read(shell: Shell, word: str, *, tree: bool = False) -> Flow:
    if isinstance(word, Vague) and word.stream:
        return word.flow
    if word in INPUTS:
        return shell.stdin or OUTPUT
    if word in _ENDLESS:
        return OUTPUT.adding("endless")
    if not word or word in _SINKS:
        return NOTHING
    if socket := _SOCKET.match(word):
        contact(shell, socket[1])
        return OUTPUT.adding("download")
    found = find(shell, word)
    uses = [FileUse(place, "read", tree and not _is_file(place)) for place in found.possible]
    if isinstance(word, Vague) and word.glob:
        uses += (FileUse(place, "read", True) for place in _swept(shell, word, tree))
    if not shell.elsewhere:
        shell.files += uses
    flow = Flow(HOLE, OUTPUT.origins, tuple(use for use in uses if use.place))
    if shell.written and (
        earlier := [shell.written[p.target] for p in found.likely if p.target in shell.written]
    ):
        shell.spend(sum(len(content.files) for content in earlier) // 16)
        flow = mixed((flow, *earlier), earlier[0].text if len(found.likely) == 1 else HOLE).adding(GUESSED)
    return flow.adding("environment") if _ENVIRONMENT.fullmatch(word) else flow


def read_picked(shell: Shell, folder: str, names: list[str]) -> list[Flow]:
    """A search reads what its filter names. Globs are not matched, so `*.json` is no worse than none."""
    if folder in INPUTS or all(map(_is_file, find(shell, folder).likely)):
        return []
    shell.spend(len(names))
    return [read(shell, os.path.join(str(folder), name)) for name in names]


def _swept(shell: Shell, word: Vague, tree: bool) -> list[Place]:
    """The folders that count as read whole, because the glob's matches cannot be listed."""
    starts: list[Place] = []
    if word.deep and (tree or not word.endswith("/")):  # A folder alone has no content.
        starts = find(shell, part_of(word, os.path.dirname(word.rstrip("/")) or ".")).likely
    return find(shell, fixed_folder(word)).likely if shell.entries_left < 0 else starts


def change(
    shell: Shell,
    kind: ChangeKind,
    word: str,
    content: Flow = NOTHING,
    *,
    tree: bool = False,
    acts: frozenset[str] = frozenset(),
) -> list[Place | None]:
    """Records the change, and gives the places that it may touch."""
    if not word or (word in _SINKS and kind in ("create", "write", "append")):
        return []
    if isinstance(word, Vague) and word.stream:
        if word.sink is not None and (content.files or content.origins - {COMPUTED}):
            with shell.within(Part("command", ""), guessing=True):
                shell.stdin = content
                shell.walk_apart(word.sink)
        return []
    if socket := _SOCKET.match(word):
        contact(shell, socket[1])
        shell.send(content)
        return [None]
    if kind == "delete" and isinstance(word, Vague) and word.endswith(HOLE) and not shell.is_picking:
        for listed in word.flow.listing:
            shell.spend(_STEPS_PER_LISTING)
            if word == HOLE or os.path.normpath(word[:-1]) == os.path.normpath(os.path.dirname(listed)):
                change(shell, kind, listed, tree=tree, acts=acts)
    found = find(shell, word, to_the_end=kind not in ("delete", "move"))
    for place in found.likely:
        changed = _entry(place, word) if kind in ("delete", "move") else place
        shell.changes.append(
            Change(kind, changed, "tree" if tree else "itself", content, shell.operation, acts)
        )
        if kind in ("create", "write", "append"):
            remember(shell, place, content, keep=kind != "write" or shell.guessing)
    if (
        isinstance(word, Vague)
        and word.glob
        and _EVERYTHING.fullmatch(os.path.basename(word.glob.rstrip("/")))
    ):
        extent: Literal["tree", "children"] = "tree" if tree or word.deep else "children"
        for folder in find(shell, os.path.dirname(word.rstrip("/")) or ".").likely:
            shell.changes.append(
                Change(kind, folder, extent, content, shell.operation, acts, spares_folder=True)
            )
            if word.deep and kind not in ("create", "attributes") and not shell.elsewhere:
                shell.files.append(FileUse(folder, "write", True))
    if not shell.elsewhere:
        sources = tuple(use.place for use in content.files if use.place)
        shell.spend(len(sources) * len(found.possible) // 16)
        uses = shell.looked_at if kind == "attributes" else shell.files
        places = (place and _entry(place, word) if kind == "delete" else place for place in found.possible)
        uses += (FileUse(place, "write", tree and not _is_file(place), sources) for place in places)
    return found.possible


def remember(shell: Shell, place: Place, content: Flow, *, keep: bool) -> None:
    """So that a later command in the line that reads or runs the file meets its content."""
    content = content.without("endless") if "endless" in content.origins else content
    if keep and (earlier := shell.written.get(place.target)):
        shell.spend(len(earlier.text) // 1024 + len(earlier.files) // 16)
        content = mixed((earlier, content), earlier.text + content.text)
    shell.written[place.target] = content


def contact(shell: Shell, url: str) -> None:
    shell.uses_network = True
    if isinstance(url, Vague) and url.guessed:
        shell.urls.append(None)
    elif HOLE not in url:
        shell.urls.append(str(url))
    else:
        # What comes at run time cannot change a host that is already closed by a slash.
        start = url.partition(HOLE)[0]
        shell.urls.append(start + SOME_NAME if "/" in start.split("://", 1)[-1] else None)


def _is_file(place: Place | None) -> bool:
    return place is not None and os.path.isfile(place.target)


def _entry(place: Place, word: str) -> Place:
    """Deleting or moving a link leaves alone what it points to."""
    if place.written == place.target or place.others or word.endswith(("/", "/.")):
        return place
    folder, name = os.path.split(place.written)
    return (
        Place(place.written, os.path.join(os.path.realpath(folder), name))
        if os.path.islink(place.written)
        else place
    )


def fixed_folder(word: str) -> str:
    return os.path.dirname(_WILD.split(word, maxsplit=1)[0]) or "."
