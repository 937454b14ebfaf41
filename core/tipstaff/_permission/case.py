"""The facts that one verdict depends on. The engine gathers them before deciding starts."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._base.names import full_names
from tipstaff._base.session_state import Finder, SessionState, View, no_passages
from tipstaff._budgets.tally import Tally
from tipstaff._call import Call
from tipstaff._finding import Finding
from tipstaff._org.policy import OrgPolicy
from tipstaff._policy.overlay import Overlay
from tipstaff._policy.policy import Agent, Policy
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import Tool
from tipstaff._rules.environment import Environment, Moment
from tipstaff._rules.index import Named, RuleIndex
from tipstaff._rules.rule import CompiledRule, covering
from tipstaff._rules.sieve import Sieve


class Authority(Enum):
    """Whose rules these are. The core stamps it, so no provider can claim another's."""

    POLICY = auto()
    OVERLAY = auto()
    ORG = auto()
    PROVIDER = auto()
    UNNAMED_PROVIDER = auto()
    """Found by entry point and not named in the policy, so it may only tighten."""


class Layer(NamedTuple):
    """The rules from one origin that name the tool."""

    authority: Authority
    allows: Sequence[CompiledRule]
    limits: Sequence[CompiledRule]
    """The denies and asks."""
    source: str = ""
    """For a provider, what its rules are credited to."""


class Case(NamedTuple):
    tool: Tool
    call: Call
    snapshot: Snapshot
    """The private copy that `call.args` is."""
    reading: Reading
    policy: Policy
    agent: Agent
    """What the policy says of the calling agent."""
    overlay: Overlay = Overlay()
    org: OrgPolicy | None = None
    layers: Sequence[Layer] = ()
    view: View = View(False, SessionState())
    now: float = 0
    passages: Finder = no_passages
    """Looks values up in what the session has read and been told. It asks the store each thing once."""
    broken_files: Sequence[str | None] = ()
    """What is wrong with the policy file and with the overlay, whose last good versions stay in force."""
    moment: Moment | None = None
    unpinned: Finding | None = None
    """The lock's refusal, where the tool is not as it was pinned."""
    tallies: Sequence[Tally] = ()
    """Where each account stands that the call would charge."""
    receipt: str | None = None
    """Set in place of the tallies where the session holds a receipt for the call's charges."""
    spans_conversations: bool = False
    is_with_a_person: bool = False
    """Whether a person has been asked about this very call, so that no lock may take it back."""

    @property
    def environment(self) -> Environment:
        return Environment(self.call, self.reading, self.moment)

    @property
    def digest(self) -> str:
        """What identifies the call: the agent, the tool and the arguments that no default factory made."""
        return self.snapshot.call_digest(self.call.agent, self.call.tool)

    @property
    def observing(self) -> bool:
        return self.policy.observes and self.policy.observes_under(self.org)

    @property
    def auto_approval(self) -> Finding | None:
        return None if self.org and "auto_approve" in self.org.forbid else self.policy.auto_approval

    def naming(self, index: RuleIndex) -> Named:
        return index.naming(self.tool.name, self.tool.agent, self.tool.aliases)

    def is_spelt_out(self, rule: CompiledRule) -> bool:
        """Whether the rule names the tool exactly, and not by a glob."""
        return rule.name.exact in full_names(self.tool.name, self.tool.aliases)

    def could_match(self, rules: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
        """Those that may match this call, or cover one of its commands."""
        return rules.narrowed(self.environment) if isinstance(rules, Sieve) else rules

    def covering(self, allows: Sequence[CompiledRule]) -> Sequence[CompiledRule]:
        """The allow rules that cover this call."""
        return covering(allows, self.environment)

    def covered_by(self, index: RuleIndex) -> Sequence[CompiledRule]:
        return self.covering(self.could_match(self.naming(index).allows))
