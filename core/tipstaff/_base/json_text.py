"""Writes small values as JSON. `JSONEncoder.encode` spends most of its time on making a new encoder."""

import json.encoder
from collections.abc import Callable
from typing import Any


def compact_writer(
    default: Callable[[Any], object] | None = None, *, sort_keys: bool = False
) -> Callable[[object], str]:
    """Gives what `json.dumps` does with no spaces. It does not look for cycles."""
    plain = json.JSONEncoder(
        separators=(",", ":"), check_circular=False, sort_keys=sort_keys, default=default
    )
    quote = json.encoder.encode_basestring_ascii
    try:
        make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
        pieces = make(None, plain.default, quote, None, ":", ",", sort_keys, False, True)
    except (AttributeError, TypeError):  # It is undocumented, so another Python may lack it.
        return plain.encode
    return lambda value: "".join(pieces(value, 0))
