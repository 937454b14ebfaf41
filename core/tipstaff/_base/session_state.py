"""What is known about a session. Values are immutable, so a snapshot needs no copy or lock."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

NOTHING: Mapping[str, Any] = MappingProxyType({})
_SHELLS_KEPT = 32


class Scope(NamedTuple):
    allowed_tools: tuple[str, ...] | None = None
    deny_tools: tuple[str, ...] = ()
    allowed_paths: tuple[str, ...] | None = None
    deny_network: bool = False


class Run(NamedTuple):
    """An admitted call, as the spin guard remembers it."""

    id: str
    call: str
    """A digest of the agent, tool and arguments."""
    result: str | None
    """A digest of the result, or None while the tool runs."""
    time: float
    like_call: str = ""
    """A digest that calls share which differ only in what shows no progress. Empty where it is `call`."""
    like_result: str = ""
    """The same for the result."""
    wait: float = 0
    """How many seconds the call meant to wait."""
    stale: int = 0
    """How many runs in a row were like this one, with nothing new between them."""


class SessionState(NamedTuple):
    # Safe to drop once the session is idle.
    runs: tuple[Run, ...] = ()
    denials: tuple[tuple[str, float], ...] = ()
    """The rate limit's key and the time, for each recent refusal."""
    remembered: tuple[str, ...] = ()
    """Digests of what a person approved for the whole session."""
    # Kept until the session ends, since dropping any of these could loosen a verdict.
    context: Mapping[str, Any] = NOTHING
    scope: Scope | None = None
    untrusted: str | None = None
    """The first tool that returned untrusted content."""
    folders: Mapping[str, str | None] = NOTHING
    """Where each persistent shell stands. None where that cannot be known."""
    labels_read: tuple[str, ...] = ()
    labelled_copies: Mapping[str, str] = NOTHING
    """The label that each copied or moved path carries."""
    heard: tuple[str, ...] = ()
    """Digests of the ids of user messages that were already trusted."""
    receipts: tuple[str, ...] = ()
    """A digest for each call that has spent its budgets, and that the framework will start again."""
    lookups: int = 0
    """How many calls have been admitted whose results are remembered."""
    shelves: Mapping[str, str] = NOTHING
    """Each `remember` name that has records, with a digest of the settings that they were kept under."""
    incomplete: tuple[str, ...] = ()
    """The `remember` names of which a record has been dropped."""

    def with_folder(self, shell: str, folder: str | None) -> "SessionState":
        """Shells that were restarted long ago make room."""
        others = [item for item in self.folders.items() if item[0] != shell]
        return self._replace(folders=dict([*others[-_SHELLS_KEPT:], (shell, folder)]))

    def with_incomplete(self, *names: str) -> "SessionState":
        return self._replace(incomplete=tuple(dict.fromkeys((*self.incomplete, *names))))

    def without_records(self) -> "SessionState":
        return self.with_incomplete(*self.shelves)._replace(shelves=NOTHING)

    def when_idle(self) -> "SessionState":
        return self.without_records()._replace(runs=(), denials=(), remembered=(), heard=(), receipts=())


class Passage(NamedTuple):
    """Text that the crossover rule may need later. Dropping one can only lead to an ask."""

    kind: Literal["user", "approved", "trusted", "untrusted", "read", "fields", "records", "leads"]
    tool: str
    text: str


Wanted = tuple[str, str]
"""A kind of passage, and a value to look for in those of that kind."""
Finder = Callable[[tuple[Wanted, ...], bool], Sequence[Passage]]
"""A store's `holders`, for one session."""


def no_passages(wanted: tuple[Wanted, ...], oldest: bool) -> Sequence[Passage]:
    return ()


class View(NamedTuple):
    """All the stored state that one verdict depends on, apart from passages, records and budgets."""

    paused: bool
    session: SessionState
