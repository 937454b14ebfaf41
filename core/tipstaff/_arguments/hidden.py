"""Keeps from the gates what a program or its framework gives a plain function."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from tipstaff._arguments.binding import Binder, Values
from tipstaff._arguments.contexts import Annotation, is_context
from tipstaff._arguments.names import hint_for
from tipstaff._errors import PolicyError, announce, suggestion

_DATA = (str, int, float, list, dict)
_PLACES = "*"
"""Among the hidden values: the contexts that came in `*args`, by their place there."""


def checked_names(hidden: Iterable[str], function: Callable[..., Any], tool: str) -> frozenset[str]:
    """The names in `hidden=`. A wrong one would leave its value in the log, so it is refused."""
    names = list(hidden) if isinstance(hidden, Iterable) and not isinstance(hidden, str) else [hidden]
    parameters = inspect.signature(function).parameters
    own = [name for name, each in parameters.items() if each.kind is not each.VAR_KEYWORD]
    for name in names:
        if not isinstance(name, str):
            raise PolicyError(f"{tool}: `hidden` takes the names of parameters, not {type(name).__name__}")
        # Where `**kwargs` takes any name, only a near miss gives the slip away.
        if name not in own and (len(own) == len(parameters) or name in parameters or suggestion(name, own)):
            raise PolicyError(
                f"{tool}: `hidden` names {name!r}, which is not a parameter{hint_for(name, own)}"
            )
    return frozenset(map(str, names))


class HidingBinder(Binder):
    """Also hides a method's `self`, and a framework's context in whichever parameter it arrives."""

    def __init__(self, function: Callable[..., Any], hidden: Collection[str], tool: str) -> None:
        parameters = inspect.signature(function).parameters
        owner = getattr(function, "__qualname__", "").rpartition(".")[0]
        is_method = bool(owner) and not owner.endswith(">")  # A nested function's ends in `<locals>`.
        always = {*hidden, *({"self", "cls"}.intersection(list(parameters)[:1]) if is_method else ())}
        self._annotated: set[str] = set()
        for name, each in parameters.items():
            if name in always or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                continue
            annotation = Annotation(each, function)
            if annotation.is_filled:
                always.add(name)
            elif annotation.is_context:
                self._annotated.add(name)
            if annotation.can_be_forged:
                announce(
                    f"{tool}: {name!r} is not judged, yet OpenAI Agents may let the model supply it; "
                    "annotate it as just RunContextWrapper or ToolContext"
                )
        super().__init__(function, always)
        self.unlisted = always | self._annotated
        """The parameters that the tool's schema leaves out."""

    def bind(self, args: Sequence[Any], kwargs: Values) -> tuple[dict[str, Any], dict[str, Any]]:
        named, hidden = super().bind(args, kwargs)
        for name, value in list(named.items()):
            # An annotation does not hide data: a framework that does not know the type passes the model's.
            if not isinstance(value, _DATA) and (name in self._annotated or _holds_context(value)):
                hidden[name] = named.pop(name)
        if self._more_values in named:
            more = named.pop(self._more_values)
            hidden[_PLACES] = {place: value for place, value in enumerate(more) if _holds_context(value)}
            if rest := tuple(value for place, value in enumerate(more) if place not in hidden[_PLACES]):
                named[self._more_values] = rest
        return named, hidden

    def unbind(self, named: Values, hidden: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        if self._more_values and _PLACES in hidden:
            hidden, more = dict(hidden), list(named.get(self._more_values, ()))
            for place, context in hidden.pop(_PLACES).items():
                more.insert(place, context)
            named = {**named, self._more_values: more}
        return super().unbind(named, hidden)


def _holds_context(value: object) -> bool:
    kind: type = type(value)
    return is_context(kind)
