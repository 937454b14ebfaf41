"""Makes records of a result, and puts them on the session's shelves."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tipstaff._arguments.snapshot import Snapshot
from tipstaff._base.session_state import SessionState
from tipstaff._call import Call
from tipstaff._errors import LimitError
from tipstaff._reading.values import MARKER_START, MISSING, UNREADABLE, simpler, value_at
from tipstaff._remember.recipe import Recipe, key_digest
from tipstaff._remember.results import objects_in
from tipstaff._state.shelves import Remembered
from tipstaff._state.store import Transaction

RECORD_BYTES = 256 * 1024
_NO_KEY = "A result of %s left no record in `seen.%s`, since there is no `%s`. Is its `key` right?"
# JSON has no form for what cannot be read. NaN is read back as doubt too.
_encode = json.JSONEncoder(separators=(",", ":"), default=lambda _: float("nan")).encode


class Lookup(NamedTuple):
    """An admitted call whose result is to be remembered."""

    recipes: Sequence[Recipe]
    number: int


class Harvest(NamedTuple):
    recipe: Recipe
    records: Sequence[Remembered]
    is_whole: bool
    """False where the model may have seen a record that is not among these."""


def harvest(
    lookup: Lookup,
    call: Call,
    result: Any,
    now: float,
    mask: Callable[[Any], Any],
    is_news: Callable[[str], bool],
) -> list[Harvest]:
    """`mask` hides what the log would hide, also where results are not redacted."""
    objects, harvests = list(objects_in(result)), []
    for recipe in lookup.recipes:
        source, _, name = recipe.key.partition(".")
        records, is_whole = {}, True
        for each in objects:
            key = (
                each
                if each is UNREADABLE
                else simpler(value_at(call.args if source == "args" else each, name))
            )
            if key is MISSING or key is None:
                continue
            if (digest := key_digest(key)) is None or MARKER_START in str(key):
                is_whole = False
            else:
                records[digest] = Remembered(
                    digest, lookup.number, now, _text(key, each, recipe.fields, mask)
                )
        if records or not is_whole:
            harvests.append(Harvest(recipe, list(records.values()), is_whole))
        elif any(each and "error" not in each for each in objects) and is_news(f"key of {recipe.name}"):
            logging.getLogger("tipstaff").warning(_NO_KEY, call.tool, recipe.name, recipe.key)
    return harvests


def shelve(
    transaction: Transaction, state: SessionState, context: Mapping[str, Any], harvests: Sequence[Harvest]
) -> SessionState:
    """`context` is the one under which the tool was called."""
    for recipe, records, is_whole in harvests:
        if not is_same_context(context, state.context):
            records, is_whole = (), False
        if records and (kept_under := state.shelves.get(recipe.name)) != recipe.digest:
            transaction.forget(recipe.name)
            state = state._replace(shelves={**state.shelves, recipe.name: recipe.digest})
            is_whole &= kept_under is None
        had_room = not records or transaction.keep(recipe.name, records)
        if not (is_whole and had_room):
            state = state.with_incomplete(recipe.name)
    return state


def is_same_context(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Compared as JSON, where true is not 1."""
    return one is other or (one == other and _sorted_json(dict(one)) == _sorted_json(dict(other)))


_sorted_json = json.JSONEncoder(sort_keys=True).encode


def _text(
    key: object, record: dict[Any, Any], fields: Sequence[str] | None, mask: Callable[[Any], Any]
) -> str:
    """The key and the record. One that is too large is kept as null, which still replaces an older one."""
    if fields is not None:
        record = {name: record[name] for name in fields if name in record}
    shown = mask(key)
    try:
        if (snapshot := Snapshot(record)).size <= RECORD_BYTES:
            plain = json.loads(_encode(snapshot.value))
            if len(text := _encode([shown, mask(plain)])) <= RECORD_BYTES:
                return text
    except (LimitError, ValueError):
        pass
    return _encode([shown if len(str(shown)) < RECORD_BYTES // 12 else float("nan"), None])
