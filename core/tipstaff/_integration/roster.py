"""Keeps the governance of tools that a framework lists anew on every turn."""

from copy import deepcopy
from typing import Any

from tipstaff._integration.governance import Governance
from tipstaff._integration.terms import Terms

_KEPT = 2048
_DATA = ("schema", "annotations", "definition")


class Roster:
    def __init__(self) -> None:
        self._known: dict[object, tuple[dict[str, Any], Governance]] = {}

    def governance(self, terms: Terms, name: str, **facts: Any) -> Governance:
        """`Governance(terms, name, **facts)`, which is the same one as before while the facts are equal."""
        key = terms._parties, name
        known = self._known.get(key)
        if known is None or known[0] != facts:
            if len(self._known) >= _KEPT:
                self._known = {}
            # A copy, since a framework may change a schema in place.
            facts = {fact: deepcopy(value) if fact in _DATA else value for fact, value in facts.items()}
            known = self._known[key] = facts, Governance(terms, name, **facts)
        return known[1]
