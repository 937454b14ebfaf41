"""Finds what a policy says and does not mean."""

from typing import NamedTuple


class Problem(NamedTuple):
    kind: str
    source: str
    text: str
    certain: bool = True
    argument: str | None = None
    """Set where a rule may mean this argument of another tool that it names."""
