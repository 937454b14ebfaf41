"""Finds links, addresses and whole values in text, in time linear in its length."""

import re
from collections.abc import Iterator

from tipstaff._rules.addresses import read_addresses

# Chat and mail programs also make links of `www.x.y` and of bare names under the best-known endings.
# It opens with one set of characters, which lets `re` skip all others several times as fast.
_LINK_MARK = re.compile(
    r"[:.\]=wW](?i:"
    r"(?<=\.)(?:(?:com|net|org)\b(?![.-]?\w|@)"
    r"|(?:io|co|ai|app|dev|me|ly|info|biz|xyz|site|online|top|ru|cn|uk|de|example)(?=[/?]\w))"
    r"|(?<=:)(?://|(?<=http:)(?=\S)|(?<=https:)(?=\S)|(?<=mailto:)(?=\S))"
    r"|(?<=w)ww\.(?<![\w.@-]www\.)(?=\w)"
    r"|(?<=\])\(//|(?<==)[\"']//)"
)
_SLICE, _LONGEST_MARK = 256 * 1024, 16
_REST_OF_LINK = re.compile(r"""(?:[^\s<>"`|\]\u3000-\u303f\uff00-\uff20]++|\](?![(\[]))*+""")
_NAME_BEFORE = re.compile(r"[\w.@+-]{0,256}")  # matched against the text reversed
_SCHEME_BEFORE = re.compile(r"[A-Za-z]{0,32}")
_SCHEME = re.compile(r"\A(?:https?:)?//", re.IGNORECASE)
_TRAILING = ".,;:!?*_~'\\"
_CLOSERS = {")": "(", "]": "[", "}": "{"}

_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\U0010ffff]"  # of a script that puts spaces between words
# Slow to compile, so that is left to its first use.
_WORD = rf"{_LETTER}++(?:[.@+%~-]{_LETTER}++)*+|(?:(?!{_LETTER})\w)++"
_JOINS_LEFT = re.compile(r"[.@+'%&~\\/-]{0,8}")
_JOINS_RIGHT = re.compile(r"(?!'s\b)[.@+'%&~\\/:=#?-]{0,8}")
_LINK_ENDS = re.compile(r"""/?[.,;:!?*_~'\\]{0,8}(?:[\s<>"`|)\]}]|\Z|[^\x00-\u2e7f])""")
_PORT = re.compile(r":\d{1,5}")


def links_in(text: str) -> Iterator[str]:
    position = 0
    while found := _next_mark(text, position):
        start, mark = found.start(), found[0][0]
        if mark in "]=":
            start += 2
        elif mark in ":.":
            backwards = text[max(start - 256, position) : start][::-1]
            lead = _run(_SCHEME_BEFORE if mark == ":" else _NAME_BEFORE, backwards, 0).rstrip(".-")
            if (
                mark == "."
                and (not lead or "@" in lead)
                and text[found.end() : found.end() + 1] not in ("/", "?")
            ):
                position = found.end()  # a mail address
                continue
            start -= len(lead)
        position = found.end() + len(_run(_REST_OF_LINK, text, found.end()))
        link = _without_punctuation(text[start:position])
        if not link.endswith("://"):
            yield link


def _next_mark(text: str, position: int) -> re.Match[str] | None:
    """A slice at a time, since no other thread runs during a search."""
    for start in range(position, len(text), _SLICE):
        found = _LINK_MARK.search(text, start, start + _SLICE + _LONGEST_MARK)
        if found and found.start() < start + _SLICE:
            return found
    return None


def _run(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""


def _without_punctuation(link: str) -> str:
    link = link.rstrip(_TRAILING)
    for _ in range(4):
        closer = link[-1:]
        if closer not in _CLOSERS or link.count(closer) <= link.count(_CLOSERS[closer]):
            break
        link = link[:-1].rstrip(_TRAILING)
    return link


def is_link(value: str) -> bool:
    return "://" in value or value[:4].lower() == "www."


def plain_link(link: str) -> str:
    """People leave out the scheme and the last slash, and mean the same page."""
    return _SCHEME.sub("", link).removesuffix("/").lower()


def spelling(value: str) -> str:
    """The form in which values are compared."""
    return plain_link(value) if is_link(value) else value.lower()


def recipients_in(text: str) -> list[str]:
    """Each address in `Ann <a@x.example>, b@y.example`. Any other text is one recipient."""
    return ("@" in text and not is_link(text) and read_addresses(text)) or [text.strip()]


def without_echo(text: str, arguments: str) -> str:
    """The text with each word of the arguments blotted out. A blot is a word, so it parts nothing."""
    words = re.compile(_WORD)
    said = {word for whole in words.findall(arguments.lower()) for word in (whole, whole.rpartition("@")[2])}
    said -= {"http", "https"}
    if said.isdisjoint(words.findall(text.lower())):
        return text
    return words.sub(lambda word: "_" if word[0].lower() in said else word[0], text)


class Search:
    """Looks for whole values in lower-case text. Once its effort is spent it finds nothing, which asks."""

    def __init__(self) -> None:
        self._effort = 256 * 1024 * 1024

    def finds(self, value: str, text: str, *, link: bool = False, host: bool = False) -> bool:
        # A host without a dot is also a plain word, so it counts only as part of a URL.
        needs_scheme = (link or host) and "." not in value.partition("/")[0] and "://" not in value
        self._effort -= len(text)
        start = text.find(value) if value and self._effort > 0 else -1
        while start >= 0 and self._effort > 0:
            end = start + len(value)
            is_url = (link or host) and text.endswith("://", 0, start)
            starts = is_url or (not needs_scheme and _starts_whole(text, start))
            if starts and _ends_whole(text, end, link, host):
                return True
            self._effort -= 4096 + len(value)
            start = text.find(value, start + 1)
        return False


def _starts_whole(text: str, start: int) -> bool:
    before = text[max(start - 9, 0) : start][::-1]
    gap = len(_run(_JOINS_LEFT, before, 0))
    if gap and before[0] in "./\\~-" and not before.startswith(("..", "--")):
        return False  # `env` is not `.env`, and `etc` is not `/etc`
    neighbour = before[gap : gap + 1]
    is_time = neighbour == ":" and before[gap + 1 : gap + 2].isdigit()
    return not (is_time or _continues(neighbour, text[start]))


def _ends_whole(text: str, end: int, link: bool, host: bool) -> bool:
    if link:
        return bool(_LINK_ENDS.match(text, end))
    if host:
        end += len(_run(_PORT, text, end))
        if text[end : end + 1] in ("/", "?", "#"):
            return True
    after = end + len(_run(_JOINS_RIGHT, text, end))
    return not _continues(text[after : after + 1], text[end - 1])


def _continues(neighbour: str, edge: str) -> bool:
    """Chinese, Japanese and Thai put no space around a Latin word."""
    if edge.isascii() and (neighbour >= "\u2e80" or "\u0e00" <= neighbour <= "\u0eff"):
        return False
    return neighbour.isalnum() or neighbour == "_" or "\u0300" <= neighbour <= "\u036f"
