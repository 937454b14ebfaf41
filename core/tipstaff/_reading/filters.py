"""What the glob that a search is given says about the files that it reaches."""

import os
import re

from tipstaff._errors import LimitError
from tipstaff._reading.paths import PATH_LENGTH

_CHOICE = re.compile(r"\{([^{}]*)\}")
_ENDING = re.compile(r"\*+(\.[\w.-]+)\**")
_MOST_CHOICES = 256


def names_picked(glob: str) -> list[str]:
    """The paths, below the folder that is searched, that a filter or git's `COMMIT:path` asks for."""
    names = []
    # Some tools take several globs in one text.
    for word in _choices(glob):
        for name in word.replace(",", " ").split():
            if not name.startswith("!"):
                names += [name.rpartition(":")[2].lstrip("/")] if ":" in name else []
                names.append(name.lstrip("/"))
                # Here, unlike in a shell, `*.env` matches `.env`.
                if ending := _ENDING.fullmatch(os.path.basename(name)):
                    names.append(os.path.join(os.path.dirname(names[-1]), ending[1]))
    return names


def folders_listed(glob: str) -> list[str]:
    """The folders that a glob names, inside or outside the one that it starts from."""
    # `**` may match no folder, and then `..` climbs the furthest.
    words = (word.replace("**/", "./") for word in _choices(glob))
    return [os.path.dirname(word) or word for word in words if "/" in word or word[:1] == "~" or word == ".."]


def _choices(glob: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    words = [glob]
    for word in words:
        if len(word) > PATH_LENGTH or len(words) > _MOST_CHOICES:
            raise LimitError(f"a glob has more than {PATH_LENGTH} characters or {_MOST_CHOICES} choices")
        if choice := _CHOICE.search(word):
            words += (word[: choice.start()] + each + word[choice.end() :] for each in choice[1].split(","))
    return [word for word in words if not _CHOICE.search(word)]
