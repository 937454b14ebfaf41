"""Who asks and who approves, for the commands that have no real person at hand."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from tipstaff._approvals.quorum import folded
from tipstaff._finding import Approvers
from tipstaff._policy.policy import Policy
from tipstaff._reading.values import MISSING, value_at
from tipstaff._review.logic.calls import put


def requester_key(policy: Policy) -> str | None:
    """The dotted name, within the context, of the person whose call it is."""
    dotted = policy.settings.approvals.requester
    return dotted and dotted.removeprefix("context.")


def with_requester(context: Mapping[str, Any], *policies: Policy) -> dict[str, Any]:
    """The context as a real session would have it, so that an ask is not turned into a deny."""
    filled = deepcopy(dict(context))
    for key, name in zip(filter(None, map(requester_key, policies)), ("pat", "sam"), strict=False):
        if value_at(filled, key) is MISSING:
            put(filled, key, name)
    return filled


def implies(given: Approvers | None, wanted: Approvers) -> bool:
    """Whether any people who satisfy `given` satisfy `wanted`. Two needs never add up: one may meet both."""
    if given is None or given.number < wanted.number:
        return False
    return wanted.group is None or folded(given.group or "") == folded(wanted.group)


def is_kept(wanted: Approvers, needs: Iterable[Approvers]) -> bool:
    return any(implies(need, wanted) for need in needs)
