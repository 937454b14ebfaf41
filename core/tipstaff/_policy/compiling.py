"""Compiles the names and rules of a document, each with its own place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from glob import escape
from typing import TYPE_CHECKING, Any

from tipstaff._base.limits import POLICY_RULES
from tipstaff._files.document import Document, Key
from tipstaff._reading.paths import PathPattern
from tipstaff._rules.only import Only
from tipstaff._rules.rule import CompiledRule, WrongTest

if TYPE_CHECKING:
    from tipstaff._classification.settings import LabelSettings
    from tipstaff._policy.settings import (
        AgentLimits,
        OnlySettings,
        OverlaySettings,
        PolicySettings,
        RuleSettings,
    )


class Compiler:
    def __init__(self, document: Document, labels: Iterable[LabelSettings] = ()) -> None:
        self.document = document
        self._labelled = [
            PathPattern(path) for each in labels if each.action != "allow" for path in each.paths
        ]
        self.compiled: list[CompiledRule] = []

    def listed(self, verdict: str, entries: Sequence[str], *keys: Key, **options: Any) -> list[CompiledRule]:
        """One rule for each entry of the list at `keys`."""
        if len(self.compiled) + len(entries) > POLICY_RULES:
            raise self.document.error(keys, f"past the limit of {POLICY_RULES:,} rules")
        rules = []
        for number, entry in enumerate(entries):
            at = (*keys, number) if len(entries) > 1 else keys
            try:
                rules.append(CompiledRule(verdict, entry, source=self.document.place(*at), **options))
            except WrongTest as error:
                raise self.document.error((*keys[:-1], *error.keys), str(error)) from None
            except ValueError as error:
                raise self.document.error(at, str(error)) from None
        self.compiled += rules
        return rules

    def rule(self, rule: RuleSettings, number: int) -> list[CompiledRule]:
        verdict = rule.verdict
        return self.listed(
            verdict,
            getattr(rule, verdict),
            *("rules", number, verdict),
            when=rule.when,
            context=rule.context,
            if_=rule.if_,
            unless=rule.unless,
            only=rule.only and self._only(rule.only, number),
            agents=rule.agents,
            priority=rule.priority,
            immune=rule.immune,
            reason=rule.reason,
            approvers=rule.approvers and rule.approvers.compile(),
        )

    def _only(self, only: OnlySettings, number: int) -> Only:
        with self.document.blame("rules", number, "only"):
            return Only(only.reads, only.writes, self._labelled)

    def global_lists(self, settings: PolicySettings | OverlaySettings) -> Iterator[CompiledRule]:
        yield from self.listed("deny", settings.global_deny_tools, "global_deny_tools")
        yield from self.listed("ask", settings.global_ask_tools, "global_ask_tools")

    def agent_lists(self, name: str, limits: AgentLimits) -> Iterator[CompiledRule]:
        agents = None if name == "*" else [escape(name)]
        yield from self.listed("deny", limits.deny_tools, "agents", name, "deny_tools", agents=agents)
        yield from self.listed("ask", limits.ask_tools, "agents", name, "ask_tools", agents=agents)
