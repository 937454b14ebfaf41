"""Checks of a whole policy as it loads: specifiers, wildcards, and the examples that a rule carries."""

from collections.abc import Callable, Iterator, Mapping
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


def literal_wildcards(policy: Policy) -> Iterator[tuple[str, str]]:
    """The place of each bare value with a `*`, and what to say. It may be meant as text, so it loads."""
    for number, rule in enumerate(policy.settings.rules):
        for section, tests in (("when", rule.when), ("context", rule.context)):
            for name, test in tests.items():
                for text in _bare_texts(test):
                    if "*" in text:
                        yield (
                            policy.document.place("rules", number, section, name),
                            f"{name!r} is compared with {text!r:.80} as plain text, where * is no wildcard; "
                            "write it under glob, path, host or command, or under eq if that is meant",
                        )


def _bare_texts(test: object) -> list[str]:
    if isinstance(test, dict):
        return _bare_texts(test.get("not"))
    return [each for each in (test if isinstance(test, list | tuple) else [test]) if isinstance(each, str)]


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
