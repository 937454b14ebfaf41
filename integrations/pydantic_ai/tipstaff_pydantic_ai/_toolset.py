"""Governs whatever a toolset lists, anew on each step of a run."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from tipstaff import PolicyError
from tipstaff.integration import Roster, Terms
from tipstaff_pydantic_ai._gate import Gate, make_gate, run_of
from tipstaff_pydantic_ai._internals import origin, server_name
from tipstaff_pydantic_ai._turns import begin_step, listing


@dataclass
class GovernedToolset(WrapperToolset[Any]):
    terms: Terms
    roster: Roster = field(default_factory=Roster)
    is_whole: bool = False
    gates: dict[str, Gate] = field(default_factory=dict, compare=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "GovernedToolset":
        return replace(self, wrapped=await self.wrapped.for_run(ctx), gates={})

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        with listing() as is_outermost:
            tools = await self.wrapped.get_tools(ctx)
        listings: dict[int, Any] = {}
        gates = shown = {name: await self._gate(tool, listings) for name, tool in tools.items()}
        self.gates.update(gates)
        if is_outermost:
            visible = await run_of(ctx, self.terms).shown(gate.governance for gate in gates.values())
            shown = {name: gate for name, gate in gates.items() if gate.governance in visible}
            await begin_step(ctx, gates, shown, self.terms if self.is_whole else None)
        return {name: replace(tools[name], args_validator_func=gate) for name, gate in shown.items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await self.gates[name].call(
            ctx, tool_args, lambda args: self.wrapped.call_tool(name, args, ctx, tool)
        )

    async def _gate(self, tool: ToolsetTool[Any], listings: dict[int, Any]) -> Gate:
        (source, leaf, own), terms, served = origin(tool), self.terms, {}
        if tool.tool_def.kind == "external":
            terms.warn(f"the external tool {own!r}", "it is not governed, since your application runs it")
        if hasattr(leaf, "direct_call_tool") and not isinstance(tool.args_validator_func, Gate):
            if id(leaf) not in listings:
                listings[id(leaf)] = {each.name: each for each in await leaf.list_tools()}
            if own not in listings[id(leaf)]:
                raise PolicyError(
                    f"{own!r} cannot be governed: {leaf.label} does not list it; govern that itself"
                )
            # The server may have been asked twice. What the model reads is what must be as pinned.
            shown = {
                "description": source.tool_def.description,
                "inputSchema": source.tool_def.parameters_json_schema,
            }
            definition = listings[id(leaf)][own].model_dump(by_alias=True) | shown
            served = {"definition": definition, "annotations": definition["annotations"] or {}}
            if terms.names["server"] is None:
                terms = terms.named(server=server_name(leaf))
        function = getattr(getattr(source, "call_func", None), "__self__", None)
        gate = make_gate(self.roster, terms, tool, function, own_name=own, **served)
        if function and (bare := gate.governance.unwrapped(function.function)) is not function.function:
            source.call_func = replace(function, function=bare).call
        return gate
