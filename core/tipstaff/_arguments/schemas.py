"""The schema of the arguments that the gates will see, made from a function or a model."""

import inspect
import types
import typing
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.validated import VALIDATED
from tipstaff._reading.values import simpler

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def judged_schema(
    schema: Schema,
    *,
    model: Any = None,
    function: Callable[..., Any] | None = None,
    hidden: Collection[str] = (),
) -> Schema:
    """The schema that a model is shown, corrected to what rules see, so that none is reported as dead.

    `model` is the pydantic class that validates a call first, if one does. The defaults of `function` are
    judged too, apart from its `hidden` parameters.
    """
    # A language model is told a field's alias, but rules see its name.
    if write := getattr(model, "model_json_schema", None) or getattr(model, "schema", None):
        with suppress(Exception):  # A tool that writes its own schema may have a model with none.
            schema = named if (named := write(by_alias=False)) != write() else schema
            schema = {**schema, VALIDATED: True}
    parameters: Mapping[str, inspect.Parameter] = {}
    with suppress(ValueError):  # Some functions written in C have no signature.
        parameters = inspect.signature(function).parameters if function else {}
    properties = schema.get("properties", {})
    defaults = [name for name, each in parameters.items() if each.default is not each.empty]
    if added := {name: {} for name in defaults if name not in (*properties, *hidden)}:  # type: ignore[var-annotated]
        schema = {**schema, "properties": {**properties, **added}}
    # Validation drops other names, and an adapter's `**kwargs` stands for the names in its schema.
    takes_more = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    is_open = takes_more and properties.keys() <= parameters.keys() and not (model and properties)
    return {**schema, "additionalProperties": True} if is_open else schema


def function_schema(
    function: Callable[..., Any], mask: Callable[[object], object], hidden: Collection[str]
) -> dict[str, Any]:
    """As much of a JSON schema as plain annotations and defaults give. Any other argument may be anything."""
    parameters = list(inspect.signature(function).parameters.values())
    try:
        hints = typing.get_type_hints(function)
    except Exception:  # Evaluating an annotation can raise anything.
        hints = {}
    return {
        "type": "object",
        "properties": {
            each.name: _hint_schema(hints.get(each.name)) | _default(each, mask)
            for place, each in enumerate(parameters)
            if each.kind is not each.VAR_KEYWORD
            and each.name not in hidden
            and not (place == 0 and each.name in ("self", "cls"))
        },
        "additionalProperties": any(each.kind is each.VAR_KEYWORD for each in parameters),
    }


def _default(parameter: inspect.Parameter, mask: Callable[[object], object]) -> dict[str, Any]:
    """The parameter's default. One that holds a secret is left out, since the schema is stored."""
    named = {parameter.name: (value := simpler(parameter.default))}
    parts = value if isinstance(value, list) else [value]
    is_plain = all(isinstance(part, str | int | float) for part in parts)
    return {"default": value} if is_plain and mask(named) == named else {}


def _hint_schema(hint: Any) -> dict[str, Any]:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": list(map(_hint_schema, inner))}
    if hint is Decimal:  # As pydantic describes it.
        return {"anyOf": [{"type": "number"}, {"type": "string"}]}
    if origin is list and inner:
        return {"type": "array", "items": _hint_schema(inner[0])}
    if origin is typing.Literal or isinstance(hint, type(Enum)):
        return {"enum": [each.value if isinstance(each, Enum) else each for each in inner or hint]}
    return {"type": _JSON_TYPES[hint]} if type(hint) is type and hint in _JSON_TYPES else {}
