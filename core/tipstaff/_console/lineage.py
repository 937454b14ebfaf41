"""Which bundles this database has issued. One that it has not shows that it was restored from a backup."""

from typing import Any, NamedTuple, Self

from tipstaff._console.entries import Data
from tipstaff._console.rule_id import rule_id
from tipstaff._finding import STRICTNESS, Verdict
from tipstaff._org.bundle import BundleId
from tipstaff._org.document import OrgDocument, Row

_ISSUED_KEPT = 500
_CONTENT = ("paused", "tool_denies", "forbid", "on_expiry")


class Lineage(NamedTuple):
    issued: list[str]
    floor: int
    """Every serial up to this one is known, or has been replaced."""
    changed: tuple[int, float]
    """The serial and the expiry of the bundle that last changed the policy."""
    choices: dict[str, str]
    """Until an admin has chosen: the `backup`'s bundle and the `later` one."""
    paused_since: dict[str, int]
    """The serial at which each pause began, by case-folded name."""

    @classmethod
    def of(cls, data: Data | None, stored: OrgDocument | None) -> Self:
        if data and "lineage" in data:
            return cls(**data["lineage"])
        return cls([], stored.serial, _age(stored), {}, {}) if stored else cls([], 0, (0, 0), {}, {})

    def knows(self, bundle: BundleId) -> bool:
        return bundle.serial <= self.floor or str(bundle) in self.issued

    def after(self, bundle: BundleId, old: OrgDocument, new: OrgDocument) -> Self:
        issued, floor = [*self.issued, str(bundle)], self.floor
        if len(issued) > _ISSUED_KEPT:
            floor = max(floor, int(issued.pop(0).partition("-")[0]))
        earlier = {name: self.paused_since.get(name, 0) for name in map(str.casefold, old.paused)}
        since = {name: earlier.get(name, new.serial) for name in map(str.casefold, new.paused)}
        return self._replace(issued=issued, floor=floor, paused_since=since)

    def changed_by(self, document: OrgDocument) -> Self:
        return self._replace(changed=_age(document))

    def in_force(self, own: OrgDocument, later: OrgDocument) -> Data:
        """The later policy, unless it would undo a change made here since. Then the stricter of the two."""
        # A burst of edits takes serials ahead of the clock, and a new lifetime moves expiries, so both count.
        if all(theirs > ours for theirs, ours in zip(_age(later), self.changed, strict=True)):
            return content(later)
        return _stricter(own, later)


def content(document: OrgDocument) -> Data:
    return {name: getattr(document, name) for name in _CONTENT}


def _age(document: OrgDocument) -> tuple[int, float]:
    return document.serial, document.expires.timestamp()


def _stricter(own: OrgDocument, later: OrgDocument) -> dict[str, Any]:
    in_both = {*map(rule_id, own.tool_denies)} & {*map(rule_id, later.tool_denies)}
    rows: dict[str, Row] = {}
    for row in (*own.tool_denies, *later.tool_denies):
        if (id := rule_id(row)) in in_both or row.action != "allow":
            rows[id] = max(rows.get(id, row), row, key=lambda each: STRICTNESS[Verdict(each.action)])
    return {
        "paused": sorted({name.casefold(): name for name in (*later.paused, *own.paused)}.values()),
        "tool_denies": list(rows.values()),
        "forbid": sorted({*own.forbid, *later.forbid}),
        "on_expiry": own.on_expiry if own.on_expiry == later.on_expiry else "deny_all",
    }
