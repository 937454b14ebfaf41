"""What one policy has to say to one agent, as formulas, and what the real ladder makes of that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tipstaff._base.names import full_names
from tipstaff._finding import ALLOW, ASK, DENY, FULL, Finding, Force, Verdict
from tipstaff._permission import ladder
from tipstaff._policy.skills import Skill
from tipstaff._review.logic.conditions import Conditions, Meaning
from tipstaff._review.logic.formula import FALSE, TRUE, Formula, all_of, any_of
from tipstaff._review.sandbox import Sandbox
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

Aliases = tuple[str, ...]
RANK = {DENY: 0, ASK: 1, ALLOW: 2}


class Voice(NamedTuple):
    """All that the ladder needs to know of a finding."""

    verdict: Verdict
    step: str
    immune: bool = False
    force: Force = FULL


Voices = Mapping[Voice, Formula]
"""For each kind of finding, the calls that get one."""


class World(NamedTuple):
    """Something beyond the file that may be so."""

    text: str = ""
    voices: tuple[Voice, ...] = ()
    forbid: frozenset[str] = frozenset()


def voice_of(rule: CompiledRule) -> Voice:
    return Voice(rule.verdict, rule.finding.step, rule.finding.immune, rule.finding.force)


def essence(rule: CompiledRule) -> tuple[Any, ...]:
    """All of a rule that can move a verdict, but for its agents."""
    return rule.name.text.casefold(), rule.specifier, repr(rule.when), repr(rule.context), voice_of(rule)


class Standing:
    def __init__(self, sandbox: Sandbox, agent: str, plugin: str | None) -> None:
        self.sandbox, self.agent, policy = sandbox, agent, sandbox.policy
        self._known = policy.agent(agent) is not None
        self._settings = policy.agent_or_unlisted(agent)
        self._plugin = policy.plugins.get(plugin) if plugin else None

    @cached_property
    def rules(self) -> list[CompiledRule]:
        return [rule for index in self._settings.indexes for rule in index.rules if rule.is_for(self.agent)]

    @cached_property
    def lists(self) -> list[RuleIndex]:
        """The lists of tools by which skills and the plugin have a say."""
        plugin = self._plugin
        skills = (*self._settings.skills, *(plugin.skills if plugin else ()))
        lists = [each for skill in skills for each in (skill.tools(), *skill.bounds)]
        return [each for each in (*lists, plugin.allowed if plugin else None) if each is not None]

    @cached_property
    def frame(self) -> tuple[Any, ...]:
        """All that bears on every tool. Where two frames are equal, only the rules can differ."""

        def listed(index: RuleIndex | None) -> object:
            return None if index is None else frozenset(map(essence, index.rules))

        def declared(skills: Iterable[Skill]) -> object:
            return frozenset((listed(each.tools()), frozenset(map(listed, each.bounds))) for each in skills)

        settings, plugin = self.sandbox.policy.settings, self._plugin
        supplied = plugin and (plugin.autonomy, listed(plugin.allowed), declared(plugin.skills))
        return self._always, settings.mode, settings.auto_approve, declared(self._settings.skills), supplied

    def naming(self, tool: str, aliases: Aliases = ()) -> list[CompiledRule]:
        """Every rule and entry that names the tool."""
        named = [index.naming(tool, self.agent, aliases) for index in (*self._settings.indexes, *self.lists)]
        return [rule for each in named for rule in (*each.limits, *each.allows)]

    def voices(self, tool: str, meaning: Meaning, conditions: Conditions, aliases: Aliases = ()) -> Voices:
        named = [index.naming(tool, self.agent, aliases) for index in self._settings.indexes]
        said: dict[Voice, list[Formula]] = {voice: [TRUE] for voice in self._always}
        for rule in (rule for each in named for rule in each.limits):
            said.setdefault(voice_of(rule), []).append(conditions.matches(rule, meaning))
        allows = ((rule, TRUE) for each in named for rule in each.allows)
        said[Voice(ALLOW, "allow")] = [conditions.covered(allows, meaning)]
        for voice, formula in self._declared(tool, meaning, conditions, aliases):
            said.setdefault(voice, []).append(formula)
        return {voice: joined for voice, each in said.items() if (joined := any_of(each)) is not FALSE}

    @cached_property
    def _always(self) -> tuple[Voice, ...]:
        fallback = self._settings.fallback
        paused = [Voice(DENY, "paused", True)] if self._settings.disabled else []
        unknown = [] if self._known else [Voice(DENY, "undeclared")]
        return (*paused, *unknown, Voice(fallback.verdict, fallback.step))

    def _declared(
        self, tool: str, meaning: Meaning, conditions: Conditions, aliases: Aliases
    ) -> Iterator[tuple[Voice, Formula]]:
        """As in `_permission.declared`."""

        def entries(index: RuleIndex, counts: Formula = TRUE) -> list[tuple[CompiledRule, Formula]]:
            return [(entry, counts) for entry in index.naming(tool, self.agent, aliases).allows]

        def covered(index: RuleIndex) -> Formula:
            return conditions.covered(entries(index), meaning)

        def of_skills(skills: Sequence[Skill]) -> list[tuple[CompiledRule, Formula]]:
            lists = [(tools, skill.bounds) for skill in skills if (tools := skill.tools()) is not None]
            return [each for tools, bounds in lists for each in entries(tools, all_of(map(covered, bounds)))]

        undeclared, plugin = Voice(DENY, "undeclared"), self._plugin
        if any(skill.tools() is not None for skill in self._settings.skills):
            yield undeclared, ~conditions.covered(of_skills(self._settings.skills), meaning)
        if plugin and plugin.allowed is not None:
            yield undeclared, ~covered(plugin.allowed)
        if plugin and plugin.autonomy == "autonomous":
            listed = of_skills(plugin.skills) + (entries(plugin.allowed) if plugin.allowed else [])
            exact = [each for each in listed if each[0].name.exact in full_names(tool, aliases)]
            yield Voice(ALLOW, "plugin"), conditions.covered(exact, meaning)
        elif plugin and plugin.autonomy:
            yield Voice(ASK, "plugin"), TRUE


class Ladder:
    """Puts each combination of findings to the real ladder, and turns its answers into a formula."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._policy = sandbox.policy
        self._answers: dict[tuple[tuple[Voice, ...], World], tuple[int, int]] = {}

    def reaches(self, voices: Voices, world: World, rank: int, *, in_effect: bool) -> Formula:
        """The calls whose verdict, or else whose effect, is at least as loose as `rank`."""
        order = sorted(voices, key=lambda voice: (ladder.STEPS.index(voice.step), voice))

        def given(heard: tuple[Voice, ...], place: int) -> Formula:
            if place == len(order):
                return TRUE if self._ranks(heard, world)[in_effect] >= rank else FALSE
            said, if_so = voices[order[place]], given((*heard, order[place]), place + 1)
            if said is TRUE or (if_not := given(heard, place + 1)) is if_so:
                return if_so
            if if_so is TRUE or if_not is TRUE:
                return said | if_not if if_so is TRUE else ~said | if_so
            return (said & if_so) | (~said & if_not)

        return given((), 0)

    def _ranks(self, heard: tuple[Voice, ...], world: World) -> tuple[int, int]:
        if (heard, world) not in self._answers:
            voices = [
                Finding(v.verdict, v.step, "", "", immune=v.immune, force=v.force)
                for v in heard + world.voices
            ]
            findings, _ = ladder.arrange(voices)
            approval = None if "auto_approve" in world.forbid else self._policy.auto_approval
            observing = self._policy.observes and "observe" not in world.forbid
            winner, effect, _ = ladder.conclude(ladder.climb(findings, approval), findings, observing)
            self._answers[heard, world] = RANK[winner.verdict], RANK[effect]
        return self._answers[heard, world]
