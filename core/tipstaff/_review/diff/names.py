"""A few names that stand for all: one for each way in which the patterns can overlap.

A `*` that is left in such a name can be matched only by a `*`, so the name matches just those patterns
that all of its kind match.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from tipstaff._base.names import NamePattern
from tipstaff._review.logic.search import Budget, Exhausted
from tipstaff._review.logic.wildcards import star_within

ANY_SERVER = "\0"
"""Like a `*` that cannot hold `__`."""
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


def surely_names(rule: NamePattern, is_limit: bool, name: str) -> bool:
    """True only where the rule names every tool within `name`."""
    parts = _split(name) if is_limit else None
    return "*" not in (rule.exact or "") and any(map(rule.matches, (name, parts[1]) if parts else (name,)))


class _Pair(NamedTuple):
    """A name, or the bare name behind `prefix`, and what a region's pattern asks of it."""

    name: str
    text: str
    region: Region
    prefix: str = ""


class _Patterns:
    """Finds the patterns whose start agrees with a name's."""

    def __init__(self, entries: Iterable[tuple[str, Region]]) -> None:
        self._by_start: dict[str, list[tuple[str, Region]]] = {}
        for text, region in entries:
            self._by_start.setdefault(text.partition("*")[0], []).append((text, region))
        self._starts = sorted(self._by_start)

    def near(self, name: str) -> list[tuple[str, Region]]:
        start = name.partition("*")[0]
        starts = [start[:length] for length in range(len(start) + 1)]
        if "*" in name:
            longer = self._starts[bisect_right(self._starts, start) :]
            starts += takewhile(lambda each: each.startswith(start), longer)
        return [entry for each in starts for entry in self._by_start.get(each, ())]


class Names:
    def __init__(self, regions: Iterable[Region], budget: Budget, *, of_tools: bool = True) -> None:
        listed, self._budget = list(dict.fromkeys(regions)), budget
        served = {each: _split(each.pattern) for each in listed}
        self._limits = [each for each in listed if each.is_limit and of_tools]
        self._whole = _Patterns((each.pattern, each) for each in listed)
        self._bare = _Patterns((each.pattern, each) for each in self._limits)
        self._of_a_server = _Patterns((parts[1], each) for each, parts in served.items() if parts)
        self._of_no_server = _Patterns((each.pattern, each) for each, parts in served.items() if not parts)
        self._pairs = cache(lambda name: list(filter(self._could_meet, self._find_pairs(name))))
        self._overlaps = cache(lambda name: list(self._find_overlaps(name)))

    def within(
        self, changed: Sequence[Region], is_settled: Callable[[str, int], bool] = lambda name, depth: False
    ) -> Iterator[str]:
        """The names that matter among those which a changed pattern matches, the widest first.

        Where globs overlap within a name that `is_settled`, only those are given that a pattern spells out.
        """
        found = {each.pattern: 0 for each in changed}
        found |= {f"{_SERVED}{ANY_SERVER}__{each.pattern}": 0 for each in changed if each.is_limit}
        level, depth = list(found), 0
        while level:
            for name in level:
                yield name
                if name.startswith(_SERVED) and "*" in name and not _split(name):
                    yield name.replace("*", "*__*")  # A server's name ends at the first `__`.
            wider, level = level, []
            for name in (each for each in wider if "*" in _opened(each)):
                is_left = self._is_crowded(name) and is_settled(name, depth)
                for overlap, is_limit in self._spelt_out(name) if is_left else self._overlaps(name):
                    self._budget.spend(1)
                    if (limits := found[name] + is_limit) < found.get(overlap, _LIMITS + 1):
                        found[overlap] = limits
                        level.append(overlap)
            depth += 1

    def meeting(self, name: str) -> list[Region]:
        """The regions that may hold a tool within this name, other than by spelling it out."""
        return [
            each.region for each in self._pairs(name) if each.region.is_limit or "*" in each.region.pattern
        ]

    def _is_crowded(self, name: str) -> bool:
        globs = (each for each in self._pairs(name) if "*" in each.text or each.region.is_limit)
        return len({each.region for each in globs if not star_within(each.name, each.text)}) > 1

    def _spelt_out(self, name: str) -> Iterator[Region]:
        near = self._whole.near(opened := _opened(name))
        self._budget.spend(len(near) // 4)
        return (Region(text) for text, _ in near if "*" not in text and star_within(text, opened))

    def _find_pairs(self, name: str) -> Iterator[_Pair]:
        if (parts := _split(name)) and parts[0] == ANY_SERVER:
            for bare, region in self._of_a_server.near(parts[1]):
                yield _Pair(parts[1], bare, region, region.pattern.removesuffix(bare))
            for text, region in self._of_no_server.near(opened := _opened(name)):
                if not star_within(opened, text):
                    yield _Pair(opened, text, region)
        else:
            yield from (_Pair(name, text, region) for text, region in self._whole.near(name))
        if parts:
            for text, region in self._bare.near(parts[1]):
                yield _Pair(parts[1], text, region, f"{_SERVED}{parts[0]}__")
        elif name == "*":
            yield from (_Pair(name, each.pattern, each, f"{_SERVED}{ANY_SERVER}__") for each in self._limits)
        elif "*" in name and (name.startswith(_SERVED) or _SERVED.startswith(name.partition("*")[0])):
            yield from (_Pair(name, f"{_SERVED}*__{each.pattern}", each) for each in self._limits)

    def _could_meet(self, pair: _Pair) -> bool:
        self._budget.spend(3)
        return _could_meet(pair.name, pair.text)

    def _find_overlaps(self, name: str) -> Iterator[Region]:
        for own, text, region, prefix in self._pairs(name):
            yield from (Region(prefix + each, region.is_limit) for each in _meet(own, text, self._budget))


def _opened(name: str) -> str:
    return name.replace(ANY_SERVER, "*")


def _could_meet(one: str, other: str) -> bool:
    """Whether some name fits both. Where both have a `*`, only their starts and their ends can disagree."""
    if "*" not in one or "*" not in other:
        return star_within(one, other) or star_within(other, one)
    (start, *_, end), (other_start, *_, other_end) = one.split("*"), other.split("*")
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return starts_agree and (end.endswith(other_end) or other_end.endswith(end))


def _split(pattern: str) -> tuple[str, str] | None:
    """The server and the bare name, where the pattern leaves no doubt where one ends."""
    server, joint, bare = pattern.removeprefix(_SERVED).partition("__")
    return (server, bare) if pattern.startswith(_SERVED) and joint and "*" not in server else None


def _meet(one: str, other: str, budget: Budget) -> list[str]:
    """Patterns that between them match what both do, where they `_could_meet`."""
    if star_within(one, other):
        return [one]
    if star_within(other, one):
        return [other]

    @cache
    def rest(left: str, right: str) -> frozenset[str]:
        budget.spend(3)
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
