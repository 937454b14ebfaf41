"""The gates in front of one tool, and a call's way through them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp

from tipstaff import Governor
from tipstaff.integration import ToolGate, mark_generated, refuse_edit
from tipstaff_langchain._arguments import Bound, Parameters
from tipstaff_langchain._mcp import annotations_of, own_name
from tipstaff_langchain._pause import GraphPause, can_pause
from tipstaff_langchain._shapes import essence, essence_of_pair
from tipstaff_langchain._workplace import Workplace


class Terms(NamedTuple):
    """What one `govern` or one middleware says of a tool."""

    governor: Governor
    agent: str | None = None
    session: str | None = None
    plugin: str | None = None
    server: str | None = None


def combined(earlier: Sequence[Terms], new: Terms) -> tuple[Terms, ...]:
    """Terms that only fill in each other's gaps are judged as one. Terms that differ are each judged."""
    for n, old in enumerate(earlier):
        if all(a is None or b is None or a == b for a, b in zip(old, new, strict=True)):
            merged = Terms._make(b if a is None else a for a, b in zip(old, new, strict=True))
            return (*earlier[:n], merged, *earlier[n + 1 :])
    return (*earlier, new)


def configurable() -> Mapping[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable") or {}


def thread_id() -> str | None:
    return None if (thread := configurable().get("thread_id")) is None else str(thread)


class Governance:
    def __init__(self, terms: tuple[Terms, ...], workplace: Workplace) -> None:
        self.terms, self._workplace = terms, workplace
        self._gates: dict[str | None, list[ToolGate]] = {}

    def gates(self, tool: BaseTool) -> list[ToolGate]:
        """Innermost first. A tool's root is a field, which can be changed after it was governed."""
        root = self._workplace.root(tool)
        if root not in self._gates:
            self._gates[root] = [self._gate(tool, terms, root) for terms in self.terms]
        return self._gates[root]

    def is_declared(self, tool: BaseTool) -> bool:
        return all(gate.is_declared() for gate in self.gates(tool))

    def is_visible(self, tool: BaseTool) -> bool:
        return all(gate.is_visible(thread_id()) for gate in self.gates(tool))

    def call(
        self,
        tool: BaseTool,
        function: Callable[..., Any],
        parameters: Parameters,
        bound: Bound,
        call_id: str | None = None,
        *,
        awaited: bool,
    ) -> Any:
        """The redacted result, or where `awaited` a coroutine for it. A refusal is `ToolDenied`."""
        config, gates = configurable(), self.gates(tool)
        loop = asyncio.get_running_loop() if awaited else None
        run = partial(bound.call, function)
        if self._workplace.sift:
            run = partial(self._asifted if awaited else self._sifted, gates, run)
        for n, gate in enumerate(gates, 1):
            run = partial(
                gate.acall if awaited else gate.call,
                run,
                session=thread_id(),
                rebind=(
                    (lambda edited: self._named(parameters.rebind(tool, bound, call_id, edited)))
                    if n == len(gates)
                    else refuse_edit
                ),
                pause=GraphPause(config, tool.name, f"{call_id} {n}", loop) if can_pause(config) else None,
                shell=self._workplace.shell(tool, bound.injected),
            )
        return run(self._named(bound))

    def _sifted(self, gates: list[ToolGate], run: Callable[[Any], Any], args: Mapping[str, Any]) -> Any:
        return self._sift(gates, args, run(args))

    async def _asifted(
        self, gates: list[ToolGate], run: Callable[[Any], Any], args: Mapping[str, Any]
    ) -> Any:
        return await asyncio.to_thread(self._sift, gates, args, await run(args))

    def _sift(self, gates: list[ToolGate], args: Mapping[str, Any], reply: Any) -> Any:
        def is_forbidden(path: str) -> bool:
            return any(gate.forbids({**args, "path": path}, session=thread_id()) for gate in gates)

        assert self._workplace.sift is not None
        if isinstance(reply, str):
            return self._workplace.sift(reply, is_forbidden)
        return reply.model_copy(update={"content": self._workplace.sift(reply.content, is_forbidden)})

    def _named(self, bound: Bound) -> dict[str, Any]:
        return bound.judged if bound.model is None else mark_generated(bound.judged, bound.model)

    def _gate(self, tool: BaseTool, terms: Terms, root: str | None) -> ToolGate:
        name_on_server = own_name(tool, vars(tool).get("coroutine"))
        return ToolGate(
            terms.governor,
            tool.name,
            agent=terms.agent,
            session=terms.session,
            plugin=terms.plugin,
            server=terms.server,
            schema=_schema(tool),
            description=tool.description,
            root=root,
            profile=self._workplace.profile,
            annotations=annotations_of(tool, is_served=name_on_server is not None),
            own_name=name_on_server,
            signals=(GraphBubbleUp,),
            essence=essence_of_pair if tool.response_format == "content_and_artifact" else essence,
        )


def _schema(tool: BaseTool) -> Mapping[str, Any] | None:
    """For `tipstaff lint`. A schema that has no JSON form is no reason to refuse the tool."""
    try:
        schema: Mapping[str, Any] = convert_to_openai_function(tool)["parameters"]
        model = tool.tool_call_schema
        write = getattr(model, "model_json_schema", None) or getattr(model, "schema", None)
        # The model is told a nested field's alias, but rules see its name.
        if write is not None and (named := write(by_alias=False)) != write():
            schema = named
        field = vars(tool).get("func") or vars(tool).get("coroutine")
        schema = Parameters(tool, field or tool._run, is_field=field is not None).widened(schema)
    except Exception:
        return None
    return None if "__arg1" in schema.get("properties", ()) else schema
