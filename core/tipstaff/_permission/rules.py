"""Puts each matching rule on its step, according to whose rule it is."""

from tipstaff._finding import ASK, DENY, Finding
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._permission.tally import CONDITIONAL, SET_ASIDE, Tally
from tipstaff._rules.rule import CompiledRule

_ORG, _UNNAMED = Authority.ORG, Authority.UNNAMED_PROVIDER
_LOCAL = (Authority.POLICY, Authority.OVERLAY)
_ONLY_TIGHTEN = (Authority.OVERLAY, Authority.UNNAMED_PROVIDER)


def add_rules(case: Case, tally: Tally) -> None:
    limits: list[tuple[CompiledRule, Layer]] = []
    provided: dict[CompiledRule, Layer] = {}
    for layer in case.layers:
        for index in layer.indexes:
            named = case.naming(index)
            for rule in named.limits:
                limits.append((rule, layer))
            if not named.allows:
                continue
            if layer.authority is _ORG:
                _add_org_allows(case, named.allows, tally)
            elif layer.authority is _UNNAMED:
                tally.aside += [(_stamped(rule, layer), SET_ASIDE) for rule in case.covering(named.allows)]
            else:
                tally.allows += named.allows
                if layer.source:
                    provided.update(dict.fromkeys(named.allows, layer))
    for rule in case.covering(tally.allows) if tally.allows else ():
        tally.findings.append(_stamped(rule, provided[rule]) if rule in provided else rule.finding)
    for rule, layer in limits:
        add_limit(case, tally, rule, layer)


def add_limit(case: Case, tally: Tally, rule: CompiledRule, layer: Layer) -> None:
    """One deny or ask rule that names the tool. Org allows are already in the tally."""
    if case.best_arguments and (rule.when or rule.specifier):
        if rule.matches_context(case.call, case.reading):
            tally.aside.append((_stamped(rule, layer), CONDITIONAL))
    elif rule.matches(case.call, case.reading):
        tally.limits.append(rule)
        finding = _stamped(rule, layer)
        if rule.verdict is ASK and layer.authority in _ONLY_TIGHTEN:
            tally.tightening.append(finding)
        else:
            by_name_alone = not rule.immune and not rule.tests_arguments
            tally.add(finding, liftable=rule.verdict is DENY and by_name_alone and layer.authority in _LOCAL)


def _add_org_allows(case: Case, allows: tuple[CompiledRule, ...], tally: Tally) -> None:
    for rule in allows:
        if case.is_spelt_out(rule):
            tally.org_allows = True
            tally.findings.append(rule.finding._replace(step="org_allow"))


def _stamped(rule: CompiledRule, layer: Layer) -> Finding:
    if layer.authority is _ORG:
        return rule.finding._replace(step="org_deny" if rule.verdict is DENY else "firm_ask", immune=True)
    return rule.finding._replace(source=layer.source) if layer.source else rule.finding
