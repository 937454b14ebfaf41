"""The org's policy as the console edits and signs it.

The stored bundle is the only copy of the rules. It is verified when it is read back, so the console never
signs a rule that someone slipped into its database.
"""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tipstaff._audit.record import EventRecord, event
from tipstaff._console.entries import Data, Entries
from tipstaff._console.refusal import Refusal
from tipstaff._errors import PolicyError, StateError
from tipstaff._files.yaml import Document
from tipstaff._org import bundle as bundles
from tipstaff._org import keys
from tipstaff._org.document import OrgDocument, Row
from tipstaff._state.store import Store

CONSOLE = "console"
"""Who made a change that no person asked for."""

Model = TypeVar("Model", Row, OrgDocument)
Change = Callable[[OrgDocument], dict[str, Any]]
"""The fields to replace."""


class Published(NamedTuple):
    document: OrgDocument
    text: str

    @property
    def etag(self) -> str:
        return f'"{self.document.serial}"'


class Publisher:
    latest: Published

    def __init__(self, store: Store, org: str, folder: Path, lifetime: float) -> None:
        """It signs with every `*.key` in the folder, and makes a first one if there is none."""
        if not any(folder.glob("*.key")):
            keys.generate(folder)
        self._keys = [keys.load_private(path) for path in sorted(folder.glob("*.key"))]
        own = {keys.key_id(key.public_key()): key.public_key() for key in self._keys}
        self._trusted = keys.load_public(folder.glob("*.pub")) | own
        self.org, self._lifetime, self._place = org, lifetime, f"{store.name}: the stored policy"
        self._entries, self._lock = Entries(store, "policy"), threading.RLock()
        self._known: Published | None = None
        self._highest = 0
        self.on_change: Callable[[], object] = lambda: None
        if others := [name for name, _ in self._entries.items() if name != org]:
            raise PolicyError(f"{store.name}: this database belongs to org {others[0]!r}, not {org!r}")
        self.edit(CONSOLE, "bundle_renewed", {}, lambda _: {}, renew=lambda _: True)

    def refresh(self) -> None:
        """Take up other consoles' changes, and sign again well before the bundle expires."""
        with self._lock:
            stored = self._read(self._entries.get(self.org))
            if stored is None or self._is_due(stored.document):
                self.edit(CONSOLE, "bundle_renewed", {}, lambda _: {}, renew=self._is_due)
            else:
                self._adopt(stored)

    def set_paused(self, agent: str, paused: bool, by: str) -> Published:
        [agent] = checked(OrgDocument, {**self._blank(), "paused": [agent]}).paused

        def change(document: OrgDocument) -> dict[str, Any]:
            others = [name for name in document.paused if name.casefold() != agent.casefold()]
            return {"paused": sorted([*others, agent] if paused else others)}

        return self.edit(by, "pause" if paused else "resume", {"agent": agent}, change)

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
        left = document.expires.timestamp() - time.time()
        return left < self._lifetime * 2 / 3 or document.serial < self._highest

    def edit(
        self,
        by: str,
        what: str,
        detail: Data,
        change: Change,
        renew: Callable[[OrgDocument], bool] | None = None,
    ) -> Published:
        def signed(data: Data | None) -> tuple[Data, EventRecord] | None:
            stored = self._read(data)
            old = stored.document if stored else checked(OrgDocument, self._blank())
            new, now = old.model_copy(update=change(old)), time.time()
            if new == old and not (renew or self._is_due)(old):
                return None
            # The clock is a floor, so that serials keep rising after a database is restored from a backup.
            serial = max(old.serial + 1, self._highest + 1, int(now))
            new = new.model_copy(
                update={"serial": serial, "expires": datetime.fromtimestamp(now + self._lifetime, UTC)}
            )
            try:
                self._known = Published(new, bundles.sign(new, self._keys))
            except bundles.Rejected as error:
                raise Refusal(409, str(error)) from None
            return {"bundle": self._known.text}, event(what, by, **detail, serial=serial)

        with self._lock:
            published = self._read(self._entries.update_audited(self.org, signed))
            assert published is not None
            self._adopt(published)
            return published

    def _read(self, data: Data | None) -> Published | None:
        if data is None:
            return None
        if self._known is None or self._known.text != data["bundle"]:
            try:
                document = bundles.verify(data["bundle"], self._trusted, self.org).document
            except bundles.Rejected as error:
                advice = "consoles that share a database need the same org.key"
                raise StateError(f"{self._place}: {error}; {advice}") from None
            self._known = Published(document, data["bundle"])
        return self._known

    def _adopt(self, published: Published) -> None:
        if published.document.serial > self._highest:
            self.latest, self._highest = published, published.document.serial
            self.on_change()


def checked(model: type[Model], data: Data) -> Model:
    try:
        return Document(data, "request").validate(model)
    except PolicyError as error:
        raise Refusal(422, str(error).partition(": ")[2]) from None
