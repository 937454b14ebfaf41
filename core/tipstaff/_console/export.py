"""The log's records as a file, a piece at a time."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from tipstaff._audit import asking, words
from tipstaff._audit.log import Row
from tipstaff._base.printable import printable

COLUMNS = (
    *(
        "time",
        "kind",
        "id",
        "device",
        "agent",
        "session",
        "tool",
        "verdict",
        "asked",
        "result",
        "answered_by",
    ),
    *("why", "reason", "source", "rule", "requests", "args", "event", "by", "detail"),
)
INCOMPLETE = "THIS EXPORT IS INCOMPLETE: the console failed while it read the log"

_PIECE_CHARACTERS = 64 * 1024
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest into a row of its own.
_CELL_CHARACTERS = 16_000
# Where a semicolon separates cells, as in much of Europe, a spreadsheet starts a new one after it.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')
_NUMBER = re.compile(r" *+([(.$]?\d[-+\d .,:/%e)]*+|true|false) *", re.I)


def as_json_lines(rows: Iterable[Row]) -> Iterator[str]:
    return _in_pieces(f"{json.dumps(row.exported())}\n" for row in rows)


def as_csv(rows: Iterable[Row]) -> Iterator[str]:
    # Without this mark, Excel reads UTF-8 in the machine's own code page.
    yield f"\ufeff{_line(COLUMNS)}"
    yield from _in_pieces(_line(map(_cell, _values(row))) for row in rows)


def _in_pieces(lines: Iterable[str]) -> Iterator[str]:
    piece = ""
    try:
        for line in lines:
            if len(piece := piece + line) > _PIECE_CHARACTERS:
                yield piece
                piece = ""
    except Exception:
        # Raising breaks off the download. A proxy can hide that, so the file says it too.
        yield f"{piece}{INCOMPLETE}\r\n"
        raise
    yield piece


def _values(row: Row) -> list[str]:
    record = row.record
    values = {
        **record,
        "time": datetime.fromtimestamp(record["time"], UTC).isoformat(timespec="milliseconds"),
        "answered_by": ", ".join(dict.fromkeys(asking.people(record))),
        "requests": ", ".join(asking.requests(record)),
    }
    if record["kind"] == "call":
        asked = "yes" if asking.was_asked(record) else "no"
        values |= {"asked": asked, "result": words.what_happened(*row), "why": words.why(record)}
    found = (values.get(column, "") for column in COLUMNS)
    return [value if isinstance(value, str) else _json(value) for value in found]


def _json(value: object) -> str:
    """With JSON's own escapes, since those of `printable` would spoil it."""
    if (text := words.as_json(value)).isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def _cell(text: str) -> str:
    """Text that a spreadsheet leaves alone. Escapes stand for control characters and lone surrogates."""
    if len(text := printable(text)) > _CELL_CHARACTERS:
        text = f"{text[:_CELL_CHARACTERS]}... [cut; the JSON Lines export has it whole]"
    return f"'{text}" if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def _line(cells: Iterable[str]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
    return text.getvalue()
