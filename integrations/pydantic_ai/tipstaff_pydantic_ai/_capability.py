"""`GovernorCapability`, which governs every tool of an agent and follows its runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from pydantic_ai import AbstractToolset, RunContext, TextContent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

from tipstaff import Governor, ToolDenied
from tipstaff.integration import AgentRun, Roster, Terms
from tipstaff_pydantic_ai._history import answered
from tipstaff_pydantic_ai._internals import is_sub_agent
from tipstaff_pydantic_ai._toolset import GovernedToolset


@dataclass(init=False)
class GovernorCapability(AbstractCapability[Any]):
    """`context` turns a run's `RunContext` into the plain data that rules may test."""

    _terms: Terms

    def __init__(
        self,
        governor: Governor | str | PathLike[str],
        *,
        agent: str | None = None,
        session: str | None = None,
        context: Callable[[RunContext[Any]], Mapping[str, Any]] | None = None,
    ) -> None:
        self._terms = Terms(governor, agent=agent, session=session, context=context)
        self._roster = Roster()

    def get_ordering(self) -> CapabilityOrdering:
        """So that no other capability changes the arguments after the gates, or sees a result before them."""
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _AgentsToolset(toolset, self._terms, self._roster)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        for tool in request_context.model_request_parameters.native_tools:
            if tool.kind != "tool_search":
                self._terms.warn(f"the native tool {tool.unique_id!r}", "it is not governed")
        return request_context

    async def before_output_process(self, ctx: RunContext[Any], *, output_context: Any, output: Any) -> Any:
        if output_context.has_function:
            self._terms.warn(f"the output function {output_context.function_name!r}", "it is not governed")
        return output


class _AgentsToolset(GovernedToolset):
    async def offered(self, ctx: RunContext[Any]) -> list[str]:
        run = AgentRun(self.terms, ctx.conversation_id, ctx)
        if ctx.run_step <= 1 and (words := _users_words(ctx)):
            await run.hear(words, ctx.run_id)
        visible = await run.shown(gate.governance for gate in self.gates.values())
        offered = [name for name, gate in self.gates.items() if gate.governance in visible]
        for name in self.gates.keys() - offered:
            ctx.retries.pop(name, None)  # Calls to a hidden tool must not end the run.
        await self._count_invalid(ctx, run)
        return offered

    async def _count_invalid(self, ctx: RunContext[Any], run: AgentRun) -> None:
        """Pydantic AI has turned these calls away. Where the core refuses one, the model reads that."""
        for call, reply in answered(ctx):
            if reply.retry and reply.retry.cause != "model_retry":
                gate = self.gates.get(call.tool_name)
                try:
                    tool = gate.governance if gate else call.tool_name
                    await run.invalid(tool, call.args_as_dict(), str(reply.content))
                except ToolDenied as denied:
                    request: Any = ctx.messages[-1]
                    refusal = replace(reply, content=str(denied))
                    request.parts = [refusal if part is reply else part for part in request.parts]


def _users_words(ctx: RunContext[Any]) -> str:
    """Only the run's prompt: tools, hooks and summaries add user parts to the history too."""
    # A run that has no prompt takes that of its last request, which is a tool's if it answers a call.
    kinds = {part.part_kind for last in ctx.messages[-1:] for part in last.parts}
    if not ctx.prompt or kinds >= {"user-prompt", "tool-return"} or is_sub_agent(ctx):
        return ""
    parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
    texts = (each.content if isinstance(each, TextContent) else each for each in parts)
    return "\n".join(each for each in texts if isinstance(each, str))
