"""What a function and an MCP server's tool share: the question ahead of a call, its answer and the call."""

import json
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from agents import ModelBehaviorError, RunResult, RunResultStreaming, ToolApprovalItem

from tipstaff import Answer
from tipstaff.integration import Arguments, Governance, OneQuestion, Terms, in_thread
from tipstaff_openai_agents._runs import Context, agent_run, current, notes


def reasons(result: RunResult | RunResultStreaming, interruption: ToolApprovalItem) -> list[str]:
    """Why Tipstaff asks about one of a run's interruptions. Empty where only the tool itself asks."""
    return list(json.loads(notes(result.context_wrapper).get(f"reasons {interruption.call_id}", "[]")))


class Gate:
    """`model` validates the arguments. Without one, they get the types and defaults of `schema`."""

    def __init__(self, terms: Terms, governance: Governance, schema: Any, model: Any = None) -> None:
        self.terms, self.governance, self._schema, self._model = terms, governance, schema, model

    async def asks(self, ctx: Context, args: dict[str, Any], call_id: str) -> bool:
        run = await agent_run(self.terms, ctx)
        arguments = await in_thread(None, lambda: self._read(json.dumps(args)), if_large=args)
        request = arguments and await run.ask_ahead(self.governance, arguments, self._key(ctx, call_id))
        if request:
            current().root.notes[f"reasons {call_id}"] = json.dumps(request.reasons)
        return bool(request)

    async def log_rejections(self, ctx: Context) -> None:
        """The SDK answers a rejected call itself. One that this tool did not ask about has another key."""
        run = await agent_run(self.terms, ctx)
        for item in current().pending:
            name, call_id = item.name or "", item.call_id or ""
            is_rejected = ctx.get_approval_status(name, call_id, existing_pending=item) is False
            if is_rejected and (arguments := self._read(item.arguments)):
                answer = Answer(False, note=ctx.get_rejection_message(name, call_id, existing_pending=item))
                await run.rejected(self.governance, arguments, self._key(ctx, call_id), answer)

    async def call(self, ctx: Context, function: Callable[..., Any], text: str, edits: list[str]) -> Any:
        """The note on a person's edit is added to `edits`."""
        run = await agent_run(self.terms, ctx)
        arguments = await in_thread(None, self._read, text, if_large=text)
        if arguments is None:
            problem = f"Invalid JSON input for tool {self.governance.name}"
            await run.invalid(self.governance, text, problem)
            raise ModelBehaviorError(problem)
        call_id = getattr(ctx, "tool_call_id", None) or uuid4().hex
        # Only this call's own approval is an answer. That of `always_approve` was given to another.
        approved = any(call_id in (*each.approved, *each.live_mcp_grants) for each in ctx._approvals.values())
        question = OneQuestion(self._key(ctx, call_id), approved or None)
        return await run.call(self.governance, function, arguments, question=question, on_edit=edits.append)

    def _read(self, text: str | None) -> Arguments | None:
        try:
            if self._model is not None:
                return Arguments.of_model(self._model.model_validate_json(text or "{}"))
            return Arguments.of_schema({**json.loads(text or "{}")}, self._schema)
        except Exception:  # A tool's own validator can raise anything.
            return None

    def _key(self, ctx: Context, call_id: str) -> str:
        """The SDK keeps call ids apart only within a run."""
        return f"{notes(ctx).setdefault('run', uuid4().hex)} {call_id} {self.governance.name}"
