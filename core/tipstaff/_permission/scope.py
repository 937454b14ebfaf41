"""A session's scope. Its tool lists, paths and network are judged apart, so lifting one skips no other."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from tipstaff._base.session_state import Scope
from tipstaff._errors import PolicyError
from tipstaff._finding import DENY, Finding
from tipstaff._permission.case import Authority, Case, Layer
from tipstaff._permission.rules import add_limit
from tipstaff._permission.tally import CONDITIONAL, Tally
from tipstaff._reading.paths import PathPattern
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule

SOURCE = "session scope"
_LOCAL = Layer(Authority.POLICY, ())
_TOOL = Finding(
    DENY, "deny", SOURCE, "not in allowed_tools", "This session may not use this tool in this way."
)
_PATH = Finding(DENY, "deny", SOURCE, "outside allowed_paths", "This session may not touch that path.")
_NETWORK = Finding(DENY, "deny", SOURCE, "deny_network: true", "This session may not use the network.")

Names = str | Iterable[str]


class _Compiled(NamedTuple):
    allowed: RuleIndex | None
    denied: RuleIndex
    paths: list[PathPattern] | None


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


def add_scope(case: Case, scope: Scope, tally: Tally) -> None:
    reading, compiled = case.reading, _compile(scope)
    for rule in case.naming(compiled.denied).limits:
        add_limit(case, tally, rule, _LOCAL)
    if compiled.allowed is not None and not case.covered_by(compiled.allowed):
        # An entry that names the tool and misses its arguments is a limit on arguments, which stays.
        tally.add(_TOOL, liftable=not case.naming(compiled.allowed).allows)
    if case.best_arguments:
        tally.aside += [(_PATH, CONDITIONAL)] if compiled.paths is not None else []
        profile = reading.profile
        if scope.deny_network and (profile.url or (profile.network and not profile._may_be_local)):
            tally.findings.append(_NETWORK)
        return
    if compiled.paths is not None and not all(
        use.place is not None and any(path.covers(use.place, reading.root) for path in compiled.paths)
        for use in chain(reading.files, *(script.looked_at for script in reading.scripts))
    ):
        tally.findings.append(_PATH)
    if scope.deny_network and reading.uses_network:
        tally.findings.append(_NETWORK)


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
        None if scope.allowed_paths is None else [PathPattern(path) for path in scope.allowed_paths],
    )
