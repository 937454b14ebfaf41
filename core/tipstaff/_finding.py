"""What one rule or check has to say about a call."""

from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from decimal import Decimal


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


ALLOW, ASK, DENY = Verdict.ALLOW, Verdict.ASK, Verdict.DENY
STRICTNESS = {ALLOW: 0, ASK: 1, DENY: 2}
PERMISSION, CLASSIFICATION, SPIN = "permission", "classification", "spin"


class Force(StrEnum):
    """How far a finding counts on the ladder."""

    FULL = auto()
    LIFTABLE = auto()
    """A local deny by name alone. An org allow lifts it."""
    TIGHTENS = auto()
    """An ask that holds up a call which would have run, and never replaces a deny."""
    SET_ASIDE = auto()
    """An allow from a provider that the policy does not name. It has no say."""


FULL, LIFTABLE, TIGHTENS, SET_ASIDE = Force


class Overrun(NamedTuple):
    """What a budget's finding carries."""

    total: "Decimal"
    """What is spent so far."""
    outlook: str
    """Tells the model which budget it is, and when it frees up."""


class Approvers(NamedTuple):
    """How many different people must approve, and the group that they must be in, if any."""

    group: str | None
    number: int

    def __str__(self) -> str:
        people = "named person" if self.number == 1 else "different people"
        return f"{self.number} of {self.group}" if self.group else f"{self.number} {people}"


class Cause(NamedTuple):
    """What in a call brought a finding on. It is no part of the finding, which approvals are tied to."""

    text: str = ""
    """Such as "the argument `amount`", and fit for the model. Empty where nothing can be singled out."""
    adds_to_rule: bool = False
    """Whether it is news to someone who reads the rule itself."""
    names_function: bool = False
    may_change: bool = False
    """Whether the time or an earlier result has a say too."""


BECAUSE = "; because of "
"""Stands before the cause in a reason that an approver reads, and nowhere else in it."""


class Finding(NamedTuple):
    verdict: Verdict
    step: str
    """The ladder's step, or in a later gate the kind of check."""
    source: str
    """Where the rule lives: `tipstaff.yaml:12`, `floor:fork-bomb`, `provider:freeze`."""
    rule: str
    """What matched, for the operator. It may name patterns and paths, and never holds a secret."""
    reason: str | None = None
    """One sentence that the model may read."""
    immune: bool = False
    priority: int = 100
    operation: str | None = None
    """For a shell, the refused program and its subcommand. The rate limit counts by it."""
    force: Force = FULL
    gate: str = PERMISSION
    detail: str | None = None
    """For the operator, what is so of this call alone: why a rule is in doubt, or a budget's total."""
    overrun: Overrun | None = None
    approvers: Approvers | None = None

    @property
    def described(self) -> str:
        return f"{self.rule} ({self.detail})" if self.detail else self.rule
