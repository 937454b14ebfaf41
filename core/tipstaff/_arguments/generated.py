"""Values that a default factory made. They differ on every replay, so they do not identify a call."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any


class Marked(dict[str, Any]):
    """Arguments, some of which a default factory made."""

    generated: Mapping[str, Any]


def mark_generated(args: Mapping[str, Any], source: object) -> dict[str, Any]:
    """A copy of `args` that says which values a default factory made.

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
    """The generated fields of marked arguments or of a pydantic model. Any other value has none."""
    if type(value) is Marked:
        return [name for name, made in value.generated.items() if value.get(name) is made]
    kind: type = type(value)
    if not (names := _factory_fields(kind)):
        return ()
    given = given_fields(value)
    return () if given is None else [name for name in names if name not in given]


def given_fields(value: Any) -> set[str] | None:
    """The fields that were set on a pydantic model. None for any other value."""
    kind = type(value)
    if getattr(kind, "__pydantic_root_model__", False) or getattr(kind, "__custom_root_type__", False):
        return None
    name = "model_fields_set" if hasattr(kind, "model_fields_set") else "__fields_set__"
    return getattr(value, name) if hasattr(kind, name) else None


@lru_cache(maxsize=1024)
def _factory_fields(kind: type) -> tuple[str, ...]:
    """The fields of a pydantic model that have a factory. A dataclass cannot say which were given."""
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


def own_copy(args: Mapping[str, Any]) -> Mapping[str, Any]:
    """A copy for one call, since the caller may fill the same dictionary again. A marked one is a copy."""
    return dict(args) if isinstance(args, dict) and type(args) is not Marked else args
