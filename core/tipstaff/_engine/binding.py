"""Names a call's arguments as the function will get them, with defaults filled."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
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
