"""The governed form of a tool."""

import copy
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, Self, cast

from autogen_core import CancellationToken, Component
from autogen_core.tools import BaseStreamTool, BaseTool, FunctionTool, StreamTool, ToolSchema
from pydantic import BaseModel

from tipstaff import PolicyError
from tipstaff.integration import Arguments, Governance, Terms, is_notice, judged_schema
from tipstaff_autogen._config import GovernedConfig
from tipstaff_autogen._mcp import tool_listing
from tipstaff_autogen._results import data_part, notice_in, stable_part
from tipstaff_autogen._scope import Scope


def governed(tool: BaseTool[Any, Any], terms: Terms, name: str | None = None) -> "GovernedTool":
    """`name` is the one that the model sees, where a workbench has renamed the tool."""
    if not isinstance(tool, GovernedTool) and (method := _own_entry(tool)):
        raise PolicyError(
            f"the tool {tool.name!r} cannot be governed: it has its own {method}, "
            "and only what it does in run or run_stream can be governed"
        )
    kind = GovernedStreamTool if isinstance(tool, BaseStreamTool) else GovernedTool
    return kind(tool, terms, name or tool.name)


class _Noted(str):
    """A result as the model will read it, with the note on a person's edit."""


class GovernedTool(BaseTool[BaseModel, Any], Component[GovernedConfig]):
    """A tool whose calls Tipstaff decides.

    Make one with `govern`.
    """

    component_provider_override = "tipstaff_autogen.GovernedTool"
    component_config_schema = GovernedConfig
    _on_edit: Callable[[str], None] | None = None

    def __init__(self, inner: BaseTool[Any, Any], terms: Terms, name: str) -> None:
        # Any return type: redaction may leave a notice in place of a stream's result.
        super().__init__(inner.args_type(), object, inner.name, inner.description)
        earlier = inner if isinstance(inner, GovernedTool) else None
        self._inner, self._terms = inner, terms
        self._original: BaseTool[Any, Any] = earlier._original if earlier else inner
        listing = tool_listing(self._original)
        self._governance: Governance = Governance(
            terms,
            name,
            schema=judged_schema(inner.schema.get("parameters", {}), model=inner.args_type()),
            description=inner.description,
            own_name=listing.get("name", inner.name),
            definition=listing or None,
            stable_part=stable_part,
            data_part=data_part,
            earlier=earlier._governance if earlier else None,
        )
        self._runner = _undecorated(self._original, self._governance)

    @property
    def schema(self) -> ToolSchema:
        return self._inner.schema

    def return_type(self) -> type[Any]:
        return self._inner.return_type()

    def state_type(self) -> type[BaseModel] | None:
        return self._inner.state_type()

    def return_value_as_string(self, value: Any) -> str:
        if isinstance(value, _Noted):
            return str(value)
        return notice_in(value) or self._inner.return_value_as_string(value)

    async def save_state_json(self) -> Mapping[str, Any]:
        return await self._inner.save_state_json()

    async def load_state_json(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state_json(state)

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        scope, arguments = Scope(self.name, cancellation_token), Arguments.of_model(args, self.args_type())
        run = scope.starting(self._runner.run)
        return await scope.wait(
            lambda: self._governance.acall(run, arguments, session=scope.session, on_edit=self._on_edit)
        )

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> Any:
        tool, notes = self._noting(call_id)
        return self._with_notes(await BaseTool.run_json(tool, args, cancellation_token, call_id), notes)

    async def run_json_stream(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> AsyncGenerator[Any, None]:
        """An agent runs a tool without this method as a task, and hangs if that is cancelled unstarted."""
        yield await self.run_json(args, cancellation_token, call_id)

    def _noting(self, call_id: str | None) -> tuple[Self, list[str]]:
        """A copy for one call, which collects the note on an edit. Only a model's call has an id."""
        notes: list[str] = []
        if call_id is None:
            return self, notes
        tool = copy.copy(self)
        tool._on_edit = notes.append
        return tool, notes

    def _with_notes(self, result: Any, notes: list[str]) -> Any:
        return _Noted("\n\n".join([self.return_value_as_string(result), *notes])) if notes else result

    def _to_config(self) -> GovernedConfig:
        return GovernedConfig.of(self._inner.dump_component(), self._terms)

    @classmethod
    def _from_config(cls, config: GovernedConfig) -> Self:
        terms = config.terms()
        return cast(Self, governed(BaseTool.load_component(config.inner), terms))


class GovernedStreamTool(GovernedTool, BaseStreamTool[BaseModel, Any, Any]):
    """A streaming tool whose calls Tipstaff decides."""

    async def run_json_stream(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> AsyncGenerator[Any, None]:
        tool, notes = self._noting(call_id)
        held: list[Any] = []  # After an edit each item waits for the next, since the last is the result.
        async with aclosing(BaseStreamTool.run_json_stream(tool, args, cancellation_token, call_id)) as items:
            async for item in items:
                held.append(item)
                if len(held) > bool(notes):
                    yield held.pop(0)
        for result in held:
            yield self._with_notes(result, notes)

    async def run_stream(
        self, args: BaseModel, cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        scope, arguments = Scope(self.name, cancellation_token), Arguments.of_model(args, self.args_type())
        run = scope.starting(cast(BaseStreamTool[Any, Any, Any], self._original).run_stream)
        stream = self._governance.astream(run, arguments, session=scope.session, on_edit=self._on_edit)
        notice = None
        async with aclosing(scope.follow(stream)) as items:
            async for item in items:
                if is_notice(item):
                    notice = item  # It stands for every event, and an agent takes text only as the result.
                else:
                    yield item
        if notice is not None:
            yield notice


def _own_entry(tool: BaseTool[Any, Any]) -> str | None:
    """An entry point that the tool overrides. It cannot be called: it would log an unredacted result."""
    base: type = BaseStreamTool if isinstance(tool, BaseStreamTool) else BaseTool
    methods = ("run_json", "run_json_stream") if isinstance(tool, StreamTool) else ("run_json",)
    own = (m for m in methods if m in vars(tool) or getattr(type(tool), m) is not getattr(base, m, None))
    return next(own, None)


def _undecorated(tool: BaseTool[Any, Any], governance: Governance) -> BaseTool[Any, Any]:
    """The tool without its function's `@governor.tool`, which would judge each call a second time."""
    function = getattr(tool, "_func", None) if isinstance(tool, FunctionTool) else None
    if function is None or (bare := governance.unwrapped(function)) is function:
        return tool
    twin = cast(FunctionTool, copy.copy(tool))
    twin._func = bare
    return twin
