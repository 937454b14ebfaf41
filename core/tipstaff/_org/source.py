"""Where a Governor gets the org's policy from."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tipstaff._errors import PolicyError, StateError, announce
from tipstaff._files.watched import Stamp, is_settled, stamp

if TYPE_CHECKING:
    from tipstaff._org.keeper import Keeper
    from tipstaff._org.policy import OrgPolicy
    from tipstaff._org.settings import OrgSettings
    from tipstaff._state.store import Store

SYSTEM_PIN = "/etc/tipstaff/org.yaml"
PIN_VARIABLE = "TIPSTAFF_ORG"

GovernedTool = tuple[str, str, str | None, str | None]
"""Agent, tool, plugin and server."""


class OrgSource:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.settings: OrgSettings | None = None
        """As the policy file gives them, which a pin may override."""
        self.files: tuple[str, ...] = ()
        """The files that no governed tool may write."""
        # The engine sets these two, so that a console can show verdicts without a ladder of its own.
        self.tools: Callable[[], Iterable[GovernedTool]] | None = None
        self.judge: Callable[[str, str, str | None, str | None], Mapping[str, Any]] | None = None

    def current(self) -> OrgPolicy:
        return self.keeper.policy()

    def close(self) -> None:
        """End any background work."""


class FileSource(OrgSource):
    """Looks at the bundle and the keys on every call, and reads them when they have changed."""

    def __init__(self, keeper: Keeper, path: str, key_files: Iterable[str]) -> None:
        super().__init__(keeper)
        self._path, self._watched = path, (path, *key_files)
        self._stamps: list[Stamp] | None = None

    def current(self) -> OrgPolicy:
        if [*map(stamp, self._watched)] != self._stamps:
            self._read()
        return self.keeper.policy()

    def _read(self) -> None:
        from tipstaff._org.bundle import Rejected, read_file

        with self.keeper.updating:
            stamps = [*map(stamp, self._watched)]
            settled = all(map(is_settled, stamps))
            try:
                self.keeper.update(read_file(self._path))
            except Rejected as fault:
                self.keeper.update(fault)
            self._stamps = stamps if settled else None


def open_org(settings: OrgSettings | None, root: str, store: Store) -> OrgSource | None:
    """The source that the operator's pin names, or else the one that the policy names, if any."""
    pin = SYSTEM_PIN if os.path.lexists(SYSTEM_PIN) else os.environ.get(PIN_VARIABLE)
    if pin:
        pin = os.path.abspath(os.path.expanduser(pin))
        source = _open(_read_pin(pin, settings), os.path.dirname(pin), store)
        source.files += (pin,)
    elif settings is not None:
        source = _open(settings, root, store)
    else:
        return None
    source.settings = settings
    return source


def _read_pin(path: str, local: OrgSettings | None) -> OrgSettings:
    from tipstaff._files.yaml import load_document
    from tipstaff._org.settings import OrgSettings

    try:
        pinned = load_document(path).validate(OrgSettings)
    except PolicyError as error:
        raise PolicyError(f"{error} (this file pins the org; see {PIN_VARIABLE} and {SYSTEM_PIN})") from None
    if local is not None and local.id != pinned.id:
        raise PolicyError(
            f"{path}: this machine is pinned to org {pinned.id!r}, but the policy names {local.id!r}"
        )
    if local is not None and local != pinned:
        announce(f"{path} pins the org, so the policy's `org:` is set aside")
    return pinned


def _open(settings: OrgSettings, root: str, store: Store) -> OrgSource:
    from socket import gethostname

    from tipstaff._org.keeper import Keeper

    def locate(path: str) -> str:
        return os.path.normpath(os.path.join(root, os.path.expanduser(path)))

    key_files = tuple(map(locate, settings.public_key))
    # A signed URL's query is a secret, so messages leave it out.
    place = settings.bundle.partition("?")[0] if settings.is_url else locate(settings.bundle)
    keeper = Keeper(settings.id, settings.device or gethostname(), key_files, place, store)
    source: OrgSource
    if settings.is_url:
        from tipstaff._org.remote import UrlSource

        source = UrlSource(keeper, settings, store)
        source.files = key_files
    else:
        source = FileSource(keeper, place, key_files)
        source.files = (place, *key_files)
        with suppress(StateError):  # Each call tries again, and is denied until the store is back.
            source.current()
    return source
