"""Compares all that the ladder reads from the file, for every agent, plugin and tool."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, product, starmap
from typing import NamedTuple

from tipstaff._base.names import NamePattern
from tipstaff._finding import ALLOW, ASK, Verdict
from tipstaff._policy.checks.only import likely_profiles
from tipstaff._policy.policy import Policy
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import DEFAULT_AGENT, Tool
from tipstaff._review.diff.names import ANY_SERVER, Names, Region, spellings
from tipstaff._review.diff.report import Probe, Report
from tipstaff._review.diff.unnamed import Unnamed, UnnamedConditions, naming
from tipstaff._review.logic.calls import Values, calls_of
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.effects import calls_by_effect, usual_tools
from tipstaff._review.logic.formula import FALSE, TRUE, Formula, all_of, any_of
from tipstaff._review.logic.meanings import meanings
from tipstaff._review.logic.search import Branch, Budget, Exhausted, Outcome, search
from tipstaff._review.logic.standing import Assumption, Findings, Ladder, Needs, Standing, said, substance
from tipstaff._review.people import implies
from tipstaff._rules.rule import CompiledRule

STEPS = 12_000_000
_STEPS_FOR_A_CALL = 150_000
_STAND_INS = ("other", "zq9")
_CALLS_FOR_A_TOOL = 25
_WIDENINGS_TO_TRY_OVERLAPS = 10
_RULES_NAMED = 4
_NOT_FOUND = "no call was found that shows a widening, nor is one ruled out"
_OPAQUE = "; an `if` or `unless` is compared only by its text, and no call is tried against `now`"


class _Edit(NamedTuple):
    """One agent under both policies. The entries of its skills and its plugin count among the rules."""

    old: Standing
    new: Standing
    changed: set[CompiledRule]
    by_region: dict[Region, list[CompiledRule]]


class RuleComparison:
    def __init__(self, report: Report) -> None:
        self._report, self._budget = report, Budget(STEPS)
        self._sandboxes = report.old, report.new
        self._conditions = Conditions(report.new.root)
        self._ladders = Ladder(report.old), Ladder(report.new)
        self._substance = cache(substance)
        self._safe: set[object] = set()
        self._not_looser: set[str] = set()
        self._witnessed: set[CompiledRule] = set()
        self._doubts: list[tuple[list[CompiledRule], str]] = []
        self._names = Names(self._all_regions(), self._budget)
        self._described = Names(_described_regions(report.new.policy), self._budget)
        self._compared: set[object] = set()
        self._assumptions = list(self._other_assumptions())

    def run(self) -> None:
        seen = set()
        plugins = dict.fromkeys([None, *(name for each in self._sandboxes for name in each.policy.plugins)])
        try:
            for agent, plugin in product(self._agents(), plugins):
                pair = old, new = [Standing(sandbox, agent, plugin) for sandbox in self._sandboxes]
                self._budget.spend(len(old.rules) + len(new.rules))
                key = tuple((each.frame, frozenset(map(self._substance, each.rules))) for each in pair)
                if key[0] != key[1] and key not in seen:
                    seen.add(key)
                    self._compare_agent(old, new, plugin)
        except (Exhausted, RecursionError):
            self._report.doubt(
                "the rules overlap in too many ways to check them all; compare smaller changes"
            )
        for causes, text in self._doubts:
            if not causes or not self._witnessed.issuperset(causes):
                self._report.doubt(text)

    def _agents(self) -> list[str]:
        policies = [sandbox.policy for sandbox in self._sandboxes]
        listed = [name for policy in policies for name in policy.agents if name != "*"]
        regions = [
            Region(name, rule.allow is None)
            for policy in policies
            for rule in policy.settings.rules
            for name in rule.agents or ()
        ]
        if any(policy.agent("*") for policy in policies):
            for pattern in (pattern for pattern, _ in regions if "?" in pattern or "[" in pattern):
                if policies[0].settings != policies[1].settings:
                    self._report.doubt(f"only `*` is understood in the names of agents, not {pattern!r}")
        names = Names(regions, self._budget, of_tools=False).within([Region("*")])
        # The policy's own "*" entry has that very name, so an unlisted agent needs another.
        return list(dict.fromkeys([DEFAULT_AGENT, *listed, *("**" if r == "*" else r for r in names)]))

    def _all_regions(self) -> Iterator[Region]:
        for policy in (sandbox.policy for sandbox in self._sandboxes):
            yield from _regions([*policy.compiled, *policy.entries_in_skills()])
            yield from _described_regions(policy)

    def _other_assumptions(self) -> Iterator[Assumption]:
        settings = self._report.new.policy.settings
        if settings.org is not None:
            forbids = [[], ["observe"], ["auto_approve"], ["observe", "auto_approve"]]
            for allows, forbid in list(product((False, True), forbids))[1:]:
                parts = ["allows the tool"] * allows + [f"forbids {setting}" for setting in forbid]
                findings = (said(ALLOW, "org_allow"),) * allows
                yield Assumption(f"if the org {' and '.join(parts)}", findings, frozenset(forbid))
        if settings.providers.require:
            for verdict in (ALLOW, ASK):
                yield Assumption(f"if a provider says {verdict}", (said(verdict, str(verdict)),))

    def _compare_agent(self, old: Standing, new: Standing, plugin: str | None) -> None:
        changed = _regions(self._changed(old.rules, new.rules)) if old.frame == new.frame else [Region("*")]
        usual = usual_tools(new.sandbox.policy.settings.tools) if any(r.only for r in new.rules) else ()
        for name in chain(
            usual, self._names.within(changed, partial(self._is_settled, self._edit(old, new)))
        ):
            self._compare_tool(old, new, Tool(name, new.agent, plugin))
        # Its other names and its own profile can make a real tool unlike any name alone.
        for tool in self._report.tools:
            if tool.plugin == plugin and (tool.aliases or tool.profiles):
                self._compare_tool(old, new, tool._replace(agent=new.agent))

    def _edit(self, old: Standing, new: Standing) -> _Edit:
        was, now = ([*each.rules, *(r for index in each.lists for r in index.rules)] for each in (old, new))
        by_region: dict[Region, list[CompiledRule]] = {}
        for rule in (*was, *now):
            for region in _regions([rule]):
                by_region.setdefault(region, []).append(rule)
        return _Edit(old, new, set(self._changed(was, now)), by_region)

    def _is_settled(self, edit: _Edit, name: str, depth: int) -> bool:
        """Whether no tool within this name can be looser, except through a change that is reported already.

        While the report is short, such a change is still tried with each other rule, but never with sets.
        """
        old, new, changed, by_region = edit
        if depth and old.frame != new.frame and (self._doubts or self._report.widenings):
            return True
        rules = [rule for region in self._names.meeting(name) for rule in by_region.get(region, ())]
        rules += old.naming(name) + new.naming(name)
        self._budget.spend(len(rules) + (len(old.rules) + len(new.rules)) // 16)
        named = naming(name, rules, changed, self._budget)
        if depth or len(self._report.widenings) >= _WIDENINGS_TO_TRY_OVERLAPS:
            reported = changed & self._witnessed.union(*(causes for causes, _ in self._doubts))
            if any(named.get(rule) is TRUE for rule in reported):
                return True
            named = {rule: formula for rule, formula in named.items() if rule not in reported}
        # The first overlaps show which profiles the tool may have. Until then, none is assumed.
        profiles = self._profiles_within(name, list(named)) if depth else [Profile()]
        pair = Unnamed(old, named), Unnamed(new, named)
        conditions = UnnamedConditions(self._report.new.root, named, has_profile=depth > 0)
        ways: list[Formula] = []
        for meaning in starmap(Meaning, product(profiles, (False, True))):
            findings = [each.findings(name, meaning, conditions) for each in pair]
            weaker = _weaker(*(each.needs(name, meaning, conditions) for each in pair))
            ways += (self._looser(findings, weaker, each) for each in (Assumption(), *self._assumptions))
        return self._find(any_of(ways), None, _STEPS_FOR_A_CALL) is Outcome.IMPOSSIBLE

    def _profiles_within(self, name: str, rules: list[CompiledRule]) -> list[Profile]:
        names = self._described.within([Region(name)]) if any(rule.specifier for rule in rules) else [name]
        found = (meanings(self._report.new.policy, Tool(each, DEFAULT_AGENT), rules) for each in names)
        return list(dict.fromkeys(meaning.profile for each in found for meaning in each))

    def _changed(self, old: Sequence[CompiledRule], new: Sequence[CompiledRule]) -> list[CompiledRule]:
        kept = set(map(self._substance, old)).intersection(map(self._substance, new))
        return [rule for rule in (*new, *old) if self._substance(rule) not in kept]

    def _compare_tool(self, old: Standing, new: Standing, tool: Tool) -> None:
        named = old.naming(tool.name, tool.aliases), new.naming(tool.name, tool.aliases)
        self._budget.spend(20 + sum(map(len, named)) // 4)
        if (
            cell := (tool.name, tool.aliases, tool.profiles, old.frame, new.frame, *map(tuple, named))
        ) in self._compared:
            return
        self._compared.add(cell)
        self._budget.spend(100 + 3 * sum(map(len, named)))
        for meaning in meanings(new.sandbox.policy, tool, [*named[0], *named[1]]):
            findings = [
                each.findings(tool.name, meaning, self._conditions, tool.aliases) for each in (old, new)
            ]
            needs = [each.needs(tool.name, meaning, self._conditions, tool.aliases) for each in (old, new)]
            weaker = _weaker(*needs)
            if (key := (weaker, *(tuple(each.items()) for each in findings))) in self._safe:
                continue
            causes = self._changed(*named)
            looser = self._looser(findings, weaker, Assumption())
            outcome = Outcome.UNKNOWN
            if len(causes) > _CALLS_FOR_A_TOOL:
                outcome = self._find(looser & self._narrowings(*named, meaning), tool, _STEPS_FOR_A_CALL)
            if outcome is Outcome.UNKNOWN:
                outcome = self._find(looser, tool, self._budget.steps * 3 // 4)
            if outcome is not Outcome.IMPOSSIBLE:
                if not self._show_each(looser, tool, causes, meaning) and outcome is Outcome.UNKNOWN:
                    has_clauses = any(rule.clauses for rules in named for rule in rules)
                    self._doubt(tool, causes, _NOT_FOUND + _OPAQUE * has_clauses)
            elif assumed := self._assumption_that_loosens(findings, weaker):
                self._doubt(tool, causes, f"this may be looser {assumed.text}")
            else:
                self._safe.add(key)

    def _looser(self, findings: Sequence[Findings], weaker: Formula, assumed: Assumption) -> Formula:
        ways = []
        if weaker is not FALSE:
            ways.append(weaker & self._ladders[1].reaches(findings[1], assumed, 1, in_effect=True))
        observes = any(sandbox.policy.observes for sandbox in self._sandboxes)
        for rank, in_effect in product((2, 1), (False, True) if observes else (False,)):
            old, new = (
                ladder.reaches(each, assumed, rank, in_effect=in_effect)
                for ladder, each in zip(self._ladders, findings, strict=True)
            )
            ways.append(FALSE if old is new else new & ~old)
        return any_of(ways)

    def _narrowings(self, old: list[CompiledRule], new: list[CompiledRule], meaning: Meaning) -> Formula:
        """What holds of every call, from pairing each edited rule with its like. It only spares searching."""
        changed, truths = set(self._changed(old, new)), []
        for verdict in Verdict:
            edited = ([r for r in each if r in changed and r.verdict is verdict] for each in (old, new))
            for pair in zip(*edited, strict=False):
                was, now = (self._conditions.matches(rule, meaning) for rule in pair)
                truth = ~now | was if verdict is ALLOW else ~was | now
                if search(~truth, self._budget) is Outcome.IMPOSSIBLE:
                    truths.append(truth)
        return all_of(truths)

    def _assumption_that_loosens(self, findings: Sequence[Findings], weaker: Formula) -> Assumption | None:
        for assumed in self._assumptions:
            if search(self._looser(findings, weaker, assumed), self._budget) is not Outcome.IMPOSSIBLE:
                return assumed
        return None

    def _show_each(self, looser: Formula, tool: Tool, causes: list[CompiledRule], meaning: Meaning) -> bool:
        """Looks for a call for each changed rule, and says whether it found any."""
        shown, waiting = 0, [rule for rule in causes if rule not in self._witnessed]
        for place, rule in enumerate(waiting):
            if shown == _CALLS_FOR_A_TOOL:
                self._doubt(tool, waiting[place:], f"not examined, after {shown} widenings for one tool")
                break
            through_rule = looser & self._conditions.matches(rule, meaning)
            if self._find(through_rule, tool, _STEPS_FOR_A_CALL) is Outcome.FOUND:
                self._witnessed.add(rule)
                shown += 1
        return shown > 0

    def _find(self, formula: Formula, tool: Tool | None, steps: int) -> Outcome:
        """Without a tool it can only rule the formula out."""
        share = Budget(steps)
        outcome = search(formula, share, tool and partial(self._confirm, tool))
        self._budget.spend(steps - share.steps)
        return outcome

    def _confirm(self, tool: Tool, branch: Branch) -> bool:
        names = dict.fromkeys(
            tool._replace(name=stand_in(tool.name, word), agent=stand_in(tool.agent, word))
            for word in _STAND_INS
        )
        for args, context in calls_of(branch, self._report.new.root):
            for name in names:
                for each in chain(self._with_a_file(name.name, args), self._by_effect(name, args, branch)):
                    self._budget.spend(200)
                    if (key := repr(probe := Probe(name, each, context))) not in self._not_looser:
                        if self._report.confirm(probe):
                            return True
                        self._not_looser.add(key)
        return False

    def _with_a_file(self, tool: str, args: Values) -> Iterator[Values]:
        """Given no path, a tool such as `grep` reads the whole folder, which a safety gate may guard."""
        yield args
        paths = self._report.new.policy.profile_of(tool, {})._paths
        if paths and args.keys().isdisjoint(paths):
            yield {paths[0]: _STAND_INS[0], **args}

    def _by_effect(self, tool: Tool, args: Values, branch: Branch) -> Iterator[Values]:
        literals = [
            each for held in branch.literals.values() for each in held if each.leaf.operator == "only"
        ]
        if any(each.truth for each in literals):
            known = self._report.new.catalogue.described(tool.name, tool.agent, tool.plugin)
            for profile in likely_profiles(self._report.new.policy, known.tool, known.schema):
                yield from calls_by_effect(literals, profile, args)

    def _doubt(self, tool: Tool, causes: list[CompiledRule], why: str) -> None:
        rules = [f"`{rule}` at {rule.source}" for rule in causes[:_RULES_NAMED]]
        more = [f"{len(causes) - _RULES_NAMED} more"] if len(causes) > _RULES_NAMED else []
        subject = (
            ", ".join(rules + more)
            or f"the tool {stand_in(tool.name, '*')} of the agent {stand_in(tool.agent, '*')}"
        )
        # The `only` that a wider one replaces is no cause of its own.
        replaced = [rule for rule in self._report.old.policy.compiled if rule.only]
        self._doubts.append(([rule for rule in causes if rule not in replaced], f"{subject}: {why}"))


def _weaker(old: Needs, new: Needs) -> Formula:
    """The calls that had an `approvers` which none of their new ones implies."""
    ways = []
    for need, calls in old.items():
        kept = any_of(formula for each, formula in new.items() if implies(each, need))
        ways.append(FALSE if kept is calls else calls & ~kept)
    return any_of(ways)


def stand_in(pattern: str, word: str) -> str:
    return pattern.replace("**", "*").replace("*", word).replace(ANY_SERVER, word)


def _described_regions(policy: Policy) -> list[Region]:
    return [Region(text) for name in policy.settings.tools for text in spellings(NamePattern(name))]


def _regions(rules: Sequence[CompiledRule]) -> list[Region]:
    return [
        Region(text, rule.verdict is not ALLOW)
        for rule in rules
        for text in (*spellings(rule.name), *rule.siblings)
    ]
