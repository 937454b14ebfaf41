"""Git: its subcommands, and the settings that make it run programs."""

import re

from tipstaff._reading.shell.programs.model import Program, program, sign

RUNNING_KEYS = re.compile(
    r"(?!color\.|advice\.).*(cmd|command|program|helper|editor|pager|hook|hookspath|askpass|browser|gitproxy"
    r"|\.(driver|clean|smudge|process|textconv|external|path|fsmonitor|templatedir|difffilter|tunnel|httpd"
    r"|uploadpack|receivepack|vcs|smtpserver|update)|\0)"
    r"|(alias|pager)\..*|protocol\.(ext\.)?allow|url\.ext::.*",
    re.DOTALL,
)
"""In lower case. They go by how they end, so that most of those which git has yet to add are met too."""

HARMLESS_SETTINGS = re.compile(
    r"(\w+\.(editor|pager)|pager\.[\w-]+)="
    r"(|:|true|false|cat|(less|more)( -[a-zA-Z]+)*|n?vim?|nano|emacs|code (-w|--wait))"
    r"|credential\.([^=]*\.)?helper=(|cache( --timeout[ =]\d+)?|store|osxkeychain|libsecret|manager)"
    r"|submodule\.[^=]*\.(path=.*|update=\w+)|protocol\.(ext\.)?allow=never"
)
"""As `key=value`: everyday choices, which run nothing that the line could have planted."""

HARMLESS_FOR_ONCE = re.compile(
    r"|true|false|/dev/null"
    r"|ssh( -[ip] ?[\w./~-]+| -v+"
    r"| -o ?(BatchMode|ConnectTimeout|IdentitiesOnly|StrictHostKeyChecking)=[\w-]+)*"
)
"""Values that turn a program off, or pick a key, for one command."""

RUNNING_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in ("SSH", "SSH_COMMAND", "PAGER", "EDITOR", "SEQUENCE_EDITOR", "EXTERNAL_DIFF", "ASKPASS")
)

_MESSAGE = "-m --message --grep --author"
_SHOWS = program(traits="shows_content")
_PICKS_HUNKS = {"-p --patch": _SHOWS}
_PATCH = (
    "-p -u -U -c -S -G --patch --unified --patch-with-raw --patch-with-stat --binary --check --cc --dd "
    "--diff-merges --remerge-diff --no-quiet"
)
_SUMMARY = (
    "-s --no-patch --quiet --raw --stat --numstat --shortstat --dirstat --summary --name-only --name-status"
)


def _history(traits: str) -> Program:
    return program(
        "revision",
        f"prints {traits}",
        when={_PATCH: _SHOWS, _SUMMARY: program(traits="summary")},
        flags="-bBCmMrRwWz --all --cached --color --color-words --decorate --exit-code --follow --graph "
        "--no-color --no-ext-diff --no-index --no-merges --oneline --reverse --staged --stdout --word-diff",
        text="--grep --author --format --pretty -S -G -I -n",
        mention="-L -O",
        write="--output",
    )


_GIT = program(
    "subcommand",
    subcommands={
        "clone": program(
            "origin create",
            "network",
            flags="-nqv --bare --mirror --quiet --recurse-submodules --recursive --single-branch",
            text="-b --branch --depth -o --template",
            steer="-u --upload-pack -c --config",
        ),
        "init": program("any", text="--template"),
        "fetch pull push ls-remote": program(
            "origin", "network", steer="--upload-pack --receive-pack --exec"
        ),
        "lfs remote": program("origin", "", sign("network", "add|update|fetch|pull|push")),
        "submodule": program(
            "subcommand",
            subcommands={"add update": program("origin", "network"), "foreach": program("line", "steered")},
        ),
        "commit tag merge notes": program(
            "any",
            "",
            sign("shows_content", "--dry-run", "-a?v+|--verbose"),
            when=_PICKS_HUNKS,
            text=_MESSAGE,
            read="-F --file",
        ),
        "stash": program(
            "any",
            "",
            # Given any option but these, `show` prints a patch.
            sign("shows_content", "show", f"(?!({_SUMMARY.replace(' ', '|')}|-u|--include-untracked)$)-.*"),
            sign("shows_content", "list", "-[ucUSG].*|--(patch|unified|cc|binary).*"),
            when=_PICKS_HUNKS,
            text=_MESSAGE,
        ),
        "log whatchanged reflog diff-tree diff-index diff-files": _history(""),
        "show diff range-diff": _history("diffs"),
        "blame annotate": program("revision", "prints", flags="-CeflMpsw", text="-L", write="--output"),
        "format-patch fast-export": program(
            "revision", "shows_content", flags="--stdout", create="-o --output-directory", write="--output"
        ),
        "archive": program(
            "revision",
            "shows_content from_here",
            text="--format --prefix",
            write="-o --output",
            steer="--exec",
        ),
        "bundle": program("subcommand", subcommands={"create": program("write text", "shows_content")}),
        "cat-file unpack-file": program(
            "revision", "diffs", when={"-t -s -e": program(traits="summary")}, flags="-p"
        ),
        "checkout-index": program("any", when={"-a --all --stdin": _SHOWS}),
        "grep": program(
            "text revision",
            "shows_content from_here",
            when={"-e -f": program(traits="no_pattern")},
            flags="-acEFhHiIlLnoPpqrvwWz --cached --ignore-case --line-number --no-index --untracked",
            text="-e -A -B -C",
            read="-f",
            steer="-O --open-files-in-pager",
        ),
        "add": program(
            "revision", when={"-p --patch -i --interactive -e --edit": _SHOWS}, flags="-AfNnuv --all"
        ),
        "status": program("look", when={"-v --verbose": _SHOWS}),
        "reset": program("look", when=_PICKS_HUNKS),
        "check-ignore ls-files ls-tree branch rev-parse switch update-index": program("look", text="-m"),
        "checkout restore": program(
            "look", when={"--": program("create"), **_PICKS_HUNKS}, text="-b -B -s --source"
        ),
        "rm": program("delete", when={"--cached": program("look")}),
        "mv": program("move", "last_is_target keeps_links", flags="-fknv"),
        "config": program(
            "text",
            "",
            sign("runs_unknown", "-e|--ed(it?)?|edit|--ren.*|rename-section"),
            text="--comment --default --type",
            read="-f --file",
        ),
        "rebase": program("text", hook="-x --exec"),
        "difftool": program("revision", "diffs", hook="-x --extcmd"),
        "bisect": program("subcommand", subcommands={"run": program("command")}),
        "credential": program("text", "token"),
    },
    flags="-p --bare --literal-pathspecs --no-replace-objects --paginate",
    harmless="--no-pager -P --no-optional-locks",
    folder="-C",
    steer="-c --config-env --exec-path",
    output="--work-tree",
    text="--git-dir --namespace",
)

PROGRAMS = {"git": _GIT}
