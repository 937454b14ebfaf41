"""The questions that the crossover rule asks of a session's passages. It loads only those that may answer."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from tipstaff._base.session_state import Finder, Passage, Wanted
from tipstaff._crossover.marks import marks_of
from tipstaff._crossover.text import Search, spelling
from tipstaff._reading.reading import Reading

Kinds = tuple[str, ...]
Question = tuple[Kinds, str]
"""Which passages of these kinds hold this value?"""
Names = dict[tuple[str, str], list[str]]
"""The names of records, by the argument that takes an id and by the id."""

USER, RECORDS, LINKS, LEADS = ("user",), ("records",), ("read",), ("leads",)
TRUSTED, LISTED, RESULTS = ("user", "trusted"), ("approved", "fields"), ("untrusted", "read")

# Past this many questions in one call, it is quicker to load all the text once.
QUESTIONS_LOOKED_UP = 128


class Recall:
    """One call's view of the session's passages."""

    def __init__(self, find: Finder) -> None:
        self._find, self._search = find, Search()
        self._batches: dict[Question, tuple[Wanted, ...]] = {}
        self._is_past_limit = False
        self._all_text: dict[Kinds, str] = {}
        self._whole_values: dict[str, set[str]] = {}
        self._names: dict[str, Names] = {}

    def expect(self, questions: Iterable[Question]) -> None:
        """When the first of these is asked, all are looked up together, in one round trip."""
        asked = [] if self._is_past_limit else list(islice(questions, QUESTIONS_LOOKED_UP + 1))
        new = [each for each in asked if each not in self._batches and marks_of(each[1])]
        self._batches |= dict.fromkeys(new, tuple((kind, value) for kinds, value in new for kind in kinds))
        self._is_past_limit |= max(len(asked), len(self._batches)) > QUESTIONS_LOOKED_UP

    def said_by_user(self, value: str, *, link: bool) -> bool:
        return self._finds(USER, value, link=link)

    def path_said_by_user(self, path: str, reading: Reading) -> bool:
        """Whether the user's words hold this path, or another spelling of each file that it may lead to."""

        def said(spellings: Iterable[str]) -> bool:
            # A full stop in the user's words is not the folder `.`.
            return self._said_any([each.lower() for each in spellings if any(map(str.isalnum, each))])

        if said([path]):
            return True
        place, folder = reading.place(path), reading._own_folder()
        return place is not None and all(
            said(_spellings(file, folder)) for file in (place.target, *place.others)
        )

    def named_by_user(self, argument: str, id_: str) -> bool:
        """Whether the user's words hold the name of the record with this id."""
        for text in self._texts(RECORDS, id_):
            if text not in self._names:
                self._names[text] = _names(text)
            if self._said_any(self._names[text].get((argument.lower(), id_), ())):
                return True
        return False

    def trusts(self, value: str, *, link: bool) -> bool:
        return self._is_listed(value) or self._finds(TRUSTED, value, link=link)

    def trusts_host(self, host: str) -> bool:
        return self._is_listed(host) or self._finds(TRUSTED, host, host=True)

    def has_read_link(self, link: str) -> bool:
        return self._finds(LINKS, link, link=True)

    def first_seen_in(self, value: str, *, link: bool = False, host: bool = False) -> str | None:
        """The tool whose result first held the value."""
        search = Search()

        def holds(passage: Passage) -> bool:
            return search.finds(value, passage.text.lower(), link=link, host=host)

        if not (oldest := self._candidates(RESULTS, value, oldest=True)):
            return None
        if holds(oldest[0]):
            return oldest[0].tool
        return next(
            (each.tool for each in self._candidates(RESULTS, value, oldest=False) if holds(each)), None
        )

    def leads_with(self, mark: str) -> Sequence[Passage]:
        # Most marks are in no passage. The batched look-up of the oldest shows that with no further query.
        if not self._candidates(LEADS, mark, oldest=True):
            return ()
        return self._candidates(LEADS, mark, oldest=False)

    def all_text(self, kinds: Kinds) -> str:
        if kinds not in self._all_text:
            self._all_text[kinds] = _joined(self._all(kinds))
        return self._all_text[kinds]

    def _said_any(self, values: Sequence[str]) -> bool:
        self.expect((USER, value) for value in values)
        return any(self.said_by_user(value, link=False) for value in values)

    def _is_listed(self, value: str) -> bool:
        """An approved recipient or a trusted field vouches for its whole value, and no word within it."""
        for text in self._texts(LISTED, value):
            if text not in self._whole_values:
                self._whole_values[text] = set(map(spelling, text.split("\n"))) - {""}
            if value in self._whole_values[text]:
                return True
        return False

    def _finds(self, kinds: Kinds, value: str, *, link: bool = False, host: bool = False) -> bool:
        return any(
            self._search.finds(value, text, link=link, host=host) for text in self._texts(kinds, value)
        )

    def _texts(self, kinds: Kinds, value: str) -> Iterator[str]:
        """The texts that may hold the value. The oldest nearly always does, so the rest are loaded later."""
        if not self._looks_up(kinds, value):
            yield self.all_text(kinds)
        elif oldest := self._candidates(kinds, value, oldest=True):
            yield _joined(oldest)
            yield _joined(each for each in self._candidates(kinds, value, oldest=False) if each not in oldest)

    def _candidates(self, kinds: Kinds, value: str, oldest: bool) -> Sequence[Passage]:
        """Oldest first. The oldest passage that may hold the value is always among them."""
        if not self._looks_up(kinds, value):
            return self._all(kinds)
        wanted = self._batches[kinds, value] if oldest else tuple((kind, value) for kind in kinds)
        return [passage for passage in self._find(wanted, oldest) if passage.kind in kinds]

    def _looks_up(self, kinds: Kinds, value: str) -> bool:
        if (kinds, value) not in self._batches:
            self.expect([(kinds, value)])
        return not self._is_past_limit and (kinds, value) in self._batches

    def _all(self, kinds: Kinds) -> Sequence[Passage]:
        return self._find(tuple((kind, "") for kind in kinds), False)


def _joined(passages: Iterable[Passage]) -> str:
    return "\n\n".join(passage.text for passage in passages).lower()


def _names(records: str) -> Names:
    names: Names = {}
    for line in filter(None, records.split("\n")):
        target, record, name = [*line.split("\t", 2), "", ""][:3]
        names.setdefault((target, record), []).append(name.strip())
    return names


def _spellings(file: str, folder: str) -> Iterator[str]:
    """How a person writes a resolved path: whole, from the tool's folder, or from the home folder."""
    yield file
    for start, prefixes in ((folder, ("", "./")), (os.path.expanduser("~"), ("~/",))):
        inside = file.removeprefix(f"{os.path.realpath(start)}/")
        if inside != file:
            yield from (prefix + inside for prefix in prefixes)
