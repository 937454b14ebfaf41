"""Reads what of this machine a container is given."""

import re

from tipstaff._reading.shell import files
from tipstaff._reading.shell.state import Shell
from tipstaff._reading.shell.syntax import HOLE
from tipstaff._reading.shell.values import OUTPUT, Flow, part_of

_SOURCE = re.compile(r'(?i)(?:\A|,)"?(?:source|src|volume-opt=device)=([^,"]*)|\A(?![\w-]++=)([^:]*):')
_READ_ONLY = re.compile(r"[:,](?:ro|readonly)(?:=(?:true|1))?(?:,|\Z)")
_WRITABLE = re.compile(r"(?i)(?:ro|readonly)=[f0]")
_THE_HOST = re.compile(r"/(etc|root)?")
_PART_OF_THE_HOST = re.compile(r"/(s?bin|boot|dev|lib|proc|sys|usr|var|(var/)?run)|.*/(docker|podman)\.sock")


def read_mount(shell: Shell, word: str) -> list[Flow]:
    """The container may read all of the source, and change it unless the mount is read-only."""
    is_writable = bool(_WRITABLE.search(word) or not _READ_ONLY.search(word))
    contents = []
    for found in _SOURCE.finditer(word):
        source = part_of(word, files.at_home(found[1] or found[2] or ""))
        if not source.startswith((".", HOLE)) and "/" not in source:
            continue  # It names a volume.
        contents.append(files.read(shell, source, tree=True))
        if is_writable:
            files.change(shell, "create", source, OUTPUT)
        for name in (name for place in files.find(shell, source).likely for name in place.names):
            if is_writable and _THE_HOST.fullmatch(name):
                shell.act("mounts_host")
            elif _PART_OF_THE_HOST.fullmatch(name) and (is_writable or name.endswith(".sock")):
                shell.act("reaches_host")
    return contents
