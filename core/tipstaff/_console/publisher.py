"""The org's policy as the console edits and signs it.

The stored bundle is the only copy of the rules. It is verified when it is read back, so the console never
signs a rule that someone slipped into its database.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tipstaff._audit.record import EventRecord, event
from tipstaff._base.limits import POLICY_RULES
from tipstaff._console.entries import Data, Entries
from tipstaff._console.lineage import Lineage, content
from tipstaff._console.refusal import Refusal
from tipstaff._errors import PolicyError, StateError
from tipstaff._files.yaml import Document
from tipstaff._org import bundle as bundles
from tipstaff._org import keys
from tipstaff._org.bundle import BundleId
from tipstaff._org.document import OrgDocument, Row
from tipstaff._state.store import Store

log = logging.getLogger("tipstaff.console")

CONSOLE = "console"
"""Who made a change that no person asked for."""

Model = TypeVar("Model", Row, OrgDocument)
Change = Callable[[OrgDocument], dict[str, Any]]
"""The fields to replace."""


class Published(NamedTuple):
    document: OrgDocument
    text: str
    id: BundleId

    @classmethod
    def of(cls, document: OrgDocument, text: str) -> "Published":
        return cls(document, text, BundleId.of(document, text))

    @property
    def etag(self) -> str:
        return f'"{self.document.serial}"'


class _Step(NamedTuple):
    """The next bundle's changed fields, and the event that tells of it."""

    fields: Data
    lineage: Lineage
    by: str
    what: str
    detail: Data
    is_by_hand: bool = False


_Plan = Callable[[Published, Lineage], _Step | None]


class Publisher:
    def __init__(self, store: Store, org: str, folder: Path, lifetime: float) -> None:
        """It signs with every `*.key` in the folder, and makes a first one if there is none."""
        if not any(folder.glob("*.key")):
            keys.generate(folder)
        self._keys = [keys.load_private(path) for path in sorted(folder.glob("*.key"))]
        self._own = {keys.key_id(key.public_key()): key.public_key() for key in self._keys}
        self._trusted = keys.load_public(folder.glob("*.pub")) | self._own
        self.org, self._lifetime, self._place = org, lifetime, f"{store.name}: the stored policy"
        self._entries, self._lock = Entries(store, "policy"), threading.RLock()
        self._known: Published | None = None
        self._nothing = self.latest = Published.of(checked(OrgDocument, self._blank()), "")
        self.lineage = Lineage.of(None, None)
        self.on_change: Callable[[], object] = lambda: None
        if others := [name for name, _ in self._entries.items() if name != org]:
            raise PolicyError(f"{store.name}: this database belongs to org {others[0]!r}, not {org!r}")
        # Signing without need would take a restored policy past agents that cannot hand back their own.
        self._renew(self._is_out_of_step)

    def refresh(self) -> None:
        """Take up other consoles' changes, and sign again well before the bundle expires."""
        with self._lock:
            stored = self._notice_restore()
            if stored is None or self._is_due(stored.document):
                self._renew()

    def edit(self, by: str, what: str, detail: Data, change: Change) -> Published:
        """`change` runs again if another writer came between."""

        def edited(old: Published, lineage: Lineage) -> _Step | None:
            is_same = old.document.model_copy(update=(fields := change(old.document))) == old.document
            return None if is_same else _Step(fields, lineage, by, what, detail, is_by_hand=True)

        return self._sign(edited)

    def recover(self, text: str) -> Published:
        """Take back a bundle from an agent. Only the keys in use count, since an old one may be stolen."""
        try:
            later = bundles.verify(text, self._own, self.org)
        except bundles.Rejected:
            return self.latest
        with self._lock:
            self._notice_restore()
            return self._take_back(Published.of(later.document, text))

    def choices(self, lineage: Lineage) -> dict[str, OrgDocument]:
        """After a restore, the policies between which an admin has yet to choose."""
        found = {}
        for name, text in lineage.choices.items():
            with suppress(bundles.Rejected):
                found[name] = bundles.verify(text, self._trusted, self.org).document
        return found

    def settle(self, choice: str, by: str, check: Callable[[OrgDocument, OrgDocument], None]) -> None:
        """Put one of `choices` in force, or `keep` what is. `check` sees the policy before and after."""

        def settled(old: Published, lineage: Lineage) -> _Step:
            chosen = {"keep": old.document, **self.choices(lineage)}.get(choice)
            if chosen is None or not lineage.choices:
                raise Refusal(409, "someone has chosen already")
            check(old.document, chosen)
            detail, lineage = {"choice": choice}, lineage._replace(choices={})
            return _Step(content(chosen), lineage, by, "recovery_settled", detail, is_by_hand=True)

        self._sign(settled)

    def set_paused(self, agent: str, paused: bool, by: str, since: int | None = None) -> Published:
        """With `since`, only the pause that began at that serial is ended."""
        [agent] = checked(OrgDocument, {**self._blank(), "paused": [agent]}).paused

        def switched(old: Published, lineage: Lineage) -> _Step | None:
            if since not in (None, lineage.paused_since.get(agent.casefold(), 0)):
                raise Refusal(409, "nothing was changed: that pause has ended, and someone has set a new one")
            others = [name for name in old.document.paused if name.casefold() != agent.casefold()]
            if paused == (others != old.document.paused):
                return None
            fields, what = (
                {"paused": sorted([*others, agent] if paused else others)},
                "pause" if paused else "resume",
            )
            return _Step(fields, lineage, by, what, {"agent": agent}, is_by_hand=True)

        return self._sign(switched)

    def set_options(self, options: Data, by: str) -> Published:
        """Replace `forbid` and `on_expiry`."""
        valid = checked(OrgDocument, {**self._blank(), **options})
        fields = {"forbid": sorted(set(valid.forbid)), "on_expiry": valid.on_expiry}
        return self.edit(by, "options_set", fields, lambda _: fields)

    def seal_answer(self, content: Data) -> str:
        return bundles.seal(bundles.ANSWER, content, self._keys)

    def _blank(self) -> Data:
        return {"org": self.org, "serial": 0, "expires": datetime.now(UTC)}

    def _is_due(self, document: OrgDocument) -> bool:
        return document.expires.timestamp() - time.time() < self._lifetime * 2 / 3

    def _is_out_of_step(self, stored: Published) -> bool:
        """Whether it was signed with other keys, or for longer than this console allows."""
        signers = bundles.read_envelope(bundles.BUNDLE, stored.text)[1].keys()
        left = stored.document.expires.timestamp() - time.time()
        return signers != self._own.keys() or left > self._lifetime

    def _renew(self, must: Callable[[Published], bool] = lambda _: False) -> None:
        def renewed(old: Published, lineage: Lineage) -> _Step | None:
            is_due = self._is_due(old.document) or must(old)
            return _Step({}, lineage, CONSOLE, "bundle_renewed", {}) if is_due else None

        self._sign(renewed)

    def _take_back(self, later: Published) -> Published:
        def recovered(old: Published, lineage: Lineage) -> _Step | None:
            if lineage.knows(later.id):
                return None
            own, serial = old.document, later.document.serial
            lineage = lineage._replace(floor=serial)
            if content(later.document) == content(own):
                return _Step({}, lineage, CONSOLE, "bundle_renewed", {})
            fields = lineage.in_force(own, later.document)
            lineage = lineage._replace(choices={"backup": old.text, **lineage.choices, "later": later.text})
            log.warning("agents hold a later policy than the database did; choose one at /recovery")
            return _Step(fields, lineage, CONSOLE, "policy_recovered", {"later": serial})

        return self._commit(recovered)

    def _sign(self, plan: _Plan) -> Published:
        with self._lock:
            self._notice_restore()
            return self._commit(plan)

    def _notice_restore(self) -> Published | None:
        """The stored bundle. If the database went back while this console ran, its own is the later one."""
        stored, lineage = self._read(self._entries.get(self.org))
        if not lineage.knows(self.latest.id):
            return self._take_back(self.latest)
        if stored:
            self._adopt(stored, lineage)
        return stored

    def _commit(self, plan: _Plan) -> Published:
        def signed(data: Data | None) -> tuple[Data, EventRecord] | None:
            stored, lineage = self._read(data)
            step = plan(old := stored or self._nothing, lineage)
            if step is None:
                return None
            # The clock is a floor, so that serials keep rising after a database is restored from a backup.
            serial = max(old.document.serial + 1, step.lineage.floor + 1, int(now := time.time()))
            expires = datetime.fromtimestamp(now + self._lifetime, UTC)
            new = old.document.model_copy(update={**step.fields, "serial": serial, "expires": expires})
            if len(new.tool_denies) > POLICY_RULES:
                raise Refusal(409, f"the policy is at its limit of {POLICY_RULES:,} rules")
            try:
                self._known = Published.of(new, bundles.sign(new, self._keys))
            except bundles.Rejected as error:
                raise Refusal(409, str(error)) from None
            lineage = step.lineage.after(self._known.id, old.document, new)
            if step.is_by_hand:
                lineage = lineage.changed_by(new)
            data = {"bundle": self._known.text, "lineage": lineage._asdict()}
            return data, event(step.what, step.by, **step.detail, serial=serial)

        with self._lock:
            published, lineage = self._read(self._entries.update_audited(self.org, signed))
            assert published is not None
            self._adopt(published, lineage)
            return published

    def _read(self, data: Data | None) -> tuple[Published | None, Lineage]:
        if data is None:
            return None, Lineage.of(None, None)
        if self._known is None or self._known.text != data["bundle"]:
            try:
                document = bundles.verify(data["bundle"], self._trusted, self.org).document
            except bundles.Rejected as error:
                advice = "consoles that share a database need the same org.key"
                raise StateError(f"{self._place}: {error}; {advice}") from None
            self._known = Published.of(document, data["bundle"])
        return self._known, Lineage.of(data, self._known.document)

    def _adopt(self, published: Published, lineage: Lineage) -> None:
        if published.id != self.latest.id:
            self.latest, self.lineage = published, lineage
            self.on_change()


def checked(model: type[Model], data: Data) -> Model:
    try:
        return Document(data, "request").validate(model)
    except PolicyError as error:
        raise Refusal(422, str(error).partition(": ")[2]) from None
