"""A handle on one conversation's state, which lives in the store."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from tipstaff._approvals.suspension import withdraw_journals
from tipstaff._arguments.snapshot import Snapshot
from tipstaff._audit.record import EventRecord, event
from tipstaff._base.digest import digest
from tipstaff._base.limits import VALUE_BYTES
from tipstaff._base.session_state import Passage, Scope
from tipstaff._engine.engine import Engine, open_sessions, run_context
from tipstaff._engine.history import unfollow
from tipstaff._errors import LimitError
from tipstaff._permission.scope import Names, make_scope
from tipstaff._remember.keeping import is_same_context
from tipstaff._state.store import Store

_MESSAGES_KEPT = 512


class Session:
    """Inside `with`, calls that name no session belong to this one. Leaving the block ends nothing."""

    def __init__(self, engine: Engine, id: str) -> None:
        self._engine, self._id = engine, id

    @property
    def id(self) -> str:
        return self._id

    def trust(self, text: str, *, message_id: str | None = None) -> None:
        """Pass on the user's own words. A new message also starts the spin guard afresh.

        Where a conversation is replayed, `message_id` makes each message count once.
        """
        if not isinstance(text, str):
            raise TypeError(f"trust takes the user's message as text, not {type(text).__name__}")
        if len(text) > VALUE_BYTES:
            raise LimitError(f"The message is larger than the limit of {VALUE_BYTES >> 20} MB.")
        words = Passage("user", "", self._engine.policy.classifier.mask_text(text))
        heard = () if message_id is None else (digest(f"{message_id!r} {text}")[:12],)
        with self._engine.store.transaction("", self._id) as transaction:
            state = transaction.view.session
            if not (heard and heard[0] in state.heard):
                transaction.save(state._replace(runs=(), heard=(*state.heard, *heard)[-_MESSAGES_KEPT:]))
                transaction.add_passages([words])

    def scope(
        self,
        *,
        allowed_tools: Names | None = None,
        deny_tools: Names = (),
        allowed_paths: Names | None = None,
        deny_network: bool = False,
    ) -> None:
        """Restrict this session. The new scope replaces the old one, so an empty one clears it."""
        scope = make_scope(allowed_tools, deny_tools, allowed_paths, deny_network)
        if record := set_scope(self._engine.store, self._id, scope, "program"):
            self._engine.publish(record)

    def end(self) -> None:
        """Forget all about this session, its scope, its budgets and its mark of untrusted content too."""
        unfollow(self._engine.store, self._id)
        self._engine.queue.forget(self._id)
        withdraw_journals(self._engine.store, self._id)
        self._engine.store.end_session(self._id)

    def __enter__(self) -> Self:
        open_sessions.set((*open_sessions.get(), (self._engine, self._id)))
        return self

    def __exit__(self, *exception: object) -> None:
        # Not a token: many tasks may enter one handle at once, and generators leave blocks in any order.
        stack = list(reversed(open_sessions.get()))
        with suppress(ValueError):
            stack.remove((self._engine, self._id))
        open_sessions.set(tuple(reversed(stack)))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    def __repr__(self) -> str:
        return f"Session({self._id!r})"


class RunSession(Session):
    """Inside `with`, calls are judged under this context, whatever another run stores. Enter it only once."""

    def __init__(self, engine: Engine, id: str, context: Mapping[str, Any]) -> None:
        context = plain_context(context)
        if id == engine.default_session:  # Without a conversation's id, it would be shared by every user.
            id = f"{id}-{Snapshot(context).digest()[:16]}"
        super().__init__(engine, id)
        set_context(engine, id, context)
        self._context = context

    def __enter__(self) -> Self:
        self._token = run_context.set((self._id, self._context))
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        run_context.reset(self._token)


def plain_context(context: object) -> Mapping[str, Any]:
    if not isinstance(context, Mapping) or not (snapshot := Snapshot(context)).is_json:
        raise TypeError("a session's context is a mapping of plain data: text, numbers, lists and mappings")
    return snapshot.value  # type: ignore[no-any-return]


def set_context(engine: Engine, session: str, context: Mapping[str, Any]) -> None:
    """A change drops the session's records, which may be another user's."""
    context = plain_context(context)
    # Most requests repeat the context, and then need no lock.
    if is_same_context(engine.store.view("", session).session.context, context):
        return
    with engine.store.transaction("", session) as transaction:
        if not is_same_context((state := transaction.view.session).context, context):
            for name in state.shelves:
                transaction.forget(name)
            transaction.save(state.without_records()._replace(context=context))


def set_scope(store: Store, session: str, scope: Scope, by: str) -> EventRecord | None:
    """The record of the change, if it is one."""
    kept = None if scope == Scope() else scope
    with store.transaction("", session) as transaction:
        state = transaction.view.session
        if state.scope == kept:
            return None
        record = event("scope", by, session=session, scope=kept and Snapshot(kept._asdict()).value)
        transaction.save(state._replace(scope=kept, denials=()))
        transaction.append(record)
    return record
