"""The way through the gates for each call of one tool, with a person's answer where a run is resumed."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn

from tipstaff import Answer, ApprovalRequest, ToolDenied
from tipstaff.integration import AgentRun, Arguments, OneQuestion, Roster, Terms, in_thread
from tipstaff_pydantic_ai._history import answered, has_earlier_calls, key, models_call
from tipstaff_pydantic_ai._internals import can_defer, dispatched
from tipstaff_pydantic_ai._parameters import Parameters

Steps = dict[Terms, object]
"""The last step of a run that was started under each of these terms."""
_HOST: dict[str, Any] = {
    "signals": (ApprovalRequired, CallDeferred),
    "stable_part": lambda each: (each.return_value, each.content) if isinstance(each, ToolReturn) else each,
    "data_part": lambda each: each.return_value if isinstance(each, ToolReturn) else each,
}
_passed: ContextVar[object] = ContextVar("tipstaff_passed", default=None)
"""An inner gate, and the arguments that an outer one has just judged in its place."""


class Gate:
    """It is also the tool's `args_validator`. Every toolset passes that on, so an outer gate can find it."""

    def __init__(
        self, roster: Roster, terms: Terms, tool: Any, parameters: Parameters, validator: Any, **facts: Any
    ):
        self._inner = None
        if isinstance(validator, Gate):
            old = validator
            terms, parameters = terms.after(old._terms), old._parameters
            validator, facts = old._validator, old._facts
            if old._name in (tool.name, facts["own_name"]):  # Under a third name, both gates judge it.
                self._inner = old
        self._name: str = tool.name
        self._terms: Terms = terms
        self._parameters: Parameters = parameters
        self._validator: Any = validator
        self._facts: dict[str, Any] = facts
        told = {"schema": parameters.schema, "description": tool.description or ""}
        self.governance = roster.governance(terms, tool.name, **told, **facts, **_HOST)

    def run(self, ctx: RunContext[Any]) -> AgentRun:
        return AgentRun(self._terms, ctx.conversation_id, ctx)

    async def start(self, ctx: RunContext[Any], started: Steps) -> None:
        """Each of an agent's tools is prepared on every step, and only the first need read the history."""
        session = self._terms.session(ctx.conversation_id).id
        if started.get(self._terms) != (step := (session, ctx.run_id, ctx.run_step, len(ctx.messages))):
            await self.run(ctx).start(has_results=has_earlier_calls(ctx))
            started[self._terms] = step

    async def __call__(self, ctx: RunContext[Any], /, **args: Any) -> None:
        """Where the tool `requires_approval`, one question does for both: a handler would get no second."""
        await self._validate(ctx, args)
        call, _ = dispatched(ctx)
        if not ctx.tool_call_approved and ctx.tools[call.tool_name].kind == "unapproved":
            arguments = self._parameters.arguments(ctx, call, args)
            if request := await self.run(ctx).ask_ahead(self.governance, arguments, key(ctx)):
                _suspend(request)

    async def call(self, ctx: RunContext[Any], args: dict[str, Any], tool: Callable[..., Any]) -> Any:
        notes: list[str] = []

        async def function(judged: dict[str, Any]) -> Any:
            if notes:
                await self._validate(ctx, judged)
            token = _passed.set((self._inner, dict(judged)))
            try:
                return await tool(dict(judged))
            finally:
                _passed.reset(token)

        if _passed.get() == (self, args):
            return await function(args)
        arguments, question = await self._question(ctx, args)
        try:
            result = await self.run(ctx).call(
                self.governance, function, arguments, question=question, on_edit=notes.append
            )
        except ToolDenied as denied:
            raise ToolFailed(str(denied)) from None  # Unlike `ModelRetry`, it never ends the run.
        except CallDeferred:
            self._terms.warn(
                f"the deferred tool {self._name!r}", "the result that you supply is not redacted"
            )
            raise
        except (ModelRetry, ToolFailed) as error:  # The model reads `message`, and the note is in the text.
            error.message = str(error) if notes else error.message
            raise
        return _with_note(result, notes[0]) if notes else result

    async def log_rejections(self, ctx: RunContext[Any]) -> None:
        """Neither a no nor an invalid edit reaches the tool. The core knows which calls it asked about."""
        for call, reply in answered(ctx):
            is_invalid = reply.retry and reply.retry.cause == "validation_error"
            is_refused = is_invalid or reply.outcome == "denied"
            if is_refused and (arguments := self._parameters.of_call(ctx, call)):
                note = "The edit did not fit the tool's parameters." if is_invalid else str(reply.content)
                answer = Answer(False, note=note, by=reply.answered_by)
                await self.run(ctx).rejected(self.governance, arguments, key(ctx, call.tool_call_id), answer)

    async def _question(self, ctx: RunContext[Any], args: dict[str, Any]) -> tuple[Arguments, OneQuestion]:
        call, by = dispatched(ctx)
        made = models_call(ctx, call.tool_call_id)
        arguments = await in_thread(None, self._parameters.arguments, ctx, call, args, if_large=args)
        is_resumed = ctx.tool_call_approved and made and made.tool_name == call.tool_name
        if not made or not is_resumed or made.args_as_dict() == call.args_as_dict():  # There is no edit.
            answer = Answer(True, by=by) if ctx.tool_call_approved else None
            suspend = _suspend if can_defer(ctx, made is not None) else None
            return arguments, OneQuestion(key(ctx), answer, suspend)
        own = self._parameters.of_call(ctx, made)
        if own and await self.run(ctx).was_asked(self.governance, own, key(ctx)):
            return own, OneQuestion(key(ctx), Answer(True, args=args, by=by))
        # The edit answers someone else's question. We can put none, since a resume would lose the edit.
        return arguments, OneQuestion(key(ctx))

    async def _validate(self, ctx: RunContext[Any], args: dict[str, Any]) -> None:
        checked = self._validator(ctx, **args) if self._validator else None
        if inspect.isawaitable(checked):
            await checked


def _suspend(request: ApprovalRequest) -> NoReturn:
    shown = {"tool": request.tool, "args": request.args, "reasons": request.reasons}  # A browser may get it.
    raise ApprovalRequired({"tipstaff": shown})


def _with_note(result: Any, note: str) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_with_note(result.return_value, note))
    if isinstance(result, str | None):
        return f"{result}\n\n{note}" if result else note
    return [*result, note] if isinstance(result, list) else [result, note]
