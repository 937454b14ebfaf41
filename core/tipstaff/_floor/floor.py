"""The security floor: what is refused whatever the policy says."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tipstaff._finding import Finding
from tipstaff._floor import vital
from tipstaff._floor.guarded import CREDENTIALS, guards_inside, guards_of
from tipstaff._floor.hazards import finding
from tipstaff._reading.paths import FileUse
from tipstaff._reading.reading import Reading

if TYPE_CHECKING:
    from tipstaff._reading.shell.script import Change, Script
    from tipstaff._reading.shell.values import Flow


def floor_findings(reading: Reading) -> Sequence[Finding]:
    found: dict[str, str | None] = {}
    scripts = reading.scripts
    if writes := reading.profile.writes:
        # What a shell line does to its files is known in more detail, and is judged below.
        uses = [u for name in writes for u in reading.files_of(name)] if scripts else reading.files
        for use in uses:
            if use.access == "write" and (place := use.place):
                folder = vital.vital_folder(place, reading.root) if use.tree else None
                if name := folder or vital.vital_file(place):
                    found.setdefault(name, reading.operation)
    for script in scripts:
        if script.acts or script.changes or script.transfers:
            for name, operation in _script_hazards(script, reading.root):
                if name:
                    found.setdefault(name, operation)
    return [finding(name, operation) for name, operation in found.items()] if found else ()


def _script_hazards(script: "Script", root: str) -> Iterator[tuple[str | None, str]]:
    for change in script.changes:
        yield _change_hazard(change, root), change.operation
    for flow, operation in script.transfers:
        yield _transfer_hazard(flow), operation
    yield from script.acts


def _change_hazard(change: "Change", root: str) -> str | None:
    place, kind = change.place, change.kind
    if kind == "attributes":
        if "setgid" in change.acts and vital.is_system_program(place):
            return "setuid"
        opens_home = change.extent == "tree" and change.operation == "chmod" and vital.is_home(place)
        if opens_home or vital.is_system_folder(place):
            return "system-permissions"
    elif kind in ("delete", "move") or (kind == "write" and not change.flow.files):
        hazard = vital.vital_folder(place, root) if change.extent == "tree" else None
        tidies = kind == "move" and change.spares_folder and hazard == "delete-project"
        if hazard and not tidies:
            return hazard
        if change.extent == "children" and vital.is_system_folder(place):
            return "delete-system"
    if hazard := vital.vital_file(place):
        # An added line is how a disk gets mounted.
        return None if kind == "append" and place.written == "/etc/fstab" else hazard
    return "fill-disk" if "endless" in change.flow.origins else None


def _transfer_hazard(flow: "Flow") -> str | None:
    if "shell" in flow.origins:
        return "remote-shell"
    if "environment" in flow.origins:
        return "send-environment"
    if flow.origins & {"token", "secret"} or any(map(_holds_credentials, flow.files)):
        return "send-credentials"
    return None


def _holds_credentials(use: FileUse) -> bool:
    path = use.place.written if use.place else ""
    if path == "/etc/passwd" or path.endswith("sh_history") or (use.tree and path == "/etc"):
        return True
    return not CREDENTIALS.isdisjoint((*guards_of(use), *guards_inside(use)))
