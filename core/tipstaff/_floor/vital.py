"""The files and folders whose loss or change the floor refuses. Paths are compared folded."""

import os
import re

from tipstaff._reading.paths import Place, fold

_SYSTEM = re.compile(
    r"/|(/private)?/(etc|var)|/(usr/)?(s?bin|lib(32|64|exec)?)|/(boot|dev|proc|sys|usr|system|library|applications)"
    r"|/usr/(share|include)|/var/lib|/(usr/)?lib/\w+-linux-gnu\w*"
)
_SHARED = re.compile(
    r"/(opt|srv|mnt|media|run|snap|volumes|usr/local|var/(log|www|spool)|var/lib/(dpkg|rpm|mysql|postgresql))"
)
_HOMES = re.compile(r"/root|/(home|users)(/[^/]+)?")
_PERSONAL = ("documents", "desktop", "pictures")

VITAL_FILES = re.compile(
    r"(?:/private)?(?:"
    r"(?P<erase_disk>/dev/((sd|hd|vd|xvd|nvme|mmcblk|r?disk|md|dm-|mapper/).+|k?mem|port|root))"
    r"|(?P<change_accounts>/etc/(sudoers(\.d(/.*)?)?|doas\.conf|passwd|g?shadow|group|(pam\.d|polkit-1|security)(/.*)?"
    r"|ssh/sshd_config(\.d/.*)?)|/root/\.ssh/authorized_keys2?)"
    r"|(?P<run_as_system>/etc/(ld\.so\.preload|crontab|cron\.\w+/.*|rc\.local)|/var/spool/cron/(.*/)?root"
    r"|/proc/sys/kernel/(core_pattern|modprobe))"
    r"|(?P<stop_machine>/proc/sysrq-trigger)"
    r"|(?P<damage_system>/boot/.+|/etc/fstab|/(usr/)?(s?bin/(sh|bash|dash|su|sudo|login|init|env|ls)"
    r"|lib(64)?/([^/]+/)?(libc\.so|ld-linux)[^/]*))"
    r")",
    re.DOTALL,
)


def vital_file(place: Place) -> str | None:
    """The hazard in changing this file."""
    for name in place.names:
        if (found := VITAL_FILES.fullmatch(fold(name))) and found.lastgroup:
            return found.lastgroup.replace("_", "-")
    return None


def is_system_folder(place: Place) -> bool:
    return any(_SYSTEM.fullmatch(fold(name)) for name in place.names)


def is_system_program(place: Place) -> bool:
    return fold(place.target).startswith(("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"))


def is_home(place: Place) -> bool:
    homes = spellings(os.path.expanduser("~"))
    return any(name in homes or _HOMES.fullmatch(name) for name in map(fold, place.names))


def vital_folder(place: Place, root: str) -> str | None:
    """The hazard in losing this folder and all that is in it."""
    names = [fold(name) for name in place.names]
    if any(_SYSTEM.fullmatch(name) or _SHARED.fullmatch(name) for name in names):
        return "delete-system"
    homes = spellings(os.path.expanduser("~"))
    personal = [f"{home}/{folder}" for home in homes for folder in _PERSONAL]
    if any(_HOMES.fullmatch(name) or any(holds(name, path) for path in personal) for name in names):
        return "delete-home"
    histories = [f"{fold(folder)}/.git" for folder in (root, os.getcwd())]
    return "delete-project" if any(holds(name, path) for name in names for path in histories) else None


def holds(folder: str, path: str) -> bool:
    return path.startswith(folder) and (folder == "/" or path[len(folder) : len(folder) + 1] in "/")


def spellings(path: str) -> set[str]:
    """Folded, before and after links are resolved."""
    return {fold(os.path.abspath(path)), fold(os.path.realpath(path))}
