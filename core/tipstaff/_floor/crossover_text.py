"""Finds links, addresses and whole values in text, in time linear in its length."""

import re
from collections.abc import Iterator
from typing import Any

from tipstaff._limits import VALUE_DEPTH
from tipstaff._reading.values import LISTS, MISSING, fields_of, from_json

# Chat and mail programs also make links of `www.x.y` and of bare names under the best-known endings.
_LINK = re.compile(
    r"(?:://|www\.(?<![\w.@-]www\.)(?=\w)|\.(?:com|net|org)\b(?![.-]?\w|@)"
    r"|\.(?:io|co|ai|app|dev|me|ly|info|biz|xyz|site|online|top|ru|cn|uk|de|example)(?=[/?]\w)"
    r"|\]\(//|=[\"']//)"
    r"""[^\s<>"`]*+""",
    re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"[\w.@+-]{0,256}")  # matched against the text reversed
_SCHEME_BEFORE = re.compile(r"[A-Za-z]{0,32}")
_SCHEME = re.compile(r"\A(?:https?:)?//", re.IGNORECASE)
_TRAILING = ".,;:!?*_~'\\"
_CLOSERS = {")": "(", "]": "[", "}": "{"}

_WORD = re.compile(r"[\w]++(?:[.@+'/:%&=~-]++\w++)*+")
_JOINS_LEFT = re.compile(r"[.@+'%&~\\/-]{0,8}")
_JOINS_RIGHT = re.compile(r"(?!'s\b)[.@+'%&~\\/:=#?-]{0,8}")
_LINK_GOES_ON = re.compile(r"""/?[.,;:!?*_~'\\]{0,8}(?:[\s<>"`)\]}]|\Z|[^\x00-\u2e7f])""")
_DISPLAY_NAME = re.compile(r'"[^"@]{0,256}+"\s{0,8}+(?=<)')
_NAMED_ADDRESS = re.compile(r"[^<>@]*+<([^<>]*+)>")


def texts_in(value: Any, *, keys: bool = True, decode: bool = False) -> Iterator[str]:
    """All the text and numbers in a value. With `decode`, JSON text is taken apart too."""
    ahead = [(value, 0)]
    seen: dict[int, object] = {}  # holds each object, so that its id is not used again
    while ahead:
        item, depth = ahead.pop()
        if isinstance(item, str):
            inner = from_json(item) if decode and depth < VALUE_DEPTH else MISSING
            if inner is MISSING:
                yield item
            else:
                ahead.append((inner, depth + 1))
        elif isinstance(item, bytes | bytearray):
            yield item.decode(errors="replace")
        elif item is None or item is MISSING or isinstance(item, bool) or id(item) in seen:
            continue
        elif isinstance(item, LISTS):
            seen[id(item)] = item
            ahead += [(each, depth + 1) for each in reversed(list(item))]
        elif (fields := fields_of(item)) is not None:
            seen[id(item)] = item
            inside = [each for pair in fields.items() for each in pair] if keys else list(fields.values())
            ahead += [(each, depth + 1) for each in reversed(inside)]
        else:
            yield str(item)


def links_in(text: str) -> Iterator[str]:
    position = 0
    while found := _LINK.search(text, position):
        start, mark = found.start(), found[0][0]
        if mark in "]=":
            start += 2
        elif mark in ":.":
            pattern = _SCHEME_BEFORE if mark == ":" else _NAME_BEFORE
            before = pattern.match(text[max(start - 256, position) : start][::-1])
            lead = before[0].rstrip(".-") if before else ""
            if mark == "." and (not lead or "@" in lead) and "/" not in found[0]:
                position = found.end()  # a mail address
                continue
            start -= len(lead)
        position = found.end()
        link = _without_punctuation(text[start:position])
        if not link.endswith("//"):
            yield link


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


def recipients_in(text: str) -> Iterator[str]:
    """Each address in `Ann <a@x.example>, b@y.example`. Any other text is one recipient."""
    if "@" not in text or is_link(text):
        yield text.strip()
        return
    for piece in re.split(r"[,;\n]", _DISPLAY_NAME.sub("", text)):
        named = _NAMED_ADDRESS.fullmatch(piece.strip())
        yield (named[1] if named else piece).strip()


def without_echo(text: str, arguments: str) -> str:
    """Lower-case text without the words that the arguments hold, even as part of a longer word."""
    words = set(_WORD.findall(arguments))
    if not words:
        return text
    # A tool may also repeat one piece of an argument, such as the address in `from:a@x.example`.
    for separators in (r"[:=&/']", r"[:=&']", r"[@:=&/']"):
        words |= {piece for word in words for piece in re.split(separators, word)}

    def is_echo(word: str) -> bool:
        return word in words or not words.isdisjoint(re.split(r"[:=&']", word)[-1:]) or _inside(word)

    def _inside(word: str) -> bool:
        return len(word) > 5 and len(arguments) < 4096 and word in arguments

    return _WORD.sub(lambda word: "\n" if is_echo(word[0]) else word[0], text)


class Search:
    """Looks for whole values in lower-case text. Once its effort is spent it finds nothing, which asks."""

    def __init__(self) -> None:
        self._effort = 256 * 1024 * 1024

    def finds(self, value: str, text: str, *, link: bool = False, host: bool = False) -> bool:
        self._effort -= len(text)
        start = text.find(value) if value and self._effort > 0 else -1
        while start >= 0 and self._effort > 0:
            end = start + len(value)
            if _starts_whole(text, start, link or host) and _ends_whole(text, end, link, host):
                return True
            self._effort -= 4096 + len(value)
            start = text.find(value, start + 1)
        return False


def _starts_whole(text: str, start: int, after_scheme: bool) -> bool:
    before = text[max(start - 9, 0) : start][::-1]
    if after_scheme and before.startswith("//:"):
        return True
    joins = _JOINS_LEFT.match(before)
    gap = joins.end() if joins else 0
    if gap and before[0] in "./\\~-" and not before.startswith(("..", "--")):
        return False  # `env` is not `.env`, and `etc` is not `/etc`
    neighbour = before[gap : gap + 1]
    is_time = neighbour == ":" and before[gap + 1 : gap + 2].isdigit()
    return not (is_time or _continues(neighbour, text[start]))


def _ends_whole(text: str, end: int, link: bool, host: bool) -> bool:
    if link:
        return bool(_LINK_GOES_ON.match(text, end))
    if host and text[end : end + 1] in ("/", "?", "#"):
        return True
    if host and (port := re.match(r":\d{1,5}", text[end : end + 6])):
        return _ends_whole(text, end + port.end(), link, host)
    joins = _JOINS_RIGHT.match(text, end)
    after = joins.end() if joins else end
    return not _continues(text[after : after + 1], text[end - 1])


def _continues(neighbour: str, edge: str) -> bool:
    """Chinese, Japanese and Thai put no space around a Latin word."""
    if edge.isascii() and (neighbour >= "\u2e80" or "\u0e00" <= neighbour <= "\u0eff"):
        return False
    return neighbour.isalnum() or neighbour == "_" or "\u0300" <= neighbour <= "\u036f"
