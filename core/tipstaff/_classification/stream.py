"""Redacts a result that arrives in chunks, also where a secret lies across their borders.

A chunk is held until the text that follows settles it: the end of its line, or `_WINDOW` more bytes.
Chunks keep their number, order and types. A marker stands in the chunk where the secret began.
"""

from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from typing import Any, NamedTuple, Protocol

from tipstaff._base.bulk import Pace
from tipstaff._base.limits import MB, VALUE_BYTES
from tipstaff._classification.chunks import Route, texts_of, with_texts
from tipstaff._classification.detector import Uninspectable
from tipstaff._classification.redaction import Redacted, Withheld, blank, withheld
from tipstaff._classification.scanner import Hit, Scanner, replace
from tipstaff._classification.tokens import unfinished_key

_WINDOW = 4096
_HELD_CHUNKS = 10_000

Report = Callable[[Collection[str], Collection[str]], None]
"""Takes the kinds that were redacted and those that were detected. A stream may never be read to its end,
so it reports them before it passes on the chunk that held them."""


class Rules(Protocol):
    """What a stream needs from the assessment of its call."""

    def redact(self, result: object, report: Report | None) -> Redacted: ...
    def redact_error(self, error: BaseException) -> Redacted: ...
    def check_blocked(self, kinds: set[str]) -> None: ...


class _Held(NamedTuple):
    chunk: Any
    texts: list[tuple[Route, bytes]]
    start: int
    end: int


class StreamRedactor:
    def __init__(
        self,
        rules: Rules,
        scanner: Scanner | None,
        *,
        enforces: bool,
        notice: str | None,
        report: Report | None,
    ) -> None:
        self._report = report
        self._rules, self._scanner, self._enforces, self._notice = rules, scanner, enforces, notice
        self._redacted: set[str] = set()
        self._detected: set[str] = set()
        self._held: deque[_Held] = deque()
        self._hits: deque[Hit] = deque()
        self._tail = bytearray()
        # Offsets in the whole stream's text.
        self._tail_start = self._settled = self._end = self._next_scan = 0

    @property
    def redacted(self) -> tuple[str, ...]:
        return tuple(sorted(self._redacted))

    @property
    def detected(self) -> tuple[str, ...]:
        return tuple(sorted(self._detected))

    def feed(self, chunk: Any) -> list[Any]:
        """The chunks that may now be passed on. Raises `Withheld` as `redact` does."""
        if self._notice is not None and self._enforces:
            is_repeat = bool(self._redacted) and isinstance(chunk, str | bytes)
            self.alone(None)  # Notes the label.
            return [] if is_repeat else [blank(chunk, self._notice)]
        # Text on either side of a chunk that has none is still one text, so such a chunk waits its turn.
        texts = texts_of(chunk) if self._scanner else []
        data = b"".join([text for _, text in texts])
        if len(self._tail) + len(data) > VALUE_BYTES:
            if self._enforces:
                raise withheld(f"a piece of it is larger than the limit of {VALUE_BYTES // MB} MB")
            return [chunk]
        self._held.append(_Held(chunk, texts, self._end, self._end + len(data)))
        self._tail += data
        self._end += len(data)
        if len(self._held) > _HELD_CHUNKS and not data:
            self._settle(final=True)
        elif self._end >= self._next_scan and (b"\n" in data or self._end - self._settled >= 2 * _WINDOW):
            self._settle(final=False)
        released = self._release()
        return released if self._enforces else [chunk]

    def finish(self) -> list[Any]:
        """The chunks that were still held."""
        self._settle(final=True)
        released = self._release()
        return released if self._enforces else []

    def _settle(self, *, final: bool) -> None:
        if self._scanner is None or self._end == self._settled:
            return
        tail, settled = bytes(self._tail), self._settled - self._tail_start
        try:
            hits = sorted(hit for hit in self._scanner.hits(tail) if hit.end > settled)
        except Uninspectable as problem:
            if self._enforces:
                raise withheld(problem) from None
            hits = []
        cut = len(tail) if final else max(settled, self._safe_cut(tail, hits))
        hits = [hit for hit in hits if hit.end <= cut]
        kinds = {hit.kind for hit in hits}
        self._note(kinds if self._enforces else (), kinds)
        if self._enforces:
            self._rules.check_blocked(kinds)
        self._hits += (
            h._replace(start=h.start + self._tail_start, end=h.end + self._tail_start) for h in hits
        )
        self._settled = self._tail_start + cut
        # Scanning what is unsettled again only once it has doubled keeps the time linear.
        unsettled = len(tail) - cut
        self._next_scan = self._end + (unsettled if unsettled > _WINDOW else 0)
        # The line is kept as context even if it has just ended: a name before its value, say.
        context = max(tail.rfind(b"\n", 0, max(0, cut - 1)) + 1, cut - _WINDOW // 8)
        del self._tail[:context]
        self._tail_start += context

    def _safe_cut(self, tail: bytes, hits: list[Hit]) -> int:
        """The place before which no further text can change what is found."""
        assert self._scanner
        cut = len(tail) - _WINDOW
        if not self._scanner.has_custom_finders:  # Those may match across lines.
            cut = max(cut, tail.rfind(b"\n") + 1)
        if (key := unfinished_key(tail)) is not None:
            cut = min(cut, key)
        for hit in reversed(hits):
            if hit.start < cut <= hit.end:
                cut = hit.start
        return cut

    def _release(self) -> list[Any]:
        released = []
        while self._held and self._held[0].end <= self._settled:
            chunk, texts, start, _ = self._held.popleft()
            changed = []
            for route, data in texts:
                if hits := self._take_hits(start + len(data)):
                    changed.append((route, replace(data, hits, start)))
                start += len(data)
            if changed:
                chunk = with_texts(chunk, changed)
            # On its own too: chunks may be separate items, which joining runs together.
            released.append(self.alone(chunk))
        return released

    def _take_hits(self, end: int) -> list[Hit]:
        """Those that start before `end`. Any that reach past it also stay for the next text."""
        taken = []
        while self._hits and self._hits[0].start < end:
            taken.append(self._hits.popleft())
        self._hits.extendleft(reversed([hit for hit in taken if hit.end > end]))
        return taken

    def alone(self, value: Any) -> Any:
        """Redacts a value apart from the running text."""
        try:
            value, redacted, detected = self._rules.redact(value, self._report)
        except Withheld as refusal:
            self._note(refusal.detected, refusal.detected)
            raise
        self._note(redacted, detected)
        return value

    def error(self, error: Exception) -> Any:
        value, redacted, detected = self._rules.redact_error(error)
        self._note(redacted, detected)
        return value

    def _note(self, redacted: Collection[str], detected: Collection[str]) -> None:
        if detected:
            self._redacted.update(redacted)
            self._detected.update(detected)
            if self._report:
                self._report(redacted, detected)


def is_stream(value: object) -> bool:
    return isinstance(value, Iterator | AsyncIterator)


def wrap(source: Any, redactor: StreamRedactor) -> object:
    """A generator of the same kind, sync or async, that gives the source's chunks redacted."""
    return (_sync if isinstance(source, Iterator) else _async)(source, redactor)


def _sync(source: Iterator[Any], redactor: StreamRedactor) -> Iterator[Any]:
    try:
        while True:
            try:
                chunk = next(source)
            except StopIteration as stop:
                returned, failure = stop.value, None
                break
            except Exception as error:
                failure = redactor.error(error)
                break
            yield from redactor.feed(chunk)
    finally:
        if close := getattr(source, "close", None):
            close()
    yield from redactor.finish()
    if failure is not None:
        raise failure  # Outside the handler, so that the original is not its context.
    return None if returned is None else redactor.alone(returned)  # type: ignore[return-value]


async def _async(source: AsyncIterator[Any], redactor: StreamRedactor) -> AsyncIterator[Any]:
    failure, pace = None, Pace()
    try:
        while True:
            try:
                chunk = await anext(source)
            except StopAsyncIteration:
                break
            except Exception as error:
                failure = redactor.error(error)
                break
            for ready in await pace.feed(redactor.feed, chunk):
                yield ready
    finally:
        if close := getattr(source, "aclose", None):
            await close()
    for ready in await pace.run(redactor.finish):
        yield ready
    if failure is not None:
        raise failure
