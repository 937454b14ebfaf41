"""Refuses an edit that would not run as the person gave it: a misspelt name, or what validation alters."""

from collections.abc import Callable, Iterator, Mapping, Set
from itertools import chain, repeat
from typing import Any, Literal, get_origin

from tipstaff._arguments.binding import given_fields
from tipstaff._arguments.json_schema import Schema
from tipstaff._arguments.schema_fields import field_at, names_at
from tipstaff._arguments.snapshot import with_text_keys
from tipstaff._errors import suggestion
from tipstaff._reading.values import simpler
from tipstaff._rules.values import as_number

Path = tuple[str, ...]


def require_known_names(edited: Mapping[str, Any], shown: Mapping[str, Any], schema: Schema | None) -> None:
    seen = set(_paths(shown))
    for path in _paths(edited):
        if path in seen:
            continue
        if schema is not None and isinstance(hint := field_at(schema, path), str):
            raise _unknown(path, hint)
        # Where any name is taken, only a near miss gives the slip away.
        known = [*names_at(schema or {}, path[:-1]), *(shown if len(path) == 1 else ())]
        if path[-1] not in known and (hint := suggestion(path[-1], known)):
            raise _unknown(path, hint)


def validated_edit(
    rebind: Callable[[dict[str, Any]], Mapping[str, Any]], edited: dict[str, Any]
) -> Mapping[str, Any]:
    from pydantic import ValidationError

    try:
        return rebind(edited)
    except ValidationError as error:
        # Its own text quotes the input, shortened so that no detector would know a secret in it.
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise ValueError(f"the edit is not valid: {'; '.join(faults)}") from None


def require_taken(edited: Mapping[str, Any], before: Mapping[str, Any], validated: Mapping[str, Any]) -> None:
    """Validation may drop a name that the schema lists, or convert again what it has already converted."""
    for name, value in edited.items():
        if name in validated:
            _require_kept(value, before.get(name), validated[name], (name,))
        elif name not in before:
            raise _unknown((name,), suggestion(name, validated))


def _require_kept(edited: Any, before: Any, validated: Any, path: Path) -> None:
    if edited is validated:
        return
    old, new = simpler(before), simpler(validated)
    if isinstance(edited, Mapping) and isinstance(new, Mapping):
        if _look_alike(before, validated):
            raise _altered(path)
        old, new = with_text_keys(old) if isinstance(old, dict) else {}, with_text_keys(dict(new))
        given = given_fields(validated)
        for key, value in edited.items():
            name = str(simpler(key))
            if name in (new if given is None else given):
                _require_kept(value, old.get(name), new.get(name), (*path, name))
            elif not isinstance(validated, Mapping):  # A mapping's keys may have been converted.
                raise ValueError(f"the tool's validation ignores {'.'.join((*path, name))!r}")
    elif isinstance(edited, list | tuple) and isinstance(new, list) and not isinstance(validated, Set):
        if len(edited) != len(new):
            raise _altered(path)
        for item, was, outcome in zip(
            edited, chain(old if isinstance(old, list) else (), repeat(None)), new, strict=False
        ):
            _require_kept(item, was, outcome, path)
    elif _differ(edited, validated):
        raise _altered(path)


def _differ(edited: object, validated: object) -> bool:
    """A change of type alone, such as from text to a date, is what validation is for."""
    if type(edited) is type(validated):
        return edited != validated
    numbers = {as_number(simpler(value)) for value in (edited, validated)}
    return None not in numbers and len(numbers) > 1


def _look_alike(before: object, validated: object) -> bool:
    """Two members of a union that only their aliases tell apart. An edit goes by name, so it cannot."""
    old, new = (getattr(type(model), "model_fields", {}) for model in (before, validated))
    is_tagged = any(get_origin(field.annotation) is Literal for field in new.values())
    aliases = [{name: field.validation_alias for name, field in each.items()} for each in (old, new)]
    return old.keys() == new.keys() and aliases[0] != aliases[1] and not is_tagged


def _altered(path: Path) -> ValueError:
    return ValueError(f"the tool's validation would change {'.'.join(path)!r} from what the edit gives")


def _unknown(path: Path, hint: str) -> ValueError:
    return ValueError(f"the tool has no argument {'.'.join(path)!r}{hint}")


def _paths(value: object, above: Path = ()) -> Iterator[Path]:
    """The items of a list share their paths."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield (path := (*above, str(name)))
            yield from _paths(inner, path)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item, above)
