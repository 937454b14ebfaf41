"""The records that `remember` keeps. A session has one shelf for each name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tipstaff._base.limits import MB

SHELF_RECORDS = 1000
SHELF_BYTES = 4 * MB


class Remembered(NamedTuple):
    key: str
    """A digest."""
    number: int
    """Where its call stands in the order of admission."""
    time: float
    text: str
    """JSON, in ASCII."""


class Shelves(ABC):
    """Records are added and dropped by a store's transaction."""

    @abstractmethod
    def find(self, session: str, name: str, key: str) -> Remembered | None: ...

    @abstractmethod
    def all(self, session: str, name: str) -> Sequence[Remembered]:
        """In no set order."""

    @abstractmethod
    def earliest(self, session: str, name: str) -> float | None:
        """The time of the oldest record."""


Shelf = Mapping[str, Remembered]


class MemoryShelves(Shelves):
    def __init__(self) -> None:
        self.of_session: dict[str, Mapping[str, Shelf]] = {}
        """A session's shelves are replaced whole, so readers need no lock."""

    def find(self, session: str, name: str, key: str) -> Remembered | None:
        return self.of_session.get(session, {}).get(name, {}).get(key)

    def all(self, session: str, name: str) -> Sequence[Remembered]:
        return list(self.of_session.get(session, {}).get(name, {}).values())

    def earliest(self, session: str, name: str) -> float | None:
        return min((record.time for record in self.all(session, name)), default=None)


def with_records(shelf: Shelf, records: Sequence[Remembered]) -> tuple[Shelf, bool]:
    """A new shelf, and whether there was room for every record."""
    new = dict(shelf)
    for record in records:
        if record.key not in new or new[record.key].number <= record.number:
            new[record.key] = record
    dropped = surplus((each.number, each.key, len(each.text)) for each in new.values())
    for key in dropped:
        del new[key]
    return new, not dropped


def surplus(held: Iterable[tuple[int, str, int]]) -> list[str]:
    """The keys to drop, from each record's number, key and size. The newest records stay."""
    newest_first, total = sorted(held, reverse=True), 0
    for place, (_, _, size) in enumerate(newest_first):
        if place == SHELF_RECORDS or (total := total + size) > SHELF_BYTES:
            return [key for _, key, _ in newest_first[place:]]
    return []
