"""`GovernorCapability`, which governs every tool of an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets import AbstractToolset

from tipstaff import Governor
from tipstaff.integration import Roster, Terms
from tipstaff_pydantic_ai._internals import require_internals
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
        require_internals()
        self._terms, self._roster = Terms(governor, agent=agent, session=session, context=context), Roster()

    def get_ordering(self) -> CapabilityOrdering:
        """So that no other capability changes the arguments after the gates, or sees a result before them."""
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GovernedToolset(toolset, self._terms, self._roster, is_whole=True)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for tool in request_context.model_request_parameters.native_tools:
            if tool.kind != "tool_search":
                self._terms.warn(
                    f"the native tool {tool.unique_id!r}", "it is not governed, since the provider runs it"
                )
        return request_context

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            name = output_context.function_name
            self._terms.warn(
                f"the output function {name!r}", "it is not governed; if it acts, make it a tool"
            )
        return output
