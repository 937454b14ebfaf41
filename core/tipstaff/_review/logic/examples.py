"""Texts that a glob or a regex probably matches. Whoever uses one checks it first."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_CLASSES = {"CATEGORY_DIGIT": "0", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": "-"}
_LONGEST = 4096


def glob_examples(glob: str) -> list[str]:
    single = re.sub(r"\[([^!\]])[^\]]*\]|\[![^\]]+\]|\?", lambda found: found[1] or "x", glob)
    return [single.replace("*", filler) for filler in ("x", "", "other.x", "x@other.example")]


def regex_examples(regex: str) -> list[str]:
    """Python's parser reads most of what RE2 does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(regex)
        return [_written(tree, turn, extra) for turn, extra in ((0, 1), (-1, 1), (0, 0), (1, 8))]
    except (re.error, RecursionError, OverflowError):
        return []


def _written(tree: Any, turn: int, extra: int) -> str:
    """`turn` picks among alternatives, and `extra` is how far repeats go beyond their least."""
    pieces = []
    for kind, value in tree:
        match str(kind):
            case "LITERAL":
                pieces.append(chr(value))
            case "ANY" | "NOT_LITERAL":
                pieces.append("x")
            case "CATEGORY":
                pieces.append(_CLASSES.get(str(value), "x"))
            case "RANGE":
                pieces.append(chr(value[turn]))
            case "IN":
                is_negated = str(value[0][0]) == "NEGATE"
                pieces.append("x" if is_negated else _written([value[turn % len(value)]], turn, extra))
            case "BRANCH":
                pieces.append(_written(value[1][turn % len(value[1])], turn, extra))
            case "SUBPATTERN":
                pieces.append(_written(value[-1], turn, extra))
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = value
                pieces.append(_written(body, turn, extra) * min(least + extra, most))
    return "".join(pieces)[:_LONGEST]
