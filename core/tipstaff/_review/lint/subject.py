"""A policy with the tools and agents that it is checked against."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from tipstaff._base.names import NamePattern, full_names, limiting_names
from tipstaff._decision import Decision
from tipstaff._engine.catalogue import KnownTool
from tipstaff._engine.judgement import Judgement
from tipstaff._finding import ALLOW
from tipstaff._policy.checks.fit import profile_for
from tipstaff._reading.profile import Profile
from tipstaff._reading.tool import DEFAULT_AGENT, Tool
from tipstaff._review.lint.presets import spare_names
from tipstaff._review.people import with_requester
from tipstaff._review.sandbox import Sandbox
from tipstaff._rules.rule import CompiledRule


class Subject:
    def __init__(self, sandbox: Sandbox, tools: Sequence[KnownTool], agents_are_known: bool) -> None:
        self.sandbox, self.tools, self.agents_are_known = sandbox, tools, agents_are_known
        self.policy = sandbox.policy
        self._names = {
            False: [full_names(known.tool.name, known.tool.aliases) for known in tools],
            True: [limiting_names(*known.tool.names) for known in tools],
        }

    @cached_property
    def entries(self) -> list[CompiledRule]:
        """Every rule and entry of a list, also under `remember` and `budgets` and in the skills' files."""
        policy = self.policy
        return [*policy.compiled, *policy.recipes.sources, *policy.budgets.rules, *policy.entries_in_skills()]

    @cached_property
    def rules(self) -> list[CompiledRule]:
        return self.sandbox.rules()

    @cached_property
    def spare_names(self) -> set[tuple[str, str]]:
        return spare_names(self.policy)

    def weigh(self, tool: Tool, args: Mapping[str, Any]) -> tuple[Decision, Judgement | None]:
        return self.sandbox.weigh(tool, args, context=with_requester({}, self.policy))

    def tools_matching(self, pattern: NamePattern, *, bare: bool) -> list[KnownTool]:
        named = zip(self.tools, self._names[bare], strict=True)
        return [known for known, names in named if any(map(pattern.matches, names))]

    def is_in_use(self, rule: CompiledRule) -> bool:
        siblings = (self.tools_matching(NamePattern(name), bare=False) for name in rule.siblings)
        return bool(self.tools_of(rule)) or any(siblings)

    def tools_of(self, rule: CompiledRule) -> list[KnownTool]:
        return self.tools_matching(rule.name, bare=rule.verdict is not ALLOW)

    def agents_of(self, rule: CompiledRule) -> list[str]:
        """An agent of each kind for which the rule is in force."""
        agents = []
        for name in dict.fromkeys([*self.policy.agents, DEFAULT_AGENT, *(rule.agents or ())]):
            agent = self.policy.agent(name)
            if agent and rule.is_for(name) and any(rule in self._sets[index] for index in agent.indexes):
                agents.append(name)
        return agents

    def profiles_of(self, rule: CompiledRule) -> list[Profile]:
        known = [profile_for(self.policy, each.tool, each.schema) for each in self.tools_of(rule)]
        return known or [self.policy.profile_of(rule.name.text, dict.fromkeys(rule.when))]

    @cached_property
    def _sets(self) -> dict[object, frozenset[CompiledRule]]:
        return {index: frozenset(index.rules) for index in self.sandbox.indexes()}
