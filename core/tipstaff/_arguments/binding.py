"""Names a call's arguments as the tool will get them: from a JSON schema, a model or a function."""

import inspect
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from tipstaff._arguments.generated import mark_generated
from tipstaff._arguments.json_schema import Schema, bind_schema

Values = Mapping[str, Any]
Rebind = Callable[[dict[str, Any]], Values]
_EMPTY = inspect.Parameter.empty
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_INPUT = "input"


class Arguments(NamedTuple):
    """One call's arguments, with the way to take an edit and the way to hand them to the tool."""

    values: Values
    """What the gates judge."""
    rebind: Rebind | None = None
    """Validates the values that a person has edited, and fills their defaults."""
    apply: Callable[[Callable[..., Any], Values], Any] = operator.call
    """Calls the tool's function with the judged values."""

    @classmethod
    def of_schema(cls, args: Values, schema: Schema) -> "Arguments":
        """Raw arguments with the schema's types and defaults. The tool gets them as one mapping."""
        return cls(bind_schema(args, schema), partial(bind_schema, schema=schema))

    @classmethod
    def of_model(cls, model: Any, kind: Any = None) -> "Arguments":
        """The fields of a validated pydantic model. The tool gets a model, and `kind` validates an edit."""
        # Fields that were not set stay unset, because some tools send only the others.
        model, kind = model.model_copy(), kind or type(model)

        def rebind(edited: dict[str, Any]) -> Values:
            nonlocal model
            before = dict(iter(model))
            # A factory would make another value than the one that was sent back.
            made = {name for name, field in kind.model_fields.items() if field.default_factory}
            unset = before.keys() - model.model_fields_set - made
            given = {
                name: value for name, value in edited.items() if name not in unset or value != before[name]
            }
            model = kind.model_validate(given, by_name=True)
            return mark_generated(dict(iter(model)), model)

        def apply(function: Callable[..., Any], judged: Values) -> Any:
            held = dict(iter(model))
            changed = {name: value for name, value in judged.items() if held.get(name, _EMPTY) is not value}
            return function(model.model_copy(update=changed) if changed else model)

        return cls(mark_generated(dict(iter(model)), model), rebind, apply)


class Binder:
    """Turns a Python call into named arguments for the gates, and judged arguments back into a call.

    `hidden` names parameters that the framework injects. They reach the function, but not the gates.
    `schema` gives its types, and the names and defaults that the signature lacks. `generated` holds what
    default factories gave when the tool was built, which is different in another process.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        hidden: Collection[str] = (),
        *,
        schema: Schema | None = None,
        generated: Values | None = None,
    ) -> None:
        self._signature = inspect.signature(function)
        self._hidden, self._schema, self._generated = frozenset(hidden), schema, generated or {}
        parameters = self._signature.parameters
        kinds = {parameter.kind: name for name, parameter in parameters.items()}
        self._more_values = kinds.get(inspect.Parameter.VAR_POSITIONAL)
        self._more_keywords = kinds.get(inspect.Parameter.VAR_KEYWORD)
        self._listed = list(schema.get("properties", ())) if schema else []
        # A base class's `call(self, input)` takes one value, whatever the schema calls it.
        self._input = self._listed[0] if list(parameters) == [_INPUT] and len(self._listed) == 1 else None

    def arguments(self, args: Sequence[Any], kwargs: Values) -> Arguments:
        """The arguments of `function(*args, **kwargs)`. Raises `TypeError` where the function would."""
        named, hidden = self.bind(args, kwargs)
        by_position = self._name_positions(named)

        def as_call(values: Values) -> tuple[list[Any], dict[str, Any]]:
            if self._input is not None:
                return [values[self._input]], {}
            if by_position and self._more_values:
                rest = {name: value for name, value in values.items() if name not in by_position}
                values = {**rest, self._more_values: [values[name] for name in by_position]}
            return self.unbind(values, hidden)

        def apply(function: Callable[..., Any], judged: Values) -> Any:
            values, keywords = as_call(judged)
            return function(*values, **keywords)

        def rebind(edited: dict[str, Any]) -> Values:
            filled = {name: value for name, value in self._generated.items() if name not in edited}
            return mark_generated(self.arguments(*as_call(edited | filled)).values, list(filled))

        generated = [name for name, value in self._generated.items() if kwargs.get(name, _EMPTY) is value]
        return Arguments(mark_generated(self._typed(named), generated), rebind, apply)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments to judge, and the hidden ones. Raises `TypeError` where the function would."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        keywords = named.pop(self._more_keywords) if self._more_keywords else {}
        if self._more_values and not named[self._more_values]:
            del named[self._more_values]
        for name in keywords.keys() & {*named, self._more_values}:
            raise TypeError(f"got multiple values for argument {name!r}")
        named |= keywords
        return named, {name: named.pop(name) for name in self._hidden.intersection(named)}

    def unbind(self, named: Mapping[str, Any], hidden: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Positional and keyword arguments that give the function exactly these values."""
        kwargs, args = {**named, **hidden}, []
        has_more = bool(self._more_values and kwargs.get(self._more_values))
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                args += kwargs.pop(name, ())
            elif name in kwargs and (
                parameter.kind is parameter.POSITIONAL_ONLY
                or (has_more and parameter.kind is parameter.POSITIONAL_OR_KEYWORD)
            ):
                args.append(kwargs.pop(name))
            elif parameter.kind is parameter.POSITIONAL_ONLY or (
                has_more and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            ):
                if parameter.default is _EMPTY:
                    raise TypeError(f"missing a required argument: {name!r}")
                args.append(parameter.default)
        return args, kwargs

    def _name_positions(self, named: dict[str, Any]) -> Sequence[str]:
        """Give the schema's names to values that the signature does not name. Returns those of `*args`."""
        if self._input is not None:
            named[self._input] = named.pop(_INPUT)
        if self._more_values not in named or self._more_values in self._listed:
            return ()
        free, values = [name for name in self._listed if name not in named], named[self._more_values]
        if len(values) > len(free):
            return ()
        named.update(zip(free, named.pop(self._more_values), strict=False))
        return free[: len(values)]

    def _typed(self, named: dict[str, Any]) -> Values:
        """The values with the schema's types. The function's own defaults stay as they are."""
        for name, value in bind_schema(named, self._schema).items() if self._schema else ():
            default = getattr(self._signature.parameters.get(name), "default", _EMPTY)
            if named[name] is not default if name in named else self._more_keywords:
                named[name] = value
        return named


def with_defaults(function: Callable[..., Any], args: Values) -> Values:
    """`args`, and the default of each keyword that it leaves out."""
    # `inspect.signature` would add a fifth to the whole call, so a plain function's is read in place.
    if type(function) is FunctionType and not function.__dict__:
        code, values = function.__code__, function.__defaults__
        if not (values or function.__kwdefaults__):
            return args
        names = code.co_varnames[code.co_posonlyargcount : code.co_argcount]
        defaults = dict(zip(reversed(names), reversed(values or ()), strict=False)) | (
            function.__kwdefaults__ or {}
        )
    else:
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # Some functions written in C have none.
            return args
        defaults = {p.name: p.default for p in parameters if p.kind in _BY_NAME and p.default is not _EMPTY}
        if isinstance(function, partial):  # Its signature leaves out what it binds to `**kwargs`.
            defaults |= function.keywords
    if not isinstance(args, Mapping):
        return args
    return {**args, **{name: value for name, value in defaults.items() if name not in args}}


def rebound(function: Callable[..., Any], edited: dict[str, Any]) -> Values:
    """Edited keywords, with defaults. Raises `TypeError` where the function could not take them."""
    with suppress(ValueError):
        inspect.signature(function).bind(**edited)
    return with_defaults(function, edited)
