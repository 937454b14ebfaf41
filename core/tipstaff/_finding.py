"""The common currency of the gates: what one rule or check has to say about a call."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


ALLOW, ASK, DENY = Verdict.ALLOW, Verdict.ASK, Verdict.DENY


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
