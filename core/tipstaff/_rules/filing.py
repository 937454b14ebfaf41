"""An index for each kind of test: it finds the patterns that could match the parts of a value.

`with_doubt` asks for those that `may_match`, as a deny needs. Without it, those that `covers` are enough.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from tipstaff._reading.branch import Branch, Found
from tipstaff._reading.hosts import HostPattern
from tipstaff._reading.path_index import PathIndex
from tipstaff._rules.values import Glob, OneOf, as_text, keys_of


class Filing(Protocol):
    def add(self, pattern: Any, number: int, /) -> None: ...
    def find(self, parts: Sequence[Any], with_doubt: bool, /) -> Found: ...


class Values:
    def __init__(self) -> None:
        self._literals: dict[object, set[int]] = {}
        self._globs = Branch()

    def add(self, pattern: OneOf | Glob, number: int) -> None:
        if isinstance(pattern, Glob):
            self._globs.file(number, *pattern.literal_ends())
        else:
            for key in pattern.keys():  # noqa: SIM118
                self._literals.setdefault(key, set()).add(number)

    def find(self, parts: Sequence[Any], with_doubt: bool) -> Found:
        keys = {key for part in parts for key in keys_of(part, with_doubt)}
        found = [self._literals[key] for key in keys if key in self._literals]
        if self._globs.inside:
            texts = list(map(as_text, parts))
            if with_doubt and None in texts:
                return [*found, self._globs.inside]
            folded = [text.casefold() for text in texts if text]
            found += self._globs.fitting([*folded, *map(str.strip, folded)])
        return found


class Hosts:
    def __init__(self) -> None:
        self._names = Branch()

    def add(self, pattern: HostPattern, number: int) -> None:
        self._names.file(number, end=pattern._host or pattern._suffix or "")

    def find(self, parts: Sequence[str], with_doubt: bool) -> Found:
        return self._names.fitting(parts)


class Paths:
    def __init__(self) -> None:
        self._index = PathIndex()

    def add(self, pattern: Any, number: int) -> None:
        self._index.add(pattern._pattern, number)

    def find(self, parts: Sequence[Any], with_doubt: bool) -> Found:
        return self._index.find([(place, is_tree) for place, is_tree, _ in parts], parts[0][2], with_doubt)


class Commands:
    def __init__(self) -> None:
        from tipstaff._reading.shell.pattern_index import CommandIndex

        self._index = CommandIndex()

    def add(self, pattern: Any, number: int) -> None:
        self._index.add(pattern._pattern, number)

    def find(self, parts: Sequence[Any], with_doubt: bool) -> Found:
        return self._index.find([command.part for command in parts], parts[0].root, with_doubt)
