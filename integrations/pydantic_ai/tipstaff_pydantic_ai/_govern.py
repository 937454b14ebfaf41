"""`govern`, for tools, plain functions and toolsets."""

import inspect
from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any

from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ExternalToolset, ToolsetTool

from tipstaff import Governor
from tipstaff.integration import Governance, Roster, Terms, declared, listed, ungovernable
from tipstaff_pydantic_ai._gate import make_gate
from tipstaff_pydantic_ai._internals import require_internals
from tipstaff_pydantic_ai._toolset import GovernedToolset
from tipstaff_pydantic_ai._turns import begin_step, listing


def govern(
    tools: Any,
    governor: Governor | str | PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> Any:
    """Tools or functions give a list for `tools=`. A toolset gives one for `toolsets=`, and a list a list."""
    require_internals()
    terms, given = Terms(governor, agent=agent, session=session, plugin=plugin, server=server), listed(tools)
    if not given or not all(
        isinstance(each, AbstractToolset) and not isinstance(each, ExternalToolset) for each in given
    ):
        return declared(terms, [_governed(each, terms) for each in given])
    declared(terms, [])
    toolsets = [GovernedToolset(each, terms) for each in given]
    return toolsets[0] if isinstance(tools, AbstractToolset) else toolsets


def _governed(given: Any, terms: Terms) -> tuple[Tool[Any], Governance]:
    if not (isinstance(given, Tool) or inspect.isfunction(given) or inspect.ismethod(given)):
        raise ungovernable(given, "a function or a Pydantic AI Tool")
    tool: Any = given if isinstance(given, Tool) else Tool(given)
    schema = tool.function_schema
    as_listed = ToolsetTool(
        toolset=tool,
        tool_def=tool.tool_def,
        max_retries=0,
        args_validator=schema.validator,
        args_validator_func=schema.adapt_args_validator(tool.args_validator),
    )
    gate = make_gate(Roster(), terms, as_listed, schema, own_name=tool.name)
    bare = replace(schema, function=gate.governance.unwrapped(schema.function))

    async def function(ctx: RunContext[Any], /, **args: Any) -> Any:
        return await gate.call(ctx, args, lambda judged: bare.call(judged, ctx))

    async def prepare(ctx: RunContext[Any], definition: ToolDefinition) -> Any:
        with listing() as is_outermost:
            prepared = tool.prepare(ctx, definition) if tool.prepare else definition
            prepared = await prepared if inspect.isawaitable(prepared) else prepared
        if is_outermost:
            await begin_step(ctx, {tool.name: gate}, [tool.name], None)
        return prepared

    governed = copy(tool)
    governed.function, governed.takes_ctx = function, True
    governed.prepare, governed.args_validator = prepare, gate
    by_name = replace(schema, positional_fields=[], var_positional_field=None)
    governed.function_schema = replace(by_name, function=function, takes_ctx=True, is_async=True)
    return governed, gate.governance
