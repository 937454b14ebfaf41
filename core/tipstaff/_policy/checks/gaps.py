"""Limits in a policy that look as if they hold for a tool, and do not."""

import os
from collections.abc import Iterator, Mapping, Sequence

from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.names import properties_of
from tipstaff._base.names import server_of
from tipstaff._finding import ALLOW
from tipstaff._policy.checks import Problem
from tipstaff._policy.policy import Policy
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.glob import WILDCARD
from tipstaff._reading.known_servers import FILESYSTEM_TOOLS
from tipstaff._reading.known_tools import built_in, origin_of
from tipstaff._reading.profile import Profile, arguments_of, bare_names
from tipstaff._reading.tool import Tool
from tipstaff._reading.values import parts_of
from tipstaff._rules.rule import CompiledRule

_WHOLE_DISK = (("/", "/"),)


def gaps(policy: Policy, tool: Tool, profile: Profile) -> Iterator[Problem]:
    has_root = tool.root or profile.root
    # With no root, an integration says by this mount that it could not find out where the files are.
    if profile.mounts == _WHOLE_DISK and not has_root and tool.profiles:
        text = (
            "it is not known where the agent's file tools keep their files, so a path pattern may miss them; "
            "say so in their profiles, as in `read_file: {mounts: {/: ./workspace}}`"
        )
        yield Problem("unknown-root", policy.document.place("tools"), text)
    if profile.command or profile._paths:
        server = server_of(*tool.names)
        own = _limits(policy, tool.name, tool)
        yield from _pasted_rules(policy, tool, profile, own, server)
        yield from _wrong_folders(policy, tool, profile)
        if server and not (has_root or profile.mounts):
            yield from _unknown_root(policy, tool, own, server)


def dropped_meanings(
    policy: Policy, tool: Tool, profile: Profile, args: Mapping[str, object]
) -> Iterator[Problem]:
    """A declared profile ends inference. An empty one is written for just that."""
    declared = policy.profiles.declared.matching(*tool.names)
    if not (declared and all(each._fields() for each in declared)):
        return
    inferred = Profiles({}).of(tool.name, args, tool.profiles, tool.aliases)
    labels = policy.settings.classification.labels.values()
    has_paths = bool(_guarded_paths(policy))
    resting = {
        "command": "the floor, safety gates and labels",
        **dict.fromkeys(("reads", "writes"), has_paths and "safety gates and labels"),
        "url": any(label.hosts for label in labels) and "labels on hosts",
        "sql": any(label.tables for label in labels) and "labels on tables",
    }
    source = next((name for name in policy.settings.tools if name in tool.names), tool.name)
    for key, what in resting.items():
        if what and (lost := [name for name in getattr(inferred, key) if name not in arguments_of(profile)]):
            text = (
                f"the profile of {tool.name} ends inference, so {what} no longer see its "
                f"{' and '.join(map(repr, lost))}; add `{key}: [{', '.join(lost)}]` to it"
            )
            yield Problem("dropped-meaning", policy.document.place("tools", source), text)


def _limits(policy: Policy, name: str, tool: Tool) -> list[CompiledRule]:
    aliases = tool.aliases if name == tool.name else ()
    indexes = policy.agent_or_unlisted(tool.agent).indexes
    return [rule for index in indexes for rule in index.naming(name, tool.agent, aliases).limits]


def _guarded_paths(policy: Policy) -> dict[str, tuple[str | int, ...]]:
    """The patterns that hold for every tool, each with its keys in the policy."""
    labels = policy.settings.classification.labels.items()
    added = enumerate(policy.settings.safety_gates.add)
    return {
        **{each.path: ("safety_gates", "add", number) for number, each in added},
        **{path: ("classification", "labels", name) for name, label in labels for path in label.paths},
    }


def _wrong_folders(policy: Policy, tool: Tool, profile: Profile) -> Iterator[Problem]:
    """Patterns that name nothing, and would name something if they started where the tool does."""
    root = tool.root or profile.root
    for pattern, keys in _guarded_paths(policy).items() if root else ():
        fixed = WILDCARD.split(pattern, maxsplit=1)[0].removesuffix("/")
        if pattern[0] in "~$" or not fixed.strip("./") or (pattern[0] == "/" and profile.mounts):
            continue
        written, meant = (
            os.path.normpath(each) for each in (os.path.join(policy.root, fixed), f"{root}/{fixed}")
        )
        if not os.path.lexists(written) and os.path.lexists(meant):
            better = "./" + os.path.relpath(f"{root}/{pattern}", policy.root)
            text = f"{pattern} names nothing on the disk, so it misses a tool's files; write {better}"
            yield Problem("wrong-folder", policy.document.place(*keys), text)


def _pasted_rules(
    policy: Policy, tool: Tool, profile: Profile, own: list[CompiledRule], server: str | None
) -> Iterator[Problem]:
    if any(not rule.tests_arguments for rule in own) or tool.name.casefold() in ("read", "edit", "bash"):
        return
    held = {*_guarded_paths(policy), *(rule.specifier for rule in own)}
    tests = (test for rule in own for test in rule.when.values() if isinstance(test, Mapping))
    held.update(*(parts_of(test.get("command")) for test in tests))
    name = f"mcp__{server}" if server else tool.name
    for theirs, does_the_same in ("bash", profile.command), ("read", profile.reads), ("edit", profile.writes):
        for rule in _limits(policy, theirs, tool) if does_the_same else ():
            if rule.siblings and rule.specifier and rule.specifier not in held:
                text = (
                    f"`{rule}` applies only to Claude Code's tools, so it does not restrict `{name}`; "
                    f"add {name}({rule.specifier}){'' if theirs == 'bash' else ', or a safety gate'}"
                )
                yield Problem("other-tool", rule.source, text)
                break


def _unknown_root(policy: Policy, tool: Tool, own: list[CompiledRule], server: str) -> Iterator[Problem]:
    tests = (test for rule in own for test in rule.when.values())
    has_limits = any(rule.specifier for rule in own) or any(
        isinstance(t, Mapping) and "path" in t for t in tests
    )
    if FILESYSTEM_TOOLS.intersection(bare_names(tool.names)) and (has_limits or _guarded_paths(policy)):
        text = (
            f"it is not known where the server {server!r} starts a relative path, so a path pattern may miss "
            f"it; name the folder that it serves, as in `mcp__{server}: {{root: ./workspace}}`"
        )
        yield Problem("unknown-root", policy.document.place("tools"), text)


def check_nameless_server(policy: Policy) -> None:
    """Warn of the first deny, ask or profile that needs a server's name, for tools that were given none."""
    limits = [rule for rule in policy.compiled if rule.verdict is not ALLOW]
    limits += [*policy.budgets.rules, *policy.recipes.sources]
    rules = ((rule.source, rule.name.text) for rule in limits)
    profiles = ((policy.document.place("tools", name), name) for name in policy.settings.tools)
    for source, name in (*rules, *profiles) if policy.is_news("nameless server") else ():
        if name.casefold().startswith("mcp__"):
            text = f"MCP tools were governed without `server=`, so no name like {name} holds for them"
            policy.warn(source, f"{text}; give that to `govern`, or name the server in your framework")
            break


def check_server(policy: Policy, server: str, tools: Sequence[tuple[Tool, Schema | None]]) -> None:
    """Warn where nobody has described any of a server's tools, and most have no built-in profile either."""
    if not policy.is_news(f"server {server} {[tool.name for tool, _ in tools]}"):
        return
    tables = (policy.profiles.declared, *(table for table, _ in policy.providers.profiles))
    if any(table.matching(*tool.names) for table in tables for tool, _ in tools):
        return
    known = [
        built_in(bare_names(tool.names), properties_of(schema), origin_of(tool.names, tool.profiles))
        for tool, schema in tools
    ]
    if 2 * known.count(None) > len(known):
        policy.warn(
            policy.document.place("tools"),
            f"the tools of the server {server!r} have no profile, so Tipstaff cannot tell which of them "
            "return a stranger's text or send data out; describe them under `tools:`; `tipstaff lint` "
            "drafts a line only where a tool's name says what it does",
        )
