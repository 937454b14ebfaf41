"""One bundle, compiled for one device."""

from __future__ import annotations

import json
from collections import defaultdict
from copy import copy
from hashlib import sha256
from math import inf
from typing import TYPE_CHECKING

from tipstaff._call import Call
from tipstaff._rules.hook import hookimpl
from tipstaff._rules.index import RuleIndex
from tipstaff._rules.rule import CompiledRule
from tipstaff._state.store import EVERY_AGENT

if TYPE_CHECKING:
    from tipstaff._org.document import OrgDocument, Row

Reach = tuple[str, str]
_EVERYWHERE: Reach = ("org", "")


def reach(scope: str, name: str | None) -> Reach:
    """Whom a rule covers. People type the names of agents and devices, so their case does not count."""
    if scope == "org" or name is None:
        return _EVERYWHERE
    return scope, name if scope == "session" else name.casefold()


def source_of(row: Row, org: str) -> str:
    return f"org:{org}" if row.scope == "org" else f"org:{org} {row.scope}:{row.scopeId}"


class OrgPolicy:
    """A snapshot that never changes. Made bare, it has no rules."""

    def __init__(self, org: str) -> None:
        self.source = f"org:{org}"
        """It holds no serial: approvals are tied to their reasons, and must outlast a renewal."""
        self.serial: int | None = None
        self.problem: str | None = None
        """Why no valid bundle is at hand, so that every call is denied."""
        self.digest = ""
        self.forbid: frozenset[str] = frozenset()
        self.until = inf
        """When this snapshot stops being right."""
        self._paused: frozenset[str] = frozenset()
        self._indexes: dict[Reach, RuleIndex] = {}
        self._rules_digest = ""

    @classmethod
    def compile(cls, document: OrgDocument, device: str, *, expired: bool, earlier: OrgPolicy) -> OrgPolicy:
        """An expired bundle keeps all that restricts, and loses its allows.

        A pause or a renewal changes no rule, so it takes over the compiled rules of the `earlier` snapshot.
        """
        rows = [row for row in document.tool_denies if not (expired and row.action == "allow")]
        policy = cls(document.org)
        policy.serial = document.serial
        policy.forbid = frozenset(document.forbid)
        policy.until = inf if expired else document.expires.timestamp()
        policy._paused = frozenset(name.casefold() for name in document.paused)
        content = json.dumps([[vars(row) for row in rows], document.forbid], sort_keys=True)
        policy._rules_digest = sha256(content.encode()).hexdigest()
        policy.digest = policy._rules_digest[:16]
        is_same = policy._rules_digest == earlier._rules_digest
        policy._indexes = earlier._indexes if is_same else _index(rows, document.org, device)
        return policy

    def unusable(self, problem: str) -> OrgPolicy:
        policy = copy(self)
        policy.problem, policy.digest = problem, "unusable"
        return policy

    def pauses(self, agent: str) -> bool:
        paused = self._paused
        return bool(paused) and (EVERY_AGENT in paused or agent.casefold() in paused)

    @hookimpl
    def tipstaff_rules(self, call: Call) -> list[RuleIndex]:
        indexes = self._indexes
        reaches = (_EVERYWHERE, ("agent", call.agent.casefold()), ("session", call.session))
        return [indexes[covers] for covers in reaches if covers in indexes]


def _index(rows: list[Row], org: str, device: str) -> dict[Reach, RuleIndex]:
    rules: defaultdict[Reach, list[CompiledRule]] = defaultdict(list)
    this_device = reach("device", device)
    for row in rows:
        covers = reach(row.scope, row.scopeId)
        if row.scope != "device" or covers == this_device:
            rules[_EVERYWHERE if covers == this_device else covers].append(row.compile(source_of(row, org)))
    return {covers: RuleIndex(compiled) for covers, compiled in rules.items()}
