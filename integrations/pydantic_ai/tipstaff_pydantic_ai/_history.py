"""Reads a run's history: the model's last turn, what answers it, and whether earlier runs used tools."""

from typing import Any

from pydantic_ai import ModelResponse, RunContext, ToolCallPart, ToolReturnPart

_RANDOM_ID = 24


def key(ctx: RunContext[Any], id: str | None = None) -> str:
    """Models repeat short ids. A long one stands alone, since a browser's history may lose the time."""
    id = id or ctx.tool_call_id or ""
    return id if len(id) >= _RANDOM_ID else f"{id} {_last_response(ctx).timestamp.timestamp()}"


def models_call(ctx: RunContext[Any], id: str) -> ToolCallPart | None:
    """None for a call that a tool has made."""
    return next((call for call in _last_response(ctx).tool_calls if call.tool_call_id == id), None)


def answered(ctx: RunContext[Any]) -> list[tuple[ToolCallPart, ToolReturnPart]]:
    replies = [part for last in ctx.messages[-1:] for part in last.parts if isinstance(part, ToolReturnPart)]
    return [(call, reply) for reply in replies if (call := models_call(ctx, reply.tool_call_id))]


def has_earlier_calls(ctx: RunContext[Any]) -> bool:
    """Calls stand for their results, which a resumed run may not have put in the history yet."""
    return any(m.kind == "response" and m.tool_calls and m.run_id != ctx.run_id for m in ctx.messages)


def _last_response(ctx: RunContext[Any]) -> ModelResponse:
    return next((each for each in reversed(ctx.messages) if each.kind == "response"), ModelResponse([]))
