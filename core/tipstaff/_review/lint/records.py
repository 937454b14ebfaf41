"""Names under `remember` that no rule uses, or that a stranger can fill."""

from collections.abc import Iterator

from tipstaff._policy.checks import Problem
from tipstaff._policy.checks.fit import profile_for
from tipstaff._review.lint.subject import Subject


def unused_records(subject: Subject) -> Iterator[Problem]:
    policy = subject.policy
    used = {name for rules in policy.rules for name in rules[0].names_read("seen")}
    # A provider's rules are known only call by call, and may use any of them.
    for name in () if policy.providers.has_rules else policy.recipes.keys() - used:
        text = f"no rule reads `seen.{name}`, so its records are kept for nothing"
        yield Problem("unused-record", policy.document.place("remember", name), text)


def untrusted_records(subject: Subject) -> Iterator[Problem]:
    policy = subject.policy
    for rule, recipe in policy.recipes.sources.items():
        known = {tool.name: profile_for(policy, tool, schema) for tool, schema, _ in subject.tools_of(rule)}
        source, _, key = recipe.key.partition(".")
        kept = {*(recipe.fields or ()), *([key] if source == "result" else ())}
        for name, profile in (known or {rule.name.text: policy.profile_of(rule.name.text, {})}).items():
            is_vouched_for = recipe.fields is not None and kept.issubset(profile.trusted_fields)
            if profile.returns == "untrusted" and not is_vouched_for:
                text = (
                    f"{name} returns what strangers write, so they can choose what rules find in "
                    f"`seen.{recipe.name}`; use another tool, or keep only `fields` that are among its "
                    "`trusted_fields`"
                )
                yield Problem("untrusted-record", rule.source, text)
