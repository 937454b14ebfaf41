"""Gathers what the settings files say, with what Claude Code does where they say nothing."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tipstaff._errors import suggestion
from tipstaff._review.claude_code.paths import anchor_of, folder_pattern
from tipstaff._review.claude_code.rules import Access, Gap, Gate, Piece, Rule, translate
from tipstaff._review.claude_code.settings import PRECEDENCE, Mode, Permissions, SettingsFile
from tipstaff._review.tool_names import EDITORS, READERS, UNPROMPTED

_PROTECTED = (
    "//**/{.git,.claude,.vscode,.idea,.husky,.cargo,.devcontainer,.yarn,.mvn}/**",
    "//**/.config/git/**",
    "//**/.{gitconfig,gitmodules,mcp.json,claude.json,devcontainer.json,ripgreprc,envrc,profile}",
    "//**/.{bashrc,bash_profile,bash_login,bash_aliases,bash_logout,zshrc,zprofile,zshenv,zlogin,zlogout}",
    "//**/.{npmrc,yarnrc,yarnrc.yml,pnp.cjs,pnp.loader.mjs,pnpmfile.cjs,bazelrc,bazelversion,bazeliskrc}",
    "//**/{,.}{bunfig.toml,lefthook.yml,lefthook.yaml}",
    "//**/{.pre-commit-config.yaml,pyrightconfig.json,gradle-wrapper.properties,maven-wrapper.properties}",
)
"""No allow of Claude Code approves a write to these."""
_DECIDING_HOOKS = ("PreToolUse", "PermissionRequest")
_OWN_HOOK = re.compile(r"""[^;&|\n]*\btipstaff["']? +hook +claude-code\b[^;&|\n]*(\|\| *exit 2 *)?""")
_NOT_TRANSLATED = (
    "autoMode",
    "allowedMcpServers",
    "deniedMcpServers",
    "allowManagedPermissionRulesOnly",
    "disableSkillShellExecution",
    "ignorePatterns",
    "allowedTools",
    "disallowedTools",
)
_PERMISSION_KEYS = [str(field.alias) for field in Permissions.model_fields.values()]
_TIERS = {"dontAsk": "restricted", "bypassPermissions": "autonomous"}


class Item(NamedTuple):
    piece: Piece
    origin: str = ""
    """The file and the entry. Empty for what Claude Code does by itself."""


class Draft(NamedTuple):
    tier: str
    items: list[Item]


def draft(files: Sequence[SettingsFile], root: Path) -> Draft:
    mode, items = _mode(files)
    folders = ["./**"]
    for file in files:
        anchor = anchor_of(file.folder, root)
        items += _entries(file, anchor)
        items += (Item(piece, f"{file.path}: {key}") for key, piece in _other_keys(file, anchor))
        for folder in file.settings.permissions.additional_directories:
            try:
                folders.append(folder_pattern(folder))
            except ValueError as error:
                items.append(Item(Gap(f"left out: {error}"), f"{file.path}: the directory `{folder:.200}`"))
    for file in files:
        if file.settings.permissions.block_reads_outside_working_directories:
            items = _fenced(items, folders, f"{file.path}: blockReadsOutsideWorkingDirectories")
            mode = "default" if mode == "bypassPermissions" else mode
    if mode != "bypassPermissions":
        items = _with_defaults(items, folders, mode)
    if mode == "dontAsk":
        items = [item._replace(piece=_unasked(item.piece)) for item in items]
    return Draft(_TIERS.get(mode, "supervised"), items)


def _mode(files: Sequence[SettingsFile]) -> tuple[Mode, list[Item]]:
    ranked = sorted(files, key=lambda file: PRECEDENCE.index(file.scope))
    for file in reversed(ranked):
        if (mode := file.settings.permissions.default_mode) is None:
            continue
        origin = f"{file.path}: defaultMode `{mode}`"
        is_disabled = any(each.settings.permissions.disable_bypass_permissions_mode for each in files)
        if mode == "bypassPermissions" and (is_disabled or file.scope in ("project", "local")):
            why = "a setting disables it" if is_disabled else "Claude Code ignores it in a project's file"
            return "default", [Item(Gap(f"left out: {why}; `tier: autonomous` is its equal"), origin)]
        if mode == "auto":
            return "default", [Item(Gap("a person is asked in place of Claude Code's classifier"), origin)]
        if mode == "plan":
            gap = Gap("edits stay denied until you remove the rule and the gate that say so")
            return mode, [Item(piece, origin) for piece in (*translate("deny", "Edit", "."), gap)]
        return mode, []
    return "default", []


def _entries(file: SettingsFile, anchor: str) -> Iterator[Item]:
    for verdict in "deny", "ask", "allow":
        for entry in dict.fromkeys(getattr(file.settings.permissions, verdict)):
            origin = f"{file.path}: {verdict} `{entry:.200}`"
            yield from (Item(piece, origin) for piece in translate(verdict, entry, anchor))


def _other_keys(file: SettingsFile, anchor: str) -> Iterator[tuple[str, Piece]]:
    settings = file.settings
    for key in settings.permissions.model_extra or ():
        yield f"permissions.{key:.80}", Gap(f"left out: unknown key{suggestion(key, _PERMISSION_KEYS)}")
    for key, value in (settings.model_extra or {}).items():
        if key in _PERMISSION_KEYS and key != "disableAutoMode":
            yield key, Gap("left out: Claude Code reads it only under `permissions`")
        elif key in _NOT_TRANSLATED and value:
            yield key, Gap("left out: a policy has nothing like it")
        elif key.lower().strip() in ("permission", "permissions"):
            yield key, Gap("left out: unknown key; did you mean 'permissions'?")
    for event in _DECIDING_HOOKS if isinstance(settings.hooks, dict) else ():
        if (groups := settings.hooks.get(event)) and not _only_start_tipstaff(groups):
            yield (
                f"hooks.{event}",
                Gap("left out: Tipstaff runs no hooks, so write what they refuse as rules"),
            )
    for server in settings.disabled_mcpjson_servers:
        name = "".join(char if char.isalnum() or char == "-" else "_" for char in server)
        yield "disabledMcpjsonServers", Rule("deny", (f"mcp__{name}__*",))
    if settings.sandbox and settings.sandbox.enabled is not False and settings.sandbox.model_fields_set:
        yield (
            "sandbox",
            Gap("left out but for `denyRead` and `denyWrite`, which hold with no exception; use a container"),
        )
        files = settings.sandbox.filesystem
        for access, paths in ("read", files.deny_read), ("write", files.deny_write):
            for path in paths:
                rule = path if path.startswith("~") else f"/{path}"  # Here one slash is the top of the disk.
                for piece in translate("deny", f"Edit({rule})", anchor):
                    yield "sandbox", piece._replace(access=access) if isinstance(piece, Gate) else piece


def _fenced(items: list[Item], folders: list[str], origin: str) -> list[Item]:
    """No rule can hold a program to some folders, so only commands whose effects are known stay allowed."""
    kept = [
        item
        for item in items
        if not (isinstance(rule := item.piece, Rule) and rule.verdict == "allow" and _is_shell(rule.tools[0]))
        and not isinstance(item.piece, Access)
    ]
    outside = {"not": {"path": folders}}
    pieces = (
        Rule("deny", ("Read", "Edit"), {"when": {"file_path": outside}}),
        Rule("deny", ("Grep", "Glob"), {"when": {"path": {**outside, "optional": True}}}),
        Gap("the allows for commands and paths are left out, since they may read elsewhere"),
    )
    return [*kept, *(Item(piece, origin) for piece in pieces)]


def _is_shell(entry: str) -> bool:
    return entry.partition("(")[0] in ("Bash", "Monitor", "PowerShell")


def _with_defaults(items: list[Item], folders: list[str], mode: Mode) -> list[Item]:
    granted = [item.piece for item in items if isinstance(item.piece, Access)]
    edited = list(dict.fromkeys(each.path for each in granted if each.writes))
    only = {"reads": list(dict.fromkeys([*folders, *(each.path for each in granted)]))}
    added: list[Piece] = [Rule("allow", (*READERS, "Bash"), {"only": only}), Rule("allow", UNPROMPTED)]
    if mode == "acceptEdits":
        added.append(Rule("allow", ("Bash",), {"only": {"writes": folders}}))
        edited = list(dict.fromkeys([*folders, *edited]))
    if edited:
        # `only` would open the shell's `rm` and `mv` too, where an `Edit` rule opens only its redirects.
        added.append(Rule("allow", EDITORS[:-1], {"when": {"file_path": {"path": edited}}}))
        added.append(Rule("allow", EDITORS[-1:], {"when": {"notebook_path": {"path": edited}}}))
        added += (Rule("allow", (f"Bash(> {path})",)) for path in edited)
    allows = [item.piece for item in items if isinstance(item.piece, Rule) and item.piece.verdict == "allow"]
    if edited or any(_is_shell(r.tools[0]) or r.tools[0] in EDITORS for r in allows):
        added += (Gate(path, "write", "ask") for path in _PROTECTED)
    return [*items, *map(Item, added)]


def _unasked(piece: Piece) -> Piece:
    return (
        piece._replace(verdict="deny") if isinstance(piece, Rule | Gate) and piece.verdict == "ask" else piece
    )


def _only_start_tipstaff(groups: Any) -> bool:
    """Tipstaff's own hook refuses nothing but what the policy does."""
    try:
        hooks = [hook for group in groups for hook in group["hooks"]]
        return all(_OWN_HOOK.fullmatch(" ".join([hook["command"], *hook.get("args", ())])) for hook in hooks)
    except (KeyError, TypeError):
        return False
