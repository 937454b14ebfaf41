"""Tells one result from another, for the spin guard."""

import json
import os
from collections.abc import AsyncIterator, Iterator

from tipstaff._arguments.frame_digest import frame_digest
from tipstaff._arguments.snapshot import described
from tipstaff._base.digest import digest
from tipstaff._base.limits import VALUE_BYTES
from tipstaff._classification.frames import frame_reader
from tipstaff._classification.shapes import PLAIN_TEXTLESS, is_mcp_result
from tipstaff._reading.json_pieces import json_pieces
from tipstaff._reading.values import simpler

_STREAMS = (Iterator, AsyncIterator)


def _comparable(value: object) -> object:
    if type(value) in PLAIN_TEXTLESS:
        return simpler(value)
    if isinstance(value, _STREAMS):
        raise TypeError("what it will yield is not known yet")
    if frame_reader(value):
        return [repr(value), frame_digest(value, VALUE_BYTES)]
    plain = simpler(value)
    if is_mcp_result(value):  # A server may put a time or a trace id in `meta`.
        return plain | {"meta": None}
    if plain is not value and not isinstance(plain, bytes):
        return plain
    frames = [part for part in getattr(plain, "__dict__", {}).values() if frame_reader(part)]
    return [described(plain), *frames] if frames else described(plain)


_ENCODER = json.JSONEncoder(default=_comparable, check_circular=False)


def written(result: object) -> str | None:
    """A result as one text. None where it has no such form."""
    if type(result) is str:
        return result
    try:
        return "".join(["\0", *json_pieces(_ENCODER, result)])
    except Exception:
        return None


def result_digest(text: str | None) -> str:
    """A result that cannot be compared counts as new."""
    return os.urandom(16).hex() if text is None else digest(text)
