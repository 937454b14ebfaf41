"""A session's passages in memory, and their index."""

from collections.abc import Sequence
from itertools import islice

from tipstaff._base.session_state import Passage, Wanted
from tipstaff._crossover.marks import Index, index_of, marks_of
from tipstaff._state import retention


class Held:
    __slots__ = ("index", "number", "passage")

    def __init__(self, passage: Passage, number: int) -> None:
        self.passage, self.number = passage, number
        self.index: Index | None = None
        """Until it is made, the passage may hold any value."""

    def make_index(self) -> None:
        """It takes a while, so it is done once the store's lock is free again."""
        self.index = index_of(self.passage.text)


class Passages:
    __slots__ = ("_added", "_by_kind", "size")

    def __init__(self) -> None:
        self._by_kind: dict[str, dict[Passage, Held]] = {}
        self.size = self._added = 0

    def add(self, passages: Sequence[Passage]) -> list[Held]:
        """Gives those that are new."""
        new = []
        for passage in passages:
            kept = self._by_kind.setdefault(passage.kind, {})
            if passage not in kept and retention.fits(size := retention.size_of(passage)):
                kept[passage] = Held(passage, self._added)
                new.append(kept[passage])
                self.size += size
                self._added += 1
        if self.size > retention.PASSAGE_BYTES:
            every = _in_order({held for kept in self._by_kind.values() for held in kept.values()})
            sizes = ((passage, passage.kind, retention.size_of(passage)) for passage in every)
            for passage, size in retention.evicted(sizes, self.size):
                del self._by_kind[passage.kind][passage]
                self.size -= size
        return new

    def holders(self, wanted: Sequence[Wanted], oldest: bool) -> Sequence[Passage]:
        found: set[Held] = set()
        for kind, value in wanted:
            if kept := self._by_kind.get(kind):
                marks, left = marks_of(value), list(kept.values())
                for mark in marks:
                    left = [held for held in left if held.index is None or mark.is_in(held.index)]
                found.update(islice(left, 1 if oldest and marks else None))
        return _in_order(found)


def _in_order(found: set[Held]) -> tuple[Passage, ...]:
    return tuple(held.passage for held in sorted(found, key=lambda held: held.number))
