"""The tools of Claude Code that a deny or ask on another of its tools holds for too."""

from tipstaff._finding import ALLOW, ASK, Verdict

SEARCHES = ("Grep", "Glob", "LS")
_SIBLINGS = {
    "read": (*SEARCHES, "NotebookRead"),
    "edit": ("Write", "MultiEdit", "NotebookEdit"),
    "bash": ("Monitor",),
}


def siblings_of(tool: str | None, verdict: Verdict, has_specifier: bool) -> tuple[str, ...]:
    """`tool` is case-folded. Without a specifier only the shell has one, since it can do all the same."""
    if verdict is ALLOW or tool not in _SIBLINGS or not (has_specifier or tool == "bash"):
        return ()
    # What may not be read may not be changed either.
    changes = ("Edit", *_SIBLINGS["edit"]) if tool == "read" and verdict is not ASK else ()
    return (*_SIBLINGS[tool], *changes)
