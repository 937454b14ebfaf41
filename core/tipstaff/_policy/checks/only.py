"""An `only` that cannot cover a tool that it names, and patterns in one that cover no file."""

import os
from collections.abc import Iterator

from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.names import field_named, properties_of
from tipstaff._base.names import server_of
from tipstaff._policy.checks import Problem
from tipstaff._policy.policy import Policy
from tipstaff._reading.effects import is_settings
from tipstaff._reading.glob import WILDCARD
from tipstaff._reading.known_tools import certain_profile
from tipstaff._reading.paths import below
from tipstaff._reading.profile import Profile, bare_names
from tipstaff._reading.tool import Tool
from tipstaff._rules.rule import CompiledRule

_USUAL_ARGUMENTS = (("command",), ("file_path",), ("path",), (), ("command", "path"))
_STAND_INS = {frozenset(["boolean"]): False, frozenset(["integer"]): 0, frozenset(["number"]): 0}
_BEYOND_FILES = ("url", "sql", "network", "recipients")


def stand_ins(schema: Schema | None) -> dict[str, object]:
    """A value for each argument. Inference passes over flags and counts, which it tells by their type."""
    fields = {name: field_named(schema or {}, name) for name in properties_of(schema)}
    types = {name: frozenset(() if isinstance(each, str) else each.types) for name, each in fields.items()}
    return {name: _STAND_INS.get(each) for name, each in types.items()}


def likely_profiles(policy: Policy, tool: Tool, schema: Schema | None) -> list[Profile]:
    """The profiles of the tool's usual calls, where they say all that the call does."""
    given = stand_ins(schema)
    calls = [given, schema.get("required", ())] if schema else _USUAL_ARGUMENTS
    profiles = (
        policy.profile_of(tool.name, {name: given.get(name) for name in each}, tool.profiles, tool.aliases)
        for each in calls
    )
    return list(dict.fromkeys(profile for profile in profiles if profile._is_complete))


def why_never_covered(policy: Policy, tool: Tool, schema: Schema | None) -> str | None:
    """Why no `only` covers a call to this tool, with the line that would change that."""
    if profiles := likely_profiles(policy, tool, schema):
        if not lacks_root(tool, profiles[0]):
            return None
        name = f"mcp__{server}" if (server := server_of(*tool.names)) else tool.name
        return (
            "an MCP server's files may be on another machine; if they are on this one, name the folder that "
            f"it serves under `tools:`, as in `{name}: {{root: ./workspace}}`"
        )
    profile = policy.profile_of(tool.name, stand_ins(schema), tool.profiles, tool.aliases)
    if why := _goes_beyond_files(profile):
        return why
    keys = ("command", "cwd", "reads", "writes", "folders")
    named = {key: getattr(profile, key) for key in keys if getattr(profile, key)}
    if not (profile.command or profile._paths):
        return "it is not known to be a file tool or a shell; if it is one, give it a profile under `tools:`"
    if profile._guards or certain_profile(bare_names(tool.names)[0]):
        return "it may do more than read and write its files"
    entry = ", ".join(
        f"{key}: {v if isinstance(v, str) else '[' + ', '.join(v) + ']'}" for key, v in named.items()
    )
    line = f"{tool.name}: {{{entry}}}"
    return f"its profile is only inferred; if it does no more than this, add `{line}` under `tools:`"


def lacks_root(tool: Tool, profile: Profile) -> bool:
    return profile._is_served and not (tool.root or profile.root or "/" in dict(profile.mounts))


def only_misfits(policy: Policy, rule: CompiledRule, tool: Tool, schema: Schema | None) -> Iterator[Problem]:
    """A glob may be meant for other tools, unless all that a server's file tool lacks is its root."""
    name = rule.name.text
    if rule.name.prefix is not None:
        if not ((server := server_of(*tool.names)) and likely_profiles(policy, tool, schema)):
            return
        name = f"mcp__{server}"
    elif schema is None and not policy.profile_of(tool.name, {}, tool.profiles, tool.aliases)._fields():
        return
    if why := why_never_covered(policy, tool, schema):
        yield covers_nothing(rule, why, name)


def covers_nothing(rule: CompiledRule, why: str, name: str | None = None) -> Problem:
    return Problem("never-covers", rule.source, f"`only` covers no call to {name or rule.name.text}: {why}")


def idle_onlies(policy: Policy) -> Iterator[Problem]:
    """What shows without the tools."""
    for rule in policy.compiled:
        if rule.only is None:
            continue
        name = bare_names([rule.name.text])[0]
        sure = [*policy.profiles.declared.matching(rule.name.text), certain_profile(name) or Profile()]
        if rule.name.prefix is None and (why := next(filter(None, map(_goes_beyond_files, sure)), None)):
            yield covers_nothing(rule, why)
        for key, patterns in ("reads", rule.only.reads), ("writes", rule.only.writes):
            for pattern in patterns:
                if why := _why_idle(pattern, key == "writes", policy.root):
                    yield Problem("never-covers", rule.source, f"in `only`, {pattern} under `{key}` {why}")


def _goes_beyond_files(profile: Profile) -> str | None:
    if any(getattr(profile, key) for key in _BEYOND_FILES):
        return "it reaches the network or a database; allow it in a rule without `only`"
    return None


def _why_idle(pattern: str, is_written: bool, root: str) -> str | None:
    if pattern[0] == "!":
        return "excludes nothing, since `!` is plain text; write a deny or a safety gate"
    if "://" in pattern:
        return "is read as a path, and `only` never covers the network"
    path = os.path.normpath(os.path.join(root, os.path.expanduser(pattern)))
    if is_written and (name := next(filter(is_settings, (below(path, root) or path).split("/")), None)):
        return f"covers no write, since {name} holds the settings of an agent, an editor or git"
    if not (WILDCARD.search(pattern) or pattern.endswith("/")) and os.path.isdir(path):
        return f"covers nothing inside that folder; write {pattern}/**"
    return None
