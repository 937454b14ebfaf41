"""Redacts the files that content blocks and `data:` URIs carry as base64, wherever in a result those lie."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tipstaff._classification.redaction import Redaction

_HOLDERS = {"blob": "data", "file": "base64"}
"""By a block's type, its key for the file: an older filesystem server's, and LangChain's for a resource."""
_PRINTED = re.compile(r"""\b((?:blob|data)(?:\\?["']: ?|=)\\?["'])([\w+/=-]+)""", re.ASCII)
"""Some clients hand on a block as JSON or as its `repr`."""
_DATA_URI = re.compile(r"data:(?!image/|audio/|video/)[^,]{0,200};base64,", re.IGNORECASE)
_NOT_IN_PRINTED = re.compile(r"[\n,.;{}]")
_PIECE = 128 * 1024


def _pieces(text: str) -> Iterator[str]:
    """No other thread runs during a search, so long text is cut, at places that no `_PRINTED` spans."""
    start = 0
    while start < len(text):
        cut = _NOT_IN_PRINTED.search(text, start + _PIECE)
        end = cut.end() if cut else len(text)
        yield text[start:end]
        start = end


class ResultRedaction(Redaction):
    def text(self, text: str, name: str) -> str:
        if (head := _DATA_URI.match(text)) and (new := self._file(old := text[head.end() :])) is not old:
            text = head[0] + new
        elif name in ("blob", "file_data"):
            text = self._file(text)
        if "blob" in text and (new := "".join(map(self._printed_files, _pieces(text)))) != text:
            text = new
        return super().text(text, name)

    def _printed_files(self, text: str) -> str:
        return _PRINTED.sub(lambda match: match[1] + self._file(match[2]), text)

    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        key = _HOLDERS.get(kind) if type(value) is dict and type(kind := value.get("type")) is str else None
        if key and type(old := value.get(key)) is str and (new := self._file(old)) is not old:
            value = {**value, key: new}
        return super()._mapping(value)

    def _file(self, encoded: str) -> str:
        bare = "".join(encoded.split()).rstrip("=")
        try:
            data = base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
        except ValueError:
            return encoded
        room = self._room
        new = self.data(data, "")
        self._room = room  # It is counted as text.
        return encoded if new is data else base64.b64encode(new).decode()
