"""Takes out of a text what differs on every try and shows no progress: times, durations and passing ids.

Any other number stays, since it may be a count or a percentage that moves.
"""

import re
from collections.abc import Mapping
from typing import Any

COMPARED_CHARS = 128 * 1024
_END_CHARS = 2000
_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T _:]|\d\d?[ /-]{_MONTH}[ /-]\d{{4}}[ :]"
    rf"|(?:{_DAY},? )?(?:{_MONTH}  ?\d\d?|\d\d? {_MONTH} \d{{4}}) "
)
_FRACTION = r"(?:[.,]\d{1,9}|:\d{3})?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d{_FRACTION})?(?![\d:]\d)"
_IN_A_NAME = r"20\d\d-?[01]\d-?[0-3]\d[T_-]?[0-2]\d[-_]?[0-5]\d[-_]?[0-5]\d(?:[._]?\d{3,6})?"
_TIME = rf"(?:{_DATE}){_CLOCK}|(?<![\d:])\d\d?:\d\d:\d\d{_FRACTION}(?![\d:]\d)|{_IN_A_NAME}"
# A 12-hour clock, and what Go, the kernel, glog and Spring write for the time or beside it.
_IN_A_LOG = (
    r"(?<![\d:])\d\d?:\d\d[ \u202f]?[AaPp][Mm]\b|\bm=\+\d{1,9}\.\d{9}|\[ {0,4}\d{1,9}\.\d{6}\]"
    r"|(?<= )\d{1,7}(?= [\w.-]{1,80}:\d{1,6}\]| --- \[)"
)
_UNIT = r"(?:[mnuµ]?s|m|h| ?(?:ms|s|secs?|mins?|(?:milli)?seconds?|minutes?|hours?))"
_DURATION = rf"(?<![\w.])(?:\d{{1,9}}(?:\.\d{{1,20}})?{_UNIT} ?){{1,3}}(?![A-Za-z\d])"
_LABELLED = (
    r"(?i:(?<![a-z])(?:(?:req|request|trace|span|correlation|ray|incident)[-_ ]?id"
    r"|idempotency[-_ ]?key|nonce)"
    r"""[\\"':= ]{1,8}[\w.:+/=-]{1,128}"""
    r"|(?:(?<![a-z])(?:p?pid|tid|process(?:[_ ]?id)?|(?:up|run)time|timestamp|elapsed|duration"
    r"""|(?:ts|now|took|time)(?=[\\"':=_])"""
    r"""|latency)|_at|(?-i:At))(?:_?(?:ms|s|secs?|seconds))?[\\"':=# ]{1,8}\d[\d.:]{0,30}"""
    r"(?![\w.:%/-]| of ))"
    r"|\breq[_-][A-Za-z]{0,40}\d\w{0,80}|(?<=[a-z])\[\d{2,7}\](?=:)"
)
_EPOCH = r"(?<![\d.])(?:1[5-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d{1,9})?(?!\d)"
_RANDOM = (
    r"(?i:(?<![\da-f])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|0x[\da-f]{6,16}|(?=\d{0,63}[a-f])[\da-f]{12,64}))"
    r"|/tmp[\w.]{6,12}|/pytest-\d{1,9}"
)
# A time on the quarter of an hour was chosen, as for a booking, and not read from a clock.
_CHOSEN = r"(?P<chosen>(?<![\d:])(?:\d{4}-\d\d-\d\d[T ])?\d\d?:(?:00|15|30|45)(?::00)?(?![\d:]))"

_ESCAPE = re.compile(r"\\[nrt]")  # As JSON writes white space.
_SLEEP = r"(?<=sleep[ (])[\d.]{1,20}[smhd]?"
_NOT_MID_WORD = r"(?!(?<=[a-z])[a-z]| )"  # It spares trying every form at every letter.
_IN_RESULT = f"{_NOT_MID_WORD}(?:{_TIME}|{_IN_A_LOG}|{_DURATION}|{_LABELLED})"
_IN_FAILURE = f"{_NOT_MID_WORD}(?:{_TIME}|{_IN_A_LOG}|{_DURATION}|{_LABELLED}|{_EPOCH}|{_RANDOM})"
_IN_ARGUMENTS = f"{_CHOSEN}|{_TIME}|{_LABELLED}|{_EPOCH}"
_FAILURE = (
    r"(?:errors?|exception|traceback|fatal|fail(?:s|ed|ures?)?|refused|denied"
    r"|timed out|not found|no such|unavailable|unreachable|cannot|could not|unable to"
    r"|exit(?:ed with)? (?:code|status):? [1-9]\d*)"
    r"""(?![a-z_])(?![\\"']*[:=] ?(?:null|none|false|0\b|\[\]|\{\}|\\?"\\?"|''))"""
)
# Eight digits, `:00` or `-00-00T`. A search is quick where all its forms start alike.
_VARYING_DIGITS = re.compile(r"\d\d(?:\d{6}|(?<=:\d\d)|(?<=-\d\d)-\d\d[t_-])")
_VARYING_WORDS = (
    "sleep",
    "req",
    "trace",
    "span",
    "correlation",
    "idempotency",
    "nonce",
    "pid",
    "process",
    "timestamp",
    "elapsed",
)


def may_vary(args: Mapping[str, Any]) -> bool:
    """A quick test that spares most calls the study of their arguments."""
    text = repr(args).lower()
    for word in _VARYING_WORDS:
        if word in text:
            return True
    return _VARYING_DIGITS.search(text) is not None


def is_failure(result: str) -> bool:
    """Most tools give a failure as ordinary text, and name it near the start or the end."""
    ends = result if len(result) <= 2 * _END_CHARS else f"{result[:_END_CHARS]} {result[-_END_CHARS:]}"
    ends = f" {ends.lower()}"
    return any(
        not ends.endswith((" 0 ", '"0 ', " no "), 0, word.start()) for word in re.finditer(_FAILURE, ends)
    )


def steady_result(text: str, *, failed: bool) -> str:
    """An id or a large number that no label explains may be a success's whole point, but not a failure's."""
    return re.sub(_IN_FAILURE if failed else _IN_RESULT, "", _ESCAPE.sub(" ", text))


def without_sleep_lengths(arguments: str) -> str:
    return re.sub(_SLEEP, "", arguments) if "sleep" in arguments else arguments


def steady_arguments(arguments: str) -> str:
    return re.sub(_IN_ARGUMENTS, lambda found: found["chosen"] or "", arguments)
