"""Secrets that are known by where they stand: after a telling name, in a URL or in a header.

RE2 finds the candidates. The `re` patterns here judge one candidate of bounded length.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tipstaff._classification.config_lines import rest_of_line
from tipstaff._classification.detector import (
    ANSWERS_KEPT,
    Finder,
    Span,
    compile_bytewise,
    encode,
    pattern_finder,
)
from tipstaff._classification.source_code import IDENTIFIER, is_chosen_words, is_scrambled, may_be_code
from tipstaff._classification.translations import is_interface_text

_PASSWORD = r"pass(?:word|wd|phrase)|[_.]pass|pwd"
_KEY = r"secret|token|(?:api|access|secret|private|account|auth|signing|encryption|master)[_-]?key(?:_base)?"
TELLING_NAME = f"(?i:{_PASSWORD}|{_KEY}|authorization)"

_NAME = re.compile(rf"(?i)(?:(?P<password>{_PASSWORD})|(?P<header>authorization)|{_KEY})\Z".encode())
# A model has to pass cursors back, and the rest are not credentials at all.
_HARMLESS_NAME = re.compile(
    rb"(?i)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|delta|start|starting"
    rb"|idempotency|request|cancel|cancellation|[be]os|pad|unk|stop|publickey)[_-]?token\Z"
    rb"|(?:first|second|last|render|test|must|should|all|one|single|multi|num)[_.]pass\Z"
)
_NAME_BYTES = 40
_JUDGED_BYTES = 200

_STAND_IN = re.compile(
    rb"""(?ix)
      (?: [<\[{(].*[>\]})] | \$[({].* | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|[0-9]) | %.*[%s] | [{<][a-z_ .]+ )\Z
    | \#\{[a-z_@][\w.]*(?:[(\[].*)?\}?\Z | (?:\.\$[a-z_]+\.|\+[a-z_.]+\+)\Z    # put into a string
    | your | fake
    | (?:(?:my|the|some|a|new|old|user|db|test)[-_ ]?)?(?:pass(?:word|wd|phrase)?|pwd?|token|key)\Z
    | (?: none|null|nil|true|false|undefined|empty|unset|required|optional|hidden|masked|unknown|todo
        | str|string|bytes|text|bool|boolean|varchar|value|test|default|prompt|invalid|incorrect
        | missing|expired|enabled|disabled|changed|updated|denied )\Z
    | (?:[~^]|[<>=]=?)?v?[0-9]+\.[0-9]+\.[0-9x]+(?:[-+][a-z0-9.]+)?\Z    # a version in a lock file
    | ~?/[a-z_.]{2,}[\w.-]*(?:/|\Z) | \.\.?/ | [a-z]:\\ | [a-z]+:// | arn: | sha[0-9]+[-:]
    | [^a-z0-9\x80-\xff]*\Z
    """
)
# For text in lower case. The search is quick only while each branch starts with one literal character.
_IN_A_STAND_IN = re.compile(
    rb"""(?x)
      \{[a-z_.]*\} | \{\{ | \$\{ | \.\.\. | \xe2\x80[\xa2\xa6] | \*\*\* | xxx(?:x|\Z)
    | y(?<=[-_ ]y)our[-_ ] | h(?<=[-_ ]h)ere\Z | example | placeholder | redacted | dummy
    | change[-_ ]?(?:me|this|it) | replace[-_ ]?(?:me|this|it)
    """
)
_PROSE = re.compile(
    rb"(?i)\b(?:the|an?|is|are|be|to|of|for|or|and|not|no|if|in|with|this|must|your|password)\b"
    rb"|(?-i:\A[A-Z][a-z]+ \D*\Z)|\A\s|[\s:]\Z"
)
_FIELD_OR_TYPE = re.compile(
    rb"(?i)user(?:name)?|login|e?mail|name|salt|host|(?:n?(?:var)?char(?:acter)?|(?:var)?binary|bytea|blob)"
    rb"(?: varying)?(?:\(\w+\))?"
)
_SETTING_NAME = re.compile(rb"[A-Z]++(?:_[A-Z]++)++")
_WORDS = re.compile(
    rb"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,15}+(?![a-z])|[-_.:/]|(?<![0-9])[0-9]{1,3}+(?![^-_.:/]))++"
)
_UUID = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KEY_CHARACTERS = re.compile(rb"[!-~]{8,}")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token) +")


def _is_stand_in(value: bytes) -> bool:
    return bool(_STAND_IN.match(value) or _IN_A_STAND_IN.search(value.lower()))


def _is_password(value: bytes) -> bool:
    if len(value) < 4 or _is_stand_in(value):
        return False
    if b" " in value:
        return not _PROSE.search(value)
    return not _SETTING_NAME.fullmatch(value)


def _is_key(value: bytes) -> bool:
    return bool(_KEY_CHARACTERS.fullmatch(value)) and not (
        _is_stand_in(value) or _WORDS.fullmatch(value) or (value.isdigit() and len(value) < 16)
    )


def _has_digit(value: bytes) -> bool:
    return len(value.translate(None, b"0123456789")) < len(value)


def _letters(text: bytes) -> bytes:
    return text.translate(None, b"_-.").lower()


def reads_as_code(text: str) -> bool:
    """Whether it is more likely a field's name or a column's type than a value."""
    value = encode(text[:_JUDGED_BYTES])
    return bool(_FIELD_OR_TYPE.fullmatch(value) or (IDENTIFIER.fullmatch(value) and not _has_digit(value)))


def is_telling(name: str) -> bool:
    return _is_telling_end(name[-_NAME_BYTES:])


@lru_cache(maxsize=1024)
def _is_telling_end(name: str) -> bool:
    return _NAME.search(encode(name)) is not None


@lru_cache(maxsize=1024)
def _credential_word(name: bytes) -> re.Match[bytes] | None:
    return None if _HARMLESS_NAME.search(name) else _NAME.search(name)


def without_scheme(value: bytes) -> bytes:
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme else value


def is_secret_under(name: bytes, value: bytes, *, may_be_label: bool = True) -> bool:
    """Whether `value`, which is data and not code, is a secret, given the name that it stands under."""
    name, value = name[-_NAME_BYTES:], value[:_JUDGED_BYTES]
    word = _credential_word(name)
    if word is None or _letters(value) in _letters(name):
        return False
    if word["password"]:
        return _is_password(value) and not (may_be_label and is_interface_text(name, value))
    value = without_scheme(value)
    if _UUID.fullmatch(value) and name.lower() == b"token":
        return False
    if b"secret" in word[0].lower() and len(value) >= 8 and b" " not in value and _is_password(value):
        # People choose these too, so a run of words counts. A name such as `db-secret` does not.
        is_chosen = _has_digit(value) or value.isalpha() or _is_key(value)
        return is_chosen and not (may_be_label and is_interface_text(name, value))
    return _is_key(value)


_QUOTED = r"""[bu]?(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\+"([^"\\\n]+)\\|\\+'([^'\\\n]+)\\)"""
# `\s` is spelt out, since `re` and RE2 differ on it.
_BARE = r"""([^\t\n\f\r "'`\\\x00][^\t\n\f\r "'`\\,;&\x00]*)"""
_ASSIGNMENT = (
    rf"""((?i:{_PASSWORD}|{_KEY}))(?:\\*["']\]?)?(?:: ?str)?[ \t]*(?::=|=>|[:=])[ \t]*(?:{_QUOTED}|{_BARE})"""
)
_BARE_GROUP = 6
# RE2 is far quicker over a long stretch, but slow to start. An unclosed quote is read only once here too,
# since the quote of the next assignment would close it.
_NEXT_ASSIGNMENT = re.compile(rf"(?s:.{{0,40}}?)(?=(?i:[_.aempst])){_ASSIGNMENT}".encode())
_NO_START = b",;&=>"
_CHOSEN = re.compile(rf"(?i:{_PASSWORD})\Z|SECRET\Z".encode())
_PHRASE = re.compile(rb"[a-z]++(?: [a-z]++){2,}+")
_OPERATOR = re.compile(rb"[:=]")
_REST_OF_WORD = re.compile(rb"[,;&][^\s\x00]++")
_REST_OF_TEXT = re.compile(rb"""(?:[ ,]|\\u)(?:[^\r\n\x00"\\:=]|\\u)++(?=[\r\n"\\]|:?\Z|:[\r\n])""")
_DECLARATION_BYTES = 12
_NAME_CHARACTERS = (string.ascii_letters + string.digits + "_.-").encode()
_CLOSERS = b")]}.:"


def _assignments(data: bytes) -> Iterator[Span]:
    pattern, judge, done = compile_bytewise(_ASSIGNMENT), _Judge(data), 0
    while match := _NEXT_ASSIGNMENT.match(data, done) or pattern.search(data, done):
        start, end = match.span(group := match.lastindex or 0)
        done = match.end()
        if span := judge.assigned(match.span(1), start, end, group == _BARE_GROUP):
            yield span
        elif _OPERATOR.search(
            data, inside := start if end - start < _JUDGED_BYTES else end - _JUDGED_BYTES, end
        ):
            done = inside  # What is no secret may hold one: `token = login(password="...")`.


class _Judge:
    """Judges the assignments in one text. Logs and tables repeat theirs, so it keeps its latest answers."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._answers: dict[tuple[object, ...], Any] = {}

    def _cached(self, *question: Any) -> Any:
        """Calls a function with its arguments, or gives the answer that it gave before."""
        if (answer := self._answers.get(question)) is None:
            if len(self._answers) > ANSWERS_KEPT:
                self._answers.clear()
            answer = self._answers[question] = question[0](*question[1:])
        return answer

    def assigned(self, word: Span, start: int, end: int, is_bare: bool) -> Span | None:
        """The telling word is at `word`, and the value runs from `start` to `end`."""
        data, (at, name_end) = self._data, word
        name_start = at - _NAME_BYTES if at > _NAME_BYTES else 0
        name_start += len(data[name_start:at].rstrip(_NAME_CHARACTERS))
        if name_start and data[name_start - 1 : name_start + 1] == b"\\n":
            name_start += 1
        name, operator = data[name_start:name_end], data[name_end:start]
        if not is_bare:
            value = data[start : min(end, start + _JUDGED_BYTES)]
            return (start, end) if self._cached(is_secret_under, name, value) else None
        span = None if data[start] in _NO_START else self._first_word(name_start, name, operator, start, end)
        line = rest_of_line(data, name_start - (name_start and operator[0] in b"\"'"), start)
        if line and _credential_word(name) and (span or self._cached(_is_setting, name, operator, line)):
            return _whole(start, line, span)
        return span

    def _first_word(self, name_start: int, name: bytes, operator: bytes, start: int, end: int) -> Span | None:
        data = self._data
        is_env_line = (
            operator == b"=" and name.isupper() and data[max(0, name_start - 1) : name_start] in b"\n"
        )
        if is_env_line and (rest := _REST_OF_WORD.match(data, end)):
            end = rest.end()  # In a `.env` file, `&` and `;` belong to the value.
        if end - start > _JUDGED_BYTES:
            value = data[start : start + _JUDGED_BYTES]
        elif (value := data[start:end])[-1] in _CLOSERS and value[0] not in b"${[" and b"..." not in value:
            value = value.rstrip(_CLOSERS)
            end = start + len(value)
        lead = data[max(0, name_start - _DECLARATION_BYTES) : name_start] if operator == b" = " else b""
        if not self._cached(_is_secret_word, lead, name, operator, value, data[end : end + 3]):
            return None
        # Without quotes, the value may be only the first word of a translation.
        may_go_on = not is_env_line and (not value.isascii() or data[end : end + 2] == b"\\u")
        line = may_go_on and _REST_OF_TEXT.match(data, end, start + _JUDGED_BYTES)
        return (
            None if line and self._cached(is_interface_text, name, data[start : line.end()]) else (start, end)
        )


def _is_secret_word(lead: bytes, name: bytes, operator: bytes, value: bytes, after: bytes) -> bool:
    # A label has a capital or quotes. `password=passwort` is a weak password.
    return not may_be_code(lead, name, operator, value, after) and is_secret_under(
        name, value, may_be_label=not (value.isascii() and value.islower())
    )


def _whole(start: int, line: bytes, span: Span | None) -> Span:
    """`line` is the value up to the end of its line, and `span` what its first word alone gives."""
    return start, max(start + len(line.rstrip(b",;")), span[1] if span else 0)


def _is_setting(name: bytes, operator: bytes, line: bytes) -> bool:
    """Whether the rest of a line is a secret, although its start alone does not look like one."""
    value = line.rstrip(b",;")
    # Only people choose words, and code has a comma after them or spaces around its `=`.
    may_be_words = value == line and not operator.startswith(b" ") and bool(_CHOSEN.search(name))
    if b" " in value:
        is_data = may_be_words and bool(_PHRASE.fullmatch(value))
    elif is_scrambled(value):
        is_data = True
    elif _REST_OF_WORD.search(value):
        is_data = not may_be_code(b"", name, operator, value, b"")
    else:
        is_data = may_be_words and is_chosen_words(name, value)
    return is_data and is_secret_under(name, value)


# A name and its value as two fields, in JSON, YAML, XML or an object's printed form.
_IS = r"""[\\"']* ?[:=] ?"""
_NAMED_VALUE = (
    rf"""(?i:name|key){_IS}[\\"']*([\w./-]*{TELLING_NAME})(?:[\s\\"',]|\\[nr])+((?i:(?:parameter)?value)){_IS}"""
    rf"(?:{_QUOTED}|{_BARE})"
)


def _named_value(match: Any) -> Span | None:
    start, end = match.span(group := match.lastindex)
    value = match[group][:_JUDGED_BYTES]
    is_bare = group == _BARE_GROUP + 1
    is_code = is_bare and (
        value[0] in _NO_START
        or may_be_code(b"", match[1], b":", value.rstrip(b")]}"), match.string[end : end + 3])
    )
    span = (start, end) if not is_code and is_secret_under(match[1], value) else None
    line = rest_of_line(match.string, match.start(2), start) if is_bare else b""
    return _whole(start, line, span) if line and (span or _is_setting(match[1], b": ", line)) else span


# A constant or a variable of the environment, with its value or its default.
_CONSTANT = r"([A-Z0-9_]*(?:PASS(?:WORD|WD|PHRASE)|_PASS|_PWD|SECRET|TOKEN|_KEY))"
_DEFAULT = "|".join(
    (
        rf"""\w\( ?["']{_CONSTANT}["'], ?(?:default ?= ?)?(?:"([^"\n]+)"|'([^'\n]+)') ?[,)]""",
        rf"""[."']{_CONSTANT}(?:["'][\])])? ?(?:\|\||\?[?:]| or) ?(?:"([^"\n]+)"|'([^'\n]+)')""",
        rf"""\bENV +{_CONSTANT} +(?:"([^"\n]+)"|'([^'\n]+)'|([^\s=\x00][^\s\x00]*))""",
    )
)


def _default(match: Any) -> Span | None:
    name, value = filter(None, match.groups())
    return match.span(match.lastindex) if is_secret_under(name, value) else None


def _password(match: Any) -> Span | None:
    group = match.lastindex
    return match.span(group) if _is_password(match[group][:_JUDGED_BYTES]) else None


def _element(match: Any) -> Span | None:
    return None if is_interface_text(b"password", match[1][:_JUDGED_BYTES]) else _password(match)


def _curl_password(match: Any) -> Span | None:
    start = match.start()
    return _password(match) if b"curl" in match.string[max(0, start - _JUDGED_BYTES) : start] else None


def _mysql_passwords(data: bytes) -> Iterator[Span]:
    for match in compile_bytewise(_MYSQL_OPTION).finditer(data):
        start = match.start()
        is_mysql = _MYSQL_COMMAND.search(data, max(0, start - _JUDGED_BYTES), start + 1)
        if is_mysql and not _OTHER_OPTION.fullmatch(match[1]) and (span := _password(match)):
            yield span


def _credential(match: Any) -> Span | None:
    group = match.lastindex
    return match.span(group) if _is_key(match[group][:_JUDGED_BYTES]) else None


_PASSWORD_PLACES = "|".join(
    (
        r"""://[^\s:/?#"'<>\[\x00]*:([^\s/"'<>\x00]+)@[\w\[]""",
        r"""\s--password +["']?([^\s"'\x00-][^\s"'\x00]*[0-9!@#%][^\s"'\x00]*)""",
        r"""(?:\bPASSWORD|(?i:identified by|with password)) '([^'\n]+)'""",
    )
)
_ELEMENT = r"<(?i:password)>([^<\n]+)</"
_CURL_USER = r"""\s(?:-u|--user)[ =]?["']?[\w.@-]+:([^\s"'\x00]+)"""
# The value ends at shell syntax, since a masked line must still show what it would run.
_MYSQL_OPTION = r""" -p(?:\\?["'])?([^\s"'`\\;&|()<>\x00]+)"""
_MYSQL_COMMAND = re.compile(rb"(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|show))? [^\n;&|\x00]*+\Z")
_OTHER_OPTION = re.compile(rb"rint[0f]?|rune|erm|ath|[\d.]++:[\d:]++")  # Of `find` and of `docker`.
_CREDENTIAL_PLACES = "|".join(
    (
        r"""(?i:authorization)[\\"'\]]*[ \t]*[:=,][ \t]*b?[\\"']*(?i:bearer|basic|token) +([\w.~+/=-]{8,})""",
        r"""\bBearer +([\w.~+/=-]{20,})""",
        r"""[?&](?:sig|X-Amz-Signature)=([\w%+/=-]{20,})""",
    )
)

FINDERS = (
    Finder("secret", _ASSIGNMENT, _assignments, guesses=True),
    pattern_finder("secret", _NAMED_VALUE, _named_value, guesses=True),
    pattern_finder("secret", _DEFAULT, _default, guesses=True, looks_around=False),
    pattern_finder("secret", _ELEMENT, _element, guesses=True, looks_around=False),
    pattern_finder("secret", _CURL_USER, _curl_password, guesses=True),
    Finder("secret", r"(?:mysql|mariadb)[a-z-]* ", _mysql_passwords, guesses=True),
    pattern_finder("secret", _PASSWORD_PLACES, _password, guesses=True, looks_around=False),
    pattern_finder("secret", _CREDENTIAL_PLACES, _credential, guesses=True, looks_around=False),
)
