"""Where a path leads for a tool that has a file tree of its own."""

import os
from functools import reduce

from tipstaff._reading.paths import PATH_LENGTH, Place, below, either, locate, starts_on_disk, tidy

Mounts = tuple[tuple[str, str | None], ...]
"""A path in the tool's tree and the folder behind it, longest first. None where the files are on no disk."""


def locate_mounted(text: str, mounts: Mounts) -> Place | None:
    """A relative path starts at the top of the tool's tree. What lies under no mount lies on the disk."""
    if len(text) > PATH_LENGTH or "\0" in text:
        return None
    written = "/" + text.lstrip("/")
    inner = tidy(written.replace("\\", "/"))
    places = _under(inner, mounts) or [locate(inner, "/")]
    if text.removeprefix("./").rstrip("/") in (inner, inner[1:], "."):
        del places[1:]
    else:
        # Tools differ on `..`, `\` and `//`, and so on which mount such a path lies under.
        places += _under(written, mounts)[:1] or [locate(written, "/")]
    place = reduce(either, places)
    return place and place._replace(inner=inner)


def mounts_below(place: Place | None, mounts: Mounts) -> list[str]:
    """Those that a search of this folder goes on into."""
    return [path for path, _ in mounts if below(path, place.inner)] if place and place.inner else []


def with_reading_under(root: str, place: Place | None) -> Place | None:
    """A path whose first part is not on the disk may be meant from the tool's root. A deny sees both."""
    if place is None or place.is_off_disk or starts_on_disk(place.written):
        return place
    second = locate(f".{place.written}", root)
    return place._replace(links=(*place.links, *second.names)) if second else place


def _under(path: str, mounts: Mounts) -> list[Place | None]:
    off_disk = Place(tidy(path), tidy(path), is_off_disk=True)
    return [
        off_disk if folder is None else locate(f"{folder}/{rest}", os.getcwd())
        for start, folder in mounts
        if (rest := below(path, start)) is not None
    ]
