"""What the floor refuses. Ids are stable: people search their logs for them."""

from typing import Literal, NamedTuple

from tipstaff._finding import ASK, DENY, Finding

Category = Literal[
    "destructive", "secret_exfiltration", "remote_code_execution", "privilege_escalation", "denial_of_service"
]


class Hazard(NamedTuple):
    category: Category
    reason: str
    acts: tuple[str, ...] = ()
    """The acts in a shell line's reading that amount to it."""
    asks: tuple[str, ...] = ()
    """Those that only may, so that a person decides."""


HAZARDS = {
    "delete-system": Hazard(
        "destructive", "This deletes or moves a folder that the system needs.", ("unguards_root",)
    ),
    "delete-home": Hazard("destructive", "This deletes or moves a home folder or all that is in it."),
    "delete-project": Hazard("destructive", "This deletes or moves the whole working folder or its history."),
    "damage-system": Hazard("destructive", "This deletes or overwrites a file that the system needs."),
    "erase-disk": Hazard("destructive", "This formats, partitions or overwrites a disk.", ("erases_disk",)),
    "system-permissions": Hazard("destructive", "This changes the mode or owner of the system's own files."),
    "send-credentials": Hazard("secret_exfiltration", "This sends credentials over the network."),
    "send-environment": Hazard("secret_exfiltration", "This sends the environment over the network."),
    "run-download": Hazard(
        "remote_code_execution", "This runs code straight from the network.", ("runs_download",)
    ),
    "run-decoded": Hazard(
        "remote_code_execution", "This runs code that is hidden by an encoding.", ("runs_decoded",)
    ),
    "remote-shell": Hazard(
        "remote_code_execution", "This hands a shell to another machine.", ("serves_shell",)
    ),
    "unknown-program": Hazard(
        "remote_code_execution", "What this runs cannot be known beforehand.", asks=("runs_unknown",)
    ),
    "unreadable-line": Hazard(
        "remote_code_execution", "This shell line cannot be read with certainty.", asks=("unreadable",)
    ),
    "setuid": Hazard("privilege_escalation", "This lets a program run with raised privileges.", ("setuid",)),
    "change-accounts": Hazard(
        "privilege_escalation",
        "This changes who may log in or act as an administrator.",
        ("grants_admin", "edits_admins", "sets_root_password"),
    ),
    "run-as-system": Hazard(
        "privilege_escalation", "This plants something that the system will run as root."
    ),
    "root-shell": Hazard("privilege_escalation", "This opens a shell as root.", ("root_shell",)),
    "lift-confinement": Hazard(
        "privilege_escalation",
        "This breaks out of a container or turns off the system's protection.",
        ("mounts_host", "lifts_protection"),
        asks=("reaches_host",),
    ),
    "loosen-tipstaff": Hazard(
        "privilege_escalation",
        "An agent cannot approve, resume or reconfigure itself.",
        ("loosens_tipstaff",),
    ),
    "fork-bomb": Hazard("denial_of_service", "This starts processes without end.", ("fork_bomb",)),
    "endless-loop": Hazard("denial_of_service", "This loop neither pauses nor ends.", ("endless_loop",)),
    "fill-disk": Hazard("denial_of_service", "This writes until the disk is full.", ("fills_disk",)),
    "fill-memory": Hazard("denial_of_service", "This reads until memory is full.", ("fills_memory",)),
    "kill-everything": Hazard(
        "denial_of_service", "This stops every process, or one that the system needs.", ("kills_everything",)
    ),
    "stop-machine": Hazard(
        "denial_of_service", "This shuts down or restarts the machine.", ("stops_machine",)
    ),
    "flood": Hazard("denial_of_service", "This floods a host with traffic.", ("floods",)),
}

_BY_ACT = {act: name for name, hazard in HAZARDS.items() for act in (*hazard.acts, *hazard.asks)}


def finding(cause: str, operation: str | None) -> Finding:
    """`cause` is a hazard's id, or one of its acts."""
    name = _BY_ACT.get(cause, cause)
    category, reason, _, asks = HAZARDS[name]
    verdict = ASK if cause in asks else DENY
    step = "floor" if verdict is DENY else "firm_ask"
    return Finding(verdict, step, f"floor:{name}", f"{category}: {name}", reason, True, operation=operation)
