"""What a function and an MCP server's tool share: the question ahead of a call, its answer and the call."""

import json
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from agents import ModelBehaviorError, RunState, ToolApprovalItem
from agents.result import RunResultBase

from tipstaff import Answer, ToolDenied
from tipstaff.integration import Arguments, Governance, OneQuestion, Terms
from tipstaff_openai_agents._runs import Context, agent_run, current, notes


class Gate:
    def __init__(self, terms: Terms, governance: Governance, read: Callable[[str], Arguments]) -> None:
        self.terms, self.governance, self._read = terms, governance, read

    async def asks(self, ctx: Context, args: dict[str, Any], call_id: str) -> bool:
        if (arguments := self._valid(json.dumps(args))) is None:
            return False
        run = await agent_run(self.terms, ctx)
        if request := await run.ask_ahead(self.governance, arguments, self._key(ctx, call_id)):
            current().root.notes[f"reasons {call_id}"] = json.dumps(request.reasons)
        return request is not None

    async def log_rejections(self, ctx: Context, name: str | None = None) -> None:
        """The SDK answers a rejected call itself, and tells its tool nothing."""
        run = await agent_run(self.terms, ctx)
        for item in current().pending:
            call = (item.name or "", call_id := item.call_id or "")
            is_rejected = ctx.get_approval_status(*call, existing_pending=item) is False
            if is_rejected and name in (None, item.name) and (arguments := self._valid(item.arguments)):
                answer = Answer(False, note=ctx.get_rejection_message(*call, existing_pending=item))
                await run.rejected(self.governance, arguments, self._key(ctx, call_id), answer)

    async def call(self, ctx: Context, function: Callable[..., Any], text: str) -> tuple[Any, list[str]]:
        """The result, and the note on a person's edit. A refusal stands in place of the result."""
        run, call_id = await agent_run(self.terms, ctx), getattr(ctx, "tool_call_id", None) or uuid4().hex
        # Only this call's own approval is an answer. That of `always_approve` was given to another.
        approved = any(call_id in (*each.approved, *each.live_mcp_grants) for each in ctx._approvals.values())
        question, edits = OneQuestion(self._key(ctx, call_id), approved or None), list[str]()
        tool = self.governance
        try:
            if (arguments := self._valid(text)) is None:
                await run.invalid(tool, text, problem := f"Invalid JSON input for tool {tool.name}")
                raise ModelBehaviorError(problem)
            return await run.call(tool, function, arguments, question=question, on_edit=edits.append), edits
        except ToolDenied as refusal:
            current().refused.add(call_id)
            return refusal, []

    def _valid(self, text: str | None) -> Arguments | None:
        try:
            return self._read(text or "{}")
        except Exception:  # A tool's own validator can raise anything.
            return None

    def _key(self, ctx: Context, call_id: str) -> str:
        """The SDK keeps call ids apart only within a run."""
        return f"{notes(ctx).setdefault('run', uuid4().hex)} {call_id} {self.governance.name}"


def reasons(run: RunResultBase | RunState[Any], interruption: ToolApprovalItem) -> list[str]:
    """Why Tipstaff asks about one of a run's interruptions. Empty where only the tool itself asks."""
    ctx = run._context if isinstance(run, RunState) else run.context_wrapper
    return list(json.loads(notes(ctx).get(f"reasons {interruption.call_id}", "[]"))) if ctx else []


def by_schema(schema: dict[str, Any]) -> Callable[[str], Arguments]:
    return lambda text: Arguments.of_schema({**json.loads(text)}, schema)


async def shown(terms: Terms, ctx: Context, gates: list[Gate]) -> list[Gate]:
    if not all(call.completed for call in ctx._tool_invocations.values()):
        # The run is resuming, and would end if a call that was made already found no tool to refuse it.
        return [gate for gate in gates if gate.governance.is_declared()]
    visible = await (await agent_run(terms, ctx)).shown(gate.governance for gate in gates)
    return [gate for gate in gates if gate.governance in visible]
