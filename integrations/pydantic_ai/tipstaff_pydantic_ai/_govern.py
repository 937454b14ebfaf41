"""`govern`, for tools, plain functions and toolsets."""

import inspect
from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any

from pydantic_ai import AbstractToolset, ExternalToolset, RunContext, Tool, ToolDefinition

from tipstaff import Governor
from tipstaff.integration import Governance, Roster, Terms, declared, listed, ungovernable
from tipstaff_pydantic_ai._gate import Gate, Steps
from tipstaff_pydantic_ai._parameters import Parameters
from tipstaff_pydantic_ai._toolset import GovernedToolset


def govern(
    tools: Any,
    governor: Governor | str | PathLike[str],
    *,
    agent: str | None = None,
    session: str | None = None,
    plugin: str | None = None,
    server: str | None = None,
) -> Any:
    """Gives a list, for `tools=` or `toolsets=`. A toolset that is not in a list gives one toolset."""
    terms = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
    given = listed(tools)
    if not any(isinstance(each, AbstractToolset) for each in given):
        started: Steps = {}
        return declared(terms, [_governed(each, terms, started) for each in given])
    for each in given:
        if isinstance(each, ExternalToolset) or not isinstance(each, AbstractToolset):
            raise ungovernable(each, "a toolset that runs its own tools. Govern tools and toolsets apart")
    declared(terms, [])
    toolsets = [GovernedToolset(each, terms) for each in given]
    return toolsets[0] if isinstance(tools, AbstractToolset) else toolsets


def _governed(given: Any, terms: Terms, started: Steps) -> tuple[Tool[Any], Governance]:
    if not (isinstance(given, Tool) or inspect.isfunction(given) or inspect.ismethod(given)):
        raise ungovernable(given, "a function, a Pydantic AI Tool, or a toolset")
    tool: Any = given if isinstance(given, Tool) else Tool(given)
    schema = tool.function_schema
    parameters = Parameters(schema.json_schema, schema.validator, schema)
    validator = schema.adapt_args_validator(tool.args_validator)
    gate = Gate(Roster(), terms, tool, parameters, validator, own_name=tool.name)
    bare = replace(schema, function=gate.governance.unwrapped(schema.function))

    async def function(ctx: RunContext[Any], /, **args: Any) -> Any:
        return await gate.call(ctx, args, lambda judged: bare.call(judged, ctx))

    async def prepare(ctx: RunContext[Any], definition: ToolDefinition) -> Any:
        await gate.start(ctx, started)
        await gate.log_rejections(ctx)
        prepared = tool.prepare(ctx, definition) if tool.prepare else definition
        return await prepared if inspect.isawaitable(prepared) else prepared

    governed = copy(tool)
    governed.function, governed.takes_ctx = function, True
    governed.prepare, governed.args_validator = prepare, gate
    by_name = replace(schema, positional_fields=[], var_positional_field=None)
    governed.function_schema = replace(by_name, function=function, takes_ctx=True, is_async=True)
    return governed, gate.governance
