"""A person edits a masked, plain copy of the arguments. Whatever they left alone gets its real value back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from tipstaff._arguments.binding import generated_fields, given_fields
from tipstaff._arguments.snapshot import Snapshot, with_text_keys
from tipstaff._classification.scanner import MARKER_START
from tipstaff._engine.records import as_json
from tipstaff._reading.values import simpler


def restored(edited: Mapping[str, Any], shown: Mapping[str, Any], real: Mapping[str, Any]) -> dict[str, Any]:
    args = dict(_restored(edited, shown, real))
    unshown = (
        leaf for leaf in _leaves(Snapshot(real).value) if not isinstance(leaf, str | int | float | None)
    )
    stand_ins = set(map(as_json, unshown))
    for leaf in _leaves(args):
        if isinstance(leaf, str) and leaf in stand_ins:
            raise ValueError(f"the edit moves {leaf}, which only stands for a value; give that value in full")
    return args


def _restored(edited: Any, shown: Any, real: Any) -> Any:
    if edited == shown and type(edited) is type(shown):
        return real
    plain = simpler(real)
    if all(isinstance(value, Mapping) for value in (edited, shown, plain)):
        fields = with_text_keys(plain)
        unset = _unset(real, fields)
        return {
            key: _restored(value, shown.get(key) if key in fields else None, fields.get(key))
            for key, value in edited.items()
            if key not in unset or value != shown.get(key)
        }
    if all(isinstance(value, list | tuple) for value in (edited, shown, plain)):
        origins = (_origin(edited, shown, place) for place in range(len(edited)))
        return [
            _restored(item, None, None) if origin is None else _restored(item, shown[origin], plain[origin])
            for item, origin in zip(edited, origins, strict=True)
        ]
    if MARKER_START in repr(edited) and MARKER_START not in repr(real):
        raise ValueError("the edit changes a value that holds a masked secret; give that value in full")
    return edited


def _unset(model: object, fields: Mapping[str, Any]) -> Collection[str]:
    """These stay unset, since a tool may send only the fields that were given."""
    given = given_fields(model)
    return () if given is None else fields.keys() - given - set(generated_fields(model))


def _origin(edited: Sequence[Any], shown: Sequence[Any], place: int) -> int | None:
    """Which shown item this one was. None where that is unsure, lest it get another item's secret."""
    if shown.count(edited[place]) == 1:
        return shown.index(edited[place])
    if place < len(shown) <= len(edited) and (shown[place] == edited[place] or shown[place] not in edited):
        return place
    return None


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value
