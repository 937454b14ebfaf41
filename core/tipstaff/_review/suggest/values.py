"""Drafts rules on a tool's arguments from the values that they were seen to take."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from tipstaff._reading.hosts import read_host
from tipstaff._reading.inference import _words
from tipstaff._reading.reading import Reading
from tipstaff._reading.values import MISSING, parts_of
from tipstaff._review.sandbox import Sandbox
from tipstaff._review.suggest.evidence import Seen
from tipstaff._review.suggest.lookalikes import likely_test
from tipstaff._review.suggest.places import area_of, path_patterns
from tipstaff._rules.addresses import read_addresses
from tipstaff._rules.values import as_number

_CHOICES = 8
_EXACT_CHOICES = 20
_NOVELTY = 0.1
"""Where a larger share of the calls had a value of their own, the next call is likely to have one too."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SHORT = 80
_DEPTH = 3
_ARGUMENTS = 32


class Draft(NamedTuple):
    rule: dict[str, Any]
    prompts: int
    narrower: Callable[[], Iterable["Draft"]] = tuple
    """What to try where this one would cover a rejected call."""


class _Read(NamedTuple):
    seen: Seen
    reading: Reading
    meant: dict[str, str]


class _Unreadable(Exception):
    pass


def argument_drafts(sandbox: Sandbox, calls: Sequence[Seen]) -> Iterator[Draft]:
    """One rule for each set of folders, hosts, kinds of SQL, operations and recipients."""
    groups: dict[object, list[_Read]] = {}
    readings = [
        Reading(seen.args, seen.profile, root=sandbox.root, tool_root=seen.tool.root) for seen in calls
    ]
    likely = _likely(readings)
    for seen, reading in zip(calls, readings, strict=True):
        meant = likely | _meant(reading)
        try:
            key = tuple((name, _coarse(kind, name, reading)) for name, kind in meant.items())
        except _Unreadable:
            continue
        groups.setdefault(key, []).append(_Read(seen, reading, meant))
    for group in groups.values():
        yield from _drafts(group, exactly=False)


def _meant(reading: Reading) -> dict[str, str]:
    """The arguments that the profile gives a meaning, and the test that suits each."""
    profile = reading.profile
    kinds = {
        "in": (*profile.operation, *profile.recipients),
        "path": (*profile._paths, *filter(None, [profile.cwd])),
        "host": profile.url,
        "sql": profile.sql,
    }
    return {name: kind for kind, names in kinds.items() for name in names}


def _likely(readings: Sequence[Reading]) -> dict[str, str]:
    """The other arguments that seem to be hosts or paths, in any of the calls."""
    values: dict[str, list[Any]] = {}
    for reading in readings:
        meant = _meant(reading)
        for name in dict.fromkeys(_leaves(reading.args, "")):
            if name not in meant:
                values.setdefault(name, []).extend(parts_of(reading.value(name)))
    return {name: kind for name, each in values.items() if (kind := likely_test(name, each))}


def _parts(kind: str, name: str, reading: Reading) -> list[Any]:
    parts: list[Any] = []
    for value in parts_of(reading.value(name)):
        if kind == "in":
            parts.append(value if _is_choice(value) else None)
        elif not isinstance(value, str):
            parts.append(None)
        elif kind == "path":
            parts.append((place := reading.place(value)) and place.target)
        elif kind == "host":
            parts.append(read_host(value))
        else:
            statements = reading.statements(value)
            parts += [kind for each in statements for kind in each.kinds] if statements else [None]
    if None in parts:
        raise _Unreadable
    return parts


def _coarse(kind: str, name: str, reading: Reading) -> frozenset[Any]:
    parts = _parts(kind, name, reading)
    return frozenset(area_of(part, reading.root) for part in parts) if kind == "path" else frozenset(parts)


def _drafts(group: Sequence[_Read], *, exactly: bool) -> Iterator[Draft]:
    _, first, meant = group[0]
    when: dict[str, Any] = {}
    for name, kind in meant.items():
        parts = {part for each in group for part in _parts(kind, name, each.reading)}
        options = (
            path_patterns(parts, first.root, exactly=exactly) if kind == "path" else sorted(parts, key=str)
        )
        if options is None or len(options) > _EXACT_CHOICES:
            return
        if not options:
            # It was left out, so no value is known to be fine, and a rule silent on it would allow any.
            when[name] = {"eq": "", "optional": True}
        elif kind == "sql" and options != ["read"] and len(group) > 1:
            return  # Any write at all is too much to draw from a few.
        elif kind == "sql" and options != ["read"]:
            when[name] = first.value(name)
        else:
            when[name] = _test(kind, options)
    altered = {name for each in group for name in each.seen.altered}
    names = dict.fromkeys(name for each in group for name in _leaves(each.seen.args, ""))
    for name in list(names)[:_ARGUMENTS]:
        is_free = name not in meant and name.partition(".")[0] not in altered
        if is_free and (test := _free_test(name, group, exactly)) is not None:
            when[name] = test
    rule = {"allow": group[0].seen.tool.name, **({"when": when} if when else {})}
    narrower = partial(_one_by_one, group) if exactly else partial(_drafts, group, exactly=True)
    yield Draft(rule, sum(each.seen.count for each in group), narrower)


def _one_by_one(group: Sequence[_Read]) -> Iterator[Draft]:
    for each in group if len(group) > 1 else ():
        yield from _drafts([each], exactly=True)


def _test(kind: str, options: list[Any]) -> Any:
    one = options[0] if len(options) == 1 else options
    looks_like_bound = str(one).startswith(("<", ">"))
    return one if kind == "in" and not looks_like_bound else {kind: one}


def _leaves(value: Any, name: str) -> Iterator[str]:
    for part in parts_of(value):
        if not isinstance(part, dict):
            yield name
        elif name.count(".") < _DEPTH:
            for key, item in part.items():
                if key and "." not in key:
                    yield from _leaves(item, f"{name}.{key}" if name else key)


def _free_test(name: str, group: Sequence[_Read], exactly: bool) -> Any:
    """A range for a number and a list for a choice. Ids, dates and prose keep changing, so get none."""
    counts: Counter[tuple[type, Any]] = Counter()
    calls, has_gap = 0, False
    for seen, reading, _ in group:
        given = reading.value(name)
        parts = parts_of(given)
        if not all(map(_is_choice, parts)):
            return None
        has_gap |= not parts or given is MISSING or (isinstance(given, list) and None in given)
        counts.update(dict.fromkeys(((type(part), part) for part in parts), seen.count))
        calls += seen.count
    values = [value for _, value in counts]
    is_id = _words(name)[-1:] in (["id"], ["ids"], ["number"])
    test: Any
    if all(type(value) in (int, float) for value in values) and not is_id:
        test = {"gte": min(values) if exactly else min(0, *values), "lte": max(values)}
    elif exactly and len(values) <= _EXACT_CHOICES:
        test = _test("in", sorted(values, key=str))
    elif all(isinstance(value, str) and read_addresses(value) for value in values):
        test = _test("in", sorted(values))  # Never any address, whether or not a profile says it is one.
    elif is_id or any(isinstance(value, str) and _DATE.match(value) for value in values):
        return None
    elif len(values) <= _CHOICES and list(counts.values()).count(1) <= _NOVELTY * calls:
        if {value for value in values if type(value) is bool} == {True, False}:
            return None
        test = _test("in", sorted(values, key=str))
    else:
        return None
    if not has_gap:
        return test
    return {**(test if isinstance(test, dict) else {"in": parts_of(test)}), "optional": True}


def _is_choice(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _SHORT and value.isprintable()
    return isinstance(value, bool) or as_number(value) is not None
