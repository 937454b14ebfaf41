"""Arguments that hold hosts, paths or code though no profile says so. No rule may leave one open."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from tipstaff._reading.inference import _set, _words

_NAMES = {
    "host": _set("host hosts hostname domain url urls uri"),
    "path": _set("path paths file files filename folder dir directory"),
}
_SHAPES = {
    "host": re.compile(r"[a-z][a-z\d+.-]*://\S+|www\.\S+|\d{1,3}(\.\d{1,3}){3}(:\d+)?", re.I),
    "path": re.compile(r"(~|\.\.?)?/.*|[\w.-]+/[\w./-]*\.[a-z]\w{0,7}", re.I),
}
_CODE_NAMES = _set("code source src program snippet")
_CALL_OR_ASSIGNMENT = re.compile(r"\w\(|\w = |^import ", re.M)


def likely_test(argument: str, values: Collection[Any]) -> str | None:
    """`host` or `path`, by the argument's name or by half of its values."""
    texts = [value for value in values if isinstance(value, str)]
    for kind, shape in _SHAPES.items():
        if texts and 2 * sum(1 for text in texts if shape.fullmatch(text)) >= len(texts):
            return kind
    last = _words(argument)[-1:]
    return next((kind for kind, names in _NAMES.items() if texts and names.intersection(last)), None)


def holds_code(args: Mapping[str, Any]) -> bool:
    """The name alone is not enough: a `code` may be a coupon's."""
    return any(
        isinstance(value, str)
        and _CODE_NAMES.intersection(_words(name))
        and _CALL_OR_ASSIGNMENT.search(value)
        for name, value in args.items()
    )
