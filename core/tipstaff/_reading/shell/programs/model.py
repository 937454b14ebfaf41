"""How a program is described: what each of its operands and options means, and what it does."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, cast, get_args

Role = Literal[
    "text",  # means nothing here
    "steer",  # changes what the program runs, so an allow has to spell it out
    "folder",  # where relative paths start
    "downloads",  # the folder in which each fetched file is written
    # Files
    "skip",  # a pattern for names that are left out
    "filter",  # a pattern for the names that are read in each `tree`
    "look",  # only its name or metadata is seen, or it is used and not shown (`ssh -i`)
    "read",
    "tree",  # read with everything inside it
    "any",  # a URL if it looks like one, and otherwise read and a `mention`
    "mention",  # read if it looks like a file, as is each such piece of `a=@b,c:d`
    "revision",  # for git: a commit, a path, or `COMMIT:path`
    "mount",  # what a container is given: `SOURCE:TARGET` or `source=...`
    "create",  # written, and nothing in it is lost
    "output",  # created if it looks like a file
    "write",
    "append",
    "edit",  # read and written in place
    "delete",
    "prune",  # deleted with everything inside it
    "attributes",  # its mode, owner or line endings change, and not what it says
    "attributes_tree",
    "move",
    "into",  # where the files that are read or moved end up
    # The network
    "url",
    "origin",  # a URL or `host:path` if it looks like one, and otherwise a name
    "address",  # as socat writes them: `TCP:host:port`, `FILE:name`
    "body",  # is sent; `@file` sends a file
    "header",  # is sent, and is where a credential belongs
    # Things that run. Each of the last five takes all the words that follow it.
    "shell",  # shell code
    "hook",  # shell code that runs later or on the side
    "code",  # code in the program's own language
    "script",  # a file of such code
    "module",
    "command",
    "line",  # words that are joined and given to a shell
    "subcommand",
]
TAKES_THE_REST = frozenset(("script", "module", "command", "line", "subcommand"))


class Sign(NamedTuple):
    """The program has this trait where each pattern matches a whole argument, and `unless` none."""

    trait: str
    patterns: tuple[str, ...]
    unless: str


class Program(NamedTuple):
    operands: tuple[Role, ...]
    """By position. The last stands for all the rest."""
    options: Mapping[str, Role]
    """Those that take a value."""
    flags: frozenset[str]
    """Those that take none. Any other option is read both ways, so this list only spares false alarms."""
    modes: tuple[tuple[frozenset[str], "Program"], ...]
    """Where one of the flags is present, that description adds to this one."""
    subcommands: Mapping[str, "Program"]
    traits: frozenset[str]
    signs: tuple[Sign, ...]
    harmless: frozenset[str]
    """Flags that an allow for the wrapped command or the subcommand may pass over."""
    language: str
    opens_files: bool
    """Otherwise an option that is not known is taken to open none either."""


def sign(trait: str, *patterns: str, unless: str = "") -> Sign:
    return Sign(trait, patterns, unless)


def program(
    operands: str = "",
    traits: str = "",
    *signs: Sign,
    when: Mapping[str, Program] | None = None,
    subcommands: Mapping[str, Program] | None = None,
    flags: str = "",
    harmless: str = "",
    language: str = "",
    **options: str,
) -> Program:
    """Every list is one string of words. Each further keyword is a role, and lists its options.

    In `flags`, `-ab` stands for `-a -b`.
    """
    roles = operands.split()
    if unknown := {*roles, *options}.difference(_ROLES):
        raise ValueError(f"unknown roles: {sorted(unknown)}")
    valued = {name: cast(Role, role) for role, names in options.items() for name in names.split()}
    plain = " ".join((harmless, *(when or ()), "--help --version")).split()
    for word in f"{flags} -0123456789".split():
        plain += [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
    return Program(
        cast(tuple[Role, ...], tuple(roles)),
        valued,
        frozenset(plain).difference(valued),
        tuple((frozenset(flags.split()), mode) for flags, mode in (when or {}).items()),
        by_name(subcommands or {}),
        frozenset(traits.split()),
        signs,
        frozenset(harmless.split()),
        language,
        not _SEES_NO_CONTENT.issuperset((*roles, *options)),
    )


def by_name(table: Mapping[str, Program]) -> dict[str, Program]:
    return {name: entry for names, entry in table.items() for name in names.split()}


_ROLES = frozenset(get_args(Role))
_SEES_NO_CONTENT = frozenset(("text", "look", "create", "delete", "attributes"))
