"""The files that a search tool would open or a formatter would change, by what is on the disk now."""

import os
import re
from collections.abc import Iterable
from itertools import islice

from tipstaff._reading.paths import PathPattern, Place, fold
from tipstaff._reading.reading import Reading

_FILES_LISTED = 100_000
_BY_ENDING = re.compile(r"[\w./*-]*\*\.(\w+|\{\w+(?:,\w+)*\})")


def files_searched(folder: Place, reading: Reading, tool: str) -> list[str] | None:
    """Folded. None where the disk does not tell, or there are too many to list."""
    return files_in(folder, reading, _endings(reading, tool))


def way_round(folder: Place, reading: Reading, tool: str, guarded: Iterable[PathPattern], root: str) -> str:
    """What to tell the model of a search that is refused. It names a `glob` only if that would pass."""
    files = files_in(folder, reading, (".py",)) if _takes_glob(reading, tool) else None
    helps = files is not None and not any(pattern.may_match_any(files, root) for pattern in guarded)
    glob = ", or a `glob` such as `*.py`" if helps else ""
    return f"This search may open such a file. Give a narrower folder{glob}."


def folders_rewritten(reading: Reading) -> dict[Place, set[str]]:
    """Those that a formatter is given, each with the endings of the files that it would change."""
    found: dict[Place, set[str]] = {}
    for change in (change for script in reading.scripts for change in script.changes):
        if "rewrites" in change.acts and os.path.isdir(change.place.target):
            found.setdefault(change.place, set()).update(
                [act for act in change.acts if act[0] == "."] or [""]
            )
    return found


def files_in(folder: Place, reading: Reading, endings: Iterable[str]) -> list[str] | None:
    if folder.is_off_disk or reading.profile._is_served:
        return None
    tops, endings = dict.fromkeys((folder.target, *folder.others)), tuple(endings)
    inside = ((inner, name) for top in tops for inner, _, names in os.walk(top) for name in names)
    files = (fold(os.path.join(inner, name)) for inner, name in inside if fold(name).endswith(endings))
    listed = list(islice(files, _FILES_LISTED))
    return None if next(files, None) else listed


def _takes_glob(reading: Reading, tool: str) -> bool:
    """The model may add a `glob` for a tool that ignores it."""
    return tool.casefold() == "grep" and reading.profile._is_complete


def _endings(reading: Reading, tool: str) -> tuple[str, ...]:
    """Those of a `glob` such as `*.py` or `src/**/*.{js,ts}`. Any other may pick every file."""
    glob = reading.value("glob") if _takes_glob(reading, tool) else None
    found = _BY_ENDING.fullmatch(glob) if type(glob) is str else None
    return tuple(f".{fold(each)}" for each in found[1].strip("{}").split(",")) if found else ("",)
