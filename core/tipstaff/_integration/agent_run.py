"""What ties calls to one run of an agent: its session, its context, its user's words and its questions."""

import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from tipstaff._approvals.one_question import Asking, OneQuestion
from tipstaff._approvals.request import Answer, ApprovalRequest
from tipstaff._arguments.binding import Arguments
from tipstaff._base.printable import printable
from tipstaff._decision import ToolDenied
from tipstaff._engine import drivers, history, questions
from tipstaff._engine.inside import is_inside_tool
from tipstaff._engine.life import Attempt
from tipstaff._engine.refusals import fault
from tipstaff._engine.session import Session
from tipstaff._errors import StateError, TipstaffError
from tipstaff._integration.governance import Governance, OnEdit, check_servers
from tipstaff._integration.terms import Terms, require_unique
from tipstaff._state.off_loop import lane_for, off_loop
from tipstaff._state.store import Store

T = TypeVar("T")
_log = logging.getLogger("tipstaff")
_NO_CONTEXT = (
    "The run's context cannot be used (%s: %s). Check the `context` function, and give the context to every "
    "run, also to one that resumes."
)
_TOO_LATE = "A call to %s was rejected after it had run on an earlier approval."
_UNJUDGED = "It could not be judged, because the run's context cannot be used."


class AgentRun:
    """`session` is the framework's id for the conversation. `run_context` goes to the terms' `context`.

    It keeps nothing, so an integration can make one in each of its hooks.
    """

    def __init__(self, terms: Terms, session: object = None, run_context: Any = None) -> None:
        self._terms, self._run_context = terms, run_context
        self._id = None if session is None else str(session)

    def session(self) -> Session:
        """The run's session, to enter once. It stores the context, and raises if that cannot be used."""
        return self._session(self._terms)

    def enter(self, governance: Governance, args: object) -> AbstractContextManager[object]:
        """As `session`, for one call, which is refused where the context cannot be used."""
        try:
            for engine, _, given in governance._enrolments:
                if (session := engine.session(given, self._id)) in engine.unmarked:
                    history.follow(engine, session, has_results=True)
            return self._setting(governance)
        except StateError as error:
            raise fault(governance.name, error, self._terms.governor._engine.policy) from None
        except Exception as error:
            _log.error(_NO_CONTEXT, type(error).__name__, error)
            governance.refuse(args, _UNJUDGED, session=self._id)

    async def hear(self, text: str, message_id: str | None = None) -> None:
        """Trust the user's words, unless this agent was started by a governed tool."""
        if is_inside_tool():
            return
        try:
            await self._waiting(lambda: self.session().trust(text, message_id=message_id), reads=text)
        except Exception as error:  # Less trust only means more asks, so the run can go on.
            _log.error("The user's words were not recorded: %s", error)

    async def start(self, *, has_results: bool) -> None:
        """Call it before a run's first tool call, and again at will.

        `has_results` says that the conversation holds tool results already, or may, as on a provider's side.
        """

        def follow() -> None:
            for party in self._terms._parties:
                engine = party.governor._engine
                with suppress(StateError):  # Each call tries again, and is refused while that fails.
                    history.follow(engine, engine.session(party.session, self._id), has_results)

        await self._waiting(follow)

    async def shown(self, governances: Iterable[Governance]) -> list[Governance]:
        """Those to show the model on this turn."""
        governances = list(governances)
        require_unique(each._called for each in governances)
        return await self._waiting(self.visible, governances)

    def visible(self, governances: list[Governance]) -> list[Governance]:
        check_servers(governances)
        try:
            with self.session():
                return [each for each in governances if each.is_visible()]
        except Exception:  # A call to any of the tools meets the same fault, and reports it.
            return [each for each in governances if each.is_declared()]

    async def call(
        self,
        governance: Governance,
        function: Callable[..., Any],
        arguments: Arguments,
        *,
        question: OneQuestion | None = None,
        on_edit: OnEdit | None = None,
    ) -> Any:
        """As `Governance.acall`. A sub-agent that the tool starts works in the same session and context."""
        suspend = None if question is None else Asking.each(question)
        if self._terms._context is None and not any(each.engine.unmarked for each in governance._enrolments):
            session = self.enter(governance, arguments.values)  # It needs no store.
        else:
            session = await self._waiting(self.enter, governance, arguments.values)
        with session:
            return await governance.acall(function, arguments, suspend=suspend, on_edit=on_edit)

    async def invalid(self, tool: Governance | str, args: object, problem: str) -> None:
        """As `Governance.invalid`. `tool` may be a name that the model has made up.

        A call that was turned away because its tool is hidden gets the refusal that hid the tool.
        """

        def count() -> None:
            governance = Governance(self._terms, tool, listed=False) if isinstance(tool, str) else tool
            with self.enter(governance, args):
                if isinstance(args, dict) and not isinstance(tool, str) and not governance.is_visible():
                    governance.call(_never, Arguments(args))
                governance.invalid(args, problem)

        await self._waiting(count, reads=args)

    async def ask_ahead(
        self, governance: Governance, arguments: Arguments, key: str
    ) -> ApprovalRequest | None:
        """For a framework that asks before it calls the tool: the question to put, which is now pending."""
        return await self._about(questions.ask_ahead, governance, arguments, OneQuestion(key, None, _ahead))

    async def was_asked(self, governance: Governance, arguments: Arguments, key: str) -> bool:
        """Whether Tipstaff has put a question about this call."""
        return bool(await self._about(questions.first_asked, governance, arguments, OneQuestion(key)))

    async def rejected(
        self, governance: Governance, arguments: Arguments, key: str, answer: Answer | bool = False
    ) -> None:
        """Log the rejection of a call that the framework does not resume, if Tipstaff asked about it."""

        def reject(attempts: list[Attempt]) -> bool:
            if asked := questions.first_asked(attempts):
                attempt, journal = asked
                if journal.is_spent:
                    _log.warning(_TOO_LATE, printable(attempt.tool.name))
                with suppress(ToolDenied):
                    drivers.call(attempt, _never)
            return True

        no = replace(answer, approved=False) if isinstance(answer, Answer) else False
        question = OneQuestion(key, no)
        if not await self._about(reject, governance, arguments, question):
            # A no must close the question even where the run's context cannot be used.
            bare = AgentRun(Terms(self._terms.governor), self._id)
            await bare._about(reject, governance, arguments, question)

    async def _about(
        self,
        step: Callable[[list[Attempt]], T],
        governance: Governance,
        arguments: Arguments,
        question: OneQuestion,
    ) -> T | None:
        def take() -> T | None:
            try:
                with self._setting(governance):
                    return step(governance._attempts(arguments, Asking.each(question)))
            except Exception:  # The call itself meets the same fault, and is refused for it.
                return None

        return await self._waiting(take, reads=arguments.values)

    def _setting(self, governance: Governance) -> AbstractContextManager[object]:
        """A tool's terms may name a session of their own. Each of several governors keeps its own default."""
        session = self._session(governance._terms)
        is_default = session.id == session._engine.default_session
        return nullcontext() if is_default and len(governance._enrolments) > 1 else session

    def _session(self, terms: Terms) -> Session:
        if (read := self._terms._context) is None:
            return terms.session(self._id)
        if (context := read(self._run_context)) is None:
            raise TypeError("the `context` function returned None, where a mapping is needed")
        return terms.session(self._id, context=context)

    async def _waiting(self, work: Callable[..., T], *args: object, reads: object = "") -> T:
        store, session = self._place()
        return await off_loop(store, lane_for(store, reads, session), work, *args)

    def _place(self) -> tuple[Store, str]:
        """The store and the session whose threads do this run's work."""
        party = self._terms._slowest_party()
        engine = party.governor._engine
        return engine.store, engine.session(party.session, self._id)


def _ahead(request: ApprovalRequest) -> None:
    """The framework suspends the call itself."""


def _never(args: object) -> NoReturn:
    raise TipstaffError("The policy has just changed, so make the call again.")
