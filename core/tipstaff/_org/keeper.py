"""Holds the last good bundle, in memory and in the store.

The highest serial seen is that bundle's own. What the store gives back is verified like anything else, so
writing to the store can at worst make an agent forget; it cannot make rules.
"""

import logging
import os
import threading
import time
from collections.abc import Sequence
from weakref import WeakSet

from tipstaff._base.printable import printable
from tipstaff._errors import PolicyError
from tipstaff._org import bundle as bundles
from tipstaff._org.bundle import Bundle, Rejected
from tipstaff._org.keys import load_public
from tipstaff._org.policy import OrgPolicy
from tipstaff._state.store import Store

log = logging.getLogger("tipstaff.org")

_KIND = "org-bundle"


class Keeper:
    def __init__(self, org: str, device: str, key_files: Sequence[str], place: str, store: Store) -> None:
        self.org, self.device, self.place = org, device, place
        self.keys = load_public(key_files)
        self.fault: str | None = None
        """What went wrong with the latest attempt to get a bundle."""
        self._key_files, self._store = key_files, store
        self.held: Bundle | None = None
        self._key_fault: str | None = None
        self._policy = OrgPolicy(org).unusable(f"no valid org bundle: {place}: no answer yet")
        self._compiled: tuple[Bundle, bool, OrgPolicy] | None = None
        self.make_locks()
        _keepers.add(self)

    def policy(self) -> OrgPolicy:
        if time.time() >= self._policy.until:
            self._publish()
        return self._policy

    def update(self, news: str | Rejected | None) -> None:
        """Take a bundle if it is good, or note why none came. None is no news. May raise `StateError`."""
        with self.updating:
            try:
                self._reload_keys()
                stored = self._recall()
                if isinstance(news, Rejected):
                    self._note(news)
                elif news is not None:
                    self._take(bundles.verify(news, self.keys, self.org), stored)
                    self.fault = None
            except Rejected as fault:
                self._note(fault)
            finally:
                self._publish()

    def make_locks(self) -> None:
        self.updating, self._publishing = threading.RLock(), threading.Lock()

    def _note(self, error: Rejected) -> None:
        fault = f"{self.place}: {error}"
        if fault != self.fault:
            log.warning("%s", printable(fault))
        self.fault = fault

    def _reload_keys(self) -> None:
        try:
            keys = load_public(self._key_files)
        except PolicyError as error:
            if str(error) != self._key_fault:
                log.warning("%s; the keys read earlier stay in use", printable(str(error)))
            self._key_fault = str(error)
            return
        self.keys, self._key_fault = keys, None
        if self.held and keys.keys().isdisjoint(self.held.signers):
            self.held = None

    def _recall(self) -> dict[str, str | None]:
        """Hold the newest stored bundle, which another process may have put there. Each key has its entry."""
        stored = {name: self._store.entry(_KIND, f"{self.org}\t{name}") for name in self.keys}
        texts = [*stored.values()]
        if self.held is None:
            # During a rotation, a bundle filed under the old key also carries the new one's signature.
            texts += [text for key, text in self._store.entries(_KIND) if key.startswith(f"{self.org}\t")]
        for text in texts:
            if text is None or (self.held and text == self.held.text):
                continue
            try:
                bundle = bundles.verify(text, self.keys, self.org)
            except Rejected as error:
                if text in stored.values():
                    log.warning("the stored org bundle is ignored: %s", printable(str(error)))
                continue
            if self.held is None or bundle.document.serial > self.held.document.serial:
                self.held = bundle
        return stored

    def _take(self, bundle: Bundle, stored: dict[str, str | None]) -> None:
        text, serial = bundle.text, bundle.document.serial
        while True:
            if self.held and serial < (highest := self.held.document.serial):
                raise Rejected(
                    f"the bundle is a rollback: its serial is {serial}, and {highest} was already seen"
                )
            self.held = bundle
            if all(
                stored[name] == text or self._store.swap(_KIND, f"{self.org}\t{name}", stored[name], text)
                for name in bundle.signers
            ):
                return
            stored = self._recall()

    def _publish(self) -> None:
        # A lock of its own, which is never held across the store or the network, since calls wait on it.
        with self._publishing:
            held, fault = self.held, self.fault
            if held is None:
                self._policy = OrgPolicy(self.org).unusable(
                    f"no valid org bundle: {fault or f'{self.place}: no answer yet'}"
                )
                return
            document = held.document
            expired = time.time() >= document.expires.timestamp()
            if self._compiled is None or self._compiled[0] is not held or self._compiled[1] != expired:
                policy = OrgPolicy.compile(document, self.device, expired=expired, earlier=self._policy)
                self._compiled = held, expired, policy
            policy = self._compiled[2]
            if expired and document.on_expiry != "keep_denies":
                problem = f"the org bundle (serial {document.serial}) expired at {document.expiry}"
                policy = policy.unusable(f"{problem}; {fault}" if fault else problem)
            self._policy = policy


_keepers: WeakSet[Keeper] = WeakSet()


def _after_fork() -> None:
    for keeper in _keepers:
        keeper.make_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
