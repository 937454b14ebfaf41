"""The public face of the engine."""

from __future__ import annotations

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, TypeVar, overload

from tipstaff._approvals.request import Approver
from tipstaff._arguments.binding import Values, rebound, with_defaults
from tipstaff._arguments.generated import own_copy
from tipstaff._base import threads
from tipstaff._decision import Decision
from tipstaff._engine import drivers, refusals
from tipstaff._engine.approvals import Approvals
from tipstaff._engine.engine import Engine
from tipstaff._engine.functions import govern_function
from tipstaff._engine.life import Attempt
from tipstaff._engine.session import Session, set_context
from tipstaff._engine.visibility import is_visible
from tipstaff._errors import PolicyError, announce
from tipstaff._files.document import Document
from tipstaff._files.watched import empty_policy
from tipstaff._reading.tool import Tool, tool_of
from tipstaff._state.opening import STATE_VARIABLE, default_url, open_store, policy_root
from tipstaff._state.store import Store

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def store_for(state: str | None, default: str) -> Store:
    return open_store(state or os.environ.get(STATE_VARIABLE) or default)


class Governor:
    """Decides allow, ask or deny for each tool call. Make one with `from_file` or `from_dict`."""

    def __init__(self, engine: Engine) -> None:
        if not isinstance(engine, Engine):
            raise TypeError("make a Governor with Governor.from_file(path) or Governor.from_dict(data)")
        if not (engine.approver is None or callable(engine.approver)):
            raise TypeError("an approver is a function that takes the request")
        self._engine = engine

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        approver: Approver | None = None,
        state: str | None = None,
        providers: Sequence[object] = (),
    ) -> Self:
        """An edit to the file governs the next call. State is kept in `.tipstaff/` beside it by default."""
        root = policy_root(path)
        store = store_for(state, default_url(root))
        engine = Engine(os.path.expanduser(path), root, store, approver, tuple(providers))
        if problem := empty_policy(engine.file):
            announce(problem)
        return cls(engine)

    @classmethod
    def from_dict(
        cls,
        data: Mapping[str, Any],
        root: str | os.PathLike[str] = ".",
        approver: Approver | None = None,
        state: str | None = None,
        providers: Sequence[object] = (),
    ) -> Self:
        """Relative paths start at `root`. State is kept in memory by default."""
        from tipstaff._policy.plain import plain_policy

        if not isinstance(data, Mapping):
            raise PolicyError(f"policy: a mapping of keys to values is needed, not {type(data).__name__}")
        document = Document(plain_policy(data), "policy")
        folder = os.path.realpath(os.path.expanduser(root))
        return cls(Engine(document, folder, store_for(state, "memory"), approver, tuple(providers)))

    def check(
        self,
        tool: str,
        args: Mapping[str, Any],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> Decision:
        """The verdict that this call would get now. It asks nobody and changes nothing."""
        engine = self._engine
        asked, session = tool_of(tool, agent, plugin), engine.session(session)
        try:
            if known := engine.catalogue.find(asked):
                asked, args = known.tool, known.bound(args)
            return engine.judge(asked, args, session).decision()
        except Exception as error:
            return refusals.fault(tool, error, engine.policy).decision

    def call(
        self,
        tool: str,
        fn: Callable[..., T],
        args: Mapping[str, Any],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> T:
        """`fn(**args)`, redacted, if the gates let it run. Otherwise raises `ToolDenied`."""
        attempt = self._attempt(tool_of(tool, agent, plugin), fn, args, session)
        return drivers.call(attempt, lambda args: fn(**args))

    @overload
    async def acall(
        self,
        tool: str,
        fn: Callable[..., Awaitable[T]],
        args: Mapping[str, Any],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> T: ...
    @overload
    async def acall(
        self,
        tool: str,
        fn: Callable[..., T],
        args: Mapping[str, Any],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> T: ...
    async def acall(
        self,
        tool: str,
        fn: Callable[..., Any],
        args: Mapping[str, Any],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> Any:
        """As `call`, without blocking the event loop on a person or the store."""
        attempt = self._attempt(tool_of(tool, agent, plugin), fn, args, session)
        return await drivers.acall(attempt, lambda args: fn(**args))

    @overload
    def tool(self, fn: F, /) -> F: ...
    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        agent: str | None = None,
        plugin: str | None = None,
        hidden: Iterable[str] = (),
        on_denied: Literal["raise", "return"] = "raise",
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        fn: Any = None,
        /,
        *,
        name: str | None = None,
        agent: str | None = None,
        plugin: str | None = None,
        hidden: Iterable[str] = (),
        on_denied: Literal["raise", "return"] = "raise",
    ) -> Any:
        """A decorator that governs a function, sync or async, under its own name.

        `hidden` names parameters that the program fills, which are neither judged nor logged. A well-known
        framework's context needs no naming. With `on_denied="return"`, a refusal is the result, as text.
        """
        if on_denied not in ("raise", "return"):
            raise PolicyError(f"`on_denied` is 'raise' or 'return', not {on_denied!r}")
        if isinstance(hidden, Iterator):  # One decorator may serve several functions.
            hidden = list(hidden)
        if fn is None:
            return partial(
                self.tool, name=name, agent=agent, plugin=plugin, hidden=hidden, on_denied=on_denied
            )
        if not callable(fn) or inspect.isclass(fn):
            raise TypeError(
                "`tool` decorates a function; put it beneath a framework's own decorator, and give another "
                "name as `tool(name=...)`"
            )
        tool = tool_of(name or fn.__name__, agent, plugin)
        return govern_function(self._engine, fn, tool, hidden, for_model=on_denied == "return")

    def visible(
        self,
        names: Iterable[str],
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
    ) -> list[str]:
        """The names that a model may be shown: all but those that no arguments could get past the policy."""
        engine, listed = self._engine, [names] if isinstance(names, str) else names

        def is_shown(name: str) -> bool:
            tool = tool_of(name, agent, plugin)
            if known := engine.catalogue.governed.get((tool.agent, name.casefold())):
                tool = tool._replace(aliases=known.tool.aliases, fingerprint=known.tool.fingerprint)
            return is_visible(engine, tool, engine.session(session))

        return list(filter(is_shown, listed))

    def session(self, id: str | None = None, context: Mapping[str, Any] | None = None) -> Session:
        """The session of that id, or the current one. A `context` replaces the one that it had."""
        if id is None and context is not None:
            raise TypeError("a context outlives its `with` block, so it needs a session id of its own")
        id = self._engine.session(id)
        if context is not None:
            set_context(self._engine, id, context)
        return Session(self._engine, id)

    @property
    def approvals(self) -> Approvals:
        """Lists and answers the requests that wait in the queue."""
        return Approvals(self._engine)

    def pause(self, agent: str) -> None:
        """Deny all of this agent's calls, in every process that shares the state. `"*"` is every agent."""
        self._engine.store.set_paused(tool_of("", agent, None).agent, True, "program")
        policy = self._engine.policy
        if agent != "*" and policy.agent(agent) is None:
            announce(f"paused, but {policy.unknown_agent(agent)}")

    def resume(self, agent: str) -> None:
        self._engine.store.set_paused(tool_of("", agent, None).agent, False, "program")

    def close(self) -> None:
        """Stop background work and release the store's connections."""
        threads.finish(self._engine.store)
        self._engine.close()

    def __deepcopy__(self, memo: object) -> Self:
        # A copied tool must share its counts and pauses with the original.
        return self

    def _attempt(self, tool: Tool, fn: Callable[..., Any], args: Values, session: str | None) -> Attempt:
        engine = self._engine
        engine.catalogue.note_use(tool)
        return Attempt(
            engine, tool, own_copy(with_defaults(fn, args)), engine.session(session), partial(rebound, fn)
        )
