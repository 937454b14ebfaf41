"""One walk over a value that replaces what a scanner finds, and notes what it found."""

import codecs
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from typing import Any, NamedTuple

from tipstaff._classification import passwords, tokens
from tipstaff._classification.detector import Uninspectable, decode, encode
from tipstaff._classification.errors import redacted_error
from tipstaff._classification.lazy import stand_in
from tipstaff._classification.passwords import is_secret_under, is_telling
from tipstaff._classification.scanner import Hit, Scanner, marker, replace
from tipstaff._classification.shapes import Walker, is_mcp_result, registered_shape
from tipstaff._classification.tokens import SplitKey
from tipstaff._errors import LimitError, TipstaffError
from tipstaff._reading.values import MARKER_START

NOT_INSPECTED = "[not inspected]"
_LABELLED = " The tool ran, but what it returned is labelled and may not be shown."
_ECHO_BYTES = range(6, 200)
_ECHOES = 32
_MISSES = 32
"""After so many batches that were not clean, trying more would only read everything twice."""


class Withheld(TipstaffError):
    """The tool ran, and its result may not be shown. The message is for the model."""

    def __init__(self, message: str, detected: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.detected = detected


def withheld(why: object, detected: tuple[str, ...] = ()) -> Withheld:
    return Withheld(f"The tool ran, but Tipstaff withheld its result: {why}.", detected)


class Redacted(NamedTuple):
    value: Any
    redacted: tuple[str, ...] = ()
    """The kinds of data, and the labels, that were taken out."""
    detected: tuple[str, ...] = ()
    """All that were found, whether taken out or not."""


class Redaction(Walker):
    def __init__(
        self,
        scanner: Scanner,
        *,
        wrap_stream: Callable[[Any], object] | None = None,
        echoes: Collection[str] = (),
    ) -> None:
        """`echoes` are secrets known from elsewhere, which are replaced wherever they stand."""
        super().__init__()
        self._scanner = scanner
        self._wrap_stream = wrap_stream
        self._echoes = dict.fromkeys(echoes)  # One that is given twice is searched for once.
        self._finds_secrets = "secret" in scanner.kinds
        self.reads_numbers = scanner.reads_numbers
        self._misses = 0
        self._key = SplitKey()
        self.found: set[str] = set()
        self.certain: set[str] = set()
        """The kinds that were found by their own form."""
        self.guessed_values: list[str] = []

    def text(self, text: str, name: str) -> str:
        data = encode(text)
        new = self._scan(data, name)
        return text if new is data else decode(new)

    def data(self, data: bytes, name: str) -> bytes:
        for mark, codec in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
            if data.startswith(mark) and len(data) % 2 == 0:
                text = data.decode(codec, "surrogatepass")
                if (new := self.text(text, name)) is not text:
                    return new.encode(codec, "surrogatepass")
        return self._scan(data, name)

    def _scan(self, data: bytes, name: str) -> bytes:
        self.spend(len(data))
        hits = self._scanner.hits(data)
        if self._finds_secrets:
            if (
                name
                and is_telling(name)
                and is_secret_under(encode(name), data)
                and not self._is_exempt(data)
            ):
                hits.append(Hit(0, len(data), "secret", guessed=True))
            for start, end in self._key.find(data, name):
                hits.append(Hit(start, end, "secret"))
        for start, end, kind, guessed in hits:
            self.found.add(kind)
            if not guessed:
                self.certain.add(kind)
            elif end - start in _ECHO_BYTES and len(self.guessed_values) < _ECHOES:
                self.guessed_values.append(data[start:end].decode(errors="replace"))
        for echo in map(encode, self._echoes):
            start = data.find(echo)
            while start >= 0:
                self.found.add("secret")
                hits.append(Hit(start, start + len(echo), "secret"))
                start = data.find(echo, start + len(echo))
        return replace(data, hits) if hits else data

    def _is_exempt(self, value: bytes) -> bool:
        return not self._scanner.exempt.isdisjoint((value, passwords.without_scheme(value)))

    def is_plainly_clean(self, items: list[object]) -> bool:
        if self._echoes or self._key.patience or self._misses >= _MISSES:
            return False
        size = self._scanner.clean_size(items)
        if size is None:
            self._misses += 1
            return False
        self.spend(size)
        return True

    def error(self, error: BaseException) -> BaseException:
        return redacted_error(error, self)

    def stream(self, stream: Iterator[Any] | AsyncIterator[Any]) -> object:
        if self._wrap_stream is None:
            return self.opaque(stream, "reading a stream in it would use the stream up")
        return self._wrap_stream(stream)

    def lazy(self, iterable: object) -> object:
        if self._wrap_stream is None:
            return self.opaque(iterable, f"the items of a {type(iterable).__name__} in it are not at hand")
        return stand_in(iterable, self._wrap_stream)


class Masking(Redaction):
    """A redaction that leaves out what it cannot inspect, and carries on."""

    is_complete = True

    def opaque(self, value: object, problem: str) -> object:
        self.is_complete = False
        return NOT_INSPECTED


def masked(value: object, scanner: Scanner, echoes: Collection[str] = ()) -> object:
    if not echoes and scanner.clean_size(value) is not None:
        return value
    try:
        return Masking(scanner, echoes=echoes).walk(value)
    except (Uninspectable, LimitError):
        return {"...": NOT_INSPECTED} if isinstance(value, dict) else NOT_INSPECTED


def without_secrets(text: str) -> str:
    """For text that is stored where no policy is at hand."""
    return str(masked(text, Scanner([*tokens.FINDERS, *passwords.FINDERS])))


def label_notice(label: str) -> str:
    return marker(label) + _LABELLED


def is_notice(value: object) -> bool:
    """Whether this is the text that a label leaves in place of a result, or of a part of one."""
    return isinstance(value, str) and value.startswith(MARKER_START) and value.endswith(_LABELLED)


def blank(value: Any, notice: str) -> Any:
    """`notice` in place of all content. Only what a framework needs to carry a result is kept."""
    if value is None:
        return None
    if rebuild := registered_shape(value):
        return rebuild(value, lambda part: blank(part, notice))
    if is_mcp_result(value):
        text = {"type": "text", "text": notice}
        return value.model_validate(
            {"content": [text], "isError": value.model_dump(by_alias=True)["isError"]}
        )
    if isinstance(value, bytes | bytearray):
        return notice.encode()
    if type(value) is tuple and len(value) == 2:  # Content and artifact.
        return tuple(blank(part, notice) for part in value)
    if isinstance(value, list | tuple):
        if value and all(map(registered_shape, value)):
            parts = [blank(part, notice) for part in value]
        else:
            parts = [notice]
        return parts if isinstance(value, list) else tuple(parts)
    if isinstance(value, dict):
        return {"redacted": notice}
    return notice
