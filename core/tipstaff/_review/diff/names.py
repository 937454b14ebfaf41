"""A few names that stand for all: one for each way in which the patterns can overlap.

A `*` that is left in such a name can be matched only by a `*`, so the name matches just those patterns
that all of its kind match.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tipstaff._names import NamePattern
from tipstaff._review.logic.search import Budget, Exhausted
from tipstaff._review.logic.wildcards import star_within

_SERVED = "mcp__"
_WAYS = 200
_LIMITS = 2
"""One deny or ask decides under each policy, so a third never matters."""


class Region(NamedTuple):
    pattern: str
    is_limit: bool = False
    """It comes from a deny or ask, which also holds for the bare name behind a server's prefix."""


def spellings(name: NamePattern) -> list[str]:
    return [each for each in (name.exact, name.prefix is not None and "*".join(name._pieces)) if each]


def representatives(changed: Iterable[Region], others: Iterable[Region], budget: Budget) -> Iterator[str]:
    """The names that matter among those which a changed pattern matches."""
    patterns = [(*each, *_ends(each.pattern)) for each in dict.fromkeys(others)]
    found = {name: 0 for each in changed for name in _overlaps("*", each)}
    waiting = list(found)
    for name in waiting:
        yield name
        if "*" not in name:
            continue
        if name.startswith(_SERVED):
            yield name.replace("*", "*__*")  # A server's name ends at the first `__`.
        budget.spend(len(patterns) // 8)
        start, end = _ends(name)
        may_be_served = start.startswith(_SERVED) or _SERVED.startswith(start)
        for pattern, is_limit, other_start, other_end in patterns:
            limits = found[name] + is_limit
            if limits > _LIMITS or not (end.endswith(other_end) or other_end.endswith(end)):
                continue
            if (is_limit and may_be_served) or start.startswith(other_start) or other_start.startswith(start):
                for overlap in _overlaps(name, Region(pattern, is_limit)):
                    budget.spend(10)
                    if limits < found.get(overlap, _LIMITS + 1):
                        found[overlap] = limits
                        waiting.append(overlap)


def _ends(pattern: str) -> tuple[str, str]:
    return pattern.partition("*")[0], pattern.rpartition("*")[2]


def _overlaps(name: str, region: Region) -> list[str]:
    overlaps = _meet(name, region.pattern)
    if not region.is_limit:
        return overlaps
    server, joint, bare = name.removeprefix(_SERVED).partition("__")
    if name.startswith(_SERVED) and joint and "*" not in server:
        return overlaps + [f"{_SERVED}{server}__{each}" for each in _meet(bare, region.pattern)]
    return overlaps + _meet(name, f"{_SERVED}*__{region.pattern}")


def _meet(one: str, other: str) -> list[str]:
    """Patterns that between them match what both do."""
    if star_within(one, other):
        return [one]
    if star_within(other, one):
        return [other]
    if "*" not in one or "*" not in other:
        return []

    @cache
    def rest(left: str, right: str) -> frozenset[str]:
        if len(found := step(left, right)) > _WAYS:
            raise Exhausted
        return found

    def step(left: str, right: str) -> frozenset[str]:
        if not left or not right:
            return frozenset([] if (left + right).strip("*") else [""])
        if left[0] == right[0] == "*":
            return frozenset("*" + each.lstrip("*") for each in rest(left[1:], right) | rest(left, right[1:]))
        if right[0] == "*":
            return rest(right, left)
        if left[0] == "*":
            return rest(left[1:], right) | {right[0] + each for each in rest(left, right[1:])}
        return frozenset(left[0] + each for each in rest(left[1:], right[1:]) if left[0] == right[0])

    all_ways = sorted(rest(one, other))
    return [way for way in all_ways if not any(way != each and star_within(way, each) for each in all_ways)]
