"""The policy's `trusted_values`."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tipstaff._crossover.text import plain_link, spelling
from tipstaff._reading.hosts import read_host

_VALUE_LENGTH = 8192
_ANOTHER_LINK = re.compile(r"//|%2f%2f|[^\w.-]www\.")
_CLIMBS = re.compile(r"(?:/|\\|%2f|%5c)(?:\.|%2e){2}")


class TrustedValues:
    """Whole values in any letter case. A `*` stays within one name or address, but not within a path."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._exact: set[str] = set()
        self._globs: list[str] = []
        for entry in entries:
            text = spelling(entry.strip())
            if not text.isprintable():
                raise ValueError(f"the trusted value {entry!r} holds a character that cannot be seen")
            if "*" not in text:
                self._exact.add(text)
            elif any(map(str.isalnum, text.rpartition("://")[2].removeprefix("www."))):
                self._globs.append(text)
            else:
                raise ValueError(f"the trusted value {entry!r} matches everything")

    def holds(self, value: str) -> bool:
        """`value` is in lower case."""
        if value in self._exact:
            return True
        if not self._globs or len(value) > _VALUE_LENGTH or _CLIMBS.search(value):
            return False
        return self._regex.fullmatch(value.encode(errors="replace")) is not None

    def holds_link(self, link: str) -> bool:
        """The link itself is listed, or its host is."""
        host, plain = read_host(link), plain_link(link)
        # `good.example/?next=https://other.example` does not stay on the listed host.
        if host is None or _ANOTHER_LINK.search(plain.partition("/")[2].removeprefix("/")):
            return plain in self._exact
        return self.holds(host) or self.holds(plain) or self.holds(f"{plain}/")

    @cached_property
    def _regex(self) -> Any:
        import re2

        def translate(glob: str) -> str:
            name, slash, path = glob.partition("/")
            in_name = r"[\pL\pN_.+'-]*".join(map(re2.escape, name.split("*")))
            return in_name + slash + r"\S*".join(map(re2.escape, path.split("*")))

        return re2.compile("|".join(map(translate, self._globs)).encode())
