"""Puts the gates into a tool, by way of a subclass of its own class.

A tool that wraps another changes its schema, loses injected arguments and fires callbacks twice. A subclass
does none of that. It gates `_run` and `_arun`, where all of LangChain's entry points lead, after validation
and before any callback sees the result.

Once admitted, the call runs on a twin that shares the tool's fields and has no gate. So `_arun` can hand over
to `_run`, on any thread, without being judged again, while a new call that the twin makes is judged.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool

from tipstaff import PolicyError, ToolDenied
from tipstaff_langchain._arguments import Bound, Parameters
from tipstaff_langchain._governance import Governance, Terms, combined
from tipstaff_langchain._internals import require_internals
from tipstaff_langchain._validation import validated
from tipstaff_langchain._workplace import workplace_of

Function = Callable[..., Any]
REFUSAL_MARK = {"lc_source": "tipstaff"}

_FUNCTION_TOOLS = (StructuredTool, Tool)
_ENTRY_POINTS = (
    *("invoke", "ainvoke", "run", "arun", "stream", "astream", "transform", "atransform"),
    *("batch", "abatch", "batch_as_completed", "abatch_as_completed", "__call__"),
)
_STATE = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


@dataclass(slots=True)
class Entry:
    """One call to `run` or `arun`, the only methods that are told the call's id."""

    tool: BaseTool
    call_id: str | None = None
    wants_text: bool = False
    reached_gates: bool = False
    model: object = None


current_entry: ContextVar[Entry | None] = ContextVar("tipstaff_entry", default=None)
watched_entries: ContextVar[list[Entry] | None] = ContextVar("tipstaff_entries", default=None)


def governance_of(tool: BaseTool) -> Governance | None:
    gating = _gating_of(tool)
    return None if gating is None else gating.governance


def governed_copy(tool: BaseTool, terms: Terms) -> BaseTool:
    fresh = copy(tool)
    gating = Gating.of(fresh, terms)
    governed = gating.view(fresh)
    for field in gating.fields:
        if (function := gating.bare(governed, field)) is not None:
            vars(governed)[field] = gating.gated_function(governed, function, awaited=field == "coroutine")
    return governed


def refusal_message(refusal: ToolDenied, name: str, call_id: str) -> ToolMessage:
    return ToolMessage(
        str(refusal), name=name, tool_call_id=call_id, status="error", additional_kwargs=dict(REFUSAL_MARK)
    )


class Gating:
    """One tool's two classes: the governed one, and the one of its admitted twin."""

    def __init__(self, tool: BaseTool, terms: tuple[Terms, ...], earlier: "Gating | None") -> None:
        self._kind: type[BaseTool] = earlier._kind if earlier else type(tool)
        self._wrapped: list[tuple[Function, Function]] = list(earlier._wrapped) if earlier else []
        self._parameters: dict[bool, tuple[object, Parameters]] = {}
        _require_governable(tool, self._kind)
        self.fields = ("func", "coroutine") if isinstance(tool, _FUNCTION_TOOLS) else ()
        self._runs_fields = any(
            self._kind._run is stock._run and self._kind._arun is stock._arun for stock in _FUNCTION_TOOLS
        )
        self.governance = Governance(terms, workplace_of(tool, self._ungated(vars(tool).get("func"))))
        self._governed_class, self._twin_class = self._make_governed_class(), self._make_twin_class()

    @classmethod
    def of(cls, tool: BaseTool, terms: Terms) -> "Gating":
        earlier = _gating_of(tool)
        together = combined(earlier.governance.terms if earlier else (), terms)
        return earlier if earlier and earlier.governance.terms == together else cls(tool, together, earlier)

    def view(self, tool: BaseTool) -> BaseTool:
        """The same tool, with the same fields, behind these gates."""
        return tool if type(tool) is self._governed_class else _sharing_state(tool, self._governed_class)

    def bare(self, tool: BaseTool, field: str) -> Function | None:
        """The tool's `func` or `coroutine`, without the gates that this one stands in for."""
        if (function := self._ungated(vars(tool)[field])) is None:
            return None
        for gate in self.governance.gates(tool):
            function = gate.unwrapped(function)
        return function

    def _ungated(self, function: Function | None) -> Function | None:
        return next((inner for outer, inner in self._wrapped if outer is function), function)

    def gated_function(self, tool: BaseTool, function: Function, *, awaited: bool) -> Function:
        """For the public `func` and `coroutine`. Their callers expect a value, so a refusal is raised."""
        parameters = Parameters(tool, function, is_field=True)

        def gated(*args: Any, **kwargs: Any) -> Any:
            return self.governance.call(
                tool, function, parameters, parameters.bind(args, kwargs), awaited=awaited
            )

        async def agated(*args: Any, **kwargs: Any) -> Any:
            return await gated(*args, **kwargs)

        outer = wraps(function, updated=())(agated if awaited else gated)
        self._wrapped.append((outer, function))
        return outer

    def _make_governed_class(self) -> type[BaseTool]:
        kind = self._kind

        def run(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            with _entering(tool, kwargs):
                return kind.run(tool, *args, **kwargs)

        async def arun(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            with _entering(tool, kwargs):
                return await kind.arun(tool, *args, **kwargs)

        def parse(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            parsed, model = validated(tool, kind._to_args_and_kwargs, *args, **kwargs)
            if model is not None and (entry := current_entry.get()) and entry.tool is tool:
                entry.model = model
            return parsed

        # LangChain reads these two signatures for the schema, and to decide what to inject.
        @wraps(kind._run)
        def _run(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            with self._twin(tool) as twin:
                if self._runs_fields and vars(tool)["func"] is None:
                    return twin._run(*args, **kwargs)  # It raises, so nobody need be asked.
                entry, parameters, bound = self._bind(tool, twin, args, kwargs, awaited=False)
                try:
                    return self.governance.call(
                        tool, twin._run, parameters, bound, entry.call_id, awaited=False
                    )
                except ToolDenied as refusal:
                    return _refused(entry, refusal)

        @wraps(kind._run if kind._arun is BaseTool._arun else kind._arun)
        async def _arun(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            with self._twin(tool) as twin:
                entry, parameters, bound = self._bind(tool, twin, args, kwargs, awaited=True)
                try:
                    return await self.governance.call(
                        tool, twin._arun, parameters, bound, entry.call_id, awaited=True
                    )
                except ToolDenied as refusal:
                    return _refused(entry, refusal)

        # A function tool's own `ainvoke` would move the gates, and an async approver, off the caller's loop.
        return self._subclass(
            run=run, arun=arun, _run=_run, _arun=_arun, _to_args_and_kwargs=parse, ainvoke=BaseTool.ainvoke
        )

    def _make_twin_class(self) -> type[BaseTool]:
        def run(twin: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            return self.view(twin).run(*args, **kwargs)

        async def arun(twin: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            return await self.view(twin).arun(*args, **kwargs)

        def bare(field: str) -> property:
            return property(lambda twin: self.bare(twin, field))

        return self._subclass(run=run, arun=arun, **{field: bare(field) for field in self.fields})

    def _subclass(self, **members: object) -> type[BaseTool]:
        kind = self._kind
        namespace = {
            "__module__": kind.__module__,
            "__doc__": kind.__doc__,
            "__annotations__": {},
            "model_config": {"defer_build": True},
        }
        subclass: type[BaseTool] = type(kind.__name__, (kind,), namespace)
        # Set afterwards, or pydantic would take some of them for fields.
        server = next((terms.server for terms in self.governance.terms if terms.server), None)
        for name, member in {**members, "_tipstaff_gating": self, "_tipstaff_server": server}.items():
            setattr(subclass, name, member)
        return subclass

    @contextmanager
    def _twin(self, tool: BaseTool) -> Iterator[BaseTool]:
        twin, shared = _sharing_state(tool, self._twin_class), vars(tool)
        try:
            yield twin
        finally:
            if vars(twin) is not shared:  # With `validate_assignment`, pydantic replaces the dictionary.
                shared.update(vars(twin))

    def _bind(
        self, tool: BaseTool, twin: Any, args: tuple[Any, ...], kwargs: dict[str, Any], *, awaited: bool
    ) -> tuple[Entry, Parameters, Bound]:
        entry = current_entry.get()
        if entry is None or entry.tool is not tool or entry.reached_gates:
            entry = Entry(tool)
        entry.reached_gates = True
        if self._runs_fields:
            function = identity = (awaited and twin.coroutine) or twin.func
        else:
            function = twin._arun if awaited and self._kind._arun is not BaseTool._arun else twin._run
            identity = self._kind
        known = self._parameters.get(awaited)
        if known is None or known[0] is not identity:
            known = self._parameters[awaited] = (
                identity,
                Parameters(tool, function, is_field=self._runs_fields),
            )
        parameters = known[1]
        bound = parameters.bind(args, kwargs, ("config", "run_manager") * self._runs_fields)
        return entry, parameters, bound if entry.model is None else bound._replace(model=entry.model)


def _gating_of(tool: BaseTool) -> Gating | None:
    gating: Gating | None = vars(type(tool)).get("_tipstaff_gating")
    return gating


def _sharing_state(tool: BaseTool, kind: type[BaseTool]) -> BaseTool:
    other = object.__new__(kind)
    for name in _STATE:
        object.__setattr__(other, name, getattr(tool, name))
    return other


@contextmanager
def _entering(tool: BaseTool, options: dict[str, Any]) -> Iterator[None]:
    # `invoke` always passes a config. `AgentExecutor` passes none, and an exception would end its run.
    entry = Entry(tool, options.get("tool_call_id"), wants_text=options.get("config") is None)
    if (watched := watched_entries.get()) is not None:
        watched.append(entry)
    token = current_entry.set(entry)
    try:
        yield
    finally:
        current_entry.reset(token)


def _refused(entry: Entry, refusal: ToolDenied) -> object:
    """A raised refusal would end an agent's run, and a returned one could pass for data in a program."""
    if entry.call_id is None and not entry.wants_text:
        raise refusal
    reply = (
        str(refusal) if entry.call_id is None else refusal_message(refusal, entry.tool.name, entry.call_id)
    )
    return (reply, None) if entry.tool.response_format == "content_and_artifact" else reply


def _require_governable(tool: BaseTool, kind: type[BaseTool]) -> None:
    require_internals(tool.name)
    for name in (*_ENTRY_POINTS, "_run", "_arun"):
        owner = next((base for base in kind.__mro__ if name in vars(base)), None)
        if name in vars(tool):
            problem = f"its `{name}` has been replaced on the object itself"
        elif owner is None or owner.__module__.startswith("langchain_core."):
            continue
        elif name in _ENTRY_POINTS:
            problem = f"{owner.__name__} overrides `{name}`, which could act before the gates in `_run`"
        elif not inspect.isfunction(vars(owner)[name]):
            problem = f"{owner.__name__}.{name} is not an ordinary method"
        else:
            continue
        raise PolicyError(
            f"{tool.name!r} cannot be governed: {problem}; govern a function that calls it instead"
        )
