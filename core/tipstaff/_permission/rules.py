"""Puts each matching rule on its step, according to whose rule it is."""

from typing import Any

from tipstaff._finding import ASK, DENY, FULL, SET_ASIDE, TIGHTENS, Finding
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._rules.rule import CompiledRule

_ORG, _UNNAMED = Authority.ORG, Authority.UNNAMED_PROVIDER
_ONLY_TIGHTEN = (Authority.OVERLAY, _UNNAMED)


def findings(case: Case) -> list[Finding]:
    """The overlay's loader refuses any allow, and the org's any allow with a condition."""
    found: list[Finding] = []
    has_allows = False
    for layer in case.layers:
        for rule in layer.limits:
            if not rule.tests_arguments or rule.matches(case.environment):
                found.append(_with_doubt(rule, layer, case) if rule.clauses else stamped(rule, layer))
        if layer.authority is _ORG:
            found += (r.finding._replace(step="org_allow") for r in layer.allows if case.is_spelt_out(r))
        elif layer.authority is _UNNAMED:
            found += (stamped(r, layer)._replace(force=SET_ASIDE) for r in case.covering(layer.allows))
        elif layer.allows:
            has_allows = True
    if has_allows:
        allows = ordinary_allows(case)
        for rule in case.covering([*allows]):
            found.append(stamped(rule, allows[rule]))
    return found


def allows_in_doubt(case: Case) -> list[Finding]:
    """The allows that an expression's doubt has kept from matching."""
    rules = ((rule, layer) for layer in case.layers for rule in layer.allows if rule.clauses)
    return [found for rule, layer in rules if (found := _with_doubt(rule, layer, case)).detail]


def _with_doubt(rule: CompiledRule, layer: Layer, case: Case) -> Finding:
    return stamped(rule, layer)._replace(detail=rule.doubt(case.environment))


def ordinary_allows(case: Case) -> dict[CompiledRule, Layer]:
    """The allows of the policy and of the providers that it names. They may share a shell line."""
    allows: dict[CompiledRule, Layer] = {}
    for layer in case.layers:
        if layer.allows and layer.authority not in (_ORG, _UNNAMED):
            allows |= dict.fromkeys(layer.allows, layer)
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
    return next(
        (rule for each in case.layers for rule in each.limits if rule.finding.rule == finding.rule), None
    )


def commands_behind(finding: Finding, case: Case) -> list[Any]:
    """The commands of a shell line that the finding's rule objects to."""
    rule = limit_behind(finding, case)
    return rule.commands_met(case.environment) if rule else []
