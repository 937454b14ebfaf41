"""Names the arguments of query tools, which build one query from whatever they are given."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tipstaff.integration import Arguments

Named = Mapping[str, Any]
_INPUT = "input"


def query_arguments(
    query: Callable[[Sequence[Any], Named], Any], args: Sequence[Any], kwargs: Named
) -> Arguments:
    """The gates see the whole query as `input`."""
    named = {**kwargs, _INPUT: query(args, kwargs)}

    def apply(function: Callable[..., Any], judged: Named) -> Any:
        return function(*args, **kwargs) if judged == named else function(judged[_INPUT])

    def rebind(edited: dict[str, Any]) -> Named:
        if edited == named:
            return named
        if edited.get(_INPUT, named[_INPUT]) == named[_INPUT]:
            raise ValueError(f"only `{_INPUT}` can be edited in a query")
        return {_INPUT: str(edited[_INPUT])}

    return Arguments(named, rebind, apply)


def engine_query(args: Sequence[Any], kwargs: Named) -> Any:
    return str(args[0]) if args else kwargs[_INPUT] if _INPUT in kwargs else str(kwargs)


def retriever_query(args: Sequence[Any], kwargs: Named) -> str:
    keywords = (str(value) if name == _INPUT else f"{name} is {value}" for name, value in kwargs.items())
    return ", ".join([*map(str, args), *keywords])
