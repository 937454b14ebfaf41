"""Names a call's values as the tool's function will get them, and leaves out what LangChain injects."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any, NamedTuple, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import ToolRuntime

from tipstaff.integration import bind_schema
from tipstaff_langchain._validation import validated_by_name

_Parameter = inspect.Parameter
_BY_POSITION = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)


class Bound(NamedTuple):
    judged: dict[str, Any]
    injected: dict[str, Any]
    positional: Sequence[str]
    """The names of the judged values that came by position, and go back that way."""
    model: object = None
    """What they were validated into, where a default factory may have made some."""

    def call(self, function: Callable[..., Any], judged: Mapping[str, Any]) -> Any:
        keywords = {**judged, **self.injected}
        values = [keywords.pop(name) for name in self.positional]
        return function(*values, **keywords)


class Parameters:
    """`function` is the tool's `func` or `coroutine` where `is_field`, and else its `_run` or `_arun`."""

    def __init__(self, tool: BaseTool, function: Callable[..., Any], *, is_field: bool) -> None:
        schema = tool.args_schema
        self._json_schema = schema if isinstance(schema, dict) else None
        self._fields = {} if schema is None or isinstance(schema, dict) else get_fields(schema)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # Some functions written in C have no signature.
            parameters = []
        names = dict.fromkeys([*(parameter.name for parameter in parameters), *self._fields])
        # LangChain drops these two by name, yet a model can fill them where nothing injects them.
        marked = names.keys() - tool._filter_injected_args(names).keys() - {"run_manager", "callbacks"}
        by_name = "callbacks" if is_field else "run_manager"
        self._marked = frozenset(marked)
        self._injected = self._marked | _config_parameter(function)
        self._injected |= {parameter.name for parameter in parameters if parameter.name == by_name}
        self._defaults = {
            p.name: p.default
            for p in parameters
            if p.kind in _BY_NAME and p.default is not p.empty and p.name not in self._injected
        }
        own = [p.name for p in parameters if p.kind in _BY_POSITION]
        declared = list(self._json_schema.get("properties", ()) if self._json_schema else self._fields)
        # A plain `Tool` passes its one value by position, whatever the model or the function calls it.
        self._names = declared if declared and (isinstance(tool, Tool) or not own) else own
        self._own = own
        self._signature = {parameter.name: parameter.kind for parameter in parameters}
        self._keeps_extra = getattr(schema, "model_config", {}).get("extra") == "allow"

    def widened(self, schema: Mapping[str, Any]) -> Mapping[str, Any]:
        """`schema`, with what the gates see beyond it, so that a rule on that is not reported as dead."""
        properties = schema.get("properties", {})
        if added := [name for name in self._defaults if name not in properties]:
            schema = {**schema, "properties": {**properties, **{name: {} for name in added}}}
        # Validation drops other names, and an adapter's `**kwargs` stands for the names in its schema.
        takes_more = not self._fields and _Parameter.VAR_KEYWORD in self._signature.values()
        is_open = self._keeps_extra or (takes_more and properties.keys() <= self._signature.keys())
        return {**schema, "additionalProperties": True} if is_open else schema

    def bind(
        self, values: Sequence[Any], keywords: Mapping[str, Any], passed_on: Sequence[str] = ()
    ) -> Bound:
        """`passed_on` are keywords that LangChain's own `_run` takes for itself."""
        judged = dict(keywords)
        injected = {name: judged.pop(name) for name in passed_on if name in judged}
        spare = ("tool_input" if n == 1 else f"tool_input_{n}" for n in count(1))
        by_position = dict(zip(chain(self._names, spare), values, strict=False))
        for name in by_position.keys() & judged.keys():
            raise TypeError(f"got multiple values for argument {name!r}")
        judged = by_position | judged
        injected |= {
            name: judged.pop(name)
            for name, value in list(judged.items())
            if name in self._injected or isinstance(value, ToolRuntime)
        }
        return Bound(self._completed(judged, injected, len(values)), injected, list(by_position))

    def rebind(self, tool: BaseTool, bound: Bound, call_id: str | None, edited: dict[str, Any]) -> Bound:
        """Arguments that a person has edited, validated as the model's were."""
        model = None
        if self._fields:
            marked = {name: value for name, value in bound.injected.items() if name in self._marked}
            given = {self._alias(name): value for name, value in edited.items()} | marked
            parsed, model = validated_by_name(tool, given, call_id)
            assert isinstance(parsed, dict)
            edited = parsed
        edited = {name: value for name, value in edited.items() if name not in bound.injected}
        for name in set(bound.positional) - edited.keys() - bound.injected.keys():
            raise ValueError(f"the edited arguments lack {name!r}")
        return bound._replace(
            judged=self._completed(edited, bound.injected, len(bound.positional)), model=model
        )

    def _completed(
        self, judged: dict[str, Any], injected: Mapping[str, Any], by_position: int
    ) -> dict[str, Any]:
        if self._json_schema is not None:
            judged = bind_schema(judged, self._json_schema)
        given = {*judged, *injected, *self._own[:by_position]}
        return judged | {name: value for name, value in self._defaults.items() if name not in given}

    def _alias(self, name: str) -> str:
        """For the schemas that cannot be validated by name: pydantic 1's, and one that forbids subclasses."""
        field = self._fields.get(name)
        alias = getattr(field, "validation_alias", None) or getattr(field, "alias", None)
        return alias if isinstance(alias, str) else name


def _config_parameter(function: Callable[..., Any]) -> set[str]:
    # LangChain injects no config where the hints cannot be resolved.
    with suppress(Exception):
        hints = get_type_hints(getattr(function, "func", function))
        return {name for name, hint in hints.items() if hint is RunnableConfig}
    return set()
