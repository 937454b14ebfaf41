"""Who governs a tool and under which names, also where it is governed more than once."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from tipstaff._base.locks import ForkSafeLock
from tipstaff._engine.governor import Governor
from tipstaff._engine.session import RunSession, Session
from tipstaff._errors import PolicyError
from tipstaff._reading.tool import tool_of
from tipstaff._state.opening import STATE_VARIABLE

GovernorOrPath = Governor | str | os.PathLike[str]

_by_path: WeakValueDictionary[tuple[str, str | None], Governor] = WeakValueDictionary()
_opening = ForkSafeLock()


class Party(NamedTuple):
    """One governor, with the names under which it judges a tool."""

    governor: Governor
    agent: str | None
    session: str | None
    plugin: str | None
    server: str | None

    def check(self) -> None:
        """Refuse an unknown agent or plugin, or a wrong name."""
        engine, server = self.governor._engine, self.server
        if server is not None:
            check_server_name(server)
        engine.current_policy().require(tool_of("", self.agent, self.plugin).agent, self.plugin)

    def filled_from(self, other: "Party") -> "Party":
        return Party._make(theirs if ours is None else ours for ours, theirs in zip(self, other, strict=True))


class Terms:
    """What a user gave to `govern`: a governor or a policy's path, and the names."""

    def __init__(
        self,
        governor: GovernorOrPath,
        *,
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
        server: str | None = None,
        context: Callable[[Any], Mapping[str, Any]] | None = None,
    ) -> None:
        if not (context is None or callable(context)) or inspect.iscoroutinefunction(context):
            raise TypeError("`context` is a function from the run's context to a mapping, and is not async")
        self._context = context
        self.governor = as_governor(governor)
        self.path = None if isinstance(governor, Governor) else os.path.abspath(os.path.expanduser(governor))
        self.names = {"agent": agent, "session": session, "plugin": plugin, "server": server}
        self._parties: tuple[Party, ...] = (Party(self.governor, agent, session, plugin, server),)
        """Each must pass a call. The last is asked first."""
        self.governor._engine.session(session)  # It refuses one that is not text.
        if agent is not None:  # Otherwise a tool that is governed already may bring its own.
            self._parties[0].check()

    def after(self, earlier: Self | None, *, inherit: bool = True) -> Self:
        """These terms, for a tool that is governed already. That is `earlier` itself if they add nothing.

        Terms that only fill in each other's gaps are judged as one, and terms that differ are each judged.
        With `inherit`, terms that differ still take the names that they leave out from the same governor's.
        """
        if earlier is None:
            return self
        parties = list(earlier._parties)
        for new in self._parties:
            if inherit and parties[-1].governor is new.governor:
                new = new.filled_from(parties[-1])
            # `--tools` reads the server from here.
            if new.governor._engine.is_sandbox and new.server is None:
                new = new._replace(server=next((old.server for old in parties if old.server), None))
            agreeing = (n for n, old in enumerate(parties) if new.filled_from(old) == old.filled_from(new))
            if (place := next(agreeing, None)) is None:
                parties.append(new)
            else:
                parties[place] = new.filled_from(parties[place])
        together, context = tuple(parties), self._context or earlier._context
        if together == earlier._parties and context is earlier._context:
            return earlier
        terms = copy(self)
        terms._parties, terms._context = together, context
        return terms

    def named(self, **names: str | None) -> Self:
        """New terms for the same governor and context, with these names in place of the given ones."""
        terms = type(self)(self.governor, **self.names | names, context=self._context)
        terms.path = self.path
        return terms

    def warn(self, subject: str, text: str) -> None:
        """Warn, once for each version of the policy, of something that the gates do not reach."""
        self.governor._engine.current_policy().warn(subject, text)

    def session(
        self, framework_session: str | None = None, *, context: Mapping[str, Any] | None = None
    ) -> Session:
        """The session of a call made now, given the framework's own id for the conversation, if any.

        A run's `context` is stored, and holds for the calls inside a `with` block of the session.
        """
        governor, _, given, _, _ = self._parties[-1]
        id = governor._engine.session(given, framework_session)
        return governor.session(id) if context is None else RunSession(governor._engine, id, context)

    def _slowest_party(self) -> Party:
        """The one whose store may wait longest."""

        def slowness(party: Party) -> tuple[bool, bool]:
            store = party.governor._engine.store
            return store.waits, not store.files

        return max(self._parties, key=slowness)


def as_governor(governor: GovernorOrPath) -> Governor:
    """The `Governor` for a path. One path gives one, so that toolkits share their default session."""
    if isinstance(governor, Governor):
        return governor
    if not isinstance(governor, str | os.PathLike):
        raise TypeError(f"a Governor or the path of a policy is needed, not {type(governor).__name__}")
    key = os.path.abspath(os.path.expanduser(governor)), os.environ.get(STATE_VARIABLE)
    with _opening:
        known = _by_path.get(key)
        if known is not None and (file := known._engine.file) is not None:
            file.current()
            if file.problem:
                raise PolicyError(file.problem)
            return known
        fresh = _by_path[key] = Governor.from_file(governor)
        return fresh


def check_server_name(server: str) -> None:
    if not server or "__" in server or server.endswith("_") or "*" in server:
        raise PolicyError(f"the server name {server!r} cannot be empty, hold '__' or '*', or end in '_'")


def require_unique(names: Iterable[str]) -> None:
    """Refuse two tools with one name. One would shadow the other, and rules cannot tell them apart."""
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise PolicyError(
                f"two tools have the name {name!r}; rename one, or govern each with its own server="
            )
