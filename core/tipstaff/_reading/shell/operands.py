"""Records what a command does to the files and hosts that it names."""

import re
from collections.abc import Sequence

from tipstaff._reading.filters import names_picked
from tipstaff._reading.shell import files
from tipstaff._reading.shell.copying import Source, copy
from tipstaff._reading.shell.folders import moved
from tipstaff._reading.shell.git import read_history
from tipstaff._reading.shell.mentions import is_file_name, read_mentioned
from tipstaff._reading.shell.mounts import read_mount
from tipstaff._reading.shell.options import Call
from tipstaff._reading.shell.processes import keeps_every_line
from tipstaff._reading.shell.programs import UNKNOWN
from tipstaff._reading.shell.programs.model import Role
from tipstaff._reading.shell.state import Shell, Standing
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import GUESSED, NOTHING, ORIGINS, OUTPUT, Flow, Vague, mixed, part_of

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}://")
_REMOTE_PATH = re.compile(r"(?:[^/:@]*+@)?(\[[^\]/]*+\]|[^/:]++):")
_SCP_STYLE = re.compile(r"(?:[\w.-]++@|(?=[\w-]++\.))([\w.-]++):")
_FILE_URL = re.compile(r"fileb?:(//[^/]*)?")
_USER_INFO = re.compile(r"\w++://[^/@]*+@[^\0]*+")
_SENT_FILE = re.compile(r"(?:[\w.\[\]-]*+[=:]{0,2})?[@<]([^;]++)")
_ADDRESS = re.compile(r"(?i)(tcp|udp|ssl|openssl|socks|proxy)[\w-]*+:([^:,]*)|(?:file|open|gopen):([^,]*)")
_CHANGES: dict[Role, tuple[files.ChangeKind, bool]] = {
    "create": ("create", False),
    "output": ("create", False),
    "write": ("write", False),
    "append": ("append", False),
    "edit": ("append", False),
    "delete": ("delete", False),
    "prune": ("delete", True),
    "move": ("move", True),
    "attributes": ("attributes", False),
    "attributes_tree": ("attributes", True),
}


def apply_operands(shell: Shell, call: Call) -> Flow:
    """Gives the command's output. The shell is left in the folder that the command moves to."""
    traits = call.traits
    contents: list[Flow] = []
    spoken: list[Flow] = []
    sources: list[Source] = []
    changes: list[tuple[Role, str, Standing]] = []
    sends_files = "sends_files" in traits and "remote_paths" not in traits
    picked: list[str] = []
    for role, word in call.arguments:
        if isinstance(word, Vague) and not word.stream:
            spoken.append(word.flow)
        if role in ("text", "downloads") or (role == "output" and not is_file_name(shell, word)):
            continue
        if (
            "remote_paths" in traits
            and role in ("read", "tree", "move", "into")
            and (host := _remote_host(word))
        ):
            files.contact(shell, host)
            sends_files |= role == "into"
            if role != "into":
                sources.append(Source(word.partition(":")[2], OUTPUT.adding("download")))
            continue
        if role in ("read", "tree", "edit", "move"):
            contents.append(files.read(shell, word, tree=role in ("tree", "move")))
            sources.append(Source(word, contents[-1]))
            if picked and role == "tree":
                contents += files.read_picked(shell, word, picked)
        elif role == "filter":  # Options come before operands here, wherever they were written.
            shell.spend(len(names := names_picked(word.replace(HOLE, files.SOME_NAME))))
            picked += names
        elif role == "folder":
            shell.standing = moved(shell, word)
        elif role not in _CHANGES and role not in ("into", "revision"):
            contents += _use_operand(shell, role, word)
        if role in _CHANGES or role == "into":
            changes.append((role, word, shell.standing))

    if "rewrites" in traits:
        changes += (("edit", word, shell.standing) for word in _rewritten(shell, call))
    if "revision" in call.program.operands or "shows_content" in traits:
        contents += read_history(shell, call)
    stdin = [shell.stdin] if shell.stdin else []
    if "network" in traits:
        shell.uses_network = True
    if sent := [*(contents if sends_files else ()), *(stdin if "sends" in traits else ())]:
        shell.send(mixed(sent).without("secret") if "elsewhere" in traits else mixed(sent))
    if "download" in traits and call.steering:
        files.contact(shell, HOLE)  # A configuration file or a host mapping may send it anywhere.
    output = _output(shell, call, contents, stdin, spoken)
    if changes or "unpacks" in traits or "saves" in traits:
        _apply_changes(shell, call, changes, sources, output)
    return output


def _rewritten(shell: Shell, call: Call) -> list[str]:
    """The operands that are paths, as a subcommand or the value of an unknown option seldom is."""
    paths = [
        word
        for word in call.operands["verb_first" in call.traits :]
        if isinstance(word, Vague) or not word.strip("./-") or is_file_name(shell, word) or "*" in word
    ]
    # The program itself looks through the folders for a quoted `src/**/*.js`, or Go's `./...`.
    deep = (word for word in paths if not isinstance(word, Vague) and ("**" in word or word.endswith("/...")))
    return [*paths, *map(files.fixed_folder, deep)] or ["."]


def _apply_changes(
    shell: Shell, call: Call, changes: list[tuple[Role, str, Standing]], sources: list[Source], output: Flow
) -> None:
    traits, standing = frozenset(call.traits), shell.standing
    if "saves" in traits and not any(role == "write" for role, _, _ in changes):
        urls = (re.split("[?#]", word)[0] for role, word in call.arguments if role == "url")
        changes += (("create", url.rpartition("/")[2] or "index.html", standing) for url in urls)
    if downloads := [word for role, word in call.arguments if role == "downloads"]:
        shell.spend(len(downloads) * len(changes))
        # The folder does not hold for every file that curl writes, so each name counts in both places.
        changes += [(role, f"{each}/{word}", at) for each in downloads for role, word, at in changes]
    for role, word, folder in changes:
        shell.standing = folder
        if role == "into":
            copy(shell, call, sources, word)
        elif word != "-":
            kind, tree = _CHANGES[role]
            content = (
                OUTPUT if role == "edit" else output if kind in ("create", "write", "append") else NOTHING
            )
            files.change(shell, kind, word, content, tree=tree, acts=traits)
    shell.standing = standing
    if "unpacks" in traits:
        files.change(shell, "create", ".", output._replace(text=HOLE))


def _output(shell: Shell, call: Call, contents: list[Flow], stdin: list[Flow], spoken: list[Flow]) -> Flow:
    traits = call.traits
    own = ORIGINS & traits
    if not (own or contents or stdin or spoken):
        return OUTPUT
    if "download" in own:
        return OUTPUT.adding(*own)
    inputs = contents if contents and "streams" in traits else contents + stdin
    if call.name == "cat" and not call.options and len(inputs) == 1:
        return inputs[0]
    shell.spend(sum(len(flow.files) for flow in (*inputs, *spoken)) // 16)
    output = mixed([OUTPUT, *inputs, *(() if "network" in traits else spoken)])
    lost = [GUESSED, "setup"]
    if "endless" in output.origins and ("streams" not in traits or "bounded" in traits):
        lost.append("endless")
        if "hoards" in traits:
            shell.act("fills_memory")
    if "processes" in output.origins and not keeps_every_line(call):
        lost.append("processes")
    if call.program is UNKNOWN or "network" in traits:
        lost += "secret", "token"  # Such a program uses a credential, and does not print it.
    output = output._replace(origins=output.origins.difference(lost) | own)
    return output._replace(text=inputs[0].text) if call.name == "tee" and inputs else output


def _use_operand(shell: Shell, role: Role, word: str) -> Sequence[Flow]:
    """For a word that is not plainly a file. Gives the content of any file that it does name."""
    flow = word.flow if isinstance(word, Vague) else NOTHING
    if role in ("any", "mention", "origin", "url") and (local := _FILE_URL.match(word)):
        # What curl takes for a host, `aws` takes for the start of a relative path.
        names = {word[local.end() :], files.at_home(word.partition(":")[2].removeprefix("//"))}
        return [files.read(shell, part_of(word, name)) for name in sorted(names)]
    if role == "url":
        files.contact(shell, word)
        logs_in = ("secret", "token") if _USER_INFO.fullmatch(word) else ("secret",)
        shell.send(flow.without(*logs_in), is_address=True)
    elif role in ("any", "origin") and _URL.match(word):
        files.contact(shell, part_of(word, word.removeprefix("git+")))
        shell.send(flow.without("secret", "token"), is_address=True)
    elif role == "origin" and (remote := _SCP_STYLE.match(word)):
        files.contact(shell, remote[1])
    elif role == "origin" and isinstance(word, Vague) and HOLE in word[:1]:
        files.contact(shell, word)
    elif role == "look" or (role == "origin" and word.startswith((".", "/"))):
        files.look(shell, word)
    elif role == "any":
        return read_mentioned(shell, part_of(word, word[1:]) if word[:1] == "@" else word, certainly=True)
    elif role == "mention" and not _URL.match(word):
        return read_mentioned(shell, word)
    elif role == "steer" and is_file_name(shell, word):
        return [files.read(shell, word)]
    elif role == "mount":
        return read_mount(shell, word)
    elif role == "body":
        # A secret in a named field is how one logs in. As the whole body, it is simply handed over.
        shell.send(flow if word == HOLE else flow.without("secret"))
        if sent := _SENT_FILE.match(word):
            shell.send(files.read(shell, part_of(word, sent[1])))
    elif role == "header":
        shell.send(files.read(shell, word[1:]) if word.startswith("@") else flow.without("secret", "token"))
    elif role == "address" and (address := _ADDRESS.match(word)):
        if address[3]:
            return [files.read(shell, part_of(word, address[3]))]
        files.contact(shell, address[2] or "")
    return ()


def _remote_host(word: str) -> str | None:
    if _URL.match(word):
        return word
    remote = _REMOTE_PATH.match(word)
    return remote[1] if remote else None
