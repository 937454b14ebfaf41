"""Reads text as a list of mail addresses.

`email.utils.getaddresses` guesses at malformed text, and differently in each Python release. A verdict
needs to know when it would be a guess.
"""

import re

_ADDRESS = r"""[^\s@<>()\[\],;:"\\%!]++@[^\s@<>()\[\],;:"\\%!]++"""
_NAME = r"""(?:"[^"\\@<>\r\n]*+"\s*+|[^@<>(),;:"\\\r\n]*+)"""
_ITEM = re.compile(rf"[\s,;]*+(?:({_ADDRESS})|{_NAME}<({_ADDRESS})>)[ \t]*+(?:[,;\r\n][\s,;]*+|\Z)")


def read_addresses(text: str) -> list[str] | None:
    """The addresses without their display names, or None where the text is not plainly such a list."""
    addresses, position = [], 0
    while position < len(text) and (match := _ITEM.match(text, position)):
        addresses.append(match[1] or match[2])
        position = match.end()
    return addresses if addresses and position == len(text) else None
