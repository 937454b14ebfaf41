"""Opens the source of the org's policy that a pin or the policy file names."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from tipstaff._errors import PolicyError, StateError, announce
from tipstaff._org.source import FileSource, OrgSource
from tipstaff._state.store import Store

if TYPE_CHECKING:
    from tipstaff._org.settings import OrgSettings

SYSTEM_PIN = "/etc/tipstaff/org.yaml"
PIN_VARIABLE = "TIPSTAFF_ORG"


def open_org(
    settings: OrgSettings | None, root: str, store: Store, is_brief: bool = False
) -> OrgSource | None:
    """The source that the operator's pin names, or else the one that the policy names, if any."""
    pin = SYSTEM_PIN if os.path.lexists(SYSTEM_PIN) else os.environ.get(PIN_VARIABLE)
    if pin:
        pin = os.path.abspath(os.path.expanduser(pin))
        source = open_source(_read_pin(pin, settings), os.path.dirname(pin), store, is_brief)
        source.files += (pin,)
    elif settings is not None:
        source = open_source(settings, root, store, is_brief)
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


def open_source(settings: OrgSettings, root: str, store: Store, is_brief: bool = False) -> OrgSource:
    from socket import gethostname

    from tipstaff._org.keeper import Keeper

    def locate(path: str) -> str:
        return os.path.normpath(os.path.join(root, os.path.expanduser(path)))

    key_files = tuple(map(locate, settings.public_key))
    # A signed URL's query is a secret, so messages leave it out.
    place = settings.bundle.partition("?")[0] if settings.is_url else locate(settings.bundle)
    keeper = Keeper(settings.id, settings.device or gethostname(), key_files, place, store)
    source: OrgSource
    if settings.is_url and is_brief:
        from tipstaff._org.brief import brief_source

        source = brief_source(keeper, settings, store)
    elif settings.is_url:
        from tipstaff._org.remote import UrlSource

        source = UrlSource(keeper, settings, store)
    else:
        source = FileSource(keeper, place, key_files)
        source.files = (place,)
        with suppress(StateError):  # Each call tries again, and is denied until the store is back.
            source.current()
    source.files += key_files
    return source
