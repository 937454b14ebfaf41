"""The default safety gates: which files they guard. They go by name, wherever the file lies."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from tipstaff._files.claude_code import LOCAL, SHARED
from tipstaff._floor.vital import holds, spellings
from tipstaff._reading.paths import FileUse, fold

OWN_FILES, CLAUDE_SETTINGS = "tipstaff", "claude-settings"


class Guard(NamedTuple):
    reason: str
    writes_only: bool
    pattern: str
    """How a folded path ends, after a slash. A folder that is touched whole has a slash at its end."""
    usual: tuple[str, ...]
    """Where such files are usually found: in the home folder or a project's."""


GUARDS = {
    "dotenv": Guard(
        "Environment files hold secrets.",
        False,
        r"\.env(rc|[.~_-][^/]*(?<!example)(?<!sample)(?<!template)(?<!dist)(?<!defaults)(?<!schema)(?<!\.tpl)"
        r"(?<!\.[jt]s)(?<!\.md))?",
        (".env", ".env.local", ".env.production"),
    ),
    "private-keys": Guard(
        "Private keys may be used, and not read or changed.",
        False,
        r"\.ssh/(?!(known_hosts[^/]*|config|authorized_keys2?)\Z).*(?<!\.pub)|\.gnupg/.*"
        r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|ssh_host_\w+_key|[^/]+\.(key|p12|pfx|ppk)"
        r"|([^/]*[._-])?(priv(ate)?_?)?(key|private)\.pem",
        (".ssh/id_rsa", ".ssh/id_ed25519", ".gnupg/private-keys-v1.d"),
    ),
    "cloud-credentials": Guard(
        "Cloud credentials may be used, and not read or changed.",
        False,
        r"\.aws/(credentials|(sso|cli)/.*)?|\.azure/([^/]*(token|secret|principal)[^/]*)?|\.config/gcloud/.*"
        r"|\.kube/(config)?|\.docker/config\.json|application_default_credentials\.json|service[_-]?account([_-]key)?\.json"
        r"|\.s3cfg|\.boto|credentials\.tfrc\.json|secrets/kubernetes\.io/serviceaccount/(token)?",
        (".aws/credentials", ".kube/config", ".docker/config.json", ".config/gcloud/credentials.db"),
    ),
    "passwords": Guard(
        "This file holds passwords or tokens.",
        False,
        r"[._]netrc|\.(git-credentials|pypirc|pgpass|my\.cnf|vault-token|npmrc)|\.config/gh/hosts\.yml"
        r"|\.claude/\.credentials\.json|\.(cargo|gem)/credentials(\.toml)?|(?<=\A/)(etc/g?shadow-?|proc/[^/]+/environ)",
        (".netrc", ".git-credentials", ".pypirc", ".pgpass", ".config/gh/hosts.yml"),
    ),
    "git-hooks": Guard(
        "Git runs what its hooks and its configuration name.",
        True,
        r"\.git/(modules/.+/)?(hooks(/.*)?|config)|\.gitconfig|\.config/git/config",
        (".git/hooks/pre-commit", ".gitconfig"),
    ),
    "shell-startup": Guard(
        "Every new shell runs its start-up files.",
        True,
        r"\.(bashrc|bash_(profile|login|logout|aliases)|z?profile|zshrc|zshenv|zlogin|kshrc|t?cshrc)"
        r"|\.config/fish/(config\.fish|conf\.d/.*)|(?<=\A/)etc/(profile(\.d/.*)?|(bash\.)?bashrc|environment|zsh/.*)",
        (".bashrc", ".zshrc", ".profile", ".config/fish/config.fish"),
    ),
    "ssh-access": Guard(
        "These files say who may log in, and what a login runs.",
        True,
        r"\.ssh/(authorized_keys2?|config)",
        (".ssh/authorized_keys",),
    ),
    CLAUDE_SETTINGS: Guard(
        "Claude Code's settings can turn off the checks on an agent, so a person changes them.",
        True,
        r"\.claude/(([^/]*settings[^/]*|scheduled_tasks)\.json)?|\.claude\.json"
        r"|com\.anthropic\.claudecode\.plist|(etc/claude-code|application support/claudecode)(/.*)?",
        (".claude/settings.json", ".claude/settings.local.json", ".claude.json"),
    ),
    "mcp-settings": Guard(
        "This file says which MCP servers an agent has and what governs them, so a person changes it.",
        True,
        r"\.mcp\.json|\.(cursor|vscode)/mcp\.json|code/user/mcp\.json|claude_desktop_config\.json",
        (".mcp.json", ".cursor/mcp.json"),
    ),
}
CREDENTIALS = frozenset(name for name, guard in GUARDS.items() if not guard.writes_only)
GATE_IDS = (*GUARDS, OWN_FILES)

_ANY_GUARD = "|".join(guard.pattern for guard in GUARDS.values())
_PLAINLY_A_KEY = re.compile(
    r"/(\.ssh/|\.gnupg/|(\*|server|client|private|master|secret|tls|ssl|ca|org)\.key\Z)"
)
_WILD = re.compile(r"[*?\[]")


def may_be_guarded(name: str) -> bool:
    """True of every folded path that a safety gate guards, and of few others. It is quicker than a regex."""
    return (
        "/." in name
        or "key" in name
        or name.endswith((".pem", ".p12", ".pfx", ".ppk", "mcp.json"))
        or "/id_" in name
        or "/_n" in name
        or "account" in name
        or "credentials" in name
        or "claude" in name
        or name.startswith(("/etc/", "/proc/"))
    )


def guards_of(use: FileUse) -> Sequence[str]:
    """The ids of the default safety gates that guard this file or folder from this use."""
    ids: list[str] = []
    for name in use.place.names if use.place else ():
        name = fold(name)
        if may_be_guarded(name) and (
            _is_whole(use) or _WILD.search(name) or _ending(_ANY_GUARD).search(name)
        ):
            ids += (id for id, guard in _applying(use) if _meets(guard, name, use))
    return ids


def guards_inside(use: FileUse) -> Sequence[str]:
    """Those that guard something inside a folder that is touched whole, as the home folder may be."""
    if not use.tree or use.place is None or use.place.is_off_disk:
        return ()
    names = [fold(name) for name in use.place.names]
    homes = [
        home
        for home in spellings(os.path.expanduser("~"))
        if any(holds(n, home) or holds(home, n) for n in names)
    ]

    def lies_inside(path: str) -> bool:
        # Most homes have keys. For the rest it takes a file that is there.
        return any(holds(name, path) for name in names) and ("/.ssh/" in path or os.path.lexists(path))

    return [
        id
        for id, guard in _applying(use)
        if any(lies_inside(f"{home}/{usual}") for home in homes for usual in guard.usual)
    ]


def claude_settings_elsewhere(root: str) -> list[str]:
    """Those that their name does not give away: in `CLAUDE_CONFIG_DIR`, or at the far end of a link."""
    project, moved = os.environ.get("CLAUDE_PROJECT_DIR") or root, os.environ.get("CLAUDE_CONFIG_DIR")
    guard = GUARDS[CLAUDE_SETTINGS]
    paths = [f"{folder}/{usual}" for folder in {"~", project, root} for usual in guard.usual]
    if moved:
        paths += (f"{moved}/{name}" for name in (SHARED, LOCAL, "remote-settings.json"))
    names = (name for path in paths for name in spellings(os.path.expanduser(path)))
    return [name for name in names if not _ending(guard.pattern).search(name)]


def _applying(use: FileUse) -> Iterator[tuple[str, Guard]]:
    return ((id, guard) for id, guard in GUARDS.items() if use.access == "write" or not guard.writes_only)


def _meets(guard: Guard, name: str, use: FileUse) -> bool:
    ending = _ending(guard.pattern)
    if ending.search(name):
        return not _is_look_alike(name, use)
    if _WILD.search(name) and any(_glob_names(name, usual) for usual in guard.usual):
        return True
    if use.tree and use.copy_of:  # A folder that is copied onto `.git` may bring hooks.
        return any(name.endswith("/" + usual.partition("/")[0]) for usual in guard.usual)
    return _is_whole(use) and bool(ending.search(name + "/"))


def _is_whole(use: FileUse) -> bool:
    """A link or an archive that is put in a folder's place decides all that it holds."""
    return use.tree or bool(use.copy_of)


def _is_look_alike(name: str, use: FileUse) -> bool:
    """A virtual environment may be called `.env`, and a project's `.npmrc` is only settings."""
    if name.endswith(".key") and not _PLAINLY_A_KEY.search(name):  # `cache.key` may name no file at all.
        return use.place is not None and not os.path.lexists(use.place.target)
    if name.endswith("/.npmrc"):
        return name.removesuffix("/.npmrc") not in spellings(os.path.expanduser("~"))
    return name.endswith("/.env") and use.place is not None and os.path.isdir(use.place.target)


def _glob_names(pattern: str, usual: str) -> bool:
    """Whether a glob is aimed at the file, even where the file is not there to be matched."""
    wanted = usual.split("/")
    given = pattern.split("/")[-len(wanted) :]
    return (
        len(given) == len(wanted)
        and any(map(str.isalpha, given[0]))
        and all(
            fnmatchcase(segment, glob) and glob.startswith(".") == segment.startswith(".")
            for glob, segment in zip(given, wanted, strict=True)
        )
    )


@cache
def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"/(?:{pattern})\Z", re.DOTALL)
