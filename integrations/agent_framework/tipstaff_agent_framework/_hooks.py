"""Wraps two methods of the framework, for what no middleware can do: come last, and know who called."""

import warnings
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple

from agent_framework import Content, Executor, FunctionTool, MiddlewareTermination
from agent_framework._workflows._functional import _active_run_ctx

from tipstaff import PolicyWarning
from tipstaff.integration import AgentRun, OneQuestion


class Outer(NamedTuple):
    """The tool or workflow that the running code is part of. What it tells an agent may be a model's text."""

    session: str | None = None
    """None in a workflow: its agents read each other's results, so they cannot have a session each."""
    is_tool: bool = False


@dataclass
class Call:
    """A call under the middleware. Whoever invokes `tool` for it reaches `governed`."""

    tool: FunctionTool
    governed: FunctionTool
    govern: Callable[[FunctionTool], Awaitable[FunctionTool]]
    run: AgentRun
    question: OneQuestion | None = None
    request: Content | None = None
    is_reached: bool = False


current: ContextVar[Call | None] = ContextVar("tipstaff_call", default=None)
_outer: ContextVar[Outer | None] = ContextVar("tipstaff_outer", default=None)
_invoke: Callable[..., Any] = FunctionTool.invoke
_execute: Callable[..., Any] = Executor.execute


def outer() -> Outer | None:
    return _outer.get() or (Outer() if _active_run_ctx.get() else None)


def session_of(context: object) -> str | None:
    if around := outer():
        return around.session
    session = getattr(context, "session", None)
    return session.session_id if session else None


async def under(variable: ContextVar[Any], value: object, work: Awaitable[Any]) -> Any:
    token = variable.set(value)
    try:
        return await work
    finally:
        variable.reset(token)


@wraps(_invoke)
async def invoke(tool: FunctionTool, /, **given: Any) -> Any:
    call = current.get()
    if call is None and outer() == Outer() and not hasattr(tool, "governance"):
        text = f"{tool.name} runs ungoverned in a workflow; each of its agents needs GovernorMiddleware"
        warnings.warn(text, PolicyWarning, stacklevel=1)
    if call is None or tool is call.governed:
        return await under(_outer, Outer(session_of(given.get("context")), True), _invoke(tool, **given))
    if tool is not call.tool:  # It belongs to a sub-agent that has no middleware of its own.
        call = Call(tool, await call.govern(tool), call.govern, call.run)
    call.is_reached = True
    result = await under(current, call, call.governed.invoke(**given))
    if call.request:  # Raised outside the tool's span, since it is no failure.
        raise MiddlewareTermination(result=call.request)
    return result


@wraps(_execute)
async def execute(*args: Any, **kwargs: Any) -> Any:
    return await under(_outer, outer() or Outer(), _execute(*args, **kwargs))


# Not on first use: that may be inside a tool or a workflow, which would then go unnoticed.
FunctionTool.invoke, Executor.execute = invoke, execute  # type: ignore[method-assign,assignment]
