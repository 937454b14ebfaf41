"""Where a path leads, and the patterns that test it. Every answer is read afresh from the file system."""

import errno
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, islice
from typing import Literal, NamedTuple

from tipstaff._base.worktrees import WORKTREES, in_main_checkout
from tipstaff._reading.glob import WILDCARD, Glob

PATH_LENGTH = 4096
_NAMES_LISTED = 20_000
LINKS_FOLLOWED = 40  # as many as Linux follows
_HOME = re.compile(r"(?:~[^/]*|\$HOME|\$\{HOME\})(?=/|\Z)")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_PLAIN = re.compile(r"(?:\.?\w[\w.-]*+/)*+\.?\w[\w.-]*+", re.ASCII)
_PADDING = " \t\r\n\"'"
# HFS+ leaves these out when it compares names.
_IGNORABLE = dict.fromkeys([*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF])


class Place(NamedTuple):
    written: str
    """Absolute, before links are resolved."""
    target: str
    others: tuple[str, ...] = ()
    """Where a tool that reads the text differently would arrive. An allow must cover these too."""
    links: tuple[str, ...] = ()
    """The names that the path takes on its way from link to link. A deny matches these too."""
    inner: str = ""
    """For a tool with a file tree of its own: the path in that tree. A deny's pattern matches it too."""
    is_off_disk: bool = False
    """The tool keeps the file elsewhere, as in memory. In a pattern, `./` is then the top of its tree too."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that a deny should test."""
        if self.written == self.target and not (self.others or self.links):
            return (self.target,)
        return tuple(dict.fromkeys((self.written, self.target, *self.others, *self.links)))


class FileUse(NamedTuple):
    place: Place | None
    """None where it is known only at run time."""
    access: Literal["read", "write"]
    """Deleting is writing."""
    tree: bool = False
    """Everything inside a folder is touched."""
    copy_of: tuple[Place, ...] = ()


def locate(text: str, base: str) -> Place | None:
    """Where `text` leads from the absolute folder `base`, or None where it cannot be read as a path."""
    if len(text) > PATH_LENGTH or "\0" in text or os.name != "posix":
        return None
    try:
        if not text.isascii():
            os.fsencode(text)
        path = _absolute(text, base)
        written = tidy(path)
        links: list[str] = []
        known = _working_folder()
        target = _follow(path, known, links)
        if not (links or text[:1] in "~$" or text.strip(_PADDING) != text or ":" in text):
            return Place(written, target)
        others = {_follow(other, known, links): None for other in _other_readings(text, base, path, known)}
    except (ValueError, _Unfollowable):
        return None
    others.pop(target, None)
    return Place(written, target, tuple(others), tuple(name for name in links if name != written))


def locate_plain(text: str, folder: str) -> Place | None:
    """A short cut for the usual path: names alone, below a folder that holds no link. None for any other."""
    if len(text) > 255 or not _PLAIN.fullmatch(text) or folder == "/" or folder[0] != "/":
        return None
    step = folder
    for name in text.split("/"):
        step = f"{step}/{name}"
        try:
            os.readlink(step)
        except OSError as error:
            if error.errno == errno.EINVAL:  # it is there, and is no link
                continue
            if error.errno == errno.ENOENT:
                break
        return None
    path = f"{folder}/{text}"
    return Place(path, path)


def either(first: Place | None, second: Place | None) -> Place | None:
    """One place that stands for two readings of the same text."""
    if first is None or second is None or first == second:
        return second and first
    others = dict.fromkeys((*first.others, second.target, *second.others))
    return first._replace(others=tuple(others), links=(*first.links, second.written, *second.links))


def starts_on_disk(path: str) -> bool:
    """Whether the first part of an absolute path exists."""
    return os.path.lexists("/" + path[1:].partition("/")[0])


def _other_readings(text: str, base: str, path: str, known: str) -> list[str]:
    readings = [path]
    if home := _HOME.match(text):
        # Many tools take `~` for a folder's name. That matters once the path climbs or links out of it.
        literal = f"{base}/{text}"
        stray = f"{_follow(base, known, [])}/{home[0]}".replace("//", "/")
        if any(below(_follow(way, known, []), stray) is None for way in (literal, tidy(literal))):
            readings.append(literal)
    if (bare := text.strip(_PADDING)) != text:
        readings.append(_absolute(bare, base))
    if (local := path_of_file_url(bare)) is not None:
        readings.append(local)
    # The kernel takes `link/..` for the parent of the link's target, and Node for the link's own folder.
    return readings[1:] + [tidy(reading) for reading in readings if ".." in reading]


def path_of_file_url(text: str) -> str | None:
    if text[:5].lower() != "file:":
        return None
    from urllib.parse import unquote

    path = re.sub(r"\A//[^/]*|(?s:[?#].*)", "", text[5:].replace("\\", "/"))
    return "/" + unquote(path).lstrip("/")


def _absolute(text: str, base: str) -> str:
    if text[:1] in "~$" and (home := _HOME.match(text)):
        text = os.path.expanduser(home[0] if text[0] == "~" else "~") + text[home.end() :]
    return text if text[:1] == "/" else f"{base}/{text}"


def tidy(path: str) -> str:
    path = os.path.normpath(path)
    return path[1:] if path[:2] == "//" else path


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return "/"


class _Unfollowable(Exception):
    pass


def _follow(path: str, known: str, links: list[str]) -> str:
    """`os.path.realpath`, noting each link's name. It asks nothing about `known`, which holds no link."""
    if path.startswith(known) and path[len(known) : len(known) + 1] in "/" and known != "/":
        here, path = known, path[len(known) + 1 :]
    else:
        here = ""
    ahead = path.split("/")[::-1]
    followed = 0
    missing = 0  # how many segments deep the walk is in folders that it cannot see into
    while ahead:
        name = ahead.pop()
        if name == "..":
            here, missing = here.rpartition("/")[0], max(missing - 1, 0)
        elif name and name != ".":
            step = f"{here}/{name}"
            if missing:
                here, missing = step, missing + 1
                continue
            try:
                destination = os.readlink(step)
            except OSError as error:
                here, missing = step, int(error.errno != errno.EINVAL)
                if error.errno == errno.ENAMETOOLONG and len(os.fsencode(name)) < 256:
                    raise _Unfollowable from None  # the kernel may still get there, by way of links
                continue
            followed += 1
            if followed > LINKS_FOLLOWED:
                raise _Unfollowable
            links.append(tidy("/".join([step, *reversed(ahead)])))
            ahead += destination.split("/")[::-1]
            if destination[0] == "/":
                here = ""
    return here or "/"


def below(path: str, folder: str) -> str | None:
    """The path relative to the folder: empty for the folder itself, None for a path outside it."""
    if not path.startswith(folder):
        return None
    if folder == "/":
        return path[1:]
    rest = path[len(folder) :]
    return rest[1:] if rest[:1] in "/" else None


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, without the top of the disk."""
    while path := path.rpartition("/")[0]:
        yield path


def has_detour(text: str) -> bool:
    """Whether a path enters a folder only to leave it again, as `a/../b` does."""
    return ".." in dropwhile(("", ".", "..").__contains__, text.split("/"))


def fold(path: str) -> str:
    """One spelling for all the names that some volume takes for the same."""
    if path.isascii():
        return path.lower()
    decomposed = unicodedata.normalize("NFD", path.translate(_IGNORABLE))
    return unicodedata.normalize("NFC", decomposed.upper().casefold())


def repository_top(folder: str) -> str | None:
    """The top of the git repository that holds the folder."""
    while not os.path.lexists(f"{folder}/.git"):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def _with_original(place: Place, root: str) -> Place:
    """What holds a project's file back holds back its copy in one of Claude Code's worktrees too."""
    if not place.target.startswith(root + WORKTREES):
        return place
    original = root + in_main_checkout(place.target.removeprefix(root)).rstrip("/")
    return place._replace(links=(*place.links, original))


def _names_inside(top: str) -> Iterator[str | None]:
    """Relative to `top`, and then None if there are too many to list."""
    inside = (
        os.path.join(folder, name)[len(top) + 1 :]
        for folder, folders, files in os.walk(top)
        for name in (*folders, *files)
    )
    yield from islice(inside, _NAMES_LISTED)
    if next(inside, None):
        yield None


def _rooted(place: Place, root: str) -> str:
    return tidy(root + place.inner)


def _all_names(place: Place, root: str) -> tuple[str, ...]:
    return (*place.names, _rooted(place, root) if place.is_off_disk else place.inner)


def names_to_test(place: Place, root: str) -> list[str]:
    """Every name by which any pattern may match the place."""
    return list(filter(None, _all_names(_with_original(place, root), root)))


def split_anchor(fixed: str) -> tuple[str, list[str]]:
    """Where a pattern's fixed part starts, such as `/`, `~` or `../`, and the plain names that follow."""
    names = fixed.split("/")
    cut = max((at + 1 for at, name in enumerate(names) if name == ".."), default=0)
    cut = cut or int(fixed[:1] == "/" or bool(_HOME.match(fixed)))
    return "/".join([*names[:cut], "."]), [name for name in names[cut:] if name not in ("", ".")]


def resolved(path: str, written: str, root: str) -> str:
    """Where a fixed part leads, or `written` where it cannot be followed."""
    try:
        return _follow(path, root, [])
    except (ValueError, _Unfollowable):
        return written


class PathPattern:
    """A fixed part, whose links are resolved on every use, and then a glob."""

    def __init__(self, text: str) -> None:
        self.text = text
        if not text.strip() or len(text) > PATH_LENGTH or _NOT_TEXT.search(text):
            raise ValueError(f"{text[:80]!r} is not a path pattern")
        if text[0] == "$" and not _HOME.match(text):
            raise ValueError(f"the path pattern {text!r} starts with a variable; only $HOME is expanded")
        if text.startswith((".\\", "..\\", "~\\")) or "\\*" in text:
            raise ValueError(f"the path pattern {text!r} has a backslash; separate folders with '/'")
        whole = text + "**" if text.endswith("/") and text != "/" else text
        wildcard = WILDCARD.search(whole)
        cut = whole.rfind("/", 0, wildcard.start()) + 1 if wildcard else len(whole)
        segments = [segment for segment in whole[cut:].split("/") if segment not in ("", ".")]
        if ".." in segments:
            raise ValueError(f"the path pattern {text!r} has '..' after a wildcard")
        self._fixed, self._tail = whole[:cut], "/".join(segments)
        self._glob = Glob(self._tail) if segments else None
        self._starts: tuple[str, str, str] = ("", "", "")

    def __repr__(self) -> str:
        return f"PathPattern({self.text!r})"

    def covers(self, place: Place | None, root: str) -> bool:
        if place is None or not (
            self._covers(place.target, root)
            or (place.is_off_disk and self._covers(_rooted(place, root), root))
        ):
            return False
        return not place.others or all(self._covers(other, root) for other in place.others)

    def may_match(self, place: Place | None, root: str) -> bool:
        """Letter case is ignored, as some volumes ignore it. A fixed path stands for all inside it too."""
        if place is None:
            return True
        if WORKTREES in place.target:
            place = _with_original(place, root)
        starts = self._folded_starts(root)
        for name in _all_names(place, root) if place.inner else place.names:
            name = fold(name)
            for start in starts:
                rest = below(name, start)
                if rest is not None and (self._glob is None or self._folded_glob.matches(rest)):
                    return True
        # Folding can change a name's length, and so what `?` matches.
        return not place.target.isascii() and self._covers(place.target, root)

    def may_lie_inside(self, folder: Place | None, root: str) -> bool:
        """Whether the pattern names something inside the folder. What only `**` reaches must be there."""
        if folder is None:
            return True
        folder = _with_original(folder, root)
        # The top of a tool's tree is `/`, and holds nothing that a pattern names on the real disk.
        in_tree = folder.inner and (folder.is_off_disk or not starts_on_disk(self._start(root)[1]))
        for start in self._folded_starts(root):
            for name in map(fold, _all_names(folder, root) if in_tree else folder.names):
                if below(start, name) is not None:
                    return True
                rest = below(name, start)
                if rest and any(parent.matches(rest) for parent in self._parents):
                    return True
            if "**" in self._tail[:-2] and (rest := below(fold(folder.target), start)):
                for entry in _names_inside(folder.target):
                    if entry is None or self._folded_glob.matches(fold(f"{rest}/{entry}")):
                        return True
        return False

    def may_match_any(self, names: Sequence[str], root: str) -> bool:
        """As `may_match`, for many paths that are folded and hold no link."""
        rests = (below(name, start) for start in self._folded_starts(root) for name in names)
        return any(rest is not None and (not self._glob or self._folded_glob.matches(rest)) for rest in rests)

    def _covers(self, target: str, root: str) -> bool:
        path, written = self._start(root)
        # A target holds no link, so neither does a fixed part that it starts with.
        rest = None if ".." in path else below(target, written)
        if rest is None:
            rest = below(target, resolved(path, written, root))
        return rest is not None and (self._glob.matches(rest) if self._glob else not rest)

    def _start(self, root: str) -> tuple[str, str]:
        """The fixed part made absolute: as it stands, and tidied."""
        for_root, path, written = self._starts
        if for_root != root:
            path = _absolute(self._fixed, root)
            written = tidy(path)
            if not _HOME.match(self._fixed):
                self._starts = root, path, written
        return path, written

    def _folded_starts(self, root: str) -> tuple[str, ...]:
        path, written = self._start(root)
        target = resolved(path, written, root)
        return (fold(written),) if target == written else (fold(written), fold(target))

    @cached_property
    def _folded_glob(self) -> Glob:
        return Glob(fold(self._tail), generous=True)

    @cached_property
    def _parents(self) -> list[Glob]:
        """For `*/keys/a`, the folders `*` and `*/keys`."""
        segments = fold(self._tail).partition("**")[0].split("/")
        return [Glob("/".join(segments[:count]), generous=True) for count in range(1, len(segments))]
