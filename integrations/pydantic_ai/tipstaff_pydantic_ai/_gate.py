"""The way through the gates for each call of one tool, with a person's answer where a run is resumed."""

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from typing import Any, NoReturn

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.toolsets import ToolsetTool

from tipstaff import Answer, ApprovalRequest, ToolDenied
from tipstaff.integration import AgentRun, Governance, OneQuestion, Roster, Terms
from tipstaff_pydantic_ai._internals import can_defer, dispatched
from tipstaff_pydantic_ai._parameters import Parameters

_RANDOM_ID = 24
_passed: ContextVar[object] = ContextVar("tipstaff_passed", default=None)
"""An inner gate, and the arguments that an outer one has just judged in its place."""

_HOST: dict[str, Any] = {
    "signals": (ApprovalRequired, CallDeferred),
    "stable_part": lambda each: (each.return_value, each.content) if isinstance(each, ToolReturn) else each,
    "data_part": lambda each: each.return_value if isinstance(each, ToolReturn) else each,
}


@dataclass(eq=False)
class Gate:
    """It is also the tool's `args_validator`. Every toolset passes that on, so an outer gate can find it."""

    terms: Terms
    name: str
    facts: dict[str, Any]
    governance: Governance
    parameters: Parameters
    args_validator: Callable[..., Any] | None
    inner: "Gate | None"

    async def __call__(self, ctx: RunContext[Any], /, **args: Any) -> None:
        """Where Pydantic AI is about to ask anyway, one question does for both."""
        await self._validate(ctx, args)
        call, _ = dispatched(ctx)
        if not ctx.tool_call_approved and ctx.tools[call.tool_name].kind == "unapproved":
            arguments = self.parameters.arguments(ctx, call, args)
            if request := await run_of(ctx, self.terms).ask_ahead(self.governance, arguments, key(ctx, call)):
                _suspend(request)

    async def call(
        self, ctx: RunContext[Any], args: dict[str, Any], tool: Callable[..., Awaitable[Any]]
    ) -> Any:
        async def function(judged: dict[str, Any]) -> Any:
            if notes:
                await self._validate(ctx, judged)
            token = _passed.set((self.inner, dict(judged)))
            try:
                return await tool(dict(judged))
            finally:
                _passed.reset(token)

        notes: list[str] = []
        if _passed.get() == (self, args):
            return await function(args)
        run, (call, by) = run_of(ctx, self.terms), dispatched(ctx)
        made = {each.tool_call_id: each for each in last_response(ctx).tool_calls}.get(call.tool_call_id)
        suspend = _suspend if can_defer(ctx, is_models_call=made is not None) else None
        answer = Answer(True, by=by) if ctx.tool_call_approved else None
        question = OneQuestion(key(ctx, call), answer, suspend)
        arguments = self.parameters.arguments(ctx, call, args)
        if made and made.tool_name == call.tool_name and made.args_as_dict() != call.args_as_dict():
            # An edit. No question can be put about it, since the next resume starts from the model's call.
            question, own = OneQuestion(question.key), self.parameters.of_call(ctx, made)
            if own and await run.was_asked(self.governance, own, question.key):
                arguments, question = own, OneQuestion(question.key, Answer(True, args=args, by=by))
        try:
            result = await run.call(
                self.governance, function, arguments, question=question, on_edit=notes.append
            )
        except ToolDenied as denied:
            raise ToolFailed(str(denied)) from None  # Unlike `ModelRetry`, it never ends the run.
        except (ModelRetry, ToolFailed) as error:  # The model reads `message`, and the note is in the text.
            error.message = str(error) if notes else error.message
            raise
        return _with_note(result, *notes) if notes else result

    async def _validate(self, ctx: RunContext[Any], args: dict[str, Any]) -> None:
        if self.args_validator and inspect.isawaitable(checked := self.args_validator(ctx, **args)):
            await checked


def make_gate(roster: Roster, terms: Terms, tool: ToolsetTool[Any], function: Any, **facts: Any) -> Gate:
    """For a tool that is governed already, the new gate judges under both terms and the old one stands by."""
    definition, validator, inner = tool.tool_def, tool.args_validator_func, None
    shown = facts["definition"]["inputSchema"] if "definition" in facts else definition.parameters_json_schema
    parameters = Parameters(shown, tool.args_validator, function)
    if isinstance(old := validator, Gate):
        terms, validator = terms.after(old.terms), old.args_validator
        facts, parameters = old.facts, old.parameters
        # Rules know a tool by two names at most. Under a third, both gates judge it.
        inner = old if old.name in (definition.name, facts["own_name"]) else None
    told = {"schema": parameters.schema, "description": definition.description or ""}
    governance = roster.governance(terms, definition.name, **told, **facts, **_HOST)
    return Gate(terms, definition.name, facts, governance, parameters, validator, inner)


def run_of(ctx: RunContext[Any], terms: Terms) -> AgentRun:
    return AgentRun(terms, ctx.conversation_id, ctx)


def last_response(ctx: RunContext[Any]) -> ModelResponse:
    return next((each for each in ctx.messages[::-1] if each.kind == "response"), ModelResponse([]))


def key(ctx: RunContext[Any], call: ToolCallPart) -> str:
    """Models repeat short ids. A long one stands alone, since a browser's history may lose the time."""
    id = call.tool_call_id
    return id if len(id) >= _RANDOM_ID else f"{id} {last_response(ctx).timestamp.timestamp()}"


def _suspend(request: ApprovalRequest) -> NoReturn:
    raise ApprovalRequired({"tipstaff": asdict(request)})


def _with_note(result: Any, note: str) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_with_note(result.return_value, note))
    if isinstance(result, str | None):
        return f"{result}\n\n{note}" if result else note
    return [*result, note] if isinstance(result, list) else [result, note]
