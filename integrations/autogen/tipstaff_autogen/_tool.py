"""The governed form of a tool."""

import copy
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Any, Self, cast

from autogen_core import CancellationToken, Component
from autogen_core.tools import BaseStreamTool, BaseTool, FunctionTool, StreamTool, ToolSchema
from pydantic import BaseModel, PydanticUserError

from tipstaff import PolicyError
from tipstaff.integration import ToolGate, is_notice, mark_generated
from tipstaff_autogen._mcp import tool_listing
from tipstaff_autogen._results import notice_in
from tipstaff_autogen._scope import Scope
from tipstaff_autogen._terms import GovernedConfig, Terms


def governed(tool: BaseTool[Any, Any], terms: Terms, name: str | None = None) -> "GovernedTool":
    """`name` is the one that the model sees, where a workbench has renamed the tool."""
    if isinstance(tool, GovernedTool):
        terms = terms.after(tool._terms)
        if terms.covers(tool._terms):
            tool = tool._inner
        else:
            inner = tool = copy.copy(tool)
            inner._terms = inner._terms._replace(is_inner=True)
    elif method := _own_entry(tool):
        raise PolicyError(
            f"the tool {tool.name!r} cannot be governed: it has its own {method}, "
            "and only what it does in run or run_stream can be gated"
        )
    kind = GovernedStreamTool if isinstance(tool, BaseStreamTool) else GovernedTool
    return kind(tool, terms, name or tool.name)


class GovernedTool(BaseTool[BaseModel, Any], Component[GovernedConfig]):
    """A tool whose calls Tipstaff decides.

    Make one with `govern`.
    """

    component_provider_override = "tipstaff_autogen.GovernedTool"
    component_config_schema = GovernedConfig

    def __init__(self, inner: BaseTool[Any, Any], terms: Terms, name: str) -> None:
        # Any return type: redaction may leave a notice in place of a stream's result.
        super().__init__(inner.args_type(), object, inner.name, inner.description)
        self._inner, self._terms, self._tipstaff_server = inner, terms, terms.names.get("server")
        listing = tool_listing(inner)
        annotations, own_name = listing.get("annotations"), listing.get("name", inner.name)
        self._gate = terms.gate(name, _judged_schema(inner), inner.description, annotations, own_name)
        self._runner = _without_own_gate(inner, self._gate)

    @property
    def schema(self) -> ToolSchema:
        return self._inner.schema

    def return_type(self) -> type[Any]:
        return self._inner.return_type()

    def state_type(self) -> type[BaseModel] | None:
        return self._inner.state_type()

    def return_value_as_string(self, value: Any) -> str:
        return notice_in(value) or self._inner.return_value_as_string(value)

    async def save_state_json(self) -> Mapping[str, Any]:
        return await self._inner.save_state_json()

    async def load_state_json(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state_json(state)

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        scope, model = Scope(self.name, cancellation_token), _Arguments(args, self.args_type())

        def run(judged: Mapping[str, Any]) -> Any:
            scope.check()
            return self._runner.run(model.current, cancellation_token)

        rebind = self._terms.rebinding(model.rebind)
        return await scope.wait(
            lambda: self._gate.acall(run, model.named(), session=scope.session, rebind=rebind)
        )

    async def run_json_stream(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> AsyncGenerator[Any, None]:
        """An agent runs a tool without this method as a task, and hangs if that is cancelled unstarted."""
        yield await self.run_json(args, cancellation_token, call_id)

    def _to_config(self) -> GovernedConfig:
        return self._terms.dump(self._inner.dump_component())

    @classmethod
    def _from_config(cls, config: GovernedConfig) -> Self:
        terms = Terms.load(config)
        return cast(Self, governed(BaseTool.load_component(config.inner), terms))


class GovernedStreamTool(GovernedTool, BaseStreamTool[BaseModel, Any, Any]):
    """A streaming tool whose calls Tipstaff decides."""

    run_json_stream = BaseStreamTool.run_json_stream

    async def run_stream(
        self, args: BaseModel, cancellation_token: CancellationToken
    ) -> AsyncGenerator[Any, None]:
        scope, model = Scope(self.name, cancellation_token), _Arguments(args, self.args_type())
        inner = cast(BaseStreamTool[Any, Any, Any], self._inner)

        def run(judged: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
            scope.check()
            return inner.run_stream(model.current, cancellation_token)

        rebind = self._terms.rebinding(model.rebind)
        stream = self._gate.astream(run, model.named(), session=scope.session, rebind=rebind)
        notice = None
        async with aclosing(scope.follow(stream)) as items:
            async for item in items:
                if is_notice(item):
                    notice = item  # It stands for every event, and an agent takes text only as the result.
                else:
                    yield item
        if notice is not None:
            yield notice


class _Arguments:
    """The validated model goes on as it is, because some tools send only the fields that were set."""

    def __init__(self, model: BaseModel, kind: type[BaseModel]) -> None:
        self.current, self._kind = model, kind

    def named(self) -> dict[str, Any]:
        return mark_generated(dict(iter(self.current)), self.current)

    def rebind(self, edited: dict[str, Any]) -> dict[str, Any]:
        before = self.named()
        # A factory would make another value than the one that was sent back.
        made = {name for name, field in self._kind.model_fields.items() if field.default_factory}
        unset = before.keys() - self.current.model_fields_set - made
        given = {name: value for name, value in edited.items() if name not in unset or value != before[name]}
        self.current = self._kind.model_validate(given, by_name=True)
        return self.named()


def _judged_schema(tool: BaseTool[Any, Any]) -> Mapping[str, Any]:
    """The model is told a field's alias, but rules see its name."""
    schema: Mapping[str, Any] = tool.schema.get("parameters", {})
    with suppress(PydanticUserError):  # A tool that writes its own schema may have a model with none.
        model = tool.args_type()
        if (named := model.model_json_schema(by_alias=False)) != model.model_json_schema():
            return named
    return schema


def _own_entry(tool: BaseTool[Any, Any]) -> str | None:
    """The inner `run_json` cannot be called: it would log the result before it is redacted."""
    base: type = BaseStreamTool if isinstance(tool, BaseStreamTool) else BaseTool
    methods = ("run_json", "run_json_stream") if isinstance(tool, StreamTool) else ("run_json",)
    own = (m for m in methods if m in vars(tool) or getattr(type(tool), m) is not getattr(base, m, None))
    return next(own, None)


def _without_own_gate(tool: BaseTool[Any, Any], gate: ToolGate) -> BaseTool[Any, Any]:
    """A function under `@governor.tool` would be judged a second time."""
    function = getattr(tool, "_func", None) if isinstance(tool, FunctionTool) else None
    if function is None or (bare := gate.unwrapped(function)) is function:
        return tool
    twin = cast(FunctionTool, copy.copy(tool))
    twin._func = bare
    return twin
