"""Reads one word: its quoting, and every expansion inside it.

tree-sitter-bash overlooks commands in backticks, heredoc bodies and `${...}` without reporting an
error, so it is never shown a word. Whatever is in doubt here raises `Unreadable`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tipstaff._base.limits import SHELL_DEPTH, SHELL_ITEMS
from tipstaff._errors import LimitError
from tipstaff._reading.shell.escapes import unescape
from tipstaff._reading.shell.syntax import (
    HOLE,
    Arithmetic,
    Node,
    Piece,
    Substitution,
    Text,
    Unreadable,
    Variable,
    Word,
)

_BARE = re.compile(r"[^ \t\n;&|()<>'\"\\$`\0]+")
_EXPANDS = re.compile(r"[*?~\[{]")
_IN_QUOTES = re.compile(r'[^"\\$`\0]+')
_IN_HEREDOC = re.compile(r"[^\\$`\0]+")
_IN_BRACES = re.compile(r"[^}'\"\\$`\0<>]+|[<>](?!\()")
_IN_ARITHMETIC = re.compile(r"[^()\[\]'\"\\$`\0]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED_NAME = re.compile(r"[#!]?[A-Za-z0-9_]+|[#!]?[@*#?$!-]")
_ANSI_STRING = re.compile(r"'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_BACKTICK_ESCAPE = {False: re.compile(r"\\([$`\\])"), True: re.compile(r'\\([$`\\"])')}
_EXTENDED_GLOB = re.compile(r"\([\w|*?.,+@/\[\]-]+\)")
_SPLIT_NAME = re.compile(r"\\\n[\w\\]")
_DEFAULT = re.compile(r":?[-=+]")
_ACTIVE = re.compile(r"[$`\"}\\]")


@dataclass(slots=True)
class Progress:
    """Shared by the readers of one line and of the texts nested in it."""

    depth: int = 0
    retries: int = 0
    parsed: int = 0
    followed: int = 0
    dialects_differ: bool = False
    """A POSIX shell such as dash might run something that bash would not."""

    def descend(self) -> None:
        self.depth += 1
        if self.depth > SHELL_DEPTH:
            raise LimitError(f"the shell line nests more than {SHELL_DEPTH} levels deep")

    def count(self, *, parsed: int = 0, followed: int = 0) -> None:
        """Commands are counted as they are parsed too, so that a line with too many is refused sooner."""
        self.parsed += parsed
        self.followed += followed
        if self.parsed > SHELL_ITEMS or self.followed > SHELL_ITEMS:
            raise LimitError(
                f"the shell line has more than {SHELL_ITEMS:,} commands and file names, "
                "where a name may count up to three times"
            )


class WordReader(ABC):
    def __init__(self, text: str, progress: Progress) -> None:
        self.text = text
        self.at = 0
        self.progress = progress

    @abstractmethod
    def enclosed_commands(self) -> Node:
        """Reads commands up to and including the closing parenthesis."""

    @abstractmethod
    def commands_in(self, text: str) -> Node: ...

    def word(self) -> Word:
        text, start = self.text, self.at
        pieces: list[Piece] = []
        while True:
            if bare := _BARE.match(text, self.at):
                pieces.append(Text(bare[0], False))
                self.at = bare.end()
            char = text[self.at : self.at + 1]
            if char == "'":
                pieces.append(Text(self._single_quoted(), True))
            elif char == '"':
                self._double_quoted(pieces)
            elif char == "\\":
                self._escape(pieces)
            elif char in ("$", "`", HOLE):
                self._expansion(pieces, False)
            elif text.startswith(("<(", ">("), self.at):
                pieces.append(self._substitution(False))
            elif char == "(" and bare and bare[0][-1] in "?*+@!" and self._skip(_EXTENDED_GLOB):
                self.progress.dialects_differ = True  # To zsh this may name a command.
                pieces[-1:] = Text(bare[0][:-1], False), Variable(HOLE, False)
            else:
                break
        if self.at == start:
            raise Unreadable
        literal = []
        for piece in pieces:
            if type(piece) is not Text or (not piece.quoted and _EXPANDS.search(piece.text)):
                return tuple(pieces)
            literal.append(piece.text)
        return "".join(literal)

    def heredoc_body(self) -> Word:
        pieces: list[Piece] = []
        self._quoted_run(pieces, _IN_HEREDOC, "$`\\")
        return tuple(pieces)

    def arithmetic(self, opener: str = "((") -> Arithmetic | None:
        """Reads `((...))` or `[...]`. None, with nothing read, where `((` opens two subshells."""
        text, start = self.text, self.at
        self.at += len(opener)
        self.progress.descend()
        closer = ")" if opener == "((" else "]"
        pieces: list[Piece] = []
        depth = 1
        while depth:
            if run := self._skip(_IN_ARITHMETIC):
                pieces.append(Text(run, True))
            char = text[self.at : self.at + 1]
            if char in ("", "'", "\\"):
                break
            if char == '"':
                self._double_quoted(pieces)
            elif char in "$`\0":
                self._expansion(pieces, True)
            else:
                depth += (char == opener[0]) - (char == closer)
                pieces.append(Text(" ", True))
                self.at += 1
        self.progress.depth -= 1
        if not depth and (closer == "]" or text.startswith(")", self.at)):
            self.at += closer == ")"
            return Arithmetic(tuple(pieces))
        # Reading again from the start costs time that doubles with each nested attempt.
        self.progress.retries += 1
        if depth or self.progress.retries > 4:
            raise Unreadable
        self.at = start
        return None

    def _skip(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if not found:
            return ""
        self.at = found.end()
        return found[0]

    def _single_quoted(self) -> str:
        start, end = self.at + 1, self.text.find("'", self.at + 1)
        if end < 0:
            raise Unreadable
        self.at = end + 1
        return self.text[start:end]

    def _escape(self, pieces: list[Piece]) -> None:
        char = self.text[self.at + 1 : self.at + 2]
        self.at += 1 + len(char)
        if char != "\n":
            pieces.append(Text(char or "\\", True))

    def _double_quoted(self, pieces: list[Piece]) -> None:
        self.at += 1
        if not self.text.startswith('$@"', self.at):
            pieces.append(Text("", True))  # Even when empty, it makes a word.
        self._quoted_run(pieces, _IN_QUOTES, '$`\\"')
        if self.at >= len(self.text):
            raise Unreadable
        self.at += 1

    def _quoted_run(self, pieces: list[Piece], plain: re.Pattern[str], escapable: str) -> None:
        text = self.text
        while True:
            if run := self._skip(plain):
                pieces.append(Text(run, True))
            char = text[self.at : self.at + 1]
            if char in ("", '"'):
                return
            if char != "\\":
                self._expansion(pieces, True)
            elif text[self.at + 1 : self.at + 2] in escapable + "\n":
                self._escape(pieces)
            else:
                pieces.append(Text(char, True))
                self.at += 1

    def _expansion(self, pieces: list[Piece], quoted: bool) -> None:
        text, at = self.text, self.at
        if text[at] == HOLE:
            self.at += 1
            pieces.append(Variable(HOLE, quoted))
            return
        if text[at] == "`":
            pieces.append(self._backticks(quoted))
            return
        self.at += 1
        after = text[at + 1 : at + 2]
        if name := self._skip(_NAME):
            if _SPLIT_NAME.match(text, self.at):
                raise Unreadable
            pieces.append(Variable(name, quoted))
        elif after == "{":
            pieces.append(self._braced(quoted))
        elif after == "[" and (old_style := self.arithmetic("[")):
            self.progress.dialects_differ = True
            pieces.append(old_style)
        elif text.startswith("((", self.at) and (arithmetic := self.arithmetic()):
            pieces.append(arithmetic)
        elif after == "(":
            self.at = at
            pieces.append(self._substitution(quoted))
        elif after == "'" and not quoted:
            pieces.append(Text(unescape(self._ansi_string()).partition("\0")[0], True))
        elif text.startswith("\\\n", self.at):
            raise Unreadable
        elif quoted or after != '"':
            pieces.append(Text("$", True))

    def _ansi_string(self) -> str:
        body = self._skip(_ANSI_STRING)
        if not body or HOLE in body:
            raise Unreadable
        self.progress.dialects_differ |= "'" in body[1:-1]
        return body[1:-1]

    def _substitution(self, quoted: bool) -> Substitution:
        opener = self.text[self.at]
        self.at += 2
        return Substitution(self.enclosed_commands(), quoted, opener)

    def _backticks(self, quoted: bool) -> Substitution:
        body = self._skip(_BACKTICKS)
        if not body:
            raise Unreadable
        body = body[1:-1]
        # Whether `\"` loses its backslash depends on the shell, and on what the backticks stand in.
        self.progress.dialects_differ |= quoted and '\\"' in body
        body = re.sub(r"(\\\\)|\\\n", r"\1", body)
        return Substitution(self.commands_in(_BACKTICK_ESCAPE[quoted].sub(r"\1", body)), quoted, "$")

    def _braced(self, quoted: bool) -> Variable:
        self.at += 1
        self.progress.descend()
        name = self._skip(_BRACED_NAME)
        if not name:
            raise Unreadable
        operator = self.at
        pieces: list[Piece] = []
        while True:
            while run := self._skip(_IN_BRACES):
                pieces.append(Text(run, False))
            char = self.text[self.at : self.at + 1]
            if char == "}":
                self.at += 1
                self.progress.depth -= 1
                return Variable(name, quoted, tuple(pieces))
            if char == "'":
                # Here single quotes protect their content after some operators, and not after others.
                literal = self._single_quoted()
                if "$(" in literal or "`" in literal:
                    raise Unreadable
                self.progress.dialects_differ |= bool(_ACTIVE.search(literal))
                pieces.append(Text(literal, True))
            elif char == '"':
                self._double_quoted(pieces)
            elif char == "\\":
                self._escape(pieces)
            elif char in ("<", ">") and not quoted:
                pieces.append(self._substitution(False))
            elif char in ("<", ">"):
                if not _DEFAULT.match(self.text, operator):
                    raise Unreadable  # In quotes, `<(` is still a substitution after some operators.
                pieces.append(Text(char, True))
                self.at += 1
            elif char:
                self._expansion(pieces, quoted)
            else:
                raise Unreadable
