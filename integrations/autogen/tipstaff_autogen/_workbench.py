"""The governed form of a workbench."""

import logging
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from copy import deepcopy
from typing import Any, NamedTuple, Self

from autogen_core import CancellationToken
from autogen_core.tools import StaticStreamWorkbench, StaticWorkbench, ToolResult, ToolSchema, Workbench

from tipstaff import Governor, PolicyError
from tipstaff.integration import (
    Arguments,
    Governance,
    Terms,
    check_servers,
    declared,
    in_thread,
    is_notice,
    require_attributes,
    require_unique,
)
from tipstaff_autogen._config import GovernedConfig
from tipstaff_autogen._mcp import Listing, check_workbench, list_workbench
from tipstaff_autogen._results import data_part, error_result, stable_part, with_notes
from tipstaff_autogen._scope import Scope, team_session
from tipstaff_autogen._tool import governed

GovernorOrPath = Governor | str | os.PathLike[str]


class _Route(NamedTuple):
    """How one listed name is called."""

    source: object
    """What the route was made from. It is made anew when that changes."""
    governance: Governance
    workbench: Workbench
    name: str
    schema: Mapping[str, Any] | None
    """None where the workbench holds a governed tool, which then judges its own calls."""


# An agent streams a sub-agent's events only from this base class, none of whose own code is used.
class GovernedWorkbench(StaticStreamWorkbench):
    """A workbench whose calls Tipstaff decides, also for tools that it gains later."""

    component_provider_override = "tipstaff_autogen.GovernedWorkbench"
    component_config_schema = GovernedConfig  # type: ignore[assignment]

    def __init__(
        self,
        workbench: Workbench,
        governor: GovernorOrPath,
        *,
        agent: str | None = None,
        session: str | None = None,
        plugin: str | None = None,
        server: str | None = None,
    ) -> None:
        if not isinstance(workbench, Workbench):
            raise PolicyError(f"a workbench is needed, not {type(workbench).__name__}; tools go to `govern`")
        super().__init__([])
        self._inner = workbench
        self._given = Terms(governor, agent=agent, session=session, plugin=plugin, server=server)
        earlier = workbench if isinstance(workbench, GovernedWorkbench) else None
        self._original: Any = earlier._original if earlier else workbench
        self._terms: Terms = self._given.after(earlier._terms if earlier else None)
        self._routes: dict[str, _Route] = {}
        self._listed: list[ToolSchema] | None = None
        self._is_static = type(self._original) in (StaticWorkbench, StaticStreamWorkbench)
        check_workbench(self._original)
        if self._is_static:
            require_attributes(self._original, "_tools", "_override_name_to_original")
            self._routes = self._static_routes()
        if not self._routes:
            declared(self._terms, [])

    async def list_tools(self) -> list[ToolSchema]:
        """The tools that the model may be shown just now."""
        try:
            await self._refresh()
        except Exception as error:
            # An agent lists the tools again for each call, and hangs if that fails.
            if self._listed is None:
                raise
            _log(error)
        listed, routes, session = self._listed or [], self._routes, team_session()
        return await in_thread(
            self._terms,
            lambda: [schema for schema in listed if routes[schema["name"]].governance.is_visible(session)],
        )

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        items = [item async for item in self._call(name, arguments, cancellation_token, call_id, False)]
        result: ToolResult = items[-1]
        return result

    def call_tool_stream(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> AsyncGenerator[Any | ToolResult, None]:
        return self._call(name, arguments, cancellation_token, call_id, True)

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._inner.stop()

    async def reset(self) -> None:
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)

    def _to_config(self) -> GovernedConfig:  # type: ignore[override]
        return GovernedConfig.of(self._inner.dump_component(), self._given)

    @classmethod
    def _from_config(cls, config: GovernedConfig) -> Self:  # type: ignore[override]
        terms = config.terms()
        return cls(Workbench.load_component(config.inner), terms.path or terms.governor, **terms.names)

    # Listing

    async def _refresh(self) -> None:
        listed, listings = await list_workbench(self._original)
        if self._is_static:
            routes = await in_thread(self._terms, self._static_routes)
        else:
            sources = [(each["name"], (dict(each), listings.get(each["name"], {}))) for each in listed]
            routes = await in_thread(self._terms, self._routes_for, sources, self._proxy_route)
        self._listed, self._routes = [schema for schema in listed if schema["name"] in routes], routes

    def _routes_for(
        self, sources: list[tuple[str, Any]], make: Callable[[str, Any], _Route]
    ) -> dict[str, _Route]:
        """A route for each name. One whose source has not changed is kept."""
        require_unique(name for name, _ in sources)
        kept = {
            name: route
            for name, source in sources
            if (route := self._routes.get(name)) and route.source == source
        }
        routes = {name: kept.get(name) or make(name, source) for name, source in sources}
        check_servers(route.governance for route in routes.values())
        return routes

    def _static_routes(self) -> dict[str, _Route]:
        """Govern each tool itself. Then the gates see validated values, and AutoGen logs no secret."""

        def route(name: str, source: tuple[int, Any]) -> _Route:
            wrapper = governed(tool := source[1], self._terms, name)
            return _Route(source, wrapper._governance, type(self._original)([wrapper]), tool.name, None)

        renamed = {original: name for name, original in self._original._override_name_to_original.items()}
        return self._routes_for(
            [(renamed.get(each.name, each.name), (id(each), each)) for each in self._original._tools], route
        )

    def _proxy_route(self, name: str, source: tuple[Mapping[str, Any], Listing]) -> _Route:
        shown, listing = source = deepcopy(source)
        schema = listing.get("inputSchema") or shown.get("parameters", {})
        governance = Governance(
            self._terms,
            name,
            schema=schema,
            description=shown.get("description", ""),
            definition=listing or None,
            stable_part=stable_part,
            data_part=data_part,
        )
        return _Route(source, governance, self._original, name, schema)

    async def _route(self, name: str) -> _Route:
        if name not in self._routes:
            try:
                await self._refresh()
            except Exception as error:
                _log(error)
                raise LookupError(f"{name} was not run, because the tools could not be listed.") from None
        if name not in self._routes:
            raise LookupError(f"Tool {name} not found.")
        return self._routes[name]

    # Calling

    async def _call(
        self,
        name: str,
        arguments: object,
        token: CancellationToken | None,
        call_id: str | None,
        streams: bool,
    ) -> AsyncGenerator[Any, None]:
        """Always ends in a `ToolResult` and never raises, since anything else hangs the agent."""
        result = error_result(name, f"{name} gave no result.")
        try:
            scope = Scope(name, token := token or CancellationToken())
            stream = self._run(name, {} if arguments is None else arguments, token, call_id, streams, scope)
            async with aclosing(scope.follow(stream)) as items:
                async for item in items:
                    if isinstance(item, ToolResult):
                        result = item if item.name == name else item.model_copy(update={"name": name})
                    elif not is_notice(item):
                        yield item
        except Exception as error:
            result = error_result(name, str(error) or type(error).__name__)
        yield result

    async def _run(
        self,
        name: str,
        arguments: object,
        token: CancellationToken,
        call_id: str | None,
        streams: bool,
        scope: Scope,
    ) -> AsyncGenerator[Any, None]:
        if not isinstance(arguments, Mapping):
            raise TypeError(f"The arguments for {name} must be a JSON object.")
        route = await self._route(name)
        if route.schema is None:
            call_id = call_id or ""  # A governed tool tells of an edit only where its call has an id.

        async def run(judged: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
            scope.check()
            if streams and isinstance(route.workbench, StaticStreamWorkbench):
                async with aclosing(
                    route.workbench.call_tool_stream(route.name, judged, token, call_id)
                ) as s:
                    async for item in s:
                        yield item
            else:
                yield await route.workbench.call_tool(route.name, judged, token, call_id)

        notes: list[str] = []
        if route.schema is None:
            stream = run(arguments)
        else:
            bound = await in_thread(None, Arguments.of_schema, arguments, route.schema, if_large=arguments)
            stream = route.governance.astream(run, bound, session=scope.session, on_edit=notes.append)
        async with aclosing(stream):
            async for item in stream:
                yield with_notes(item, notes) if notes and isinstance(item, ToolResult) else item


def _log(error: Exception) -> None:
    """Another's message may hold a server's address with its key."""
    cause = str(error) if isinstance(error, PolicyError) else type(error).__name__
    logging.getLogger("tipstaff").error("A workbench's tools could not be listed: %s", cause)
