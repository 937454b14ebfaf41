"""Which part of a regex may match less than the whole text, and still be certain."""

import re

_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]|.", re.S)


def anchored_branches(regex: str) -> str | None:
    """The alternatives that start with `^` or end with `$`. In `^dev|test`, only `^dev` does."""
    branches: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(regex):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
    starts = [branch[:1] == ["^"] for branch in branches]
    ends = [branch[-1:] == ["$"] for branch in branches]
    if starts[0] and ends[-1] and not (ends[0] or starts[-1]):
        return None  # `^dev|test$` is nearly always meant as `^(dev|test)$`.
    anchored = (branch for branch, *anchors in zip(branches, starts, ends, strict=True) if any(anchors))
    return "|".join(map("".join, anchored)) or None
