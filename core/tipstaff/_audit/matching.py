"""How what a person types is matched against names and records, the same way in every store."""

import re
import time
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tipstaff._audit import words
from tipstaff._base.names import fits_glob

# Greek capitals drop their accent, and the Turkish capital I leaves its dot behind.
_LOST_WITH_CASE = re.compile("(?<=[\u03b1-\u03c9\u0308])\u0301|(?<=i)\u0307")
# Stored JSON is ASCII. Only after one of these can it read differently from what is shown.
_ESCAPE = re.compile(r"\\[ubf]")
_SPELLED_OUT = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|[bf])")
_BY_NAME = ("args", "original_args", "context", "detail")


def fold(text: str) -> str:
    """One spelling for every letter case and every way to encode a letter."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold().replace("\u0131", "i")
    return unicodedata.normalize("NFC", _LOST_WITH_CASE.sub("", apart))


def name_matches(pattern: str, name: str) -> bool:
    """In any case. Only `*` is special."""
    pattern, name = fold(pattern), fold(name)
    return fits_glob(name, pattern.split("*")) if "*" in pattern else name == pattern


def holds_text(text: str, record: Any, outcome: Any) -> bool:
    """Whether the text is in the record's row, on its page, or in any of its values."""
    wanted = _phrase(text)
    for passage in _passages(record, outcome):
        if wanted in _even(passage):
            return True
        # A page shows invisible characters as escapes, and a line break as one or as itself.
        if "\\" in wanted:
            for shown in (passage, passage.replace("\n", " ")):
                if _respelled(" ".join(text.split())) in _respelled(shown):
                    return True
    # A page puts some values in quotes, so a copy of several, or of one that is cut or marked, is not JSON.
    if '"' in wanted and any(sign in wanted for sign in (" ", "...", "\\")):
        bare = _respelled(" ".join(text.split()).replace('"', ""))
        lists = (_listed(record.get(field)).replace("\n", " ") for field in _BY_NAME)
        for shown in (" ".join(words.line(record, outcome)), *lists):
            if bare and bare in _respelled(shown.replace('"', "")):
                return True
    return False


def may_hold(text: str, stored: str) -> bool:
    """A quick look at stored JSON, which spares parsing most of the records that lack the text."""
    lowered = stored.lower()
    for clue in _clues(text):
        if clue not in lowered:
            return "\\" in stored and _ESCAPE.search(stored) is not None
    return True


@lru_cache(maxsize=64)
def _clues(text: str) -> list[str]:
    """The words that can only come from the record itself. A short number may be part of its time."""
    found = re.findall(r"[^\W_]+", fold(text))
    return [word for word in found if word not in words.OWN and not (word.isdigit() and len(word) <= 4)]


def _passages(record: Any, outcome: Any) -> Iterator[str]:
    yield " ".join(line := words.line(record, outcome))
    yield time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(record["time"]))
    if record["kind"] == "call":
        yield f"{record['tool']} {line.badge} {record.get('reason') or ''}"
        yield " ".join(f"{name} {value}" for name, value in words.facts(record, outcome).items())
        alone = [record.get(name) for name in ("gate", "step", "verdict", "source", "rule")]
        yield _flat(record.get("trace") or [alone, "decides"])
    else:
        yield f"{words.event_name(record)} by {record['by']}, {words.told_by(record)}"
    for field in _BY_NAME:
        if values := record.get(field):
            yield words.as_json(values)
            yield _listed(values)
    # Not `answers`, whose JSON says "approved" of a rejection too. The facts have them in words.
    rest = (value for field, value in record.items() if field not in ("time", "answers", "trace"))
    yield " | ".join(map(_flat, rest))


def _listed(values: Any) -> str:
    """Each name before its value, as on a record's page."""
    items = values.items() if isinstance(values, dict) else ()
    return " ".join(
        f"{name} {value if isinstance(value, str) else words.as_json(value)}" for name, value in items
    )


def _flat(value: Any) -> str:
    """Every text within the value."""
    if isinstance(value, str):
        return value
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return " ".join(map(_flat, items))


def _even(text: str) -> str:
    """Copying turns cells and lines into spaces, and a page indents JSON."""
    text = " ".join(fold(text).split())
    return text.replace("{ ", "{").replace(" }", "}").replace("[ ", "[").replace(" ]", "]")


def _respelled(text: str) -> str:
    """One spelling for each invisible character: an escape for a kind of space, and otherwise itself."""
    text = _SPELLED_OUT.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text)
    return _even(re.sub(r"[^\S ]", lambda space: ascii(space[0])[1:-1], text))


_phrase = lru_cache(maxsize=64)(_even)
