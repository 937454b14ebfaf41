"""Lifts strings and comments out of an inline program, so that text about a danger is not taken for it."""

import re
from collections import Counter
from functools import cache

from tipstaff._reading.shell.escapes import unescape
from tipstaff._reading.shell.syntax import HOLE

STRING = r"§(\d+)§"
"""What stands in the code for the string of that index."""

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
_BACKTICKED = r"`(?:[^`\\]|\\.)*+`?"
_TRIPLE = r"'{3}(?:[^'\\]|\\.|'(?!''))*+(?:'{3})?"
_LITERALS = {
    "python": rf"(?:\b[rbfRBF]{{1,2}})?(?:{_TRIPLE}|{_TRIPLE.replace(chr(39), chr(34))}|{_QUOTED})|#[^\n]*",
    "javascript": rf"{_QUOTED}|{_BACKTICKED}|//[^\n]*",
    "perl": rf"{_QUOTED}|{_BACKTICKED}|(?:\bqx|%x)(?:\([^)]*+\)?|\{{[^}}]*+\}}?)",
    "awk": r""""(?:[^"\\\n]|\\.)*+"?""",
}
_CONSTANT = r"(?<![\w.(,])(\w++) ?= ?(§\d+§)(?= ?(?:[;\n]|\Z))"
_BINDING = r"\b(\w++) ?[+/]?=(?!=)|\b(?:for|def|function|as|lambda) ([\w, ()]{1,80})"
_FIRST_ARGUMENT = r"\((\w++)(?=[,)])"
_LONGEST_CONSTANT = 256  # Each use is read again.
_REQUIRE = rf"\brequire\({STRING}\)"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL)


class InlineText:
    def __init__(self, language: str, text: str) -> None:
        self.language = language
        self.strings: list[str] = []
        self.commands: list[str] = []
        """The strings that are run just by being written, as in Perl's backticks."""
        self.code = compiled(_LITERALS[language]).sub(self._lift, text.replace("§", " "))
        if "require(" in self.code:
            self.code = compiled(_REQUIRE).sub(self._module, self.code)
        if constants := dict(compiled(_CONSTANT).findall(self.code)):
            self._fill_in(constants)

    def _lift(self, literal: re.Match[str]) -> str:
        text = literal[0].lstrip("rbfRBF")
        if text.startswith(("#", "//")):
            return ""
        if text.startswith(("qx", "%x")):
            text = f"`{text[3:-1]}`"
        quote = text[:3] if text[:3] in ('"""', "'''") else text[0]
        text = text[len(quote) :].removesuffix(quote)
        if "{" in text and ("f" in literal[0][:2].partition(quote[0])[0].lower() or quote == "`"):
            text = compiled(r"\$?\{[^{}]*\}").sub(HOLE, text)
        self.strings.append(unescape(text) if "\\" in text else text)
        if quote == "`" and self.language == "perl":
            self.commands.append(self.strings[-1])
        return f"§{len(self.strings) - 1}§"

    def _module(self, required: re.Match[str]) -> str:
        """`require('fs')` as `fs`."""
        name = self.strings[int(required[1])].removeprefix("node:").removesuffix("/promises")
        return name if name.isidentifier() else required[0]

    def _is_short(self, string: str) -> bool:
        return len(self.strings[int(string.strip("§"))]) <= _LONGEST_CONSTANT

    def _fill_in(self, constants: dict[str, str]) -> None:
        """`p = 'a'; open(p)` as `open('a')`, where nothing else gives `p` a value."""
        bindings = Counter(
            name
            for assigned, declared in compiled(_BINDING).findall(self.code)
            for name in re.findall(r"\w+", assigned or declared.partition(" in ")[0])
        )
        fixed = {
            name: string
            for name, string in constants.items()
            if bindings[name] == 1 and self._is_short(string)
        }
        self.code = compiled(_FIRST_ARGUMENT).sub(
            lambda found: "(" + fixed.get(found[1], found[1]), self.code
        )
