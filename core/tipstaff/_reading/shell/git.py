"""Reads how much of a repository a git command shows."""

import os
import re
from itertools import filterfalse, product, takewhile

from tipstaff._reading.filters import names_picked
from tipstaff._reading.paths import repository_top
from tipstaff._reading.shell import files
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import Flow, part_of

_IN_A_COMMIT = re.compile(r"(?::\d|(?:[^:{]|\{[^}]*+\})*+):(?![/!^(])(.*)", re.DOTALL)
_MAGIC = re.compile(r":(?:\([^)]*+\)|[/!^]++:?)")
_LEAVES_OUT = re.compile(r":(?:/?[!^]|\([^)]*exclude)")
_WILD = re.compile(r"[*?\[\\]")
_KINDS_OF_OBJECT = ("blob", "tree", "commit", "tag")


def top_of(shell: Shell, folder: str) -> str | None:
    shell.spend(folder.count("/"))
    return repository_top(folder)


def read_history(shell: Shell, call: Call) -> list[Flow]:
    """Whatever a commit holds counts as the file of that name in the working tree."""
    traits = call.traits
    shows = "shows_content" in traits or ("diffs" in traits and "summary" not in traits)
    words = [word for role, word in call.arguments if role == "revision"]
    if call.path[-1] == "cat-file" and words[1:] and words[0] in _KINDS_OF_OBJECT:
        del words[0]
    others = _other_trees(shell, call)
    tops = others or (_tops(shell) if shows or any(":" in word for word in words) else [])
    paths = set(takewhile("--".__ne__, reversed(call.tail)) if "--" in call.options else ())
    if any(role == "text" and word in paths for role, word in call.arguments):
        paths.clear()  # That `--` came before a search's pattern.
    contents, files_named, is_narrowed = [], 0, False
    for word in filterfalse(_LEAVES_OUT.match, words):
        if magic := _MAGIC.match(word):
            for top, name in product(tops, (word[magic.end() :], "")):
                contents += _read_pathspec(shell, part_of(word, os.path.join(top, name)), shows)
        elif word not in paths and (inside := _IN_A_COMMIT.fullmatch(word)):
            for top in ["."] if inside[1].startswith(("./", "../")) else tops:
                contents.append(files.read(shell, part_of(word, os.path.join(top, inside[1])), tree=shows))
            files_named += 1
        else:
            is_path = shows and (word in paths or _is_there(shell, word))
            contents += _read_pathspec(shell, word, is_path)
            is_narrowed |= is_path and (word in paths or not paths)
    if shows and (
        others or "--full-diff" in call.options or not (is_narrowed or 0 < files_named == len(words))
    ):
        whole = ["."] if "from_here" in traits and not others else tops
        contents += (files.read(shell, folder, tree=True) for folder in whole)
    return contents


def _tops(shell: Shell) -> list[str]:
    places = files.find(shell, ".").possible
    return [top_of(shell, place.target) or place.target if place else HOLE for place in places]


def _other_trees(shell: Shell, call: Call) -> list[str]:
    given = [call.options.get("--git-dir"), call.options.get("--work-tree")]
    given += (shell.variables[name].value for name in ("GIT_DIR", "GIT_WORK_TREE") if name in shell.variables)
    return [part_of(word, word.rstrip("/").removesuffix(".git") or ".") for word in given if word]


def _read_pathspec(shell: Shell, word: str, shows: bool) -> list[Flow]:
    if "\n" in word or len(word) >= 1024:
        return []
    contents = [files.read(shell, word, tree=shows)]
    if shows and _WILD.search(word):  # Git's `*` goes through folders.
        contents.append(
            files.read(shell, part_of(word, files.fixed_folder(word.replace("\\", "?"))), tree=True)
        )
        contents += files.read_picked(shell, ".", names_picked(word.replace(HOLE, files.SOME_NAME)))
    return contents


def _is_there(shell: Shell, word: str) -> bool:
    """Git takes a word for a path where it has a wildcard or names something in the working tree."""
    places = files.find(shell, word).likely if word else ()
    return ("*" in word and "{" not in word) or any(os.path.lexists(place.target) for place in places)
