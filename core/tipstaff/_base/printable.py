"""Keeps other people's text from steering a terminal or a log."""

BLANK = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U000e0100-\U000e01ef]"
)
"""A pattern for what Python calls printable, though it draws nothing: fillers and variation selectors."""


def printable(text: str) -> str:
    """The text on one line, with control and invisible characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
