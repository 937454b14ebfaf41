"""Splits a line into commands, operators and reserved words, and lifts out heredoc bodies.

The result is an outline such as `if c ; then c ; c ; fi`, which tree-sitter-bash parses, and the items
that its placeholders stand for.
"""

import re
from typing import NamedTuple

from tipstaff._base.limits import PIPELINE_STAGES
from tipstaff._errors import LimitError
from tipstaff._reading.shell.grammar import Outline, assemble, salvage
from tipstaff._reading.shell.syntax import (
    HOLE,
    Assignment,
    Expansion,
    For,
    Function,
    Node,
    Piece,
    Redirect,
    Sequence,
    Simple,
    Text,
    Unreadable,
    Variable,
    Word,
)
from tipstaff._reading.shell.words import Progress, WordReader

_END = r"(?=[ \t\n;&|()]|[<>](?!\()|\Z)"
_BLANK = re.compile(r"(?:[ \t]+|\\\n)*+(?:#[^\n]*)?")
_BARE = r"[^ \t\n;&|()<>'\"\\$`\0*?~\[{]"
# The common words, which need no more than this: bare, or wholly in quotes with nothing to expand.
_PLAIN_WORD = re.compile(rf"""[ \t]*+(?:((?!#){_BARE}++)|'([^']*+)'|"([^"\\$`\0]*+)")(?=[ \t\n;&|)]|\Z)""")
_PLAIN_PROGRAM = re.compile(r"[\w./-]++(?=[ \t\n;&|)]|\Z)")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|&(?!>)|[;|)\n]")
_RESERVED = re.compile(
    r"(?:if|then|elif|else|fi|while|until|do|done|for|select|case|esac|function|coproc|[{}!]|\[\["
    r"|time(?:[ \t]+-p)?(?![ \t]+-))" + _END
)
_REDIRECT = re.compile(r"([0-9]*+|\{\w+\})(<<<|<<-|<<|<>|<&|>&|>>|>\||[<>](?!\())|()(&>>?)")
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(\+?=|\[)")
_ASSIGNS = re.compile(r"\+?=")
_SPLIT_WORD = re.compile(r"[\w!{}\[+]*+\\\n(?:(?![ \t])|(?<=[!{}\[]\\\n))")
_FUNCTION = re.compile(r"([^ \t\n;&|()<>'\"\\$`\0=]++)[ \t]*\([ \t]*\)")
_FUNCTION_NAME = re.compile(r"([^ \t\n;&|()<>'\"\\$`\0=]++)(?:[ \t]*\([ \t]*\))?")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*+" + _END)
_IN = re.compile("in" + _END)
_ESAC = re.compile("esac" + _END)
_TEST_END = re.compile(r"\]\]" + _END)
_TEST_OPERATOR = re.compile(r"[()&|]|[<>](?!\()")
_DECLARES = frozenset(("export", "declare", "local", "readonly", "typeset"))
_OPENERS = frozenset(("if", "while", "until", "for", "select", "case", "{", "("))
_CLOSERS = frozenset(("fi", "done", "esac", "}", ")"))


class _Heredoc(NamedTuple):
    redirect: Redirect
    delimiter: str
    expands: bool


def parse(text: str, progress: Progress) -> Node:
    """The line's commands. Where it cannot be read, those that can, and a `Gap`."""
    outline, depth = Outline(), progress.depth
    try:
        _Scanner(text, progress).scan(outline, enclosed=False)
        return assemble(outline)
    except Unreadable:
        progress.depth = depth
        return salvage(outline)


class _Scanner(WordReader):
    def __init__(self, text: str, progress: Progress) -> None:
        super().__init__(text, progress)
        self.heredocs: list[_Heredoc] = []
        self.enclosed = False

    def enclosed_commands(self) -> Node:
        outer, outline = (self.heredocs, self.enclosed), Outline()
        self.heredocs, self.enclosed = [], True
        self.progress.descend()
        self.scan(outline, enclosed=True)
        if self.heredocs:
            raise Unreadable
        self.progress.depth -= 1
        self.heredocs, self.enclosed = outer
        return assemble(outline)

    def commands_in(self, text: str) -> Node:
        self.progress.descend()
        node = parse(text, self.progress)
        self.progress.depth -= 1
        return node

    def scan(self, outline: Outline, enclosed: bool) -> None:
        text = self.text
        stages = [1]  # Of the current pipeline, for each construct that is open.
        negated = False
        while True:
            self._skip(_BLANK)
            if self.at >= len(text):
                if enclosed:
                    raise Unreadable
                return
            if token := self._skip(_OPERATOR):
                if token == ")" and enclosed and len(stages) == 1:
                    return
                self._operator(token, outline, stages)
            elif not self._is_program_time(outline) and (token := self._skip(_RESERVED)):
                negated |= token == "!"
                self._reserved(token, outline)
            elif text.startswith("((", self.at) and (arithmetic := self.arithmetic()):
                self.progress.dialects_differ = True  # To dash these are two subshells.
                outline.add("c", self._simple(Simple(["((", (arithmetic,)])))
            elif text[self.at] == "(":
                self.at += 1
                outline.add(token := "(")
            elif function := _FUNCTION.match(text, self.at):
                self.at = function.end()
                outline.add("c ( )", Function(function[1], Sequence([])))
            else:
                outline.add("c", self._simple(Simple(negated=negated)))
                negated = False
            if token in _OPENERS:
                self.progress.descend()
                stages.append(1)
            elif token in _CLOSERS:
                if len(stages) == 1:
                    raise Unreadable
                self.progress.depth -= 1
                stages.pop()
                outline.items.append(self._redirects())

    def _is_program_time(self, outline: Outline) -> bool:
        """`time` is a reserved word only at the start of a pipeline."""
        return self.text.startswith("time", self.at) and outline.last == "|"

    def _operator(self, token: str, outline: Outline, stages: list[int]) -> None:
        if token in ("|", "|&"):
            stages[-1] += 1
            if stages[-1] > PIPELINE_STAGES:
                raise LimitError(f"the shell line has a pipeline of more than {PIPELINE_STAGES} stages")
            outline.add("|")
            return
        if outline.after_command:
            stages[-1] = 1
        if token == "\n":
            self._heredoc_bodies()
            if outline.after_command:
                outline.add(";")
        elif token in (";;", ";&", ";;&"):
            outline.add(";;")
            self._case_patterns(outline)
        else:
            outline.add(token)

    def _reserved(self, token: str, outline: Outline) -> None:
        if token in ("for", "select"):
            outline.add("for v in c ;", self._loop_header())
        elif token == "case":
            self._skip(_BLANK)
            outline.add("case c in", Expansion([self.word()]))
            self._blank_lines()
            if not self._skip(_IN):
                raise Unreadable
            self._case_patterns(outline)
        elif token == "function":
            self._skip(_BLANK)
            name = _FUNCTION_NAME.match(self.text, self.at)
            if not name:
                raise Unreadable
            self.at = name.end()
            outline.add("c ( )", Function(name[1], Sequence([])))
        elif token == "[[":
            outline.add("c", self._simple(Simple(["[[", *self._test_words(), "]]"])))
        elif token == "coproc":
            raise Unreadable
        elif token != "!" and not token.startswith("time"):
            outline.add(token)

    def _loop_header(self) -> For:
        self._skip(_BLANK)
        words: list[Word] = []
        name = ""
        if self.text.startswith("((", self.at) and (arithmetic := self.arithmetic()):
            words.append((arithmetic,))
        elif name := self._skip(_IDENTIFIER):
            self._blank_lines()
            if self._skip(_IN):
                while self._next_character() not in ("", ";", "\n"):
                    words.append(self.word())
            else:
                words.append((Variable("@", True),))
        else:
            raise Unreadable
        self.at += self._next_character() == ";"
        return For(name, words, Sequence([]))

    def _case_patterns(self, outline: Outline) -> None:
        self._blank_lines()
        if _ESAC.match(self.text, self.at):
            return
        self.at += self._next_character() == "("
        patterns, separator = [], "|"
        while separator == "|":
            self._skip(_BLANK)
            patterns.append(self.word())
            separator = self._next_character()
            self.at += 1
        if separator != ")":
            raise Unreadable
        outline.add("c )", Expansion(patterns))

    def _test_words(self) -> list[Word]:
        words: list[Word] = []
        while True:
            self._blank_lines()
            if self._skip(_TEST_END):
                return words
            if operator := self._skip(_TEST_OPERATOR):
                self.progress.dialects_differ = True  # To dash, `||` starts a command and `>` writes.
            words.append(operator or self.word())

    def _simple(self, command: Simple) -> Simple:
        self.progress.count(parsed=1)
        text, words = self.text, command.words
        if not words and (program := self._skip(_PLAIN_PROGRAM)):
            words.append(program)
        while True:
            if words and not _declares(words[0]):
                while plain := _PLAIN_WORD.match(text, self.at):
                    words.append(plain[plain.lastindex or 0])
                    self.at = plain.end()
            char = self._next_character()
            if char in ";|()\n":
                return command
            if redirect := self._redirect():
                command.redirects.append(redirect)
            elif char == "&":
                return command
            elif not words and _SPLIT_WORD.match(text, self.at):
                raise Unreadable  # Once joined, it may be a reserved word or an assignment.
            elif (not words or _declares(words[0])) and (assignment := self._assignment()):
                if words:
                    words.append(assignment)
                else:
                    command.assignments.append(assignment)
            else:
                words.append(self.word())

    def _assignment(self) -> Assignment | None:
        start = _ASSIGNMENT.match(self.text, self.at)
        if not start:
            return None
        name, kind = start.groups()
        self.at = start.end()
        pieces: list[Piece] = []
        if kind == "[":
            self.at -= 1
            index = self.arithmetic("[")
            if not index or not self._skip(_ASSIGNS):
                raise Unreadable
            pieces.append(index)
            kind = "array"
        if self.text.startswith("(", self.at):
            self.at += 1
            while self._blank_lines() != ")":
                pieces += _pieces(self.word())
                pieces.append(Text(" ", True))
            self.at += 1
            return Assignment(name, tuple(pieces), "array")
        value = "" if self.text[self.at : self.at + 1] in " \t\n;&|)" else self.word()
        return Assignment(name, (*pieces, *_pieces(value)) if pieces else value, kind)

    def _redirects(self) -> list[Redirect]:
        found = []
        while self._next_character() and (redirect := self._redirect()):
            found.append(redirect)
        return found

    def _redirect(self) -> Redirect | None:
        found = _REDIRECT.match(self.text, self.at)
        if not found:
            return None
        self.at = found.end()
        self._skip(_BLANK)
        start = self.at
        redirect = Redirect(found[1] or "", found[2] or found[4], self.word())
        if redirect.operator in ("<<", "<<-"):
            written = self.text[start : self.at]
            if not isinstance(redirect.target, str) or any(char in written for char in "$\n" + HOLE):
                raise Unreadable
            self.heredocs.append(_Heredoc(redirect, redirect.target, written == redirect.target))
            redirect.target = ""
        elif found[4] and self._next_character() not in ";&|)\n<>":
            self.progress.dialects_differ = True  # To dash, `&` ends the command and another begins.
        return redirect

    def _heredoc_bodies(self) -> None:
        heredocs, self.heredocs = self.heredocs, []
        for redirect, delimiter, expands in heredocs:
            lines = []
            while self.at < len(self.text):
                line = self._line(joined=expands)
                if redirect.operator == "<<-":
                    line = line.lstrip("\t")
                if line.startswith(delimiter):
                    if line == delimiter:
                        break
                    if self.enclosed and ")" in line:
                        raise Unreadable  # bash ends both the heredoc and the substitution here.
                lines.append(line)
            body = "\n".join([*lines, ""])
            redirect.target = _Scanner(body, self.progress).heredoc_body() if expands else body

    def _line(self, joined: bool) -> str:
        parts: list[str] = []
        while True:
            end = self.text.find("\n", self.at)
            line = self.text[self.at : end] if end >= 0 else self.text[self.at :]
            self.at += len(line) + (end >= 0)
            if not (joined and end >= 0 and (len(line) - len(line.rstrip("\\"))) % 2):
                return "".join(parts) + line
            parts.append(line[:-1])

    def _next_character(self) -> str:
        self._skip(_BLANK)
        return self.text[self.at : self.at + 1]

    def _blank_lines(self) -> str:
        while (char := self._next_character()) == "\n":
            self.at += 1
            self._heredoc_bodies()
        return char


def _declares(word: Word | Assignment) -> bool:
    return isinstance(word, str) and word in _DECLARES


def _pieces(word: Word) -> tuple[Piece, ...]:
    return (Text(word, True),) if isinstance(word, str) else word
