"""Writes other people's text into a page, so that a reader sees all of it, and in its true order.

Characters that draw nothing are marked, and right-to-left text is isolated from its neighbours. That takes
elements, which an attribute cannot hold. So `hold` sets text aside while a template runs, and `place` then
writes it in the way that suits where it stands.
"""

import json
import re
from itertools import groupby
from typing import Any
from unicodedata import category

from markupsafe import Markup, escape

from tipstaff._base.printable import BLANK

# No page can hold a lone surrogate, so nothing else looks like this.
_HELD = re.compile("\ud800([0-9a-f]+)\ud800")
_IN_VALUE = re.compile(r'\svalue="[^"]*$')

_RTL = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
# Hebrew has a double quote within its abbreviations, and JSON puts a backslash before that.
_RTL_PHRASE = re.compile(f"({_RTL}(?:(?:\\\\?\"|(?:[,.!?] |[ 0-9'\u200c\u200d-])*){_RTL})*)")
_CODE = re.compile(r"[{}\[\]|&;=<>$`]|^\S*[/\\@]")

_BLANK = re.compile(BLANK)
_EMOJI = "[\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u27bf\u2934\u2935\u2b05-\u2b55\U0001f000-\U0001faff]"
_JOINING = "[\u0620-\u06d3\u0900-\u0dff]"
# Where an invisible character is part of the spelling: in emoji, and in Persian and Indic words.
_SPELLING = re.compile(
    f"(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|\ufe0f)|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    f"|(?<={_JOINING})[\u200c\u200d](?={_JOINING})"
)
# A tall stack of accents would be drawn over the lines around it.
_MOST_ACCENTS = 4

# In a row, the last string may be cut short.
_JSON_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)("?)')
_JSON_ESCAPE = re.compile(r"\\\\|(\\u[0-9a-f]{4}|\\[bfnrt])")
_LIKE_ANOTHER_TYPE = re.compile(
    r'["\[{].*|[-+.\d][-+.,_\de]*|true|false|null|none|nan|-?infinity|', re.I | re.S
)


def hold(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    text = "" if value is None else str(value)
    if text.isascii() and text.isprintable():
        return text
    return f"\ud800{text.encode('utf-8', 'surrogatepass').hex()}\ud800"


def place(html: str) -> str:
    def write(held: re.Match[str]) -> str:
        text = bytes.fromhex(held[1]).decode("utf-8", "surrogatepass")
        # All text is escaped, so each `<` and `>` is a template's own.
        tag = html[html.rfind("<", 0, held.start()) : held.start()]
        is_attribute = ">" not in tag
        if tag.startswith("<textarea") or (is_attribute and _IN_VALUE.search(tag)):
            return _exact(text)
        if is_attribute or tag.startswith(("<title", "<option")):
            return escape("".join(part for part, _ in _parts(text)))
        return _isolated(text)

    return _HELD.sub(write, html)


def argument(value: Any) -> Markup:
    """Text as it is, in quotes where it could be taken for something else. All other values as JSON."""
    if not isinstance(value, str):
        return _json(json.dumps(value, indent=2, ensure_ascii=False))
    return _quoted(value, Markup("<br>").join(map(_isolated, value.split("\n"))))


def in_row(text: str, is_json: bool) -> Markup:
    """As `argument` draws it, but on one line."""
    return _json(text) if is_json else _quoted(text, _isolated(text))


def _quoted(value: str, drawn: Markup) -> Markup:
    is_plain = value == value.strip() and not _LIKE_ANOTHER_TYPE.fullmatch(value) and "<mark>" not in drawn
    return drawn if is_plain else Markup('"{}"').format(drawn)


def _json(text: str) -> Markup:
    """Each string is isolated, and has marks in place of JSON's escapes for control characters."""
    parts = _JSON_STRING.split(text)
    for at in range(1, len(parts), 3):
        string = _JSON_ESCAPE.sub(
            lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], parts[at]
        )
        parts[at] = Markup('"{}').format(_isolated(string))
    return Markup().join(parts)


def _exact(text: str) -> str:
    """A form must send back what it was given. HTML has no references to the C1 controls."""
    return re.sub("[^ -~\x80-\x9f]", lambda char: f"&#{ord(char[0])};", str(escape(text)))


def _isolated(text: str) -> Markup:
    """A right-to-left sentence runs that way as a whole. In anything else, only each such phrase does."""
    parts = _RTL_PHRASE.split(text)
    if len(parts) > 1 and _is_rtl_sentence(text):
        return Markup('<bdi dir="rtl">{}</bdi>').format(_marked(text))
    return Markup().join(
        Markup('<bdi dir="rtl">{}</bdi>').format(_marked(part)) if index % 2 else _marked(part)
        for index, part in enumerate(parts)
    )


def _is_rtl_sentence(text: str) -> bool:
    are_rtl = [bool(re.match(_RTL, word)) for word in re.findall(r"[^\W\d_]\S*", text)]
    return any(are_rtl[:1]) and 2 * sum(are_rtl) >= len(are_rtl) and not _CODE.search(text)


def _marked(text: str) -> Markup:
    """A mark is an element, so no typed text can look like one."""
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if is_escape else part for part, is_escape in _parts(text)
    )


def _parts(text: str) -> list[tuple[str, bool]]:
    """Runs of text, and runs of escapes for the characters that cannot be seen."""
    kinds = set(text)
    unseen = {char for char in kinds if _is_unseen(char)}
    accents = {char for char in kinds if category(char) in ("Mn", "Me")}
    if not (unseen or accents):
        return [(text, False)]
    spelling = {at for found in _SPELLING.finditer(text) for at in range(*found.span())}

    def needs_escape(at: int) -> bool:
        if text[at] in unseen:
            return at not in spelling
        return at >= _MOST_ACCENTS and accents.issuperset(text[at - _MOST_ACCENTS : at + 1])

    return [
        ("".join(ascii(text[at])[1:-1] if is_escape else text[at] for at in run), is_escape)
        for is_escape, run in groupby(range(len(text)), needs_escape)
    ]


def _is_unseen(char: str) -> bool:
    """Emoji that are newer than this Python are not printable to it."""
    return bool(_BLANK.match(char)) or not (char.isprintable() or re.match(_EMOJI, char))
