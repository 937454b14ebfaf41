"""The state of an imagined shell as it goes through a line, and the record of what it does."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from tipstaff._base.limits import SHELL_STEPS, SHELL_STEPS_AT_MOST
from tipstaff._errors import LimitError
from tipstaff._reading.paths import FileUse, Place
from tipstaff._reading.shell.programs import STEERING_VARIABLES, known_name
from tipstaff._reading.shell.script import Act, Change, Part, Spelling, Transfer
from tipstaff._reading.shell.syntax import HOLE, Function, Node
from tipstaff._reading.shell.values import Flow, as_guess, flow_of, mixed, vague
from tipstaff._reading.shell.words import Progress

_TRACKED_VARIABLES = 256
_STEPS_PER_CHARACTER = 5
_STRAYS = 4
_SET_BY_THE_SHELL = frozenset(
    "_ BASHPID DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS LINENO OPTIND PIPESTATUS PPID RANDOM "  # noqa: SIM905
    "SECONDS SRANDOM UID".split()
)


class Standing(NamedTuple):
    """Where the shell stands."""

    folder: str
    known: bool = True
    """If not, `folder` is a stand-in by which file names can still be judged."""
    strays: tuple[str, ...] = ()
    """Where else it may be, if a `cd` failed or did not run."""

    @property
    def folders(self) -> tuple[str | None, ...]:
        return (self.folder, *self.strays) if self.known else (None,)

    def or_else(self, *folders: str | None) -> "Standing":
        strays = tuple(
            each for each in dict.fromkeys((*folders, *self.strays)) if each and each != self.folder
        )
        known = self.known and len(strays) <= _STRAYS and None not in folders
        return self._replace(strays=strays[-_STRAYS:], known=known)


class Binding:
    """One assignment. Bindings are compared by identity, to tell whether a variable was assigned again."""

    __slots__ = ("value",)

    def __init__(self, value: str) -> None:
        self.value = value


class Snapshot(NamedTuple):
    variables: dict[str, Binding]
    arguments: tuple[str, ...] | None
    standing: Standing


class Shell:
    def __init__(self, standing: Standing, length: int, walk: "Callable[[Shell, Node], Flow]") -> None:
        self._walk = walk
        self._steps_left = min(SHELL_STEPS + _STEPS_PER_CHARACTER * length, SHELL_STEPS_AT_MOST)
        self.progress = Progress()

        self.is_wary = False  # Whatever may fail is taken to. See `Script.wary`.
        self.may_remove = False  # Somewhere in the line, a folder may be deleted, moved or locked.

        self.standing = standing
        self.variables: dict[str, Binding] = {}  # Replaced and never changed, so a snapshot is free.
        self.arguments: tuple[str, ...] | None = None
        self.stdin: Flow | None = None
        self.missed: tuple[str | None, ...] = ()  # Where the shell is if the latest `cd` failed.
        self.previous: Standing | None = None
        self.pushed: list[Standing] = []
        self.sockets: set[str] = set()
        self.literal_variables = True  # False once an attribute may change what is assigned.

        self.functions: dict[str, Node] = {}
        self.uncalled: dict[int, Function] = {}
        self.calling: dict[str, tuple[int, int]] = {}  # `forks` and `conditions` where each call began.
        self.forks = 0
        self.conditions = 0
        self.repeats = 1
        self.ran: list[str] = []

        self.host: Part | None = None  # The wrapper whose allow covers the commands being read.
        self.guessing = False  # They may never run, so what cannot be known about them is passed over.
        self.elsewhere = False  # Their files are another machine's.
        self.as_root = False
        self.filling: Flow | None = None  # What the holes in their text hold.

        self.located: dict[str, Place | None] = {}
        self.written: dict[str, Flow] = {}
        self.made: set[str] = set()  # Folders.
        self.links: dict[str, list[str]] = {}  # What each link that the line makes may point to.
        self.entries_left = 10_000  # That globs may list.
        self.deep_entries_left = 5_000  # That may be passed in a search for the folders behind `**`.

        self.operation = ""
        self.parts: list[Part] = []
        self.files: list[FileUse] = []
        self.touched_by: dict[Place | None, str] = {}
        self.looked_at: list[FileUse] = []
        self.inputs: list[FileUse] = []
        self.inexact: str | None = None
        self.urls: list[str | None] = []
        self.uses_network = self.sends_data = False
        self.changes: list[Change] = []
        self.transfers: list[Transfer] = []
        self.acts: list[Act] = []

    def walk(self, node: Node) -> Flow:
        return self._walk(self, node)

    def walk_apart(self, node: Node) -> Flow:
        """As a subshell: nothing that it sets lasts."""
        before, missed = self.snapshot(), self.missed
        output = self._walk(self, node)
        self.restore(before)
        self.missed = missed
        return output

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise LimitError("the shell line expands to more work than can be checked")

    @property
    def is_picking(self) -> bool:
        """A loop over a list is one condition. A second one may pick from the list."""
        return self.conditions > 1

    def is_folder(self, path: str) -> bool:
        return path in self.made or os.path.isdir(path)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.variables, self.arguments, self.standing)

    def restore(self, snapshot: Snapshot) -> None:
        self.variables, self.arguments, self.standing = snapshot

    def merge(self, before: Snapshot) -> None:
        """What has run since `before` may not have run at all."""
        if self.variables is not before.variables:
            self.spend(len(self.variables) // 16)
            self.variables = {
                name: binding
                if before.variables.get(name) is binding
                else _either(before.variables.get(name), binding)
                for name, binding in self.variables.items()
            }
        if self.arguments is not before.arguments:
            self.arguments = None
        if self.standing != before.standing:
            was = before.standing
            now = self.standing.or_else(was.folder, *was.strays)
            self.standing = now._replace(known=now.known and was.known)

    def doubt_variables(self) -> None:
        self.spend(len(self.variables))
        self.variables = {name: Binding(as_guess(binding.value)) for name, binding in self.variables.items()}

    def bind(self, name: str, value: str) -> None:
        if name in self.variables or len(self.variables) < _TRACKED_VARIABLES:
            self.spend(len(self.variables) // 64)
            is_literal = self.literal_variables and name not in _SET_BY_THE_SHELL
            self.variables = {**self.variables, name: Binding(value if is_literal else as_guess(value))}

    def assign(self, name: str, value: str) -> None:
        self.bind(name, value)
        if STEERING_VARIABLES.fullmatch(name[:100]) or (name.isascii() and name in os.environ):
            word = f"{name}={value}"
            words = (word if type(value) is str else vague(word, guessed=True),)
            self.add(
                Part(
                    "command",
                    f"{name[:40]}=",
                    [Spelling(words), Spelling(("export", *words), "export")],
                    [f"{name}="],
                    [words],
                )
            )

    def add(self, part: Part) -> None:
        if self.host is None or (part.kind != "command" and not self.guessing):
            self.parts.append(part)
        elif part.runs:
            self.host.runs += part.runs
            self.host.operation = self.host.operation if self.guessing else part.operation

    def doubt(self, kind: Literal["construct", "opaque"], operation: str) -> None:
        self.add(Part(kind, operation))
        if kind == "opaque" and not self.guessing:
            self.uses_network = self.sends_data = True
            self.urls.append(None)

    def act(self, name: str) -> None:
        self.acts.append(Act(name, self.operation))

    def send(self, flow: Flow, *, is_address: bool = False) -> None:
        self.uses_network = True
        self.sends_data |= not is_address
        if flow.origins or flow.files:
            self.spend(len(flow.files))
            self.transfers.append(Transfer(flow, self.operation))

    @contextmanager
    def within(self, host: Part | None, *, guessing: bool = False, elsewhere: bool = False) -> Iterator[None]:
        """Reads the commands that another command runs. With a host, they are part of that one."""
        outer = self.host, self.guessing, self.elsewhere, self.filling, self.stdin, self.operation
        self.progress.descend()
        self.host = host or self.host
        self.guessing |= guessing or elsewhere
        self.elsewhere |= elsewhere
        yield
        self.progress.depth -= 1
        self.host, self.guessing, self.elsewhere, self.filling, self.stdin, self.operation = outer


def _either(old: Binding | None, new: Binding) -> Binding:
    # `python3` on one branch and `.venv/bin/python` on the other are the same for every purpose here.
    if old is None or len({known_name(binding.value.rpartition("/")[2]) for binding in (old, new)}) == 1:
        return Binding(as_guess(new.value))
    return Binding(vague(HOLE, mixed((flow_of(old.value), flow_of(new.value)))))
