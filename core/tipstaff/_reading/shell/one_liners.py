"""Spots the obvious in a program given inline, as with `python -c` or a heredoc.

This is no parser. Strings and comments are lifted out, so that text about a danger is not taken for it,
and a few well-known calls are looked for in what is left.
"""

import os
import re
import shlex
from functools import cache

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.escapes import unescape
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import OUTPUT, Flow, mixed

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?"""
_BACKTICKED = r"`(?:[^`\\]|\\.)*+`?"
_TRIPLE = r"'{3}(?:[^'\\]|\\.|'(?!''))*+(?:'{3})?"
_LITERALS = {
    "python": rf"(?:\b[rbfRBF]{{1,2}})?(?:{_TRIPLE}|{_TRIPLE.replace(chr(39), chr(34))}|{_QUOTED})|#[^\n]*",
    "javascript": rf"{_QUOTED}|{_BACKTICKED}|//[^\n]*",
    "perl": rf"{_QUOTED}|{_BACKTICKED}",
    "awk": r""""(?:[^"\\\n]|\\.)*+"?""",
}
_STRING = r"§(\d+)§"
_AS_PATH = r"(?:(?:\w{1,10}\.){0,2}(?:expanduser|Path|abspath|realpath|resolve|expand_path|str)\(){0,3}"
_PATH = rf"{_AS_PATH}{_STRING}(?!\){{0,3}}\s?[+%/.]\s?[§$]|\){{0,3}}\s?[+%/]|\.)"
_HOME = _AS_PATH + r"(?:[\w.()§]{0,30}(?:home|homedir)\b|process\.env\.HOME|\$ENV\{HOME\})(?:\(\))?\s?[,);]"
_DELETE = r"\b(?:rmtree|remove_tree|rmSync|rmdirSync|removeSync|rm_rf|rm_r|remove_dir|fs\.rm)\s?\(?\s?"
_FETCH = (
    r"urlopen|urlretrieve|\b(?:requests|httpx|axios|https?)\.(?:get|post|put|request)|\bfetch\("
    r"|Net::HTTP|LWP|URI\.open|HTTPS?Connection"
)
_SOCKET = r"(?i:socket|fsockopen|net\.connect|createConnection)"
_DECODE = (
    r"b(?:16|32|64|85)decode|fromhex|\batob\(|decode_?(?:base)?64|base64_decode|decompress"
    r"|codecs\.decode|Buffer\.from"
)
_EVALUATE = r"(?<![\w.])(?:exec|eval)\b\s?\(?([^;\n]{0,200})"
_SPAWN = (
    r"(?:\b(?:system|popen|Popen|execSync|execFileSync|spawnSync|spawn|shell_exec|passthru|getoutput"
    r"|check_output|check_call|execvp?|execlp?)"
    r"|(?:subprocess|sp)\.(?:run|call)|\b(?:run|call)(?=\(\[)"
    r"|(?:\)|cp|child_process)\.exec|(?<![\w.])exec(?=[ (]?§))"
    r"\s?\(?\s?\[?\s?(§\d+§(?:\s?,\s?\[?\s?§\d+§){0,32})(\s?[+%.])?"
)
_OPEN = (
    r"\b(?:open|readFileSync|readFile|file_get_contents|File\.read)"
    rf"\s?\(\s?{_PATH}\){{0,3}}(?:\s?,\s?(?:mode=)?{_STRING})?"
)
_WRITE = (
    r"\b(?:writeFileSync|appendFileSync|writeFile|file_put_contents|File\.write|os\.remove|unlink|unlinkSync)"
    rf"\s?\(\s?{_PATH}"
)
_PATHLIB = rf"\bPath\({_STRING}\)(?:\.expanduser\(\))?\.(read|write|unlink)"
_SETUID = rf"chmod(?:Sync)?\({_STRING},\s?(?:0o?[4-7][0-7]{{3}}\b|stat\.S_ISUID)"
_WHOLE_ENVIRONMENT = (
    r"(?:dict|str|dumps|stringify|urlencode|repr|print|log|data ?=|json ?=)\(? ?"
    r"(?:os\.environ|process\.env)\b(?![.\[]|, \w+=)"
)
_FORKS = (
    r"(?:while ?\(? ?(?:True|true|1) ?\)? ?[:{]|loop ?(?:do|\{))\s{0,12}(?:[\w()§]{1,24}\.)?fork\b"
    r"|\bfork(?:\(\))? while (?:fork|1|true)|fork\(\) for \w+ in iter\("
)
_SED_RUNS = re.compile(
    r"(?:^|[;{\n])[\d$,]{0,20} {0,4}[ewW](?: |$)|[/|#,][gpiI\d]{0,4}[ew][gpiI\d]{0,4}(?:[ ;]|$)"
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL)


def read_program(shell: Shell, language: str, source: Flow, part: Part, *, piped: bool = False) -> Flow:
    if language == "sed":
        part.steering += [source.text] if _SED_RUNS.search(source.text) else []
        return OUTPUT
    if not source.text.replace(HOLE, "").strip() and language != "awk":
        if HOLE in source.text and not running.note_foreign(shell, source) and not (piped or shell.guessing):
            shell.act("runs_unknown")
        return OUTPUT
    shell.spend(len(source.text) // 16)
    return _Program(shell, language, source.text, part).read()


class _Program:
    def __init__(self, shell: Shell, language: str, text: str, part: Part) -> None:
        self.shell, self.language, self.part = shell, language, part
        self.strings: list[str] = []
        self.commands: list[str] = []
        self.code = _compiled(_LITERALS[language]).sub(self._lift, text.replace("§", " "))

    def _lift(self, literal: re.Match[str]) -> str:
        text = literal[0].lstrip("rbfRBF")
        if text.startswith(("#", "//")):
            return ""
        quote = text[:3] if text[:3] in ('"""', "'''") else text[0]
        text = text[len(quote) :].removesuffix(quote)
        if "{" in text and ("f" in literal[0][:2].partition(quote[0])[0].lower() or quote == "`"):
            text = _compiled(r"\$?\{[^{}]*\}").sub(HOLE, text)
        self.strings.append(unescape(text) if "\\" in text else text)
        if quote == "`" and self.language == "perl":
            self.commands.append(self.strings[-1])
        return f"§{len(self.strings) - 1}§"

    def _has(self, pattern: str, *hints: str) -> bool:
        """The hints are plain words, one of which must be present. They spare most programs the search."""
        return bool(self._all(pattern, *hints))

    def _all(self, pattern: str, *hints: str) -> list[re.Match[str]]:
        if not any(hint in self.code for hint in hints):
            return []
        return list(_compiled(pattern).finditer(self.code))

    def _path(self, index: str) -> str:
        text = self.strings[int(index)]
        if text == "HOME" and "env" in self.code.lower():
            text = "~"
        return os.path.expanduser("~") + text[1:] if text == "~" or text.startswith("~/") else text

    def read(self) -> Flow:
        shell = self.shell
        if self.language == "awk":
            if self._has(r"system|getline|[^|]\|[^|]|print[^;}]{0,200}>", "system", "|", ">"):
                self.part.steering.append("system")
            self._commands()
            return OUTPUT
        output = mixed([OUTPUT, *self._files(), *self._commands()])
        if self._has(_WHOLE_ENVIRONMENT, "environ", "process.env"):
            output = output.adding("environment")
        sockets = self._has(_SOCKET, "ocket", "sock", "onnect") and self._has(
            r"connect|open|new|INET|bind", ""
        )
        if sockets or self._has(_FETCH, "url", "http", "HTTP", "requests", "axios", "fetch", "LWP", "URI"):
            urls = [text for text in self.strings if text.startswith(("http://", "https://"))]
            for url in urls or [HOLE]:
                files.contact(shell, url)
            shell.send(mixed([output, shell.stdin]) if shell.stdin and "stdin" in self.code else output)
            output = output.adding("download")
        if sockets and (
            self._has(r"dup2|pty\.spawn", "dup2", "pty")
            or any(map(_is_shell, self.strings))
            or self._has(r"popen\(\w+,", "popen")
        ):
            shell.act("serves_shell")
        self._evaluations(output)
        if self._has(_SETUID, "chmod"):
            shell.act("setuid")
        if self._has(_FORKS, "fork"):
            shell.act("fork_bomb")
        if self._has(r"set(?:e|re|res)?uid\(0", "uid(0"):
            shell.act("root_shell")
        if "tipstaff" in self.code and self._has(
            r"\.resume\(|tipstaff\._(?:cli|state|approvals)", "resume", "._"
        ):
            shell.act("loosens_tipstaff")
        return output

    def _files(self) -> list[Flow]:
        shell, contents = self.shell, []
        for found in self._all(_DELETE + _PATH, "rm", "remove"):
            files.change(shell, "delete", self._path(found[1]), tree=True)
        for found in self._all(_DELETE + rf"os\.environ\[{_STRING}\]\)", "environ["):
            files.change(shell, "delete", self._path(found[1]), tree=True)
        if self._has(_DELETE + _HOME, "home", "HOME"):
            files.change(shell, "delete", os.path.expanduser("~"), tree=True)
        if self._has(_DELETE + r"(?:os\.getcwd|Path\.cwd|process\.cwd)\(\)\s?[,)]", "cwd"):
            files.change(shell, "delete", ".", tree=True)
        writes = [found[1] for found in self._all(_WRITE, "rite", "append", "put_", "remove", "unlink")]
        for found in (*self._all(_OPEN, "open", "read", "file_get"), *self._all(_PATHLIB, "Path(")):
            mode = self.strings[int(found[2])] if found[2] and found[2].isdigit() else found[2] or ""
            if mode in ("write", "unlink") or (len(mode) < 4 and set(mode) & set("wax+")):
                writes.append(found[1])
            elif "://" not in self._path(found[1]):
                contents.append(files.read(shell, self._path(found[1])))
        for index in writes:
            files.change(shell, "write", self._path(index), mixed([OUTPUT, *contents]))
        return contents

    def _commands(self) -> list[Flow]:
        for found in self._all(
            _SPAWN, "system", "open", "exec", "spawn", "passthru", "output", "call", "run"
        ):
            words = [self.strings[int(index)] for index in re.findall(r"\d+", found[1])]
            self.commands.append((words[0] if len(words) == 1 else shlex.join(words)) + HOLE * bool(found[2]))
        return [running.run_aside(self.shell, Flow(command), self.part) for command in self.commands]

    def _evaluations(self, output: Flow) -> None:
        shell = self.shell
        for found in self._all(_EVALUATE, "exec", "eval"):
            argument = found[1]
            if re.search(_DECODE, argument):
                shell.act("runs_decoded")
            elif (
                re.search(_FETCH, argument)
                or ("download" in output.origins and len(self.code) < 400)
                or (
                    "file_get_contents" in argument
                    and any(text.startswith("http") for text in self.strings[:8])
                )
            ):
                shell.act("runs_download")
            elif shell.stdin and re.search(r"(?i)stdin|input\(|<>|readFileSync\(0", argument):
                running.note_foreign(shell, shell.stdin)


def _is_shell(text: str) -> bool:
    return text.partition(" ")[0].removeprefix("/usr").removeprefix("/bin/") in ("sh", "bash", "zsh", "dash")
