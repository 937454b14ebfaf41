"""Checks of a whole policy as it loads: specifiers, and the examples that a rule carries."""

from collections.abc import Callable, Mapping
from typing import Any

from tipstaff._call import Call
from tipstaff._errors import PolicyError
from tipstaff._finding import ALLOW
from tipstaff._policy.policy import DEFAULT_AGENT, Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._rules.condition import compile_specifier
from tipstaff._rules.rule import CompiledRule, covering

ProfileOf = Callable[[str, Mapping[str, Any]], Profile]


def check_specifiers(policy: Policy, profile_of: ProfileOf) -> None:
    """A tool with no profile may still get one from its arguments' names, so only `lint` can fault that."""
    for rule in policy.compiled:
        if rule.specifier is not None:
            try:
                if meaning := profile_of(rule.name.text, {})._specifier_test(rule.specifier):
                    compile_specifier(tuple(meaning[0]), meaning[1], meaning[2])
            except ValueError as error:
                raise PolicyError(f"{rule.source}: in {rule.entry!r}: {error}") from None


def check_examples(policy: Policy, profile_of: ProfileOf) -> None:
    for number, (settings, rules) in enumerate(zip(policy.settings.rules, policy.rules, strict=True)):
        if settings.examples is None:
            continue
        if settings.context:
            raise policy.document.error(
                ("rules", number, "examples"), "examples have no context; use `tipstaff test`"
            )
        for key, wanted in (("matches", True), ("misses", False)):
            for place, args in enumerate(getattr(settings.examples, key)):
                if _matches(rules, args, profile_of, policy.root) != wanted:
                    fault = "does not match" if wanted else "matches"
                    raise policy.document.error(
                        ("rules", number, "examples", key, place), f"the rule {fault} this example"
                    )


def _matches(rules: list[CompiledRule], args: dict[str, Any], profile_of: ProfileOf, root: str) -> bool:
    for tool in dict.fromkeys(rule.name.text for rule in rules):
        call = Call(tool, args, DEFAULT_AGENT, "", {})
        reading = Reading(args, profile_of(tool, args), root=root, tool_root=root)
        named = [rule for rule in rules if rule.name.text == tool]
        if (
            covering(named, call, reading)
            if rules[0].verdict is ALLOW
            else any(r.matches(call, reading) for r in named)
        ):
            return True
    return False
