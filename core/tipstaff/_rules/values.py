"""Tests on one plain value.

Like every pattern, each has two answers. `covers` is true where the value certainly matches, and
`may_match` also where it is in doubt.
"""

import math
import operator
import re
from collections.abc import Iterator
from decimal import Decimal
from fnmatch import translate
from functools import cached_property
from typing import Any

from tipstaff._rules.branches import anchored_branches

_NUMERIC = re.compile(r"[-+]?(?:\d{1,300}(?:\.\d{0,300})?|\.\d{1,300})(?:[eE][-+]?\d{1,3})?", re.A)
_ANY_LITERAL, _ANY_NUMBER, _ANY_FLAG = object(), object(), object()
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def as_number(value: object) -> int | float | None:
    if isinstance(value, str) and _NUMERIC.fullmatch(value):
        if value.lstrip("+-").isdigit():
            return int(value)
        # Text that a float rounds could lie on the other side of a bound.
        return number if Decimal(repr(number := float(value))) == Decimal(value) else None
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return value
    return None


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) else str(value) if type(value) in (int, float) else None


def _loose(text: str) -> str:
    return text.strip().casefold()


class OneOf:
    def __init__(self, options: list[Any]) -> None:
        for option in options:
            if not isinstance(option, str | bool) and as_number(option) is None:
                raise ValueError(
                    "a value to compare with must be text, a number, true or false; "
                    "test what is nested with a dotted name, and what may be absent with `optional: true`"
                )
        self._texts = {option for option in options if isinstance(option, str)}
        self._flags = {option for option in options if isinstance(option, bool)}
        self._numbers = {option for option in options if not isinstance(option, str | bool)}
        self._loose = set(map(_loose, self._texts))

    @cached_property
    def _numeric_texts(self) -> set[int | float]:
        return {number for text in self._texts if (number := as_number(text)) is not None}

    def keys(self) -> list[object]:
        """What it is filed under. A value that it may match has one of these among its `keys_of`."""
        kinds = [_ANY_LITERAL] + [_ANY_NUMBER] * bool(self._numbers) + [_ANY_FLAG] * bool(self._flags)
        return [*kinds, *self._loose, *self._numbers, *self._numeric_texts]

    def covers(self, value: object) -> bool:
        if isinstance(value, bool):
            return value in self._flags
        return as_text(value) in self._texts or (bool(self._numbers) and as_number(value) in self._numbers)

    def may_match(self, value: object) -> bool:
        if isinstance(value, bool):
            return value in self._flags or bool(self._numbers) or str(value).lower() in self._loose
        text = as_text(value)
        # Tools disagree on what "no", "false" or 0 means for a flag.
        if text is None or self._flags or _loose(text) in self._loose:
            return True
        if self._numbers and ((number := as_number(value)) is None or number in self._numbers):
            return True
        return text is not value and value in self._numeric_texts


def keys_of(value: object, with_doubt: bool) -> Iterator[object]:
    """The keys of each `OneOf` that covers the value, or `with_doubt` of each that may match it."""
    if isinstance(value, bool):
        yield _ANY_FLAG
        yield from (_ANY_NUMBER, str(value).lower()) if with_doubt else ()
    elif (text := as_text(value)) is None:
        yield from (_ANY_LITERAL,) if with_doubt else ()
    else:
        yield from (_loose(text), number := as_number(value))
        if with_doubt:
            yield from (_ANY_FLAG, _ANY_NUMBER) if number is None else (_ANY_FLAG,)


class Bound:
    def __init__(self, name: str, limit: object) -> None:
        if (number := as_number(limit)) is None:
            raise ValueError(f"{name!r} needs a number, not {limit!r:.40}")
        self._compare, self._limit = COMPARISONS[name], number

    def covers(self, value: object) -> bool:
        return (number := as_number(value)) is not None and self._compare(number, self._limit)

    def may_match(self, value: object) -> bool:
        return (number := as_number(value)) is None or self._compare(number, self._limit)


def is_empty_range(test: dict[str, Any]) -> bool:
    bounds = {name: as_number(test[name]) or 0 for name in COMPARISONS if name in test}
    return any(
        bounds[low] > bounds[high] or (bounds[low] == bounds[high] and (low, high) != ("gte", "lte"))
        for low in bounds.keys() & {"gt", "gte"}
        for high in bounds.keys() & {"lt", "lte"}
    )


class Glob:
    def __init__(self, text: str) -> None:
        self.text = text

    def literal_ends(self) -> tuple[str, str]:
        """How a text that it may match must start and end, once that is case-folded."""
        literals = re.split(r"[*?\[\]]", self.text.casefold())
        return literals[0], literals[-1]

    @cached_property
    def _exact(self) -> re.Pattern[str]:
        return re.compile(translate(self.text))

    @cached_property
    def _any_case(self) -> re.Pattern[str]:
        return re.compile(translate(self.text.casefold()))

    def covers(self, value: object) -> bool:
        return (text := as_text(value)) is not None and bool(self._exact.match(text))

    def may_match(self, value: object) -> bool:
        text = as_text(value)
        return text is None or bool(self._exact.match(text) or self._any_case.match(_loose(text)))


class Regex:
    """Without `^` or `$`, a match on part of the text is in doubt: enough for a deny, not for an allow."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._exact = _compile(text, case_sensitive=True)

    @cached_property
    def _any_case(self) -> Any:
        return _compile(self.text, case_sensitive=False)

    @cached_property
    def _anchored(self) -> Any:
        branches = anchored_branches(self.text)
        return branches and _compile(branches, case_sensitive=True)

    def covers(self, value: object) -> bool:
        if (data := _utf8(as_text(value))) is None:
            return False
        return bool((self._anchored and self._anchored.search(data)) or self._exact.fullmatch(data))

    def may_match(self, value: object) -> bool:
        if (data := _utf8(as_text(value))) is None:
            return True
        return bool(self._exact.search(data) or self._any_case.search(data.decode().strip().encode()))


def _compile(regex: str, case_sensitive: bool) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.case_sensitive = False, True, case_sensitive
    try:
        return re2.compile(regex.encode(), options)
    except re2.error as error:
        raise ValueError(f"{regex!r:.80} is not an RE2 pattern: {error.args[0].decode()}") from None


def _utf8(text: str | None) -> bytes | None:
    try:
        return None if text is None else text.encode()
    except UnicodeEncodeError:
        return None
