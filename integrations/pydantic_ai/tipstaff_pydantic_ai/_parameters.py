"""A call's arguments under the names that rules see, which for a function are its parameters'."""

from contextlib import suppress
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import RunContext, ToolCallPart

from tipstaff.integration import Arguments, bind_schema, judged_schema, mark_generated


class Parameters:
    def __init__(self, schema: Any, validator: Any, function: Any) -> None:
        """`function` is the tool's `FunctionSchema`, if it has one."""
        self.schema, self._validator, self._function = schema, validator, function
        self._is_typed = function is not None and (function.parameter_fields or function.single_arg_name)
        if self._is_typed:
            with suppress(Exception):  # The schema then only serves to check the policy and an edit's names.
                self.schema = _schema_by_name(function.function, function.takes_ctx) or schema

    def arguments(self, ctx: RunContext[Any], call: ToolCallPart, args: dict[str, Any]) -> Arguments:
        def rebind(edited: dict[str, Any]) -> Any:
            valid = self._validator.validate_python(edited, by_name=True, context=ctx.validation_context)
            return self._judged(valid, edited)

        return Arguments(self._judged(args, call.args_as_dict()), rebind)

    def of_call(self, ctx: RunContext[Any], call: ToolCallPart) -> Arguments | None:
        """A call from the history, validated again. None where it does not fit this tool."""
        with suppress(Exception):
            args = self._validator.validate_json(call.args_as_json_str(), context=ctx.validation_context)
            return self.arguments(ctx, call, args)
        return None

    def _judged(self, args: dict[str, Any], given: dict[str, Any]) -> Any:
        if not self._is_typed:  # As for an MCP server, nothing has converted or filled them.
            return bind_schema(args, self.schema)
        fields = self._function.parameter_fields
        left_out = [name for name in fields if name not in given and "validation_alias" not in fields[name]]
        return mark_generated(args, [name for name in left_out if _is_generated(fields[name]["schema"])])


def _is_generated(field: dict[str, Any]) -> bool:
    return "default_factory" in field and not field.get("default_factory_takes_data")


@lru_cache(maxsize=1024)
def _schema_by_name(function: Any, takes_ctx: bool) -> Any:
    """A model is shown aliases, and the fields of a lone parameter as if they were the parameters."""
    function = partial(function, None) if takes_ctx else function
    write = TypeAdapter(function).json_schema
    schema = write()
    return judged_schema(schema, model=SimpleNamespace(schema=write)) if "properties" in schema else None
