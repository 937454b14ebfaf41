"""Catches the model that LangChain validates a call into. Only that knows which fields were given."""

from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from functools import lru_cache
from typing import Any, TypeVar

from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields

T = TypeVar("T")
_caught: ContextVar[list[object]] = ContextVar("tipstaff_validated")


def validated(tool: BaseTool, parse: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, object]:
    """`parse(tool, ...)`, and the model that it made, where the tool's schema has a default factory."""
    return _through(tool, False, lambda each: parse(each, *args, **kwargs))


def validated_by_name(tool: BaseTool, args: dict[str, Any], call_id: str | None) -> tuple[Any, object]:
    """The same for an edit. A person is shown a field's name, but a model's call goes by its alias."""
    return _through(tool, True, lambda each: each._parse_input(args, call_id))


def _through(tool: BaseTool, by_name: bool, parse: Callable[[BaseTool], T]) -> tuple[T, object]:
    schema = tool.args_schema
    if not isinstance(schema, type) or (catching := _catching(schema, by_name)) is None:
        return parse(tool), None
    stand_in = copy(tool)
    vars(stand_in)["args_schema"] = catching
    caught: list[object] = []
    token = _caught.set(caught)
    try:
        return parse(stand_in), caught[-1] if caught else None
    finally:
        _caught.reset(token)


@lru_cache(maxsize=1024)
def _catching(schema: Any, by_name: bool) -> type | None:
    """A subclass that leaves validation to `schema` itself, so that validators and factories run once."""
    fields = get_fields(schema)
    if not by_name and all(field.default_factory in (None, list, dict, set) for field in fields.values()):
        return None
    excluded = {name for name, field in fields.items() if getattr(field, "exclude", None)}
    method = "model_validate" if hasattr(schema, "model_validate") else "parse_obj"
    options = {"by_name": True} if by_name and method == "model_validate" else {}

    def validate(*args: Any, **kwargs: Any) -> object:
        model = getattr(schema, method)(*args, **kwargs | options)
        # LangChain drops an excluded field, so a default that was made from it may be its only trace.
        if not (excluded and excluded & model.model_fields_set):
            _caught.get([]).append(model)
        return model

    try:
        subclass = type(schema.__name__, (schema,), {"__module__": schema.__module__})
    except Exception:  # A schema may forbid subclasses. All of its values then count as given.
        return None
    setattr(subclass, method, staticmethod(validate))
    return subclass
