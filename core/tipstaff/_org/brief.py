"""A bundle at a URL, for a process that lives for one event, as a hook's does.

Each such process asks the server afresh. A server that does not answer would hold up every one of them, so
the first to wait in vain leaves a note, and for a minute the others go by the stored bundle.
"""

import time
from contextlib import suppress

from tipstaff._errors import StateError
from tipstaff._org.keeper import Keeper
from tipstaff._org.settings import OrgSettings
from tipstaff._org.source import OrgSource
from tipstaff._state.store import Store

_KIND = "org-unreachable"
_REST_SECONDS = 60
_SLOW_SECONDS = 1


def brief_source(keeper: Keeper, settings: OrgSettings, store: Store) -> OrgSource:
    key = f"{keeper.device}\t{keeper.place}"
    with suppress(StateError):  # The call meets the same fault, and is denied.
        if store.entry(_KIND, key) is not None:
            keeper.update(None)
            if keeper.policy().problem is None:
                return OrgSource(keeper)
    from tipstaff._org.remote import UrlSource

    began = time.monotonic()
    source = UrlSource(keeper, settings, store)
    if keeper.fault and time.monotonic() - began > _SLOW_SECONDS:
        with suppress(StateError):
            store.swap(_KIND, key, None, "", time.time() + _REST_SECONDS)
    return source
