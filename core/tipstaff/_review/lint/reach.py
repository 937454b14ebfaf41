"""Allows that hand over everything, and denies that another tool walks round."""

import os
from collections.abc import Iterator, Mapping
from shlex import quote
from typing import Any

from tipstaff._arguments.names import properties_of
from tipstaff._finding import ALLOW, DENY
from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.fit import profile_for
from tipstaff._reading.paths import below
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import Tool
from tipstaff._review.commands import covers_what_it_wraps, open_program
from tipstaff._review.flow import flow
from tipstaff._review.lint.subject import Subject
from tipstaff._review.logic.wildcards import CommandShape, PathShape, path_examples
from tipstaff._review.tools import runs_code
from tipstaff._rules.rule import CompiledRule

_LINES = {"read": ("cat {}", "head {}", "grep x {}"), "write": ("touch {}", "tee {}", "echo x > {}")}
_ALLOWS_TRIED = 50


def operands(rule: CompiledRule, profile: Profile, operator: str) -> Iterator[tuple[str, str]]:
    """Each argument that the rule tests with this operator, and the pattern."""
    tests: list[tuple[str, Any]] = list(rule.when.items())
    if rule.specifier and (meaning := profile._specifier_test(rule.specifier)):
        tests += [(name, {meaning[1]: meaning[2]}) for name in meaning[0]]
    elif rule.specifier and operator == "command" and " " in rule.specifier.replace(":*", " *"):
        tests.append(("command", {"command": rule.specifier}))
    for name, test in tests:
        patterns = test.get(operator, ()) if isinstance(test, Mapping) else ()
        yield from ((name, each) for each in ([patterns] if isinstance(patterns, str) else patterns))


def give_aways(subject: Subject) -> Iterator[Problem]:
    for rule in (rule for rule in subject.rules if rule.verdict is ALLOW):
        profiles = subject.profiles_of(rule)
        if not (rule.tests_arguments or rule.name.text.strip("*")):
            yield Problem("gives-away", rule.source, f"`{rule}` allows every tool, now and to come")
        elif not rule.tests_arguments and _runs_anything(subject, rule, profiles):
            yield Problem("gives-away", rule.source, f"`{rule}` allows any program to be run")
        for profile in profiles:
            for _, pattern in operands(rule, profile, "command"):
                yield from _open_commands(rule, pattern)
            for _, pattern in operands(rule, profile, "path"):
                shape = PathShape(pattern, subject.policy.root)
                if shape.tail == "**" and shape.target in ("", PathShape("~", "/").target):
                    what = "the whole home folder" if shape.target else "the whole disk"
                    yield Problem("gives-away", rule.source, f"`{rule}` allows {what}")


def wide_exemptions(subject: Subject) -> Iterator[Problem]:
    policy = subject.policy
    for pattern in policy.settings.classification.exempt.paths:
        shape = PathShape(pattern, policy.root)
        if any(PathShape(whole, policy.root).covered_by(shape) for whole in ("./*/*", "~/*/*")):
            text = (
                f"{pattern} exempts the whole project or home folder, so a secret in any file there is shown"
            )
            yield Problem("gives-away", policy.document.place("classification", "exempt", "paths"), text)


def _runs_anything(subject: Subject, rule: CompiledRule, profiles: list[Profile]) -> bool:
    tools = [(each.tool.name, list(properties_of(each.schema))) for each in subject.tools_of(rule)]
    is_interpreter = any(runs_code(*each) for each in tools or [(rule.name.text, [])])
    return is_interpreter or any(profile.command for profile in profiles)


def _open_commands(rule: CompiledRule, pattern: str) -> Iterator[Problem]:
    try:
        found = open_program(pattern)
    except ValueError:  # A specifier that only looks like a command.
        return
    if found and found[1]:
        text = f"`{pattern}` lets {found[0]} run any code; name the script or module that it may run"
        if not pattern.split()[0].strip("*:"):
            yield Problem("gives-away", rule.source, text)
        elif not rule.reason:
            yield Problem("gives-away", rule.source, f"{text}, or give the rule a `reason` if that is meant")
    elif found and covers_what_it_wraps(pattern):
        text = f"`{pattern}` allows whatever {found[0]} runs, which could be anything; name that program"
        yield Problem("gives-away", rule.source, text)
    elif found:
        text = f"`{pattern}` does not cover what {found[0]} runs, which could be anything; name that program"
        yield Problem("open-wrapper", rule.source, text)


def ways_round(subject: Subject) -> Iterator[Problem]:
    shells = _shells(subject)
    for rule in (
        rule for rule in subject.rules if rule.verdict is DENY and not (rule.context or rule.clauses)
    ):
        for profile in subject.profiles_of(rule):
            for name, pattern in operands(rule, profile, "path"):
                access = "write" if name in profile.writes else "read"
                way = _way_round(subject, rule, shells, pattern, access)
                # To forbid deleting a file is not to forbid changing it.
                if not (way or name in profile.folders):
                    way = _way_by_file_tool(subject, rule, pattern, access)
                if way:
                    entry = flow({"path": pattern, "access": access})
                    text = f"`{rule}` does not stop {way}; add {entry} under `safety_gates.add`, which would"
                    yield Problem("way-round", rule.source, text)
                    break


def _shells(subject: Subject) -> dict[str, tuple[str, list[str]]]:
    """Each shell tool, with its argument and the starts of the commands that rules allow it."""
    policy = subject.policy
    profiles = {each.tool.name: profile_for(policy, each.tool, each.schema) for each in subject.tools}
    if not profiles:
        named = [rule.name.text for rule in subject.rules if rule.verdict is not DENY]
        profiles = {name: policy.profile_of(name, {}) for name in (*named, *subject.policy.settings.tools)}
    shells = {}
    for name, profile in profiles.items():
        if profile.command:
            allows = [r for r in subject.rules if r.verdict is ALLOW and r.name.matches(name.casefold())]
            patterns = [pattern for rule in allows for _, pattern in operands(rule, profile, "command")]
            shapes = [CommandShape(pattern, subject.policy.root) for pattern in patterns[:_ALLOWS_TRIED]]
            shells[name] = profile.command[0], [s.examples()[1] for s in shapes if s.words[-1:] == ("*",)]
    return shells


def _way_round(
    subject: Subject, rule: CompiledRule, shells: dict[str, tuple[str, list[str]]], pattern: str, access: str
) -> str | None:
    for path in path_examples(PathShape(pattern, subject.policy.root))[:1]:
        for shell, (argument, allowed) in shells.items():
            lines = [line.format(quote(path)) for line in _LINES[access]]
            for line in (*lines, *(f"{start} {quote(path)}" for start in allowed)):
                for agent in subject.agents_of(rule):
                    decision, judgement = subject.weigh(Tool(shell, agent), {argument: line})
                    uses = judgement.case.reading.files if judgement and decision.verdict is not DENY else ()
                    if any(use.access == access for use in uses):
                        return f"{shell} from running `{line.replace(subject.policy.root, '.')}`"
    return None


def _way_by_file_tool(subject: Subject, rule: CompiledRule, pattern: str, access: str) -> str | None:
    """One that writes the file, or reads its whole folder. A tool that only lists names is no way round."""
    denied = [known.tool for known in subject.tools_of(rule)]
    for path in path_examples(PathShape(pattern, subject.policy.root))[:1]:
        for tool, schema, _ in subject.tools:
            profile = profile_for(subject.policy, tool, schema)
            names = profile.writes if access == "write" else set(profile.folders) - set(profile.writes)
            if not names or tool in denied:
                continue
            inner = [(start, below(path, folder)) for start, folder in profile.mounts if folder]
            text = next((os.path.join(start, rest) for start, rest in inner if rest), path)
            args = dict.fromkeys(profile._paths, text)
            for agent in subject.agents_of(rule):
                decision, judgement = subject.weigh(tool._replace(agent=agent), args)
                uses = judgement.case.reading.files if judgement and decision.verdict is ALLOW else ()
                if any(use.place and path in use.place.names for use in uses):
                    return f"{tool.name} from {'changing' if access == 'write' else 'reading'} those files"
    return None
