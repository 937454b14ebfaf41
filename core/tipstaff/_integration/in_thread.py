"""`asyncio.to_thread` for an integration's own blocking work, which leaves the application's threads free."""

from collections.abc import Callable
from typing import TypeVar

from tipstaff._base.threads import STORE, in_lane
from tipstaff._integration.governance import BaseGovernance
from tipstaff._integration.terms import Terms
from tipstaff._state.store import Store

T = TypeVar("T")


async def in_thread(owner: Terms | BaseGovernance | None, work: Callable[..., T], /, *args: object) -> T:
    """Run `work` in one of Tipstaff's threads. `owner` says whose store it uses, if any."""
    terms = owner._terms if isinstance(owner, BaseGovernance) else owner
    return await in_lane(terms and slowest_store(terms), STORE, work, *args)


def slowest_store(terms: Terms) -> Store:
    stores = [party.governor._engine.store for party in terms._parties]
    return max(stores, key=lambda store: (store.waits, not store.files))
