"""Puts the gates into a tool, by way of a subclass of its own class.

A tool that wraps another changes its schema, loses injected arguments and fires callbacks twice. A subclass
does none of that. It governs `_run` and `_arun`, where all of LangChain's entry points lead, after validation
and before any callback sees the result.

Once admitted, the call runs on a twin that shares the tool's fields and is not governed. So `_arun` can
hand over to `_run`, on any thread, without being judged again, while a new call by the twin is judged.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from tipstaff import PolicyError, ToolDenied
from tipstaff.integration import Arguments, Governance, Terms
from tipstaff_langchain._arguments import Entry, Parameters, schema_of
from tipstaff_langchain._internals import require_internals, thread_id
from tipstaff_langchain._interrupts import interrupts
from tipstaff_langchain._mcp import annotations_of, on_server
from tipstaff_langchain._notes import with_notes
from tipstaff_langchain._shapes import data_content, data_part, stable_content, stable_part
from tipstaff_langchain._validation import validated
from tipstaff_langchain._workplace import workplace_of

Function = Callable[..., Any]
REFUSAL_MARK = {"lc_source": "tipstaff"}

_FUNCTION_TOOLS = (StructuredTool, Tool)
_SCALARS = (str, int, float, type(None))
_ENTRY_POINTS = (
    *("invoke", "ainvoke", "run", "arun", "stream", "astream", "transform", "atransform"),
    *("batch", "abatch", "batch_as_completed", "abatch_as_completed", "__call__"),
)
_STATE = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


current_entry: ContextVar[Entry | None] = ContextVar("tipstaff_entry", default=None)
watched_entries: ContextVar[list[Entry] | None] = ContextVar("tipstaff_entries", default=None)


def governed_of(tool: BaseTool) -> "Governed | None":
    governed: Governed | None = vars(type(tool)).get("_tipstaff_governed")
    return governed


def governed_copy(tool: BaseTool, terms: Terms) -> tuple[BaseTool, Governance]:
    governed = Governed.of(fresh := copy(tool), terms)
    view = governed.view(fresh)
    for field in governed.fields:
        if (function := governed.bare(view, field)) is not None:
            vars(view)[field] = governed.function(view, function, awaited=field == "coroutine")
    return view, governed.governance(view)


def refusal_message(refusal: ToolDenied, name: str, call_id: str) -> ToolMessage:
    return ToolMessage(
        str(refusal), name=name, tool_call_id=call_id, status="error", additional_kwargs=dict(REFUSAL_MARK)
    )


class Governed:
    """One tool's two classes: the governed one, and the one of its admitted twin."""

    def __init__(self, tool: BaseTool, terms: Terms, earlier: "Governed | None") -> None:
        self._kind: type[BaseTool] = earlier._kind if earlier else type(tool)
        self._wrapped: list[tuple[Function, Function]] = list(earlier._wrapped) if earlier else []
        self._parameters: dict[bool, tuple[object, Parameters]] = {}
        self._by_root: dict[str | None, Governance] = {}
        _require_governable(tool, self._kind)
        self.fields = ("func", "coroutine") if isinstance(tool, _FUNCTION_TOOLS) else ()
        self._runs_fields = any(
            self._kind._run is stock._run and self._kind._arun is stock._arun for stock in _FUNCTION_TOOLS
        )
        self._terms, self._workplace = terms, workplace_of(tool, self._original(vars(tool).get("func")))
        self._governed_class, self._twin_class = self._make_governed_class(), self._make_twin_class()

    @classmethod
    def of(cls, tool: BaseTool, terms: Terms) -> "Governed":
        earlier = governed_of(tool)
        # A middleware speaks for its own agent, so it takes no names from terms that differ.
        terms = terms.after(earlier._terms if earlier else None, inherit=False)
        return earlier if earlier and earlier._terms is terms else cls(tool, terms, earlier)

    def governance(self, tool: BaseTool) -> Governance:
        """The one for the tool's present root, which is a field that may be changed at any time."""
        if (root := self._workplace.root(tool)) not in self._by_root:
            name_on_server, definition = on_server(tool, vars(tool).get("coroutine"))
            has_artifact = tool.response_format == "content_and_artifact"
            self._by_root[root] = Governance(
                self._terms,
                tool.name,
                schema=schema_of(tool),
                description=tool.description,
                own_name=name_on_server,
                definition=definition,
                root=root,
                profile=self._workplace.profile,
                annotations=annotations_of(tool, is_served=name_on_server is not None),
                signals=(GraphInterrupt, GraphBubbleUp),
                stable_part=stable_content if has_artifact else stable_part,
                data_part=data_content if has_artifact else data_part,
            )
        return self._by_root[root]

    def view(self, tool: BaseTool) -> BaseTool:
        """The same tool, with the same fields, behind the gates."""
        return tool if type(tool) is self._governed_class else _sharing_state(tool, self._governed_class)

    def bare(self, tool: BaseTool, field: str) -> Function | None:
        """The tool's `func` or `coroutine`, without any wrapper that would judge the call again."""
        function = self._original(vars(tool)[field])
        return None if function is None else self.governance(tool).unwrapped(function)

    def function(self, tool: BaseTool, function: Function, *, awaited: bool) -> Function:
        """The governed `func` or `coroutine`. Their callers expect a value, so a refusal is raised."""
        parameters = Parameters(tool, function, is_field=True)

        def call(*args: Any, **kwargs: Any) -> Any:
            entry = Entry(tool)
            return self._call(entry, function, *parameters.bind(entry, args, kwargs), awaited)

        async def acall(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        outer = wraps(function, updated=())(acall if awaited else call)
        self._wrapped.append((outer, function))
        return outer

    def _original(self, function: Function | None) -> Function | None:
        return next((inner for outer, inner in self._wrapped if outer is function), function)

    def _call(
        self,
        entry: Entry,
        function: Function,
        arguments: Arguments,
        injected: Mapping[str, Any],
        awaited: bool,
    ) -> Any:
        """The redacted result, or where `awaited` a coroutine for it. A refusal is `ToolDenied`."""
        governance = self.governance(entry.tool)
        return (governance.acall if awaited else governance.call)(
            function,
            self._workplace.adjusted(arguments, governance, awaited),
            session=thread_id(),
            suspend=interrupts(entry.tool.name, entry.call_id, awaited),
            shell=self._workplace.shell(entry.tool, injected),
            on_edit=None if entry.notes is None else entry.notes.append,
        )

    def _call_twin(self, entry: Entry, twin: Any, args: Any, kwargs: Any, *, awaited: bool) -> Any:
        if self._runs_fields:
            function = identity = (awaited and twin.coroutine) or twin.func
        else:
            function = twin._arun if awaited and self._kind._arun is not BaseTool._arun else twin._run
            identity = self._kind
        if (known := self._parameters.get(awaited)) is None or known[0] is not identity:
            parameters = Parameters(entry.tool, function, is_field=self._runs_fields)
            known = self._parameters[awaited] = identity, parameters
        bound = known[1].bind(entry, args, kwargs, ("config", "run_manager") * self._runs_fields)
        return self._call(entry, twin._arun if awaited else twin._run, *bound, awaited)

    def _refused_for_size(self, entry: Entry, given: object) -> object:
        """The reply, if the input is too large. LangChain prints it before it reaches the gates."""
        if not isinstance(given, dict) or all(isinstance(each, _SCALARS) for each in given.values()):
            return None
        try:
            self.governance(entry.tool).check_size(
                entry.tool._filter_injected_args(given), session=thread_id()
            )
        except ToolDenied as refusal:
            reply = _refused(entry, refusal)
            return reply[0] if isinstance(reply, tuple) else reply
        return None

    def _make_governed_class(self) -> type[BaseTool]:
        kind = self._kind

        def run(tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
            with _entering(tool, kwargs) as entry:
                refusal = self._refused_for_size(entry, tool_input)
                return refusal or with_notes(kind.run(tool, tool_input, *args, **kwargs), entry)

        async def arun(tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
            with _entering(tool, kwargs) as entry:
                refusal = self._refused_for_size(entry, tool_input)
                return refusal or with_notes(await kind.arun(tool, tool_input, *args, **kwargs), entry)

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
                entry = _claim_entry(tool)
                try:
                    return self._call_twin(entry, twin, args, kwargs, awaited=False)
                except ToolDenied as refusal:
                    return _refused(entry, refusal)

        @wraps(kind._run if kind._arun is BaseTool._arun else kind._arun)
        async def _arun(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
            with self._twin(tool) as twin:
                entry = _claim_entry(tool)
                try:
                    return await self._call_twin(entry, twin, args, kwargs, awaited=True)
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
        for name, member in {**members, "_tipstaff_governed": self}.items():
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


def _claim_entry(tool: BaseTool) -> Entry:
    """The `run` or `arun` that led here, or a blank entry where `_run` was called directly."""
    entry = current_entry.get()
    if entry is None or entry.tool is not tool or entry.reached_gates:
        entry = Entry(tool)
    entry.reached_gates = True
    return entry


def _sharing_state(tool: BaseTool, kind: type[BaseTool]) -> BaseTool:
    other = object.__new__(kind)
    for name in _STATE:
        object.__setattr__(other, name, getattr(tool, name))
    return other


@contextmanager
def _entering(tool: BaseTool, options: dict[str, Any]) -> Iterator[Entry]:
    # `invoke` always passes a config. `AgentExecutor` passes none, and an exception would end its run.
    entry = Entry(tool, options.get("tool_call_id"), wants_text=options.get("config") is None)
    if entry.call_id is not None or (entry.wants_text and "color" in options):  # The executor gives a colour.
        entry.notes = []
    if (watched := watched_entries.get()) is not None:
        watched.append(entry)
    token = current_entry.set(entry)
    try:
        yield entry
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
