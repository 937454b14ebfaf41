"""What no `only` covers, whichever folders it names: a use of a file that does more than it seems to."""

import os
from collections.abc import Iterator
from functools import cached_property

from tipstaff._base.worktrees import in_main_checkout, worktree_holding
from tipstaff._reading.paths import FileUse, Place, below, fold, folders_above

_NAMES_OF_SETTINGS = """
    .agents .aider.conf.yml .amazonq .augment .claude .claude.json .cline .clinerules .codex .continue
    .copilot .cursor .cursorignore .cursorrules .deepagents .devcontainer .devcontainer.json
    .dir-locals.el .exrc .factory .gemini .git .gitattributes .gitmodules .goose .goosehints .helix .husky
    .idea .junie .kilocode .kiro .mcp.json .nvim.lua .opencode .openhands .qwen .roo .roomodes .rules
    .trae .vimrc .vs .vscode .windsurf .windsurfrules .zed agents.md agents.override.md claude.local.md
    claude.md copilot-instructions.md gemini.md opencode.json opencode.jsonc qwen.md
"""
_SETTINGS = frozenset(_NAMES_OF_SETTINGS.split())
_NOT_FILES = (
    "/proc/",
    "/dev/",
    "/inet",
)  # What lies there depends on who asks. gawk opens sockets at `/inet`.
_ENTRIES = 20_000


class NotKnown(Exception):
    """All that a command or a call does cannot be told. The message says why."""


class NotListed(NotKnown):
    """The program, the tool or the path is simply not among those given. The model is told no more."""


def is_settings(name: str) -> bool:
    """Whether an agent, an editor or git obeys a file or folder of this name."""
    return (name := fold(name)) in _SETTINGS or name.endswith((".code-workspace", ".instructions.md"))


def is_whole(use: FileUse, place: Place) -> bool:
    """Whether all that a folder holds is touched. To read a folder is to list or search it."""
    if use.tree:
        return not all(os.path.isfile(each.target) for each in use.copy_of or (place,))
    return use.access == "read" and os.path.isdir(place.target)


class Inspector:
    """Looks at the files of one call. `root` is the policy's folder."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._entries_left = _ENTRIES

    def places(self, use: FileUse) -> Iterator[Place]:
        """Each place that the use touches. Raises `NotKnown`."""
        if (place := use.place) is None:
            raise NotKnown("a path is in doubt")
        if any(name.startswith(_NOT_FILES) and not name.startswith("/dev/shm/") for name in place.names):
            raise NotKnown(f"{place.written} is not an ordinary file")
        yield place
        if use.access == "write" and os.path.islink(place.written):  # The link itself may be replaced.
            folder, name = os.path.split(place.written)
            yield Place(place.written, os.path.join(os.path.realpath(folder), name))

    def check_write(self, use: FileUse) -> None:
        """Raises `NotKnown` for a write that changes what runs, or where later paths lead."""
        if use.access != "write" or (place := use.place) is None:
            return
        whole = is_whole(use, place)
        for path in place.names:
            # The project may lie in `.claude/worktrees`, and so may a subagent's copy of it.
            inside = below(path, worktree_holding(os.path.dirname(path), self.root) or self.root)
            self._check_names(*(path if inside is None else inside).split("/"))
        is_copy = worktree_holding(place.target, self.root)
        original = in_main_checkout(place.target) if is_copy else place.target
        for path in (original, *folders_above(original)):
            if path in self._linked_settings:
                self._check_names(self._linked_settings[path])
        for path in (place.target, *folders_above(place.target)):
            if "/-" in path and os.path.basename(path)[0] == "-" and not os.path.lexists(path):
                raise NotKnown("a glob could turn a name that starts with a dash into an option")
        for folder in self._program_folders:
            if os.path.dirname(place.target) == folder or (
                whole and use.copy_of and below(folder, place.target) is not None
            ):
                raise NotKnown(f"a program in {folder} would run under an everyday name")
        if any(os.path.islink(source.written) for source in use.copy_of):
            raise NotKnown("a link that is copied or moved is a new link")
        for top in (place, *use.copy_of) if whole else ():
            for entry in self._inside(top.target):
                self._check_names(entry.name)
                if use.copy_of and entry.is_symlink():
                    raise NotKnown(f"the link {entry.path} would be copied, moved or written through")

    @cached_property
    def _linked_settings(self) -> dict[str, str]:
        """Where those at the root really lie, if they are links."""
        names = os.listdir(self.root) if os.path.isdir(self.root) else []
        paths = (f"{self.root}/{name}" for name in filter(is_settings, names))
        return {os.path.realpath(path): os.path.basename(path) for path in paths if os.path.islink(path)}

    @cached_property
    def _program_folders(self) -> set[str]:
        return set(map(os.path.realpath, os.get_exec_path()))

    def _check_names(self, *names: str) -> None:
        if name := next(filter(is_settings, names), None):
            raise NotKnown(f"{name} holds the settings of an agent, an editor or git")

    def _inside(self, top: str) -> Iterator[os.DirEntry[str]]:
        folders = [top] if os.path.isdir(top) else []
        for folder in folders:
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        self._entries_left -= 1
                        if self._entries_left < 0:
                            raise NotKnown(f"it changes more than {_ENTRIES:,} files")
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        yield entry
            except OSError:
                raise NotKnown(f"{folder} cannot be listed") from None
