"""A call's arguments under the names that rules see, which for a function are its parameters'."""

from contextlib import suppress
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_ai import RunContext
from pydantic_ai.messages import ToolCallPart

from tipstaff.integration import Arguments, bind_schema, judged_schema, mark_generated


class Parameters(NamedTuple):
    shown: dict[str, Any]
    validator: Any
    function: Any
    """The tool's `FunctionSchema`, if it has one."""

    @property
    def is_typed(self) -> bool:
        """Otherwise nothing converts or fills the arguments before the tool does, as for an MCP server."""
        return bool(self.function and (self.function.parameter_fields or self.function.single_arg_name))

    @property
    def schema(self) -> Any:
        if self.is_typed:
            with suppress(Exception):  # It only serves to check the policy and an edit's names.
                return _schema(self.function.function, self.function.takes_ctx) or self.shown
        return self.shown

    def arguments(self, ctx: RunContext[Any], call: ToolCallPart, args: dict[str, Any]) -> Arguments:
        def rebind(edited: dict[str, Any]) -> Any:
            valid = self.validator.validate_python(edited, by_name=True, context=ctx.validation_context)
            return self._filled(valid, edited)

        return Arguments(self._filled(args, call.args_as_dict()), rebind)

    def of_call(self, ctx: RunContext[Any], call: ToolCallPart) -> Arguments | None:
        """A call from the history, validated again. None where it does not fit this tool."""
        validate = (
            self.validator.validate_json if isinstance(call.args, str) else self.validator.validate_python
        )
        with suppress(Exception):
            return self.arguments(ctx, call, validate(call.args, context=ctx.validation_context))
        return None

    def _filled(self, args: dict[str, Any], given: dict[str, Any]) -> Any:
        if not self.is_typed:
            return bind_schema(args, self.shown)
        names = {self.function.parameter_names.get(name, name) for name in given}
        made = [
            name
            for name, field in self.function.parameter_fields.items()
            if "default_factory" in field["schema"] and not field["schema"].get("default_factory_takes_data")
        ]
        # A name that is not known may be an alias, under which the model has given such a value.
        return mark_generated(args, set(made) - names if names <= args.keys() else [])


@lru_cache(maxsize=1024)
def _schema(function: Any, takes_ctx: bool) -> Any:
    """A model is shown aliases, and the fields of a lone parameter as if they were the parameters."""
    function = partial(function, None) if takes_ctx else function
    write = TypeAdapter(function).json_schema
    return (
        judged_schema(schema, model=SimpleNamespace(schema=write))
        if "properties" in (schema := write())
        else None
    )
