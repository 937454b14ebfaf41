"""Reads the examples out of a Markdown page, and compares what they show with what was printed."""

import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)^```", re.S | re.M)
PROGRAMS = ("tipstaff", "python", "pytest")
VARYING = {
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?": "TIME",
    r"\b(?=\d*[a-f])[0-9a-f]{12,}\b|\b\d{12}\b": "ID",
}


class Block(NamedTuple):
    kind: str
    text: str
    file: str | None
    exits: list[int] | None
    is_run: bool


class Command(NamedTuple):
    line: str
    shown: str
    exit: int


def blocks(markdown):
    found = []
    for note, kind, text in BLOCK.findall(markdown):
        marked = re.fullmatch(r"|not run|file: (?P<file>\S+)|exit: (?P<exits>\d+( \d+)*)", note)
        assert marked, f"unknown note <!-- {note} -->"
        file = marked["file"] or next(iter(re.findall(r"\A# ([\w./-]+\.\w+)\n", text)), None)
        exits = marked["exits"] and list(map(int, marked["exits"].split()))
        is_run = note != "not run" and bool(file or kind in ("yaml", "python", "console"))
        assert is_run or note == "not run" or not re.search(r"^\$ ", text, re.M), (
            f"not a console block: {text}"
        )
        found.append(Block(kind, text, file, exits, is_run))
    return found


def anchors(markdown):
    """The names by which links reach the headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", markdown), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(block):
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.M)
    assert not before, f"a console block starts with a `$` line: {before}"
    lines, shown = parts[::2], parts[1::2]
    exits = block.exits or [0] * len(lines)
    assert len(exits) == len(lines), f"give one exit code for each of {lines}"
    return list(map(Command, lines, shown, exits))


def check(command):
    """Run a command in the working folder, with no shell, and hold it to what the page says."""
    words = shlex.split(command.line.replace("\\\n", ""))
    assert words[0] in PROGRAMS, f"mark this block <!-- not run -->: {command.line}"
    done = subprocess.run(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    ran = f"$ {command.line}\n{done.stdout}"
    assert "Traceback" not in done.stdout, ran
    assert done.returncode == command.exit, f"exit code {done.returncode}, not {command.exit}:\n{ran}"
    assert not command.shown or matches(command.shown, done.stdout), (
        f"{ran}\nThe page shows:\n{command.shown}"
    )


def matches(shown, printed):
    """`...` stands for any text within its line, or on a line of its own for any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in _normal(shown)
    )
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _normal(printed))))


def unprinted(source, printed):
    """What a Python block's comments say that it prints, and it did not."""
    claims = re.findall(r"  # (?:.*\W)?prints (.+)", source)
    return [claim for claim in claims if not matches(f"...\n{claim}\n...", printed)]


def _normal(text):
    text = text.replace(str(Path.cwd()), "/app")
    for pattern, word in VARYING.items():
        text = re.sub(pattern, word, text)
    return [line.rstrip() for line in text.rstrip().splitlines()]
