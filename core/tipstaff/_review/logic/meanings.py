"""The ways in which a tool's profile may read the rules that name it."""

from collections.abc import Sequence
from functools import partial

from tipstaff._base.names import bare_name
from tipstaff._policy.policy import Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import Tool
from tipstaff._review.logic.conditions import Meaning
from tipstaff._rules.checks import SQL_KINDS
from tipstaff._rules.condition import compile_specifier
from tipstaff._rules.rule import CompiledRule

_PLAIN = Meaning(Profile(), False)


def meanings(policy: Policy, tool: Tool, rules: Sequence[CompiledRule]) -> list[Meaning]:
    """A `*` in the name stands for anything. With no profile, a specifier is read as what it looks like."""
    if not any(rule.tests_arguments for rule in rules):
        return [_PLAIN]
    profile_of = partial(policy.profile_of, tool.name, added=tool.profiles, aliases=tool.aliases)
    specifiers = list(dict.fromkeys(rule.specifier for rule in rules if rule.specifier))
    tested = list(dict.fromkeys(name for rule in rules for name in rule.when))
    with_paths = profile_of(dict.fromkeys([*tested, "path", "source"]))
    trees = "*" in (bare_name(tool.name) or tool.name) or bool(with_paths.folders or profile_of({}).folders)
    if not specifiers:
        return [Meaning(Profile(), trees)]
    profile = profile_of({})
    if not any(map(profile._specifier_test, specifiers)):
        tested += dict.fromkeys(name for specifier in specifiers for name in _likely_arguments(specifier))
    narrowed = (profile_of({name: None}) for name in tested)
    profiles = [each for each in narrowed if _reads_alike(each, profile, specifiers)]
    return [Meaning(each, trees) for each in dict.fromkeys([*profiles, profile])]


def _likely_arguments(specifier: str) -> list[str]:
    if specifier.lower().startswith("domain:"):
        return ["url"]
    if specifier.lower() in SQL_KINDS:
        return ["sql"]
    if " " in specifier or specifier.endswith(":*"):
        return ["command"]
    return ["path"] if specifier.startswith((".", "/", "~", "$")) else ["command", "path"]


def _reads_alike(profile: Profile, whole: Profile, specifiers: list[str]) -> bool:
    """Whether the specifiers keep what meaning they have, and none is turned into an error."""
    for specifier in specifiers:
        own, usual = profile._specifier_test(specifier), whole._specifier_test(specifier)
        if usual and (own is None or own[1:] != usual[1:]):
            return False
        try:
            if own and not usual:
                compile_specifier(*own)
        except ValueError:
            return False
    return True
