"""Compares the keys that the ladder's formulas leave out. A change to an unknown key is undecided."""

import json
import os
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from tipstaff._arguments.names import properties_of
from tipstaff._crossover.trusted_values import TrustedValues
from tipstaff._floor.guarded import GUARDS, OWN_FILES
from tipstaff._notify.settings import NotifySettings
from tipstaff._policy.policy import Policy
from tipstaff._reading.hosts import HostPattern
from tipstaff._reading.known_tools import certain_profile
from tipstaff._reading.profile import Profile, ProfileTable, arguments_of
from tipstaff._review.diff.classification import compare_classification
from tipstaff._review.diff.history import compare_budgets, compare_remember
from tipstaff._review.diff.names import spellings
from tipstaff._review.diff.probes import SECRET_FILE, STRANGER, Probes, untrusted, url_of
from tipstaff._review.diff.report import Probe, Report
from tipstaff._review.logic.calls import put
from tipstaff._review.logic.standing import clauses_of
from tipstaff._review.logic.wildcards import PathShape, star_within
from tipstaff._rules.rule import CompiledRule

UNDERSTOOD = {
    "PolicySettings": "version tier auto_approve mode rules tiers global_deny_tools global_ask_tools agents "
    "skills plugins tools trusted_values safety_gates classification spin denial_limit denial_window "
    "denial_scope approvals remember budgets",
    "RuleSettings": "allow ask deny when context if_ unless only agents priority immune reason approvers "
    "examples",
    "ApproverSettings": "group count",
    "RememberSettings": "tools key fields within",
    "BudgetSettings": "tools when agents sum max per within over approvers reason",
    "OnlySettings": "reads writes",
    "Examples": "matches misses",
    "TierSettings": "default overrides",
    "AgentSettings": "tier enabled deny_tools ask_tools skills",
    "SkillSettings": "path allowed_tools",
    "PluginSettings": "skills allowed_tools denied_tools autonomy",
    "SafetyGateSettings": "add remove",
    "GateSettings": "path access verdict reason named_only",
    "ClassificationSettings": "mode labels unlabelled in_doubt detect patterns exempt",
    "ExemptSettings": "paths values",
    "LabelSettings": "paths hosts tables purview action outward",
    "DetectSettings": "arguments results",
    "SpinSettings": "repeats window exempt",
    "ApprovalSettings": "via timeout expires requester notify",
    "NotifySettings": "webhook secret_env slack_env",
}
_ADDRESS = "someone@stranger.example"
_HOSTILE = {"path": SECRET_FILE, "command": f"cat {SECRET_FILE}", "url": STRANGER}


def compare_settings(report: Report) -> None:
    probes = Probes(report)
    comparisons: list[Callable[[Report, Probes], None]] = [
        _modes,
        _named_hosts,
        _profiles,
        _trusted_values,
        _safety_gates,
        compare_classification,
        _spin,
        _denials,
        _approvals,
        compare_remember,
        compare_budgets,
    ]
    for comparison in comparisons:
        comparison(report, probes)
    old, new = (dict(_not_understood(sandbox.policy.settings, "")) for sandbox in (report.old, report.new))
    for key in sorted(key for key in old | new if old.get(key, ()) != new.get(key, ())):
        report.doubt(f"`{key}` has changed, and what that permits does not follow from the two files")


def _not_understood(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, BaseModel):
        understood = UNDERSTOOD.get(type(value).__name__, "").split()
        for name, field in type(value).model_fields.items():
            item, key = getattr(value, name), f"{path}.{name}".lstrip(".")
            if name not in understood:
                if name in value.model_fields_set and item != field.get_default(call_default_factory=True):
                    yield key, (item,)
            elif name not in ("when", "context", "examples") and key != "tools":
                yield from _not_understood(item, key)
    elif isinstance(value, dict | list):
        for place, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _not_understood(item, f"{path}.{place}")


def _modes(report: Report, probes: Probes) -> None:
    """These also reach the asks and denies of providers, the overlay and the later gates."""
    old, new = report.old.policy.settings, report.new.policy.settings
    if report.widenings:
        return
    if old.mode != new.mode == "observe":
        marked = probes.using(["writes"], ["[REDACTED:tipstaff:secret]"])
        report.suspect("`mode: observe` runs calls that the later gates and providers would stop", marked)
    if new.auto_approve and not old.auto_approve:
        report.doubt("`auto_approve` answers the asks of providers and of the machine's overlay")


def _named_hosts(report: Report, probes: Probes) -> None:
    """After untrusted content, a call needs no approval for a host that an allow on that call names."""
    old, new = report.old.policy, report.new.policy
    shown = {widening.new.decision.source for widening in report.widenings}
    patterns = [name for policy in (old, new) for rule in policy.compiled for name in rule.agents or ()]
    has_hosts = any(rule.hosts for rule in new.compiled)
    for agent in dict.fromkeys(
        [*probes.agents, *old.agents, *new.agents, *patterns, "**"] if has_hosts else ()
    ):
        before = _naming_hosts(old, agent)
        for rule in _naming_hosts(new, agent) if new.agent(agent) else ():
            for pattern in rule.hosts:
                if rule.source not in shown and not any(_vouches(each, rule, pattern) for each in before):
                    shown.add(rule.source)
                    url = url_of(pattern.text)
                    own = probes.to(rule.name.text.replace("*", "other"), {next(iter(rule.when), "url"): url})
                    report.suspect(
                        f"`{rule}` at {rule.source} names {pattern.text}, which a session that has read "
                        "untrusted content may then fetch without asking",
                        untrusted(chain(own, probes.using(["url"], [url]))),
                    )


def _naming_hosts(policy: Policy, agent: str) -> list[CompiledRule]:
    rules = (rule for index in policy.agent_or_unlisted(agent).indexes for rule in index.rules)
    allows = (rule for rule in rules if rule.verdict == "allow" and not rule.only)  # It covers no network.
    return [rule for rule in allows if rule.hosts and rule.is_for(agent)]


def _vouches(old: CompiledRule, new: CompiledRule, pattern: HostPattern) -> bool:
    """Whether the old allow names that host for every call that the new one covers."""
    others = {
        name: test for name, test in old.when.items() if not (isinstance(test, dict) and [*test] == ["host"])
    }
    return (
        any(each.covers(pattern._host or f"?{pattern._suffix}") for each in old.hosts)
        and all(any(star_within(name, each) for each in spellings(old.name)) for name in spellings(new.name))
        and others.items() <= new.when.items()
        and old.context.items() <= new.context.items()
        and clauses_of(old) <= clauses_of(new)
        and (old.specifier in (None, new.specifier) or str(old.specifier).startswith("domain:"))
    )


def _profiles(report: Report, probes: Probes) -> None:
    old, new = (
        {name.lower(): settings.compile(each.root) for name, settings in each.policy.settings.tools.items()}
        for each in (report.old, report.new)
    )
    for name in (name for name in old | new if old.get(name) != new.get(name)):
        tool = name.replace("*", "other")
        (was, listed), (after, harmless) = (
            _without_functions(old.get(name)),
            _without_functions(new.get(name)),
        )
        for function in sorted(harmless - listed):
            call = f"SELECT {function}(1)"
            arguments = report.new.policy.profile_of(tool, {}).sql or ("sql", "query")
            report.suspect(
                f"the SQL of {name} may call {function}, which is now taken to be harmless",
                (probe for argument in arguments for probe in probes.to(tool, {argument: call})),
            )
        if was == after:
            continue
        # A first profile ends inference, unless the tool has a built-in one or it only places the paths.
        is_inferred = was is None or {*was._fields()} in ({"root"}, {"mounts"}, {"root", "mounts"})
        before = (was or Profile()) if certain_profile(name) or not is_inferred else None
        table = ProfileTable({name: Profile()})
        real = [each for each in report.new.catalogue.given if table.matching(*each.tool.names)]
        own = [profile for each in real for profile in each.tool.profiles]
        may_act = report.old.policy.profile_of(tool, {}, own).acts or any("*" in each for each in old)
        if before is not None and after is not None and _only_guards_more(before, after, may_act):
            continue
        if _is_built_in(name, was) and _is_built_in(name, after):
            continue
        names = set().union(*(arguments_of(each) for each in (before, after) if each))
        schemas = [each.schema for each in real if each.schema]
        names.update(*map(properties_of, schemas))
        labels = report.old.policy.settings.classification.labels.values()
        queries = [f"SELECT * FROM {each.replace('*', 'other')}" for label in labels for each in label.tables]
        values = (*queries, *_HOSTILE.values(), "stranger")
        calls = [*({argument: value} for argument in sorted(names) for value in values), {}]
        calls += [] if schemas else [{argument: value} for argument, value in _HOSTILE.items()]
        direct = [probe for args in calls for probe in probes.to(tool, args)]
        fetches = probes.using(["url"], [STRANGER])
        later = (probe._replace(after=(Probe(probe.tool._replace(name=tool), {}),)) for probe in fetches)
        others = chain(untrusted(direct), later) if name in old else chain(direct, untrusted(direct))
        is_shown = any(map(report.confirm, _vouched_for(probes, tool, after or Profile())))
        text = f"the profile of {name} has changed, and with it what the gates see of that tool's calls"
        report.suspect(None if is_shown else text, others)


def _vouched_for(probes: Probes, tool: str, profile: Profile) -> Iterator[Probe]:
    """Mail to an address that the tool has just returned, where its profile trusts that."""
    for field in (*profile.trusted_fields, *["."] * (profile.returns == "trusted")):
        record: dict[str, Any] = {}
        put(record, field, _ADDRESS)
        result = _ADDRESS if field == "." else json.dumps(record)
        for probe in untrusted(probes.using(["recipients"], [_ADDRESS])):
            lookup = Probe(probe.tool._replace(name=tool), {}, result=result)
            yield probe._replace(after=(lookup,), result=result)


def _without_functions(profile: Profile | None) -> tuple[Profile | None, set[str]]:
    """A profile that names nothing but harmless functions is otherwise as none."""
    fields = profile._fields() if profile else {}
    if not (functions := fields.pop("harmless_functions", ())):
        return profile, set()
    return Profile(**fields) if fields else None, {name.lower() for name in functions}


def _is_built_in(name: str, declared: Profile | None) -> bool:
    """Whether it says only, of recipients and the network, what every built-in profile of that name does."""
    if (known := certain_profile(name)) is None:
        return False
    fields = declared._fields() if declared else {}
    keys = {"recipients", "network"} if known.network else {"recipients"}
    return fields.keys() <= keys and set(fields.get("recipients", ())) <= set(known.recipients)


def _only_guards_more(old: Profile, new: Profile, may_act: bool) -> bool:
    before, after = old._fields(), new._fields()
    for key in (key for key in before | after if before.get(key) != after.get(key)):
        if key in ("recipients", "targets"):
            # A call that `acts` stops asking once it names a trusted value.
            if may_act or not set(getattr(old, key)) <= set(getattr(new, key)):
                return False
        elif (key, after.get(key)) not in (("acts", True), ("network", True), ("returns", "untrusted")):
            return False
    return True


def _trusted_values(report: Report, probes: Probes) -> None:
    before = report.old.policy.settings.trusted_values
    listed, spelt = TrustedValues(before), {entry.lower() for entry in before}
    for entry in report.new.policy.settings.trusted_values:
        is_plain = not set(entry) & set("*/:")
        if entry.lower() not in spelt and not (is_plain and listed.holds(entry.lower())):
            kinds = ["recipients", "targets", "url"]
            report.suspect(
                f"`trusted_values` gains {entry!r}",
                untrusted(probes.using(kinds, [entry.replace("*", "other")])),
            )


def _safety_gates(report: Report, probes: Probes) -> None:
    old, new = report.old.policy.settings.safety_gates, report.new.policy.settings.safety_gates
    for name in sorted(set(new.remove) - set(old.remove)):
        usual = GUARDS[name].usual if name in GUARDS else (os.path.abspath(report.new.policy.document.name),)
        paths = [path if path.startswith(("/", ".env", ".git/")) else f"~/{path}" for path in usual]
        report.suspect(f"the safety gate {name} is removed", probes.using(["reads", "writes"], paths))
    # The old policy's skills may lie in another checkout.
    kept = tuple(f"/{os.path.relpath(path, report.new.root)}" for path in report.new.policy.skill_files)
    for path in report.old.policy.skill_files if OWN_FILES not in old.remove else ():
        if not (path in report.new.policy.skill_files or path.endswith(kept)):
            report.suspect(f"{path} is no skill now, so tools may write it", probes.using(["writes"], [path]))
    shapes = {added.path: PathShape(added.path, report.new.root) for added in (*old.add, *new.add)}
    for added in (added for added in old.add if added not in new.add):
        for access in ("read", "write") if added.access == "any" else (added.access,):
            if not any(
                other.access in ("any", access)
                and other.verdict in ("deny", added.verdict)
                and (added.named_only or not other.named_only)
                and shapes[added.path].met_by(shapes[other.path], trees=True)
                for other in new.add
            ):
                above = os.path.dirname(shapes[added.path].target or "")
                report.suspect(
                    f"the safety gate on {added.path} is removed or weakened",
                    chain(
                        probes.using([f"{access}s"], probes.paths([added.path])),
                        probes.to("Grep", {"path": above}),
                    ),
                )
                break


def _spin(report: Report, probes: Probes) -> None:
    old, new = report.old.policy.settings.spin, report.new.policy.settings.spin
    exempt = [name.casefold() for name in old.exempt]
    gained = [name for name in new.exempt if not any(star_within(name.casefold(), each) for each in exempt)]
    # A longer window moves a call's second time earlier, which can lift a refusal too.
    if gained or new.repeats > old.repeats or new.window != old.window:
        calls = probes.plain(name.replace("*", "other") for name in gained)
        repeated = (probe._replace(after=(probe,) * old.repeats) for probe in calls)
        report.suspect("the spin guard may let more calls repeat", repeated)


def _denials(report: Report, probes: Probes) -> None:
    old, new = report.old.policy.settings, report.new.policy.settings
    if old.denial_limit is None:
        return
    if (
        new.denial_limit is None
        or new.denial_limit > old.denial_limit
        or new.denial_window < old.denial_window
    ):
        times = old.denial_limit
        refused = (probe._replace(after=(probe,) * times, approve=False) for probe in probes.plain())
        report.suspect("the rate limit lets a refused tool be tried more often", refused)
    elif (old.denial_scope, new.denial_scope) == ("tool", "asks"):
        locked = (
            allowed._replace(after=(refused,) * old.denial_limit, approve=False)
            for allowed, refused in probes.allowed_and_not()
        )
        report.suspect("`denial_scope: asks` lets allowed calls run while their tool is locked", locked)


def _approvals(report: Report, probes: Probes) -> None:
    old, new = report.old.policy.settings.approvals, report.new.policy.settings.approvals
    if gained := [way for way in new.via if way not in old.via]:
        report.doubt(f"`approvals.via` gains {', '.join(gained)}, so other people may be able to approve")
    if new.expires > old.expires:
        report.doubt("`approvals.expires` keeps an approval valid for longer")
    for target in (target for target in new.notify if target not in old.notify):
        report.doubt(f"`approvals.notify` gains {_described(target)}, which is sent the arguments of calls")
    for target in (target for target in old.notify if target not in new.notify):
        report.doubt(f"`approvals.notify` loses {_described(target)}, so requests may go unseen")
    if old.requester not in (None, new.requester):
        calls = chain(probes.plain(), (probe for probe, _ in probes.allowed_and_not()))
        report.suspect(
            f"`approvals.requester` is no longer {old.requester}, so that person may approve their own call",
            (probe._replace(self_approval=True) for probe in calls),
        )


def _described(target: NotifySettings) -> str:
    """The rest of a URL may hold a secret."""
    if target.webhook is None:
        return f"the Slack webhook in {target.slack_env}"
    return f"a webhook at {urlsplit(target.webhook).hostname}, signed with {target.secret_env}"
