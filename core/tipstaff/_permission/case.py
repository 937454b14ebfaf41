"""Everything that one verdict depends on, gathered before deciding starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from tipstaff._base.names import full_names
from tipstaff._base.session_state import Passage, View
from tipstaff._call import Call
from tipstaff._policy.overlay import Overlay
from tipstaff._policy.policy import Policy
from tipstaff._reading.reading import Reading
from tipstaff._rules.index import Named, RuleIndex
from tipstaff._rules.rule import CompiledRule, covering

if TYPE_CHECKING:
    from tipstaff._floor.safety_gates import SafetyGates
    from tipstaff._org.policy import OrgPolicy


class Authority(Enum):
    """Whose rules these are. The core stamps it, so no provider can claim another's."""

    POLICY = auto()
    OVERLAY = auto()
    ORG = auto()
    PROVIDER = auto()
    UNNAMED_PROVIDER = auto()
    """Found by entry point and not named in the policy, so it may only tighten."""


class Layer(NamedTuple):
    authority: Authority
    indexes: Sequence[RuleIndex]
    source: str = ""
    """For a provider, what its rules are credited to."""


@dataclass(slots=True)
class Case:
    call: Call
    reading: Reading
    view: View
    passages: Callable[[str], Sequence[Passage]]
    policy: Policy
    overlay: Overlay
    org: OrgPolicy | None
    gates: SafetyGates
    layers: Sequence[Layer]
    now: float
    best_arguments: bool = False
    """Judge the tool by name, as if its arguments were whatever suits it best."""
    aliases: tuple[str, ...] = ()

    def naming(self, index: RuleIndex) -> Named:
        return index.naming(self.call.tool, self.call.agent, self.aliases)

    def is_spelt_out(self, rule: CompiledRule) -> bool:
        """Whether the rule names the tool exactly, and not by a glob."""
        return rule.name.exact in full_names(self.call.tool, self.aliases)

    def covering(self, allows: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
        if self.best_arguments:
            return [rule for rule in allows if rule.matches_context(self.call, self.reading)]
        return covering(allows, self.call, self.reading)

    def covered_by(self, index: RuleIndex) -> Sequence[CompiledRule]:
        return self.covering(self.naming(index).allows)

    def is_on(self, setting: str) -> bool:
        """Whether the org lets `auto_approve` or `observe` have an effect."""
        return self.org is None or setting not in self.org.forbid
