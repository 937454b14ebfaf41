"""Works out where the files that `cp`, `mv`, `rsync` and their kin are given end up."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from tipstaff._reading.paths import FileUse
from tipstaff._reading.shell import files
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.script import Change
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import NOTHING, Flow, Vague, part_of


class Source(NamedTuple):
    word: str
    content: Flow


def copy(shell: Shell, call: Call, sources: list[Source], target: str) -> None:
    places = files.find(shell, target).likely
    is_folder = target.endswith("/") or any(shell.is_folder(place.target) for place in places)

    links = "links" in call.traits

    def write(name: str, content: Flow, source: str) -> None:
        word = part_of(target, os.path.join(target, name)) if name else target
        tree = any(use.tree for use in content.files)
        files.change(shell, "write", word, content, tree=tree, acts=frozenset(call.traits))
        if links:
            note_link(shell, source, word)
        elif "keeps_links" in call.traits and (shell.links or any(map(_is_linked, content.files))):
            _copy_links(shell, source, word)

    for word, content in sources:
        if links and call.options.keys() & {"-n", "-T", "--no-dereference", "--no-target-directory"}:
            note_link(shell, word, target)
        only_contents = not links and (
            word == "." or word.endswith("/" if call.name == "rsync" else "/.") or "-T" in call.options
        )
        if only_contents and "mirrors" in call.traits:
            shell.changes += (Change("delete", place, "tree", NOTHING, shell.operation) for place in places)
        if only_contents and places and not any(os.path.lexists(place.target) for place in places):
            write("", content, word)  # A new folder is a copy of the whole, whether or not it is made first.
            continue
        if only_contents and is_folder:
            # Not a write of the whole target, most of which is left as it is.
            files.change(shell, "create", target, content)
            inside = [
                child for use in content.files if use.place for child in files.children(shell, use.place)
            ]
            matched = [FileUse(child, "read", os.path.isdir(child.target)) for child in inside if child]
            matched = [use for use in matched if not _is_skipped(shell, call, use)]
        elif isinstance(word, Vague) and word.glob:
            matched = list(content.files)
            if not is_folder:  # It may match one file alone.
                write("", content, word)
        else:
            write(os.path.basename(word.rstrip("/")) if is_folder or len(sources) > 1 else "", content, word)
            continue
        for use in matched:
            if use.place:
                write(os.path.basename(use.place.written), content._replace(files=(use,)), use.place.written)


def note_link(shell: Shell, source: str, link: str) -> None:
    """A symbolic link starts from its own folder and a hard one from the shell's, so both count."""
    targets = [source.replace(HOLE, files.SOME_NAME)]
    targets += (place.written for place in files.find(shell, source, to_the_end=False).likely)
    for entry in _entries(shell, link):
        shell.spend(len(targets))
        shell.links.setdefault(entry, []).extend(targets)


def _is_linked(use: FileUse) -> bool:
    return use.place is not None and use.place.written != use.place.target


def _copy_links(shell: Shell, source: str, copy: str) -> None:
    """A link that is moved or copied, alone or with its folder, is a new link."""
    for old in _entries(shell, source):
        shell.spend(len(shell.links))
        found = {link: list(to) for link, to in shell.links.items() if f"{link}/".startswith(f"{old}/")}
        with suppress(OSError, ValueError):
            found.setdefault(old, []).append(os.readlink(old))
        for new, (link, targets) in product(_entries(shell, copy) if found else (), found.items()):
            shell.spend(len(targets))
            shell.links.setdefault(new + link[len(old) :], []).extend(targets)


def _entries(shell: Shell, word: str) -> list[str]:
    """Where the name itself lies, whatever it points to."""
    folder, name = os.path.split(word.replace(HOLE, files.SOME_NAME).rstrip("/"))
    folders = () if shell.elsewhere else files.places_of(shell, folder or ".").possible
    return [os.path.normpath(os.path.join(place.target, name)) for place in folders if place]


def _is_skipped(shell: Shell, call: Call, use: FileUse) -> bool:
    if use.place is None or call.options.keys() & {"--include", "--include-from", "-f", "--filter"}:
        return False  # An earlier rule may bring it back.
    shell.spend(len(call.arguments) // 8)
    name = os.path.basename(use.place.written)
    patterns = [
        word.removeprefix("/") for role, word in call.arguments if role == "skip" and type(word) is str
    ]
    return any(fnmatchcase(name, word.removesuffix("/") if use.tree else word) for word in patterns)
