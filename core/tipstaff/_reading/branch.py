"""A tree that files numbered patterns by their literal text, so that a look-up finds those that could match.

Each index that uses it keeps one promise: a pattern that it leaves out does not match. What it finds may not
match either, and is tested as usual.
"""

from collections.abc import Iterable

FEW = 8
"""So many patterns are tested as fast as they are looked up."""

Found = list[set[int]]
"""The numbers of the patterns that could match. The sets are the index's own, and are never changed."""


class Branch:
    __slots__ = ("_cuts", "_filed", "children", "inside")

    def __init__(self) -> None:
        self.children: dict[str, Branch] = {}
        self.inside: set[int] = set()
        """All that is filed here or further down."""
        self._filed: dict[tuple[int, str], set[int]] = {}
        self._cuts: set[int] = set()
        """The lengths of the filed starts, and as negative numbers those of the ends."""

    def down(self, step: str, number: int) -> "Branch":
        """The child for this step, on the way to file a pattern."""
        self.inside.add(number)
        return self.children.get(step) or self.children.setdefault(step, Branch())

    def file(self, number: int, start: str = "", end: str = "") -> None:
        """Files a pattern that needs some text with this start, and some with this end. The longer counts."""
        cut, text = (len(start), start) if len(start) >= len(end) else (-len(end), end)
        self._filed.setdefault((cut, text), set()).add(number)
        self._cuts.add(cut)
        self.inside.add(number)

    def fitting(self, texts: Iterable[str] | None) -> Found:
        """What is filed here and fits one of the texts. Where they are None, for unknown, it all does."""
        if texts is None or not self._filed:
            return list(self._filed.values())
        keys = {(cut, text[:cut] if cut >= 0 else text[cut:]) for text in ("", *texts) for cut in self._cuts}
        return [self._filed[key] for key in keys if key in self._filed]
