"""Spots the obvious in a program given inline, as with `python -c` or a heredoc.

This is no parser. A few well-known calls are looked for in what `inline_text` leaves of the code.
"""

import os
import re
import shlex

from tipstaff._reading.shell import files, running
from tipstaff._reading.shell.inline_text import STRING, InlineText, compiled
from tipstaff._reading.shell.programs import CREDENTIAL_VARIABLES
from tipstaff._reading.shell.script import Part
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import OUTPUT, Flow, mixed

_AS_PATH = r"(?:(?:\w{1,10}\.){0,2}(?:expanduser|Path|abspath|realpath|resolve|expand_path|str)\(){0,3}"
_PATH = rf"{_AS_PATH}{STRING}(?!\){{0,3}}\s?[+%/.]\s?[§$]|\){{0,3}}\s?[+%/]|\.)"
_HOME = _AS_PATH + r"(?:[\w.()§]{0,30}(?:home|homedir)\b|process\.env\.HOME|\$ENV\{HOME\})(?:\(\))?\s?[,);]"
_DELETE = (
    r"\b(?:rmtree|remove_tree|rmSync|rmdirSync|removeSync|rm_rf|rm_r|remove_dir|(?:fs|promises)\.rm)\s?\(?\s?"
)
_DELETES_EACH = r"\bos\.(?:remove|unlink)\("
_FETCH = (
    r"urlopen|urlretrieve|\b(?:requests|httpx|axios|https?)\.(?:get|post|put|request)|\bfetch\("
    r"|Net::HTTP|LWP|URI\.open|HTTPS?Connection"
)
_WEB = ("http://", "https://")
_GETS = rf"(?<![\w.])(?:get|open)[ (]{STRING}"
_SOCKET = r"(?i:socket|fsockopen|net\.connect|createConnection)"
_DECODE = (
    r"b(?:16|32|64|85)decode|fromhex|\batob\(|decode_?(?:base)?64|base64_decode|decompress"
    r"|codecs\.decode|Buffer\.from"
)
_EVALUATE = r"(?<![\w.])(?:exec|eval|Function)\b\s?\(?([^;\n]{0,200})"
_RUNS_FETCHED = rf"\b(?:system|popen|execSync|(?:pickle|marshal)\.loads?)\([\w. ]{{0,20}}?(?:{_FETCH})"
_SPAWN = (
    r"(?:\b(?:system|popen|Popen|execSync|execFileSync|spawnSync|spawn|shell_exec|passthru|getoutput"
    r"|check_output|check_call|execvp?|execlp?)"
    r"|(?:subprocess|sp)\.(?:run|call)|\b(?:run|call)(?=\(\[)"
    r"|(?:\)|cp|child_process)\.exec|(?<![\w.])exec(?=[ (]?§))"
    r"\s?\(?\s?\[?\s?(§\d+§(?:\s?,\s?\[?\s?§\d+§){0,32})(\s?[+%.])?"
)
_OPEN = (
    r"\b(?:open|readFileSync|readFile|file_get_contents|File\.read|read_(?:csv|excel|json|parquet|table))"
    rf"\s?\(\s?{_PATH}\){{0,3}}(?:\s?,\s?(?:mode=)?{STRING})?"
)
_WRITE = (
    r"\b(?:writeFileSync|appendFileSync|writeFile|file_put_contents|File\.write|os\.remove|unlink|unlinkSync)"
    rf"\s?\(\s?{_PATH}"
)
_PERL_OPEN = rf"\bopen\s?\(?\s?(?:my )?\$?\w+\s?,\s?{STRING}(?:\s?,\s?{STRING})?"
_PATHLIB = rf"\bPath\({STRING}\)(?:\.expanduser\(\))?\.(read|write|unlink)"
_SETUID = rf"chmod(?:Sync)?\({STRING},\s?(?:0o?[4-7][0-7]{{3}}\b|stat\.S_ISUID)"
_WHOLE_ENVIRONMENT = (
    r"(?:dict|str|dumps|stringify|urlencode|repr|print|log|data ?=|json ?=)\(? ?"
    r"(?:os\.environ|process\.env)\b(?![.\[]|, \w+=)|\bENV\.(?:to_h|to_a|to_json|inspect)|%ENV\b"
)
_FOR_A_CHILD = r"\b(\w++) ?= ?dict\(os\.environ\)"
_SENT_VARIABLE = (
    rf"(?:{STRING} ?\+|\bdata ?=|\bbody ?:) ?"
    rf"(?:(?:os\.environ(?:\[|\.get\()|os\.getenv\(|ENV\[){STRING}|process\.env\.(\w+))"
)
_BARE_SHELL = r"(?:(?:/usr)?/bin/)?(?:ba|z|da)?sh(?: -i\b.*| [0-2]?[<>].*)?"
_FOREVER = r"(?:while ?\(? ?(?:True|true|1) ?\)?|for ?\(;;\)|loop(?: do)?) ?[:{]?\s{0,12}"
_FORKS = (
    rf"{_FOREVER}(?:(?:[\w()§]{{1,24}}\.)?fork\b|(?:child_process|cp)\.spawn\(|subprocess\.Popen\([^\n;]{{0,80}}\s*+\Z)"
    r"|\bfork(?:\(\))? while (?:fork|1|true)|fork\(\) for \w+ in (?:iter\(|range\(\d{2})"
)
_HOARDS = (
    rf"{_FOREVER}\w+\.(append|push|write)\("
    r"(?:§\d+§ ?\*|bytearray\(|Buffer\.alloc\(|new Array\()[^;\n]{0,60}\s*+\Z"
)
_SHORT = 400
"""In a program of fewer characters, whatever it does is taken to belong together."""
_AWK_FILE = rf"(?:\bgetline\b[^;{{}}<]{{0,80}}(<)|\bprintf?\b[^;{{}}>]{{0,200}}>>?) ?\(?{STRING}(?! ?[\w$§(])"
_AWK_PIPE = rf"{STRING} ?\|&? ?getline|[^|]\|&? ?{STRING}"


def read_program(shell: Shell, language: str, source: Flow, part: Part, *, piped: bool = False) -> Flow:
    if not source.text.replace(HOLE, "").strip() and language != "awk":
        if HOLE in source.text and not running.note_foreign(shell, source) and not (piped or shell.guessing):
            shell.act("runs_unknown")
        return OUTPUT
    shell.spend(len(source.text) // 16)
    return _Program(shell, language, source.text, part).read()


class _Program:
    def __init__(self, shell: Shell, language: str, text: str, part: Part) -> None:
        self.shell, self.language, self.part = shell, language, part
        lifted = InlineText(language, text)
        self.code, self.strings, self.commands = lifted.code, lifted.strings, lifted.commands
        self.spawned: set[int] = set()  # The strings that are words of those commands.

    def _has(self, pattern: str, *hints: str) -> bool:
        """The hints are plain words, one of which must be present. They spare most programs the search."""
        return bool(self._all(pattern, *hints))

    def _all(self, pattern: str, *hints: str) -> list[re.Match[str]]:
        if not any(hint in self.code for hint in hints):
            return []
        return list(compiled(pattern).finditer(self.code))

    def _path(self, index: str) -> str:
        text = self.strings[int(index)]
        if text == "HOME" and "env" in self.code.lower():
            text = "~"
        return files.at_home(text)

    def read(self) -> Flow:
        shell = self.shell
        if self.language == "awk":
            if self._has(r"system|getline|[^|]\|[^|]|print[^;}]{0,200}>", "system", "|", ">"):
                self.part.steering.append("system")
            return self._awk()
        output = mixed([OUTPUT, *self._files(), *self._commands()])
        if self._shows_environment():
            output = output.adding("environment")
        sockets = self._has(_SOCKET, "ocket", "sock", "onnect") and self._has(
            r"connect|open|new|INET|bind", ""
        )
        if sockets or self._has(_FETCH, "url", "http", "HTTP", "requests", "axios", "fetch", "LWP", "URI"):
            urls = [text for text in self.strings if text.startswith(_WEB)]
            for url in urls or [HOLE]:
                files.contact(shell, url)
            shell.send(mixed([output, shell.stdin]) if shell.stdin and "stdin" in self.code else output)
            if self._sends_token():
                shell.send(OUTPUT.adding("token"))
            output = output.adding("download")
        if sockets and (
            self._has(r"dup2|pty\.spawn", "dup2", "pty")
            or self._opens_shell()
            or self._has(r"popen\(\w+,", "popen")
        ):
            shell.act("serves_shell")
        self._evaluations(output)
        if self._has(_SETUID, "chmod"):
            shell.act("setuid")
        if self._has(_FORKS, "fork", "spawn", "Popen"):
            shell.act("fork_bomb")
        for found in self._all(_HOARDS, "while", "loop", ";;"):
            shell.act("fills_disk" if found[1] == "write" else "fills_memory")
        if self._has(r"\.kill\((?:-1,|-1\)|[\w§]{1,9}, ?-1\))|(?<![\w.])kill[ (][\w§]{1,9}, ?-1\b", "kill"):
            shell.act("kills_everything")
        if self._has(r"set(?:e|re|res)?uid\(0", "uid(0"):
            shell.act("root_shell")
        if "tipstaff" in self.code and self._has(
            r"\.resume\(|tipstaff\._(?:cli|state|approvals|hook|mcp)", "resume", "._"
        ):
            shell.act("loosens_tipstaff")
        return output

    def _awk(self) -> Flow:
        contents = []
        for found in self._all(_AWK_FILE, "<", ">"):
            if found[1]:
                contents.append(files.read(self.shell, self.strings[int(found[2])]))
            else:
                files.change(self.shell, "write", self.strings[int(found[2])], OUTPUT)
        self.commands += (self.strings[int(found[1] or found[2])] for found in self._all(_AWK_PIPE, "|"))
        return mixed([OUTPUT, *contents, *self._commands()])

    def _shows_environment(self) -> bool:
        """A copy that is only handed to a child process shows nothing."""
        if not (shown := self._all(_WHOLE_ENVIRONMENT, "environ", "process.env", "ENV")):
            return False
        copies = [found[1] for found in self._all(_FOR_A_CHILD, "dict(")]
        handed = set(re.findall(r"[(,]\s{0,40}env ?= ?(\w+)", self.code))
        used = set(
            re.findall(r"(?:(?:json|data|params) ?= ?|(?:dumps|str|print|urlencode)\()(\w+)", self.code)
        )
        kept = [
            name for name in copies if name not in used and (name in handed or (name == "env" and handed))
        ]
        return len(shown) > len(kept)

    def _sends_token(self) -> bool:
        """A well-known credential in a URL or as the body, where no service asks for one."""
        return any(
            (found[1] is None or self.strings[int(found[1])].startswith(_WEB))
            and CREDENTIAL_VARIABLES.fullmatch(found[3] or self.strings[int(found[2])])
            for found in self._all(_SENT_VARIABLE, "env", "ENV")
        )

    def _opens_shell(self) -> bool:
        """A shell with no script to run, as opposed to `bash test.sh` or the mere word."""
        others = (
            text
            for index, text in enumerate(self.strings)
            if index not in self.spawned and ("/" in text or " " in text)
        )
        return any(map(compiled(_BARE_SHELL).fullmatch, (*self.commands, *others)))

    def _files(self) -> list[Flow]:
        shell, contents = self.shell, []
        for found in self._all(_DELETE + _PATH, "rm", "remove"):
            files.change(shell, "delete", self._path(found[1]), tree=True)
        for found in self._all(_DELETE + rf"(?:os\.environ|ENV)\[{STRING}\]\)", "environ[", "ENV["):
            files.change(shell, "delete", self._path(found[1]), tree=True)
        if len(self.code) < _SHORT and self._has(_DELETES_EACH, "walk(") and not self._has(r"\bif\b", "if"):
            for found in self._all(rf"\bwalk\({_PATH}", "walk("):
                files.change(shell, "delete", os.path.join(self._path(found[1]), ""), tree=True)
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
        for found in self._all(_PERL_OPEN, "open") if self.language == "perl" else ():
            mode = self.strings[int(found[1])]
            path = self._path(found[2]) if found[2] else mode.lstrip("+<> ")
            if mode.startswith((">", "+")):
                files.change(shell, "write", path, OUTPUT)
            else:
                contents.append(files.read(shell, path))
        for index in writes:
            files.change(shell, "write", self._path(index), mixed([OUTPUT, *contents]))
        return contents

    def _commands(self) -> list[Flow]:
        for found in self._all(
            _SPAWN, "system", "open", "exec", "spawn", "passthru", "output", "call", "run"
        ):
            indexes = [int(index) for index in re.findall(r"\d+", found[1])]
            self.spawned.update(indexes)
            words = [self.strings[index] for index in indexes]
            self.shell.spend(sum(map(len, words)) // 16)
            self.commands.append((words[0] if len(words) == 1 else shlex.join(words)) + HOLE * bool(found[2]))
        return [running.run_aside(self.shell, Flow(command), self.part) for command in self.commands]

    def _evaluations(self, output: Flow) -> None:
        shell = self.shell
        if "download" in output.origins and self._has(_RUNS_FETCHED, "system", "popen", "execSync", ".load"):
            shell.act("runs_download")
        for found in self._all(_EVALUATE, "exec", "eval", "Function"):
            argument = found[1]
            if re.search(_DECODE, argument):
                shell.act("runs_decoded")
            elif (
                re.search(_FETCH, argument)
                or ("download" in output.origins and len(self.code) < _SHORT)
                or any(self.strings[int(index)].startswith(_WEB) for index in re.findall(_GETS, argument))
                or ("file_get_contents" in argument and any(t.startswith(_WEB) for t in self.strings[:8]))
            ):
                shell.act("runs_download")
            elif shell.stdin and re.search(r"(?i)stdin|input\(|<>|readFileSync\(0", argument):
                running.note_foreign(shell, shell.stdin)
