"""An `only` that covers nothing or far too much, and the allows that one makes needless."""

import os
import tempfile
from collections.abc import Iterator

from tipstaff._call import Call
from tipstaff._engine.catalogue import KnownTool
from tipstaff._finding import ALLOW
from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.only import (
    covers_nothing,
    lacks_root,
    likely_profiles,
    only_misfits,
    why_never_covered,
)
from tipstaff._reading.paths import below
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import DEFAULT_AGENT, Tool
from tipstaff._review.lint.reach import operands
from tipstaff._review.lint.subject import Subject
from tipstaff._review.logic.effects import OnlyLeaf
from tipstaff._review.logic.wildcards import CommandShape, PathShape, path_examples
from tipstaff._rules.environment import Environment
from tipstaff._rules.rule import CompiledRule

_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/opt", "/sbin", "/usr", "/var")
_REASONS_SHOWN = 3


def idle_globs(subject: Subject) -> Iterator[Problem]:
    """An exact name or a server's is checked as each tool is governed."""
    for rule in (rule for rule in subject.rules if rule.only and rule.name.prefix is not None):
        tools = subject.tools_of(rule)
        reasons = {each.tool.name: why_never_covered(subject.policy, *each[:2]) for each in tools}
        is_told = any(next(only_misfits(subject.policy, rule, *each[:2]), None) for each in tools)
        if reasons and all(reasons.values()) and not is_told:
            names = {str(why): name for name, why in reversed(reasons.items())}
            shown = sorted(names, key=lambda why: "{" not in why)[:_REASONS_SHOWN]  # An offered line first.
            yield covers_nothing(rule, ". ".join(f"For {names[why]}, {why}" for why in shown))


def wide_patterns(subject: Subject) -> Iterator[Problem]:
    for rule in subject.rules:
        for key in ("reads", "writes") if rule.only else ():
            for pattern in getattr(rule.only, key):
                if what := too_wide(pattern, subject.policy.root, is_written=key == "writes"):
                    yield Problem(
                        "gives-away", rule.source, f"in `only`, {pattern} under `{key}` covers {what}"
                    )


def too_wide(pattern: str, root: str, *, is_written: bool) -> str | None:
    shape = PathShape(pattern, root)
    if shape.target is None or "**" not in shape.tail or shape.tail.strip("*/"):
        return None
    if not shape.target:
        return "the whole disk"
    if shape.target == os.path.realpath(tempfile.gettempdir()):
        return None
    if below(os.path.realpath(os.path.expanduser("~")), shape.target) is not None:
        return "the whole home folder"
    return "the system's own files" if is_written and shape.target in map(os.path.realpath, _SYSTEM) else None


def needless_allows(subject: Subject) -> Iterator[Problem]:
    """Only where the `only` has no other test, and is shown to cover all that the allow does."""
    wide = [r for r in subject.rules if r.only and not (r.when or r.context or r.clauses or r.specifier)]
    needless: set[CompiledRule] = set()
    for rule in reversed(subject.rules) if wide else ():
        if rule.verdict is not ALLOW or not (agents := set(subject.agents_of(rule))):
            continue
        for other in (other for other in wide if other is not rule and other not in needless):
            if agents <= set(subject.agents_of(other)) and _is_within(subject, rule, other):
                needless.add(rule)
                text = f"`{rule}` is needless: the `only` at {other.source} covers its calls"
                yield Problem("pointless-allow", rule.source, text)
                break


def _is_within(subject: Subject, rule: CompiledRule, other: CompiledRule) -> bool:
    assert other.only is not None
    root = subject.policy.root
    outer = OnlyLeaf(other.only, root)
    if rule.name.prefix is not None:
        is_named = other.name.text in ("*", rule.name.text)
    else:
        is_named = other.name.matches(rule.name.text.casefold())
    if not is_named or (rule.agents is None and other.agents is not None):
        return False
    if rule.only:
        # One machine's home may happen to lie in a folder such as /tmp, and the next one's does not.
        at_home = any(each[0] == "~" for each in (*rule.only.reads, *rule.only.writes))
        wide = (each for each in (*other.only.reads, *other.only.writes) if each.endswith(("**", "/")))
        is_by_chance = at_home and not any(each[0] == "~" for each in wide)
        return not is_by_chance and OnlyLeaf(rule.only, root).within(outer, True)
    unknown = [KnownTool(Tool(rule.name.text, DEFAULT_AGENT))] if rule.name.prefix is None else []
    tools = subject.tools_of(rule) or unknown
    return bool(tools) and all(
        any(_covers(rule, other, outer, tool, each) for each in likely_profiles(subject.policy, tool, schema))
        for tool, schema, _ in tools
    )


def _covers(rule: CompiledRule, other: CompiledRule, outer: OnlyLeaf, tool: Tool, profile: Profile) -> bool:
    def covers(args: dict[str, str]) -> bool:
        reading = Reading(args, profile, root=outer.root, tool_root=tool.root)
        return other.matches(Environment(Call(tool.name, args, tool.agent, "", {}), reading))

    if lacks_root(tool, profile):
        return False
    if profile.command:
        name = profile.command[0]
        shapes = [
            CommandShape(text, outer.root) for key, text in operands(rule, profile, "command") if key == name
        ]
        return bool(shapes) and all(
            outer.holds("writes", shape.redirect) and covers({name: f"echo {shape.examples()[0]}"})
            if shape.redirect
            else "*" not in "".join(shape.words) and covers({name: shape.examples()[0]})
            for shape in shapes
        )
    tested = list(operands(rule, profile, "path"))
    if {name for name, _ in tested} != set(profile._paths):
        return False
    return all(
        outer.holds("writes" if name in profile.writes else "reads", shape := PathShape(text, outer.root))
        and covers(dict.fromkeys(profile._paths, path_examples(shape)[0]))
        for name, text in tested
    )
