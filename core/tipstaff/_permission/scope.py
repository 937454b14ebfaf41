"""A session's scope. Its tool lists, paths and network are judged apart, so lifting one skips no other."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from tipstaff._base.session_state import Scope
from tipstaff._errors import PolicyError
from tipstaff._finding import DENY, LIFTABLE, Finding
from tipstaff._permission.case import Case
from tipstaff._reading.path_index import PathList
from tipstaff._reading.paths import PathPattern
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

SOURCE = "session scope"
_TOOL = Finding(
    DENY, "deny", SOURCE, "not in allowed_tools", "This session may not use this tool in this way."
)
_PATH = Finding(DENY, "deny", SOURCE, "outside allowed_paths", "This session may not touch that path.")
_NETWORK = Finding(DENY, "deny", SOURCE, "deny_network: true", "This session may not use the network.")

Names = str | Iterable[str]


class _Compiled(NamedTuple):
    allowed: RuleIndex | None
    denied: RuleIndex
    paths: PathList | None


def make_scope(
    allowed_tools: Names | None, deny_tools: Names, allowed_paths: Names | None, deny_network: bool
) -> Scope:
    try:
        if not isinstance(deny_network, bool):
            raise ValueError("deny_network needs True or False")
        scope = Scope(_names(allowed_tools), _names(deny_tools) or (), _names(allowed_paths), deny_network)
        _compile(scope)
    except (ValueError, TypeError) as error:
        raise PolicyError(f"{SOURCE}: {error}") from None
    return scope


def denied_tools(scope: Scope) -> RuleIndex:
    """The scope's deny rules. They join the case as one more layer."""
    return _compile(scope).denied


def findings(case: Case, scope: Scope) -> list[Finding]:
    reading, paths, found = case.reading, _compile(scope).paths, _of_allowed_tools(case, scope)
    if paths is not None and not all(
        use.place is not None
        and any(path.covers(use.place, reading.root) for path in paths.near(use.place, reading.root))
        for use in chain(reading.files, *(script.looked_at for script in reading.scripts))
    ):
        found.append(_PATH)
    if scope.deny_network and reading.uses_network:
        found.append(_NETWORK)
    return found


def findings_by_name(case: Case) -> tuple[list[Finding], list[Finding]]:
    """What holds whatever the arguments are, and what only some arguments meet."""
    if (scope := case.view.session.scope) is None:
        return [], []
    profile, found = case.reading.profile, _of_allowed_tools(case, scope)
    if scope.deny_network and (profile.url or (profile.network and not profile._may_be_local)):
        found.append(_NETWORK)
    return found, [] if scope.allowed_paths is None else [_PATH]


def _of_allowed_tools(case: Case, scope: Scope) -> list[Finding]:
    if (allowed := _compile(scope).allowed) is None or case.covered_by(allowed):
        return []
    # An entry that names the tool and misses its arguments is a limit on arguments, which nothing lifts.
    return [_TOOL if case.naming(allowed).allows else _TOOL._replace(force=LIFTABLE)]


def _names(names: Names | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) for name in listed):
        raise ValueError("tools and paths are given as text")
    return listed


@lru_cache(maxsize=1024)
def _compile(scope: Scope) -> _Compiled:
    def index(verdict: str, entries: tuple[str, ...]) -> RuleIndex:
        return RuleIndex(CompiledRule(verdict, entry, source=SOURCE) for entry in entries)

    return _Compiled(
        None if scope.allowed_tools is None else index("allow", scope.allowed_tools),
        index("deny", scope.deny_tools),
        None if scope.allowed_paths is None else PathList(map(PathPattern, scope.allowed_paths)),
    )
