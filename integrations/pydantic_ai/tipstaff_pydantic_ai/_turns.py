"""What happens between calls: the user speaks, and Pydantic AI answers some calls without their tool."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from itertools import takewhile
from typing import Any, NoReturn
from uuid import UUID

from pydantic_ai import RunContext, TextContent, ToolCallPart, ToolReturnPart

from tipstaff import Answer, ToolDenied
from tipstaff.integration import Arguments, Terms
from tipstaff_pydantic_ai._gate import Gate, key, last_response, run_of
from tipstaff_pydantic_ai._internals import is_sub_agent, ungated

_is_listing: ContextVar[bool] = ContextVar("tipstaff_listing", default=False)


@contextmanager
def listing() -> Iterator[bool]:
    """Gives whether this is the outermost gate to list its tools. Only that one knows all the terms."""
    is_outermost, token = not _is_listing.get(), _is_listing.set(True)
    try:
        yield is_outermost
    finally:
        _is_listing.reset(token)


async def begin_step(
    ctx: RunContext[Any], gates: Mapping[str, Gate], shown: Container[str], whole: Terms | None
) -> None:
    """`whole` are a whole agent's terms. Under them, the model has made up any name that has no gate."""
    if ctx.run_step <= 1:
        everyone = [*filter(None, [whole]), *(gate.terms for gate in gates.values())]
        for terms in {(each.governor, each.names["session"]): each for each in everyone}.values():
            if _has_lost_its_conversation(ctx):
                await run_of(ctx, terms).lost_history()
            if words := _users_words(ctx):
                await run_of(ctx, terms).hear(words, ctx.run_id)
    calls = {call.tool_call_id: ungated(call) for call in last_response(ctx).tool_calls}
    for request in takewhile(lambda each: each.kind == "request", reversed(ctx.messages)):
        parts: list[Any] = list(request.parts)
        for place, part in enumerate(parts):
            if not isinstance(part, ToolReturnPart) or not (call := calls.get(part.tool_call_id)):
                continue
            if part.outcome == "denied":
                answer = Answer(False, note=str(part.content), by=part.answered_by)
                for gate in gates.values():  # Any may be the one, under a prefix.
                    if arguments := gate.parameters.of_call(ctx, call):
                        await run_of(ctx, gate.terms).rejected(
                            gate.governance, arguments, key(ctx, call), answer
                        )
            elif part.retry and part.retry.cause != "model_retry" and request.run_id == ctx.run_id:
                try:
                    await _turned_away(ctx, call, str(part.content), gates.get(call.tool_name), shown, whole)
                except ToolDenied as denied:
                    parts[place], request.parts = replace(part, content=str(denied)), parts


async def _turned_away(
    ctx: RunContext[Any],
    call: ToolCallPart,
    why: str,
    gate: Gate | None,
    shown: Container[str],
    whole: Terms | None,
) -> None:
    name, args = call.tool_name, call.args_as_dict()
    if gate and name not in shown:
        ctx.retries.pop(name, None)  # A refusal must not end the run.
        await run_of(ctx, gate.terms).call(gate.governance, _never, Arguments(args))
    elif terms := gate.terms if gate else whole:
        await run_of(ctx, terms).invalid(gate.governance if gate else name, args, why)


def _never(args: object) -> NoReturn:
    raise AssertionError("a call to a hidden tool was admitted")


def _users_words(ctx: RunContext[Any]) -> str:
    """Only the run's prompt: tools, hooks and summaries add user parts to the history too."""
    # A run that has no prompt takes that of its last request, which is a tool's if it answers a call.
    kinds = {part.part_kind for each in ctx.messages[-1:] for part in each.parts}
    if not ctx.prompt or kinds >= {"user-prompt", "tool-return"} or is_sub_agent(ctx):
        return ""
    parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
    texts = (each.content if isinstance(each, TextContent) else each for each in parts)
    return "\n".join(each for each in texts if isinstance(each, str))


def _has_lost_its_conversation(ctx: RunContext[Any]) -> bool:
    """Whether tools have run under another id, and this one was made up. It is then as old as the run's."""
    ids = {each.conversation_id for each in ctx.messages if each.kind == "response" and each.tool_calls}
    if ids and ctx.conversation_id not in ids:
        with suppress(ValueError):  # A UUID of version 7 begins with its millisecond.
            return abs((UUID(ctx.conversation_id).int >> 80) - (UUID(ctx.run_id).int >> 80)) < 1000
    return False
