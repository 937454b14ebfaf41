"""Governs whatever a toolset lists, anew on each step of a run."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext, ToolsetTool, WrapperToolset

from tipstaff import PolicyError
from tipstaff.integration import AgentRun, Roster, Terms, declared
from tipstaff_pydantic_ai._gate import Gate
from tipstaff_pydantic_ai._history import has_earlier_calls
from tipstaff_pydantic_ai._internals import origin
from tipstaff_pydantic_ai._parameters import Parameters


@dataclass
class GovernedToolset(WrapperToolset[Any]):
    terms: Terms
    roster: Roster = field(default_factory=Roster)
    gates: dict[str, Gate] = field(default_factory=dict)

    async def for_run(self, ctx: RunContext[Any]) -> "GovernedToolset":
        return replace(self, wrapped=await self.wrapped.for_run(ctx), gates={})

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        await AgentRun(self.terms, ctx.conversation_id).start(has_results=has_earlier_calls(ctx))
        tools = await self.wrapped.get_tools(ctx)
        listings: dict[int, Any] = {}
        self.gates = {name: await self._gate(tool, listings) for name, tool in tools.items()}
        for gate in self.gates.values():
            await gate.log_rejections(ctx)
        offered = await self.offered(ctx)
        return {name: replace(tools[name], args_validator_func=self.gates[name]) for name in offered}

    async def offered(self, ctx: RunContext[Any]) -> list[str]:
        return declared(self.terms, [(name, gate.governance) for name, gate in self.gates.items()])

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: Any) -> Any:
        gate = self.gates[name]
        return await gate.call(ctx, tool_args, lambda args: self.wrapped.call_tool(name, args, ctx, tool))

    async def _gate(self, tool: ToolsetTool[Any], listings: dict[int, Any]) -> Gate:
        source, leaf, own = origin(tool)
        terms, schema, facts = self.terms, source.tool_def.parameters_json_schema, {"own_name": own}
        if tool.tool_def.kind == "external":
            terms.warn(f"the external tool {own!r}", "it is not governed, since your application runs it")
        if hasattr(leaf, "direct_call_tool") and not isinstance(tool.args_validator_func, Gate):
            if id(leaf) not in listings:
                listings[id(leaf)] = {each.name: each for each in await leaf.list_tools()}
            if own not in listings[id(leaf)]:
                raise PolicyError(f"{own!r} cannot be governed, since {leaf.label} does not list it")
            # The server may have been asked twice. What the model reads is what must be as pinned.
            shown = {"description": source.tool_def.description, "inputSchema": schema}
            facts["definition"] = listings[id(leaf)][own].model_dump(by_alias=True) | shown
            terms = terms.named(server=terms.names["server"] or leaf.id)
        function = getattr(getattr(source, "call_func", None), "__self__", None)
        parameters = Parameters(schema, tool.args_validator, function)
        gate = Gate(self.roster, terms, tool.tool_def, parameters, tool.args_validator_func, **facts)
        if function is not None:  # `source` is made for this step only.
            source.call_func = replace(function, function=gate.governance.unwrapped(function.function)).call
        return gate
