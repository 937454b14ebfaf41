"""Keeps other people's text from steering a terminal or a log."""


def printable(text: str) -> str:
    """The text on one line, with control and invisible characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
