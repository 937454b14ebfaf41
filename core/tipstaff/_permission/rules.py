"""Puts each matching rule on its step, according to whose rule it is."""

from collections.abc import Callable, Sequence
from typing import Any

from tipstaff._finding import ASK, DENY, FULL, SET_ASIDE, TIGHTENS, Finding
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._rules.rule import CompiledRule
from tipstaff._rules.sieve import Sieve

_ORG, _UNNAMED = Authority.ORG, Authority.UNNAMED_PROVIDER
_ONLY_TIGHTEN = (Authority.OVERLAY, _UNNAMED)
Narrow = Callable[[Sequence[CompiledRule]], Sequence[CompiledRule]]


def findings(case: Case) -> list[Finding]:
    """An overlay has no allows, and an org's allows have no conditions: their loaders see to that."""
    found: list[Finding] = []
    env, has_allows = case.environment, False
    for layer in case.layers:
        for rule in case.could_match(layer.limits):
            if rule.matches(env):
                found.append(_with_doubt(rule, layer, case) if rule.clauses else stamped(rule, layer))
        if layer.authority is _ORG:
            found += (r.finding._replace(step="org_allow") for r in layer.allows if case.is_spelt_out(r))
        elif layer.authority is _UNNAMED:
            covering = case.covering(case.could_match(layer.allows))
            found += (stamped(rule, layer)._replace(force=SET_ASIDE) for rule in covering)
        elif layer.allows:
            has_allows = True
    if has_allows:
        allows = ordinary_allows(case, case.could_match)
        for rule in case.covering([*allows]):
            found.append(stamped(rule, allows[rule]))
    return found


def allows_in_doubt(case: Case) -> list[Finding]:
    """The allows that an expression's doubt has kept from matching."""
    return [
        found
        for layer in case.layers
        for rule in (layer.allows.with_clauses if isinstance(layer.allows, Sieve) else layer.allows)
        if rule.clauses and (found := _with_doubt(rule, layer, case)).detail
    ]


def _with_doubt(rule: CompiledRule, layer: Layer, case: Case) -> Finding:
    return stamped(rule, layer)._replace(detail=rule.doubt(case.environment))


def ordinary_allows(case: Case, narrow: Narrow | None = None) -> dict[CompiledRule, Layer]:
    """The allows of the policy and of the providers that it names. They may share a shell line."""
    allows: dict[CompiledRule, Layer] = {}
    for layer in case.layers:
        if layer.allows and layer.authority not in (_ORG, _UNNAMED):
            allows |= dict.fromkeys(narrow(layer.allows) if narrow else layer.allows, layer)
    return allows


def stamped(rule: CompiledRule, layer: Layer) -> Finding:
    """The rule's finding, with the step and the force that its layer gives it."""
    finding = rule.finding
    if layer.authority is _ORG:
        return finding._replace(
            step="org_deny" if rule.verdict is DENY else "firm_ask", immune=True, force=FULL
        )
    if layer.source:  # An org allow lifts no provider's deny.
        finding = finding._replace(source=layer.source, force=FULL)
    if rule.verdict is ASK and layer.authority in _ONLY_TIGHTEN:
        return finding._replace(force=TIGHTENS)
    return finding


def limit_behind(finding: Finding, case: Case) -> CompiledRule | None:
    """The deny or ask rule that made the finding, if one did."""
    for limits in (layer.limits for layer in case.layers):
        if isinstance(limits, Sieve):
            rule = limits.by_text.get(finding.rule)
        else:
            rule = next((each for each in limits if each.finding.rule == finding.rule), None)
        if rule:
            return rule
    return None


def commands_behind(finding: Finding, case: Case) -> list[Any]:
    """The commands of a shell line that the finding's rule objects to."""
    rule = limit_behind(finding, case)
    return rule.commands_met(case.environment) if rule else []
