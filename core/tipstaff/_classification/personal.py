"""Personal data. A number counts only if its form and its checksum are both right."""

import re
from collections.abc import Callable
from typing import Any

from tipstaff._classification.detector import Finder, Span, pattern_finder
from tipstaff._classification.tokens import WORD_START

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_LETTERS_AS_NUMBERS = {ord("A") + n: str(10 + n) for n in range(26)}
_PART_OF_MORE_BEFORE = re.compile(rb"(?:\w-|[0-9]\.)\Z")
_PART_OF_MORE_AFTER = re.compile(rb"-\w|\.[0-9]")
_REFERENCE = re.compile(
    rb"(?i)(?:order|invoice|tracking|ticket|serial|imei|\bref(?:erence)?|\bsku)"
    rb"[ _-]?(?:id|no|number)?(?: is)?[\s\"':=#.]{0,5}\Z"
)


def _luhn(digits: bytes) -> bool:
    return (sum(digits[-1::-2]) + sum(digits[-2::-2].translate(_DOUBLED)) - 48 * len(digits)) % 10 == 0


def is_reference(before: bytes) -> bool:
    """Whether the words before a number say that it is an order number or the like."""
    return _REFERENCE.search(before[-30:]) is not None


def _number(kind: str, pattern: str, is_valid: Callable[[bytes], bool]) -> Finder:
    def accept(match: Any) -> Span | None:
        start, end = match.span(1)
        data = match.string
        if not is_valid(data[start:end]):
            return None
        before = data[max(0, start - 30) : start]
        stands_alone = not (_PART_OF_MORE_BEFORE.search(before[-2:]) or _PART_OF_MORE_AFTER.match(data, end))
        return (start, end) if stands_alone and not is_reference(before) else None

    return pattern_finder(kind, rf"{WORD_START}({pattern})\b", accept)


_CARD = r"[2-6]\d{3}(?:\d{9,12}|(?: \d{4}){3}|(?:-\d{4}){3}(?:-\d{3})?|[ -]\d{6}[ -]\d{4,5})"
_CARD_NETWORKS = re.compile(
    rb"""(?x) 4\d{15}(?:\d{3})?                                            # Visa
    | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}     # Mastercard
    | 3[47]\d{13}                                                          # American Express
    | 3(?:0[0-5]|[689]\d)\d{11}                                            # Diners Club
    | (?:6011|64[4-9]\d|6[25]\d\d|35[2-8]\d)\d{12}(?:\d{3})?               # Discover, UnionPay, JCB
    """
)


def _is_card(text: bytes) -> bool:
    digits = text.translate(None, b" -")
    return _CARD_NETWORKS.fullmatch(digits) is not None and _luhn(digits)


_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN = "|".join(
    rf"(?:{countries.replace(' ', '|')})\d\d(?: ?[A-Z0-9]){{{length - 4}}}"
    for length, countries in _IBAN_COUNTRIES.items()
)


def _is_iban(text: bytes) -> bool:
    compact = text.replace(b" ", b"").decode()
    return int((compact[4:] + compact[:4]).translate(_LETTERS_AS_NUMBERS)) % 97 == 1


def _is_us_ssn(text: bytes) -> bool:
    """It has no checksum, only ranges that are never issued."""
    area, group, serial = text.split(b"-")
    return area not in (b"000", b"666") and area < b"900" and group != b"00" and serial != b"0000"


def _is_uk_nino(text: bytes) -> bool:
    return text[:2] not in (b"BG", b"GB", b"KN", b"NK", b"NT", b"TN", b"ZZ")


def _is_canadian_sin(text: bytes) -> bool:
    return _luhn(text.translate(None, b" -"))


def _is_spanish_dni(text: bytes) -> bool:
    number = int(text[:-1].translate(bytes.maketrans(b"XYZ", b"012"), b"-"))
    return b"TRWAGMYFPDXBNJZSQVHLCKE"[number % 23] == text[-1]


def _is_brazilian_cpf(text: bytes) -> bool:
    digits = [byte - 48 for byte in text.translate(None, b".-")]
    return len(set(digits)) > 1 and all(
        sum(digit * (n + 1 - i) for i, digit in enumerate(digits[:n])) * 10 % 11 % 10 == digits[n]
        for n in (9, 10)
    )


def _is_french_nir(text: bytes) -> bool:
    digits = text.replace(b" ", b"")
    return 97 - int(digits[:13]) % 97 == int(digits[13:])


def _is_chinese_id(text: bytes) -> bool:
    digits = [10 if byte == ord("X") else byte - 48 for byte in text]
    return sum(digit << (17 - i) for i, digit in enumerate(digits)) % 11 == 1


_NATIONAL_IDS = {
    r"\d{3}-\d\d-\d{4}": _is_us_ssn,
    r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?:\d{6}| \d\d \d\d \d\d )[A-D]": _is_uk_nino,
    r"[1-79]\d\d-\d{3}-\d{3}": _is_canadian_sin,
    r"[0-9XYZ]\d{7}-?[A-Z]": _is_spanish_dni,
    r"\d{3}\.\d{3}\.\d{3}-\d\d": _is_brazilian_cpf,
    r"[12] \d\d [01]\d \d\d \d{3} \d{3} \d\d": _is_french_nir,
    r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[0-9X]": _is_chinese_id,
}

_EMAIL = rf"{WORD_START}(\w[\w.%+-]*@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{{2,}})\b"
_PHONE = r"(\+[1-9](?:[ .-]?\(?\d\)?){7,14}|(?:\([2-9]\d\d\) ?|\b[2-9]\d\d[.-])\d{3}[.-]\d{4})\b"


def _email(match: Any) -> Span | None:
    address = match[1]
    is_other = address.startswith(b"git@") or address.endswith((b".png", b".jpg", b".svg", b".webp"))
    return None if is_other else match.span(1)


def _phone(match: Any) -> Span | None:
    start, end = match.span()
    before = match.string[max(0, start - 2) : start]
    is_arithmetic = match[0].count(b".") == 1 or (before[-1:].isalnum() and not before.startswith(b"\\"))
    return None if is_arithmetic or _PART_OF_MORE_AFTER.match(match.string, end) else (start, end)


FINDERS = (
    _number("credit_card", _CARD, _is_card),
    _number("iban", _IBAN, _is_iban),
    *(_number("national_id", pattern, is_valid) for pattern, is_valid in _NATIONAL_IDS.items()),
    pattern_finder("email", _EMAIL, _email, looks_around=False),
    pattern_finder("phone", _PHONE, _phone),
)
