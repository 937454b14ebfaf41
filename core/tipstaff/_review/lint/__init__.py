"""Finds rules that load and never fire, and rules that give away more than they seem to."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tipstaff._audit.record import CallRecord
from tipstaff._engine.catalogue import KnownTool
from tipstaff._policy.checks import Problem
from tipstaff._review.lint import names, only, pins, reach, records, shadows
from tipstaff._review.lint.subject import Subject
from tipstaff._review.sandbox import Sandbox


def lint(
    sandbox: Sandbox, tools: Sequence[KnownTool], *, agents_are_known: bool, calls: Iterable[CallRecord] = ()
) -> list[Problem]:
    """With no tools, only what the policy shows by itself is found. `calls` are from the log."""
    subject = Subject(sandbox, tools, agents_are_known)
    checks: Sequence[Callable[[Subject], Iterable[Problem]]] = (
        names.unknown_tools,
        names.unknown_agents,
        names.misfitting_tests,
        names.other_meanings,
        names.idle_plugins,
        names.missing_profiles,
        names.missing_recipients,
        partial(names.crossover_refusals, calls=calls),
        pins.unfit_pins,
        records.unused_records,
        records.untrusted_records,
        shadows.shadowed_rules,
        shadows.unlabelled_hosts,
        only.idle_globs,
        only.wide_patterns,
        only.needless_allows,
        reach.give_aways,
        reach.wide_exemptions,
        reach.ways_round,
    )
    mask = sandbox.policy.mask_rule
    found = (problem._replace(text=mask(problem.text)) for check in checks for problem in check(subject))
    return sorted(dict.fromkeys(found), key=_position)


def _position(problem: Problem) -> tuple[str, int]:
    place = re.fullmatch(r"(?s)(.*):(\d+)", problem.source)
    return (place[1], int(place[2])) if place else (problem.source, 0)
