"""Works out where the files that `cp`, `mv`, `rsync` and their kin are given end up."""

import os
from fnmatch import fnmatchcase
from typing import NamedTuple

from tipstaff._reading.paths import FileUse
from tipstaff._reading.shell import files
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.script import Change
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.values import NOTHING, Flow, Vague, part_of


class Source(NamedTuple):
    word: str
    content: Flow


def copy(shell: Shell, call: Call, sources: list[Source], target: str) -> None:
    places = files.find(shell, target).likely
    is_folder = target.endswith("/") or any(shell.is_folder(place.target) for place in places)

    def write(name: str, content: Flow) -> None:
        word = part_of(target, os.path.join(target, name)) if name else target
        tree = any(use.tree for use in content.files)
        files.change(shell, "write", word, content, tree=tree, acts=frozenset(call.traits))

    for word, content in sources:
        only_contents = (
            word == "." or word.endswith("/" if call.name == "rsync" else "/.") or "-T" in call.options
        )
        if only_contents and "mirrors" in call.traits:
            shell.changes += (Change("delete", place, "tree", NOTHING, shell.operation) for place in places)
        if only_contents and places and not any(os.path.lexists(place.target) for place in places):
            write("", content)  # A new folder is a copy of the whole, whether or not it is made first.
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
        else:
            write(os.path.basename(word.rstrip("/")) if is_folder or len(sources) > 1 else "", content)
            continue
        for use in matched:
            if use.place:
                write(os.path.basename(use.place.written), content._replace(files=(use,)))


def _is_skipped(shell: Shell, call: Call, use: FileUse) -> bool:
    if use.place is None or call.options.keys() & {"--include", "--include-from", "-f", "--filter"}:
        return False  # An earlier rule may bring it back.
    shell.spend(len(call.arguments) // 8)
    name = os.path.basename(use.place.written)
    patterns = [
        word.removeprefix("/") for role, word in call.arguments if role == "skip" and type(word) is str
    ]
    return any(fnmatchcase(name, word.removesuffix("/") if use.tree else word) for word in patterns)
