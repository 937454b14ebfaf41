"""One version of the policy, compiled, with the providers and the org that it names."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from tipstaff._audit.sinks import Sinks
from tipstaff._base.limits import POLICY_RULES
from tipstaff._base.names import split_entry
from tipstaff._base.printable import printable
from tipstaff._call import Call
from tipstaff._classification.gate import Classifier
from tipstaff._crossover.rule import Crossover
from tipstaff._errors import announce, suggestion
from tipstaff._files.claude_code import refuse_claude_settings
from tipstaff._files.document import Document, Key
from tipstaff._finding import ALLOW, ASK, DENY, Finding, Verdict
from tipstaff._floor.safety_gates import SafetyGates
from tipstaff._org.source import OrgSource
from tipstaff._policy import lock
from tipstaff._policy.compiling import Compiler
from tipstaff._policy.history import compile_budgets, compile_recipes
from tipstaff._policy.notifying import compile_notifier
from tipstaff._policy.providers import Providers
from tipstaff._policy.skills import Skill, SkillFile, compile_plugin, compile_skill, named_skills
from tipstaff._reading.choosing import Profiles
from tipstaff._reading.profile import Profile
from tipstaff._rules.hook import hookimpl
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule
from tipstaff._spin.guard import SpinGuard
from tipstaff._state.store import STATE_FOLDER

if TYPE_CHECKING:
    from tipstaff._org.policy import OrgPolicy
    from tipstaff._org.settings import OrgSettings
    from tipstaff._policy.settings import AgentSettings, PolicySettings

TIERS = {"restricted": DENY, "supervised": ASK, "autonomous": ALLOW}
NOTHING_MATCHED = Finding(ASK, "default", "default", "no rule matches, and the agent has no tier", priority=0)
_PLUGIN_DENY, _TIER_OVERRIDE = 1, 10


@dataclass(frozen=True)
class Agent:
    in_policy: tuple[RuleIndex, ...]
    fallback: Finding
    """The tier's default, or else the default ask."""
    disabled: str | None = None
    """The place that switches the agent off."""
    skills: tuple[Skill, ...] = ()

    @property
    def skill_denies(self) -> list[RuleIndex]:
        return [denied for skill in self.skills if (denied := skill.denied()) is not None]

    @property
    def indexes(self) -> tuple[RuleIndex, ...]:
        return (*self.in_policy, *self.skill_denies) if self.skills else self.in_policy


class Policy:
    def __init__(
        self,
        document: Document,
        root: str,
        digest: str,
        providers: Sequence[object] | None,
        org_for: Callable[[OrgSettings | None], OrgSource | None],
        own_files: Sequence[str],
        skill_files: Mapping[str, SkillFile],
    ) -> None:
        """No tool may write `own_files`. Where `providers` is None, not even installed ones have a say."""
        from tipstaff._policy.settings import PolicySettings

        refuse_claude_settings(document.name, document.data)
        rules = document.data.get("rules") if isinstance(document.data, dict) else None
        if isinstance(rules, list) and len(rules) > POLICY_RULES:
            raise document.error(("rules",), f"past the limit of {POLICY_RULES:,} rules")
        self.document, self.root, self.digest = document, root, digest
        self.settings: PolicySettings = document.validate(PolicySettings)
        settings = self.settings
        compiler = Compiler(document, settings.classification.labels.values())
        self.skills = {
            name: compile_skill(name, skill, compiler, root, skill_files)
            for name, skill in settings.skills.items()
        }
        self.plugins = {
            name: compile_plugin(name, plugin, compiler, self.skills)
            for name, plugin in settings.plugins.items()
        }
        self.rules = [compiler.rule(rule, number) for number, rule in enumerate(settings.rules)]
        """For each item of `rules:`, one compiled rule for each tool that it names."""
        firm: dict[str, Any] = {"priority": _PLUGIN_DENY, "immune": True}
        self.plugin_denies = RuleIndex(
            rule
            for name, plugin in settings.plugins.items()
            for rule in compiler.listed("deny", plugin.denied_tools, "plugins", name, "denied_tools", **firm)
        )
        self._shared = RuleIndex(
            chain(*self.rules, compiler.global_lists(settings), self.plugin_denies.rules)
        )
        self._tiers = self._compile_tiers(compiler)
        self._unlisted = self._with_tier(settings.tier, "tier")
        self.agents = {
            name: self._compile_agent(name, agent, compiler) for name, agent in settings.agents.items()
        }
        self._rest = self.agents.get("*") if self.agents else self._unlisted
        self.compiled = tuple(compiler.compiled)
        """Every rule and tool-list entry in the file, apart from those under `remember` and `budgets`."""
        self.recipes, self.budgets = compile_recipes(settings, compiler), compile_budgets(settings, compiler)
        self.profiles = Profiles(self._compile_profiles())
        with document.blame("trusted_values"):
            self.crossover = Crossover(settings.trusted_values)
        with document.blame("spin", "exempt"):
            source = document.place("spin") if "spin" in settings.model_fields_set else "spin"
            self.spin = SpinGuard(settings.spin.repeats, settings.spin.window, settings.spin.exempt, source)
        approval = Finding(ALLOW, "auto_approve", document.place("auto_approve"), "auto_approve: true")
        self.observes = settings.mode == "observe"
        self.auto_approval = approval if settings.auto_approve else None
        self.org = org_for(settings.org)
        self.providers = Providers(document, settings.providers, providers)
        self.may_have_clauses = self.providers.has_rules or any(rules[0].clauses for rules in self.rules)
        self.sinks = Sinks(self.providers.sinks)
        own = [
            *own_files,
            os.path.join(root, STATE_FOLDER),
            os.path.join(root, lock.NAME),
            *self.skill_files,
            *(self.org.files if self.org else ()),
        ]
        with document.blame("safety_gates"):
            place = partial(document.place, "safety_gates")
            self.safety_gates = SafetyGates(settings.safety_gates, root, place, own)
        with document.blame("classification"):
            place = partial(document.place, "classification")
            self.classifier = Classifier(settings.classification, root, place, self.providers.detectors)
        self.mask_rule = lru_cache(maxsize=1024)(self.classifier.mask_text)
        """Masks the short texts of rules and reasons, which recur."""
        self.notifier = compile_notifier(
            document, settings.approvals.notify, self.classifier, self.providers.listeners
        )
        self._told: set[str] = set()

    def observes_under(self, org: OrgPolicy | None) -> bool:
        """Whether observe mode is on. The org may forbid it."""
        return self.observes and not (org and "observe" in org.forbid)

    def profile_of(
        self,
        tool: str,
        args: Mapping[str, Any],
        added: Sequence[Profile] = (),
        aliases: tuple[str, ...] = (),
        unnamed: bool = True,
    ) -> Profile:
        """What the tool's arguments mean. With `unnamed`, every provider's profiles count."""
        for table, is_named in self.providers.profiles:
            if is_named or unnamed:
                added = (*added, *table.matching(tool, *aliases))
        return self.profiles.of(tool, args, added, aliases)

    def warn(self, source: str, text: str) -> None:
        """Warn of a fault, once for this version of the policy."""
        if self.is_news(problem := f"{source}: {text}"):
            announce(printable(self.mask_rule(problem)))

    def is_news(self, topic: str) -> bool:
        """True the first time that this version of the policy is asked about the topic."""
        is_new = topic not in self._told
        self._told.add(topic)
        return is_new

    def agent(self, name: str) -> Agent | None:
        """None for an agent that the policy refuses to know."""
        return self.agents.get(name, self._rest)

    def agent_or_unlisted(self, name: str) -> Agent:
        return self.agents.get(name, self._rest) or self._unlisted

    def require(self, agent: str, plugin: str | None = None) -> None:
        """A misspelt name must not escape its rules."""
        if self.agent(agent) is None:
            raise self.document.error(("agents",), self.unknown_agent(agent))
        if plugin is not None and self.plugins and plugin not in self.plugins:
            hint = suggestion(plugin, self.plugins) or f"; add `{plugin}: {{}}` if nothing is to bound it"
            raise self.document.error(("plugins",), f"the plugin {plugin!r} is not under 'plugins'{hint}")

    def unknown_agent(self, name: str) -> str:
        hint = suggestion(name, self.agents) or '; add it, or a "*" entry for the rest'
        return f"the agent {name!r} is not under 'agents'{hint}"

    @hookimpl
    def tipstaff_rules(self, call: Call) -> tuple[RuleIndex, ...]:
        return self.agent_or_unlisted(call.agent).indexes

    @property
    def skill_files(self) -> dict[str, SkillFile]:
        return {skill.file.path: skill.file for skill in self.skills.values() if skill.file}

    def entries_in_skills(self) -> list[CompiledRule]:
        """What the skills' own files allow and disallow just now."""
        lists = (index for file in self.skill_files.values() for index in file.current())
        return [entry for index in lists if index is not None for entry in index.rules]

    def _compile_tiers(self, compiler: Compiler) -> dict[str, tuple[Verdict, tuple[RuleIndex, ...]]]:
        tiers: dict[str, tuple[Verdict, tuple[RuleIndex, ...]]] = {name: (TIERS[name], ()) for name in TIERS}
        for name, tier in self.settings.tiers.items():
            if (default := tier.default or TIERS.get(name)) is None:
                hint = suggestion(name, TIERS) or "; a tier of your own needs a 'default'"
                raise self.document.error(("tiers", name), f"unknown tier {name!r}{hint}")
            overrides = [
                rule
                for tool, verdict in tier.overrides.items()
                for rule in compiler.listed(
                    verdict, [tool], "tiers", name, "overrides", tool, priority=_TIER_OVERRIDE
                )
            ]
            tiers[name] = Verdict(default), (RuleIndex(overrides),) if overrides else ()
        return tiers

    def _with_tier(self, name: str | None, *keys: Key) -> Agent:
        if name is None:
            return Agent((self._shared,), NOTHING_MATCHED)
        if name not in self._tiers:
            hint = suggestion(name, self._tiers) or f"; expected {', '.join(self._tiers)}"
            raise self.document.error(keys, f"unknown tier {name!r}{hint}")
        verdict, overrides = self._tiers[name]
        fallback = Finding(verdict, "tier", self.document.place(*keys), f"tier: {name}", priority=0)
        return Agent((self._shared, *overrides), fallback)

    def _compile_agent(self, name: str, settings: AgentSettings, compiler: Compiler) -> Agent:
        if "*" in name and name != "*":
            raise self.document.error(("agents", name), 'an agent has its exact name, or "*" for the rest')
        tiered = self._with_tier(settings.tier, "agents", name, "tier") if settings.tier else self._unlisted
        own = list(compiler.agent_lists(name, settings))
        return Agent(
            (*tiered.in_policy, RuleIndex(own)) if own else tiered.in_policy,
            tiered.fallback,
            None if settings.enabled else self.document.place("agents", name, "enabled"),
            named_skills(settings.skills, self.skills, self.document, "agents", name),
        )

    def _compile_profiles(self) -> dict[str, Profile]:
        profiles = {}
        for name, profile in self.settings.tools.items():
            with self.document.blame("tools", name):
                if split_entry(name)[1] is not None:
                    raise ValueError("a profile belongs to a tool's name, without a specifier")
                profiles[name] = profile.compile(self.root)
        return profiles
