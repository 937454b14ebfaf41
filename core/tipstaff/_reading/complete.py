"""Whether a profile says all that a call does, so that `only` may rest on it."""

from collections.abc import Collection, Sequence

from tipstaff._reading.editors import EDITORS
from tipstaff._reading.known_servers import FILESYSTEM_TOOLS
from tipstaff._reading.profile import Profile, arguments_of


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


SEARCHES = _set("ls glob grep glob_search grep_search list_directory file_search")
"""They start in their working folder where they are given no path."""
# Git's tools are missing, since a repository can make them run programs.
_PLAIN_TOOLS = (
    SEARCHES
    | EDITORS
    | FILESYSTEM_TOOLS
    | _set("read write edit multiedit notebookread notebookedit file_delete copy_file")
    | _set("bash monitor shell terminal")
)
_RIGHTLY_INFERRED = {"execute": "command", "shell": "command", "terminal": "command", "delete": "file_path"}
"""Real tools whose names are too common for a built-in profile, which no policy could take back."""
_FILE_OPTIONS = _set("""
    content contents text file_text append encoding old new old_string new_string old_str new_str old_text
    new_text edits replace_all dryRun insert_line insert_text view_range offset limit head tail pages cell_id
    cell_type edit_mode new_source pattern glob include ignore excludePatterns sortBy type output_mode
    max_count head_limit multiline context -A -B -C -i -n -o security_risk summary allow_large
""")
_SHELL_OPTIONS = _set(
    "description timeout timeout_ms restart run_in_background persistent dangerouslyDisableSandbox"
)


def is_complete(
    profile: Profile,
    tools: Collection[str],
    arguments: Collection[str],
    known: Profile | None,
    stated: Sequence[Profile],
) -> bool:
    """`tools` are one tool's bare names in lower case. `profile` is made of `known`, `stated` and guesses."""
    if profile.url or profile.sql or profile.network or profile.recipients:
        return False
    if not set(profile.targets) <= set(profile.writes) or bool(profile.command) == bool(profile._paths):
        return False
    if known and _PLAIN_TOOLS.isdisjoint(tools):
        return False
    sure = arguments_of(known or Profile()).union(*map(arguments_of, stated))
    sure |= {_RIGHTLY_INFERRED[tool] for tool in tools if tool in _RIGHTLY_INFERRED}
    if not arguments_of(profile) <= sure:
        return False
    if any(each.command or each._paths for each in stated):
        return True
    # An argument that the real tool lacks shows that this is another of the same name.
    return set(arguments) <= sure | (_SHELL_OPTIONS if profile.command else _FILE_OPTIONS)
