"""Faults that stop a policy from loading: a wrong specifier, or a rule that fails its own examples."""

from typing import Any

from tipstaff._call import Call
from tipstaff._errors import PolicyError
from tipstaff._finding import ALLOW
from tipstaff._policy.policy import Policy
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import DEFAULT_AGENT
from tipstaff._rules.condition import compile_specifier
from tipstaff._rules.environment import Environment
from tipstaff._rules.rule import CompiledRule, covering


def check_policy(policy: Policy) -> None:
    _check_specifiers(policy)
    _check_examples(policy)


def _check_specifiers(policy: Policy) -> None:
    """Compile each specifier. For a tool with no profile yet, only `lint` can fault one."""
    for rule in policy.compiled:
        if rule.specifier is not None:
            try:
                if meaning := policy.profile_of(rule.name.text, {})._specifier_test(rule.specifier):
                    compile_specifier(tuple(meaning[0]), meaning[1], meaning[2])
            except ValueError as error:
                raise PolicyError(f"{rule.source}: in {rule.entry!r}: {error}") from None


def _check_examples(policy: Policy) -> None:
    for number, (settings, rules) in enumerate(zip(policy.settings.rules, policy.rules, strict=True)):
        if settings.examples is None:
            continue
        if settings.context:
            raise policy.document.error(
                ("rules", number, "examples"), "examples have no context; use `tipstaff test`"
            )
        for key, wanted in (("matches", True), ("misses", False)):
            for place, args in enumerate(getattr(settings.examples, key)):
                if _matches(rules, args, policy) != wanted:
                    fault = "does not match" if wanted else "matches"
                    raise policy.document.error(
                        ("rules", number, "examples", key, place), f"the rule {fault} this example"
                    )


def _matches(rules: list[CompiledRule], args: dict[str, Any], policy: Policy) -> bool:
    for tool in dict.fromkeys(rule.name.text for rule in rules):
        reading = Reading(args, policy.profile_of(tool, args), root=policy.root, tool_root=policy.root)
        env = Environment(Call(tool, args, DEFAULT_AGENT, "", {}), reading)
        named = [rule for rule in rules if rule.name.text == tool]
        if covering(named, env) if rules[0].verdict is ALLOW else any(r.matches(env) for r in named):
            return True
    return False
