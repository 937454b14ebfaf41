"""Names a call's arguments as the tool will get them. LlamaIndex itself validates nothing."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff.integration import Binder, bind_schema, mark_generated

Named = Mapping[str, Any]
_INPUT = "input"


class Bound(NamedTuple):
    named: Named
    """What the gates judge."""
    rebind: Callable[[dict[str, Any]], Named]
    apply: Callable[[Callable[..., Any], Named], Any]
    """Calls a function with the judged values."""


Bind = Callable[[Sequence[Any], Named], Bound]


def takes_anything(function: Callable[..., Any]) -> bool:
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    return kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]


class BySignature:
    """Names and defaults come from the signature, and from the schema where the signature has none."""

    def __init__(
        self,
        function: Callable[..., Any],
        schema: Named,
        hidden: Collection[str] = (),
        made: Named | None = None,
    ) -> None:
        """`made` is what default factories gave when the tool was built. Another process has other values."""
        self._made = made or {}
        parameters = inspect.signature(function).parameters
        self._binder, self._schema = Binder(function, hidden), schema
        self._defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self._takes_more = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self._properties = list(schema.get("properties", ()))
        self._more_values = next((n for n, p in parameters.items() if p.kind is p.VAR_POSITIONAL), None)
        # `call(self, input)` is the base class's signature, whatever the schema calls that value.
        is_renamed = list(parameters) == [_INPUT] and len(self._properties) == 1
        self._input = self._properties[0] if is_renamed else None

    def __call__(self, args: Sequence[Any], kwargs: Named) -> Bound:
        named, hidden = self._binder.bind(args, kwargs)
        by_position = self._name_positions(named)

        def apply(function: Callable[..., Any], judged: Named) -> Any:
            values, keywords = self._unbind(judged, hidden, by_position)
            return function(*values, **keywords)

        def rebind(edited: dict[str, Any]) -> Named:
            filled = {name: value for name, value in self._made.items() if name not in edited}
            again = self(*self._unbind(edited | filled, hidden, by_position)).named
            return mark_generated(again, list(filled))

        if not self._made:
            return Bound(self._typed(named), rebind, apply)
        generated = [name for name, value in self._made.items() if name in kwargs and kwargs[name] is value]
        return Bound(mark_generated(self._typed(named), generated), rebind, apply)

    def _name_positions(self, named: dict[str, Any]) -> Sequence[str]:
        """Gives the schema's names to values that the signature does not name."""
        if self._input is not None:
            named[self._input] = named.pop(_INPUT)
        values = named.get(self._more_values, ()) if self._more_values else ()
        free = [name for name in self._properties if name not in named] if values else []
        if not values or len(values) > len(free) or self._more_values in self._properties:
            return ()
        assert self._more_values is not None
        named.update(zip(free, named.pop(self._more_values), strict=False))
        return free[: len(values)]

    def _unbind(
        self, named: Named, hidden: Named, by_position: Sequence[str]
    ) -> tuple[list[Any], dict[str, Any]]:
        if self._input is not None:
            return [named[self._input]], {}
        if by_position and self._more_values:
            named = {
                **{name: value for name, value in named.items() if name not in by_position},
                self._more_values: [named[name] for name in by_position],
            }
        return self._binder.unbind(named, hidden)

    def _typed(self, named: dict[str, Any]) -> Named:
        for name, value in bind_schema(named, self._schema).items():
            if name not in named:
                if self._takes_more:
                    named[name] = value
            elif name not in self._defaults or named[name] is not self._defaults[name]:
                named[name] = value
        return named


class ByQuery:
    """Query tools build one query from whatever they are given. The gates see all of it as `input`."""

    def __init__(self, query: Callable[[Sequence[Any], Named], Any]) -> None:
        self._query = query

    def __call__(self, args: Sequence[Any], kwargs: Named) -> Bound:
        named = {**kwargs, _INPUT: self._query(args, kwargs)}

        def apply(function: Callable[..., Any], judged: Named) -> Any:
            return function(*args, **kwargs) if judged == named else function(judged[_INPUT])

        def rebind(edited: dict[str, Any]) -> Named:
            if edited == named:
                return named
            if edited.get(_INPUT, named[_INPUT]) == named[_INPUT]:
                raise ValueError(f"only `{_INPUT}` can be edited in a query")
            return {_INPUT: str(edited[_INPUT])}

        return Bound(named, rebind, apply)


def engine_query(args: Sequence[Any], kwargs: Named) -> Any:
    return str(args[0]) if args else kwargs[_INPUT] if _INPUT in kwargs else str(kwargs)


def retriever_query(args: Sequence[Any], kwargs: Named) -> str:
    keywords = (str(value) if name == _INPUT else f"{name} is {value}" for name, value in kwargs.items())
    return ", ".join([*map(str, args), *keywords])
