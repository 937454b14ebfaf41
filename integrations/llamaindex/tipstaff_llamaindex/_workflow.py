"""Runs a call inside a workflow's step, if there is one. The workflow's internals are checked here."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from importlib import import_module
from typing import Any, NoReturn, Self

from llama_index.core.workflow import Context, HumanResponseEvent

from tipstaff import PolicyError
from tipstaff.integration import ToolGate, refuse_edit
from tipstaff_llamaindex._approval import EventPause
from tipstaff_llamaindex._arguments import Bound, Named

_enclosing_step: ContextVar[object] = ContextVar("tipstaff_enclosing_step", default=None)
_admitted: ContextVar[list[tuple[ToolGate, Named]]] = ContextVar("tipstaff_admitted")


def claim_admission(gate: ToolGate, named: Named) -> bool:
    """True, once, inside the call that this gate admitted with these very arguments."""
    try:
        _admitted.get([]).remove((gate, named))
    except ValueError:
        return False
    return True


class Steps:
    def __init__(self, *, is_inner: bool = False) -> None:
        """`is_inner` where another gate judges the call first, and would not see an edit."""
        self._is_inner = is_inner
        try:
            internals = import_module("workflows.runtime.types.results")
            self._current: ContextVar[Any] = internals.StepWorkerStateContextVar
            self.waiting: type[Exception] = internals.WaitingForEvent
            self._add_waiter = internals.AddWaiter
            Context.get_step_context  # noqa: B018
            for kind in (internals.StepWorkerState, internals.StepWorkerWaiter):
                kind.work_item_id  # noqa: B018
        except (ImportError, AttributeError) as error:
            raise PolicyError(
                f"this version of llama-index-workflows cannot be governed, so install a tested one: {error}"
            ) from None

    async def acall(self, gate: ToolGate, bound: Bound, function: Callable[..., Awaitable[Any]]) -> Any:
        step, enclosing = self._current.get(None), _enclosing_step.get()
        # Nobody reads the events of an agent that runs inside a tool, so a question there would block.
        can_pause = step is not None and (enclosing is None or enclosing is step)

        async def run(judged: Mapping[str, Any]) -> Any:
            token, admission = _enclosing_step.set(enclosing or step or gate), _admitted.set([(gate, judged)])
            try:
                return await bound.apply(function, judged)
            finally:
                _enclosing_step.reset(token)
                _admitted.reset(admission)

        return await gate.acall(
            run,
            bound.named,
            rebind=refuse_edit if self._is_inner else bound.rebind,
            pause=EventPause(step, self._wait_again) if can_pause else None,
        )

    def call(self, gate: ToolGate, bound: Bound, function: Callable[..., Any]) -> Any:
        def run(judged: Mapping[str, Any]) -> Any:
            token = _enclosing_step.set(_enclosing_step.get() or gate)
            admission = _admitted.set([(gate, judged)])
            try:
                return bound.apply(function, judged)
            finally:
                _enclosing_step.reset(token)
                _admitted.reset(admission)

        return gate.call(run, bound.named, rebind=refuse_edit if self._is_inner else bound.rebind)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _wait_again(self, waiter: str, requirements: dict[str, str]) -> NoReturn:
        """Empties a waiter that holds the wrong event. The question is not put a second time."""
        raise self.waiting(
            self._add_waiter(waiter_id=waiter, requirements=requirements, event_type=HumanResponseEvent)
        )
