"""The governed form of a workbench."""

import asyncio
import copy
import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple, Self

from autogen_core import CancellationToken
from autogen_core.tools import (
    StaticStreamWorkbench,
    StaticWorkbench,
    ToolResult,
    ToolSchema,
    Workbench,
)

from tipstaff import PolicyError
from tipstaff.integration import ToolGate, bind_schema, check_names, check_servers, is_notice, require_unique
from tipstaff_autogen._mcp import Listing, check_workbench, require, workbench_listings
from tipstaff_autogen._results import error_result
from tipstaff_autogen._scope import Scope, team_session
from tipstaff_autogen._terms import GovernedConfig, GovernorOrPath, Terms
from tipstaff_autogen._tool import governed


class _Route(NamedTuple):
    """How one listed name is called."""

    source: object
    """What the route was made from. It is made anew when that changes."""
    gate: ToolGate
    workbench: Workbench
    name: str
    schema: Mapping[str, Any] | None
    """None where the workbench holds a governed tool, which then applies the gate itself."""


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
        terms = Terms.of(governor, agent=agent, session=session, plugin=plugin, server=server)
        if isinstance(workbench, GovernedWorkbench):
            terms = terms.after(workbench._terms)
            workbench = workbench._inner if terms.covers(workbench._terms) else workbench._as_inner()
        self._inner: Workbench = workbench
        self._terms: Terms = terms
        self._tipstaff_server = terms.names.get("server")
        self._routes: dict[str, _Route] = {}
        self._listed: list[ToolSchema] | None = None
        self._is_static = type(workbench) in (StaticWorkbench, StaticStreamWorkbench)
        check_workbench(workbench)
        if self._is_static:
            require(workbench, type(workbench).__name__, "_tools", "_override_name_to_original")
            self._routes = self._static_routes()
        if not self._routes:
            check_names(terms.governor, **terms.names)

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
        return await asyncio.to_thread(
            lambda: [schema for schema in listed if routes[schema["name"]].gate.is_visible(session)]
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
        return self._terms.dump(self._inner.dump_component())

    @classmethod
    def _from_config(cls, config: GovernedConfig) -> Self:  # type: ignore[override]
        terms = Terms.load(config)
        return cls(Workbench.load_component(config.inner), terms.policy or terms.governor, **terms.names)

    def _as_inner(self) -> Self:
        inner = copy.copy(self)
        inner._terms, inner._routes, inner._listed = self._terms._replace(is_inner=True), {}, None
        return inner

    # Listing

    async def _refresh(self) -> None:
        listed = await self._inner.list_tools()
        if self._is_static:
            routes = await asyncio.to_thread(self._static_routes)
        else:
            routes = await asyncio.to_thread(
                self._proxy_routes, listed, await workbench_listings(self._inner)
            )
        self._listed, self._routes = [schema for schema in listed if schema["name"] in routes], routes

    def _static_routes(self) -> dict[str, _Route]:
        """A gate on the tool itself sees validated values, and keeps secrets out of AutoGen's log."""
        inner: Any = self._inner
        renamed = {original: name for name, original in inner._override_name_to_original.items()}
        tools = [(renamed.get(tool.name, tool.name), tool) for tool in inner._tools]
        require_unique(name for name, _ in tools)
        routes = {}
        for name, tool in tools:
            route = self._routes.get(name)
            if route is None or route.source is not tool:
                wrapper = governed(tool, self._terms, name)
                route = _Route(tool, wrapper._gate, type(inner)([wrapper]), tool.name, None)
            routes[name] = route
        check_servers(route.gate for route in routes.values())
        return routes

    def _proxy_routes(self, listed: list[ToolSchema], listings: Mapping[str, Listing]) -> dict[str, _Route]:
        require_unique(schema["name"] for schema in listed)
        routes = {}
        for schema in listed:
            name, listing = schema["name"], listings.get(schema["name"], {})
            route, source = self._routes.get(name), repr((schema, listing))
            if route is None or route.source != source:
                parameters = listing.get("inputSchema") or schema.get("parameters", {})
                gate = self._terms.gate(
                    name,
                    parameters,
                    schema.get("description", ""),
                    listing.get("annotations"),
                    listing.get("name", name),
                )
                route = _Route(source, gate, self._inner, name, parameters)
            routes[name] = route
        check_servers(route.gate for route in routes.values())
        return routes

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

        if route.schema is None:
            stream = run(arguments)
        else:
            bind = partial(bind_schema, schema=route.schema)
            rebind = self._terms.rebinding(bind)
            stream = route.gate.astream(run, bind(arguments), session=scope.session, rebind=rebind)
        async with aclosing(stream):
            async for item in stream:
                yield item


def _log(error: Exception) -> None:
    """Another's message may hold a server's address with its key."""
    cause = str(error) if isinstance(error, PolicyError) else type(error).__name__
    logging.getLogger("tipstaff").error("A workbench's tools could not be listed: %s", cause)
