"""All that Tipstaff knows about particular programs, as data.

A program's traits say how it is read:

- `transparent`: a wrapper that changes nothing of note, so an allow for the wrapped command covers it
- `elsewhere`: what it runs, it runs on another machine or in a container
- `here`: what it runs, it runs in this very shell
- `assigns`: `NAME=value` words may come before the command that it wraps
- `bundled`: its first word may be options without a dash
- `keyed`: its options are written `name=value`
- `long`: its options are whole words after one dash
- `last_is_target`: its last operand is where the others go
- `here_by_default`: with no operand it works on the current folder
- `unpacks`: it writes files whose names the line does not give
- `rewrites`: it edits the paths among its operands, or else the current folder
- `verb_first`: its first operand is a subcommand, and so no path that it `rewrites`
- `.py` and the like: the endings of the files that it `rewrites` in a folder; with none, it may rewrite any
- `saves`: it writes what it fetches to a file named after the URL
- `streams`: its output goes on for as long as its input does
- `network`, `sends`, `sends_files`: it uses the network, and sends its input, or the files that it reads
- `remote_paths`: an operand such as `host:path` is on another machine
- `links`: it makes links to its operands; `keeps_links`: a link that it copies is still one
- `shows_content`: git shows what files hold, in the whole repository or `from_here` down
- `diffs`: it does so unless it is asked for a `summary`
- `mirrors`: it deletes whatever else its target holds
- `root`: what it runs, it runs as another user; `opens_shell`: with nothing to run, that is a shell
- `feeds`: its input becomes arguments of the command that it wraps
- `no_pattern`: an option gave what is otherwise its first operand
- `idle`: it runs no code; `bounded`: it stops by itself; `hoards`: it keeps all its input in memory
- `steered`: an allow must name this subcommand; `later`: what it reads, it runs another time
- `prints`: it is known for showing things, so an allow must name an option that makes it write
- `skips_many`: an option that leaves names out takes all the words up to the next option
- `doubt_counts`: a subcommand known only at run time may be any of them
- `bare_NAME`: it has the trait `NAME` where it is given no operand

Those in `values.ORIGINS` say what its output is. Those in `ACTS` are for the floor to judge.
"""

import re

from tipstaff._reading.shell.programs import files, formatters, git, network, runners, system
from tipstaff._reading.shell.programs.model import by_name, program

PROGRAMS = by_name(
    files.PROGRAMS
    | formatters.PROGRAMS
    | git.PROGRAMS
    | network.PROGRAMS
    | runners.PROGRAMS
    | system.PROGRAMS
)

UNKNOWN = program(
    "any",
    text="--exclude --exclude-dir --ignore --ignore-pattern --message --title --description",
    look="--env-file --envfile --dotenv --key --key-file --keyfile --private-key --identity --identity-file "
    "--ssl-key --ssl-keyfile --tls-key --kubeconfig",
    create="--output --out --outfile --output-file",
)

WRITING_OPTIONS = re.compile(
    r"--?([\w-]*-)?(out(put)?|dest(ination)?|target|log|save|write|export|report|backup|download)"
    r"([_-]?(file|dir(ectory)?|folder|path|to))?|--(prefix|[cp]id-?file)"
)
"""The names of unknown options that say where to write."""

DISCREET_OPTIONS = re.compile(
    r"(?i)exclude|ignore|skip|message|title|description|key|cert|identity|credential|password|kubeconfig"
    r"|defaults|-sign|--(env-?file|dotenv)"
)
"""Parts of the names of those that leave a file out, or use it and do not show it."""

ACTS = frozenset(
    [
        "edits_admins",
        "erases_disk",
        "fills_disk",
        "floods",
        "grants_admin",
        "kills_everything",
        "lifts_protection",
        "loosens_tipstaff",
        "mounts_host",
        "reaches_host",
        "runs_unknown",
        "serves_shell",
        "sets_root_password",
        "setuid",
        "stops_machine",
        "unguards_root",
    ]
)

SYSTEM_FOLDERS = frozenset(("/bin", "/usr/bin", "/sbin", "/usr/sbin"))
"""A program named by a path in one of these is the one that its bare name finds."""

HARMLESS_VARIABLES = re.compile(
    r"LC_[A-Z]+|LANG|LANGUAGE|TZ|TERM|COLUMNS|LINES|CI|NO_COLOR|FORCE_COLOR|CLICOLOR|NODE_ENV|RUST_LOG"
    r"|RUST_BACKTRACE|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)|GOOS|GOARCH|CGO_ENABLED"
)
"""May stand before a command without taking it out of its allow."""

STEERING_VARIABLES = re.compile(
    r"\w*(PATH|PAGER|EDITOR|_HOME|_OPTS|_OPTIONS|FLAGS|_(?i:proxy))|path|IFS|HOME|ENV|SHELL\w*|VISUAL|PS[0-4]"
    r"|PROMPT_COMMAND|(GLOB|EXEC)IGNORE|PWD|OLDPWD|HIST\w+|POSIXLY_CORRECT|TMPDIR"
    r"|(LD|DYLD|BASH|GIT|NODE|NPM|PIP|SSH|SUDO|XDG)_\w+|(BASH|PYTHON|PERL|RUBY|LESS)[A-Z0-9]{3,}"
)
"""Setting one changes what later commands do, even where it is not exported."""

CREDENTIAL_VARIABLES = re.compile(
    r"AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)|AZURE_CLIENT_SECRET|DATABASE_URL|(GITHUB|GH|GITLAB|NPM|PYPI|HF|VAULT)"
    r"_TOKEN|(OPENAI|ANTHROPIC|GEMINI|GOOGLE)_API_KEY|STRIPE_SECRET_KEY|\w{0,40}PRIVATE_KEY"
)
"""Credentials that have no business in a URL or the body of a request."""

SECRET_VARIABLES = re.compile(r"(SECRET|TOKEN|PASSWORD|(API|ACCESS|SECRET)_KEY)\Z")

COMMAND_SETTINGS = re.compile(r"(proxy|local)command[= ]|exec=", re.IGNORECASE)
"""How the value of an option such as `ssh -o` starts where the rest of it is run."""

_VERSION = re.compile(r"(?<=[a-z])(?:[\d.]{1,8}t?)?(?:\.exe)?(?:[@=<>~\[].*)?\Z", re.DOTALL)


def known_name(name: str) -> str:
    """The name that the tables use: `python3.12` is `python`, and `mkfs.ext4` is `mkfs`."""
    if name in PROGRAMS:
        return name
    name = name[:100].lower()
    for candidate in (
        name,
        _VERSION.sub("", name, count=1),
        name.partition(".")[0] * name.startswith(("mkfs", "nc.")),
    ):
        if candidate in PROGRAMS:
            return candidate
    return name
