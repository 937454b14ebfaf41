"""A JSON encoder for small values. The standard one spends most of its time on setting itself up again."""

import json.encoder
from collections.abc import Callable
from typing import Any

COMPACT = (",", ":")


class Encoder(json.JSONEncoder):
    """Writes what `json.dumps` does with these options. It does not look for cycles."""

    def __init__(
        self,
        *,
        separators: tuple[str, str] = (", ", ": "),
        sort_keys: bool = False,
        default: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__(separators=separators, sort_keys=sort_keys, default=default, check_circular=False)
        (comma, colon), quote = separators, json.encoder.encode_basestring_ascii
        try:
            make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
            self._pieces = make(None, self.default, quote, None, colon, comma, sort_keys, False, True)
        except (AttributeError, TypeError):  # It is undocumented, so another Python may lack it.
            self._pieces = lambda value, _: self.iterencode(value)

    def encode(self, o: object) -> str:
        return "".join(self._pieces(o, 0))
