"""Names a call's arguments as the function will get them, with defaults filled."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

_EMPTY = inspect.Parameter.empty
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def with_defaults(function: Callable[..., Any], args: Mapping[str, Any]) -> Mapping[str, Any]:
    """`args`, and the default of each keyword that it leaves out."""
    # Reading a signature costs more than the rest of a verdict, so a plain function's is read in place.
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


def rebound(function: Callable[..., Any], edited: dict[str, Any]) -> Mapping[str, Any]:
    """Arguments that a person has edited. Raises `TypeError` where the function could not take them."""
    with suppress(ValueError):
        inspect.signature(function).bind(**edited)
    return with_defaults(function, edited)


class Marked(dict[str, Any]):
    """Arguments, some of which a default factory made."""

    generated: Mapping[str, Any]


def mark_generated(args: Mapping[str, Any], source: object) -> dict[str, Any]:
    """`args` for a gate, saying which values a default factory made: those do not tell one call from another.

    `source` is a list of their names, or the pydantic model that `args` were read from.
    """
    if isinstance(source, list | tuple | set | frozenset):
        names = [name for name in source if name in args]
    else:
        names = [n for n in generated_fields(source) if n in args and args[n] is getattr(source, n)]
    if not names:
        return dict(args)
    marked = Marked(args)
    marked.generated = {name: args[name] for name in names}
    return marked


def generated_fields(value: Any) -> Collection[str]:
    """Of marked arguments or of a pydantic model. Any other value has none."""
    if type(value) is Marked:
        return [name for name, made in value.generated.items() if value.get(name) is made]
    kind: type = type(value)
    if not (names := _factory_fields(kind)):
        return ()
    given = given_fields(value)
    return () if given is None else [name for name in names if name not in given]


def given_fields(value: Any) -> set[str] | None:
    """None for all but a pydantic model with fields of its own."""
    kind = type(value)
    if getattr(kind, "__pydantic_root_model__", False) or getattr(kind, "__custom_root_type__", False):
        return None
    name = "model_fields_set" if hasattr(kind, "model_fields_set") else "__fields_set__"
    return getattr(value, name) if hasattr(kind, name) else None


@lru_cache(maxsize=1024)
def _factory_fields(kind: type) -> tuple[str, ...]:
    """Only a model, of pydantic 2 or 1, knows which of its fields were given. A dataclass does not."""
    if hasattr(kind, "model_fields_set"):
        fields = getattr(kind, "model_fields", {})
    else:
        fields = getattr(kind, "__fields__", {}) if hasattr(kind, "__fields_set__") else {}
    return tuple(
        name
        for name, field in fields.items()
        if field.default_factory not in (None, list, dict, set)
        # Such a factory may pass on what the model gave in a field that the tool never gets.
        and not getattr(field, "default_factory_takes_validated_data", False)
    )


class Binder:
    """Turns a Python call into named arguments for the gates, and judged arguments back into a call.

    `hidden` names parameters that the framework injects. They reach the function, but not the gates.
    """

    def __init__(self, function: Callable[..., Any], hidden: Collection[str] = ()) -> None:
        self._signature = inspect.signature(function)
        self._hidden = frozenset(hidden)
        kinds = {parameter.kind: name for name, parameter in self._signature.parameters.items()}
        self._more_values = kinds.get(inspect.Parameter.VAR_POSITIONAL)
        self._more_keywords = kinds.get(inspect.Parameter.VAR_KEYWORD)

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
